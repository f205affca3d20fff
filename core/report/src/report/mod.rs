//! One model of a run, from which every view of it is drawn.

mod cost;
mod diagrams;
mod escape;
mod evidence;
mod journal;
mod labels;
mod markdown;
mod summary;
mod time;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use cohort_model::{
    CheckPhase, CommitId, Decision, Domain, Landed, Mode, OrgChart, Records, TaskCounts, TaskId,
};
use cohort_worker::StateName;
use petgraph::{
    algo::toposort,
    graph::DiGraph,
    visit::{Bfs, Walker},
};
use serde::Serialize;

pub use cost::{Cost, Costs, ModelCost};
pub use evidence::{Approval, Attempt, CheckRun, Replan, TaskReport};
pub use labels::ending;
pub(crate) use labels::{manner, occasion};
pub use summary::Summary;
pub use time::{Phase, Stretch, TimeSpent, Times};

use self::journal::Journal;
use crate::{
    Waits, is_landing,
    next::{self, Step},
    standing::{is_working, landed_part, standing},
};

/// What happened in a run, what it cost, and the evidence for its work.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The headline figures, with the run's id and objective.
    pub summary: Summary,
    /// The run's state, as `--json` spells it.
    pub state: &'static str,
    /// Why, where that needs saying.
    pub reason: Option<String>,
    /// Who schedules the run.
    pub mode: Mode,
    /// The branch that it lands on.
    pub base_branch: String,
    /// The branch that holds its integrated work.
    pub integration_branch: String,
    /// The commit that it started from.
    pub base: CommitId,
    /// The base with every integrated task.
    pub tip: CommitId,
    /// Its latest landing.
    pub landing: Option<Landed>,
    /// What has landed, in words, if that is not the whole run.
    #[serde(skip)]
    pub landed_part: Option<String>,
    /// What waits for approval.
    pub decision: Option<Decision>,
    /// How many tasks have each status.
    pub counts: TaskCounts,
    /// The backends and models that it uses, a line each.
    pub agents: Vec<String>,
    /// What a person should know, such as that the repository's hooks did not run.
    pub notes: Vec<String>,
    /// The checks that ran for the run as a whole, oldest first.
    pub checks: Vec<Arc<CheckRun>>,
    /// Every approval, oldest first.
    pub approvals: Vec<Approval>,
    /// Every change of plan, oldest first.
    pub replans: Vec<Replan>,
    /// What it has cost.
    pub cost: Costs,
    /// Where its time went.
    pub time: Times,
    /// Its tasks in the plan's order, replaced ones included.
    pub tasks: Vec<TaskReport>,
    /// The plan's areas of the project.
    pub domains: Vec<Domain>,
    /// The plan's roles.
    pub org_chart: Option<OrgChart>,
    /// What can be done next.
    #[serde(skip)]
    pub next: Vec<Step>,
    /// The last run of the landing's checks since the last merge, on whatever commit that was.
    #[serde(skip)]
    pub final_checks: Option<Arc<CheckRun>>,
}

impl Report {
    /// Reports on a run, in time proportional to its records.
    pub fn new(mut records: Records) -> Self {
        let mut journal = Journal::new(std::mem::take(&mut records.events));
        let (run, workers) = (&records.run, &records.workers);
        let is_moving = match run.mode {
            Mode::Automatic => is_working(run, &records.status) || is_landing(&records.status),
            Mode::Manual => workers.iter().any(|it| it.state() == StateName::Running),
        };
        let last_at = journal.last_at.max(run.created_at);
        let now = is_moving.then(|| records.now.max(last_at));
        let until = now.unwrap_or(last_at);

        let by_id: HashMap<_, _> = workers.iter().map(|worker| (&worker.id, worker)).collect();
        let by_task = cost::by_task(&records.charges);
        let mut waits = Waits::of(run, &records.status, records.tasks.iter());
        let mut tasks = Vec::new();
        for task in std::mem::take(&mut records.tasks) {
            let id = &task.card.id;
            let worker = task.worker.as_ref().and_then(|id| by_id.get(id).copied());
            let history = journal.tasks.remove(id).unwrap_or_default();
            let (spend, change) = (by_task.get(id).copied(), records.test_changes.remove(id));
            let waits = waits.remove(id).unwrap_or_default();
            let place = (standing(run, &records.status, &task), waits);
            tasks.push(TaskReport::new(
                task,
                worker,
                history,
                spend,
                change,
                place,
                (now, until),
            ));
        }
        number_stages(&mut tasks);

        let cost = Costs::new(&records, tasks.iter().any(|task| !task.attempts.is_empty()));
        let time = Times::new(&journal, &mut tasks, run.created_at, now, until);
        let summary = Summary::new(&records, &tasks, cost.total, time.elapsed(until));
        let Records {
            run, status, plan, ..
        } = records;
        let (mut notes, mut seen) = ([&run.notes[..], &journal.notes].concat(), HashSet::new());
        notes.retain(|note| seen.insert(note.clone()));
        Self {
            summary,
            next: if is_landing(&status) {
                Vec::new()
            } else {
                next::steps(&run, &status)
            },
            landed_part: landed_part(&run, status.counts),
            final_checks: journal.final_checks,
            state: status.state,
            reason: status.reason,
            decision: status.decision,
            mode: run.mode,
            base_branch: run.landing_name().to_owned(),
            integration_branch: status.integration_branch,
            base: run.base.id,
            tip: run.tip.id,
            landing: run.landed,
            counts: status.counts,
            agents: run.agents,
            notes,
            checks: journal.checks,
            approvals: journal.approvals,
            replans: journal.replans,
            cost,
            time,
            tasks,
            domains: plan.domains,
            org_chart: plan.org_chart,
        }
    }

    /// The closing message of each done task's agent, which is where it admits what it left undone.
    pub fn last_words(&self) -> impl Iterator<Item = (&TaskId, &str)> {
        let done = self.tasks.iter().filter(|task| task.commit.is_some());
        let words = done.map(|task| (&task.id, task.summary.trim()));
        words.filter(|(_, said)| !said.is_empty())
    }

    /// The files that each task on the board was granted, if any.
    pub fn granted(&self) -> impl Iterator<Item = (&TaskId, &[String])> {
        let tasks = self.tasks.iter().filter(|task| task.status.is_on_board());
        let granted = tasks.map(|task| (&task.id, task.granted.as_slice()));
        granted.filter(|(_, files)| !files.is_empty())
    }

    /// The tasks on the board that depend on `task`, however indirectly, nearest first.
    pub fn dependents(&self, task: &TaskId) -> Vec<&TaskId> {
        let mut graph = DiGraph::<(), (), usize>::from_edges(self.edges());
        while graph.node_count() < self.tasks.len() {
            graph.add_node(());
        }
        let start = self.tasks.iter().position(|it| it.id == *task);
        let reached = start
            .into_iter()
            .flat_map(|at| Bfs::new(&graph, at.into()).iter(&graph));
        let below = reached.skip(1).map(|node| &self.tasks[node.index()]);
        Vec::from_iter(below.filter(|it| it.status.is_on_board()).map(|it| &it.id))
    }

    /// Notes that the branch which it lands on has moved to `head`, if it has.
    pub fn with_moved_branch(mut self, head: Option<CommitId>) -> Self {
        let note = head.map(|head| crate::approval::moved(&self.base_branch, &head));
        self.notes.splice(..0, note);
        self
    }

    fn base_checks(&self) -> Option<&CheckRun> {
        let mut runs = self.checks.iter().map(Arc::as_ref);
        runs.rfind(|run| run.phase == CheckPhase::Preflight)
    }

    /// Every dependency, as positions in [`tasks`](Self::tasks): the one needed, then the one that
    /// needs it.
    pub fn edges(&self) -> Vec<(usize, usize)> {
        edges(&self.tasks)
    }
}

fn positions(tasks: &[TaskReport]) -> HashMap<&TaskId, usize> {
    tasks.iter().map(|task| &task.id).zip(0..).collect()
}

fn edges(tasks: &[TaskReport]) -> Vec<(usize, usize)> {
    let positions = &positions(tasks);
    let into = |(to, task): (usize, &TaskReport)| {
        let needed = task.depends_on.iter().filter_map(|id| positions.get(id));
        needed.map(|from| (*from, to)).collect::<Vec<_>>()
    };
    tasks.iter().enumerate().flat_map(into).collect()
}

fn number_stages(tasks: &mut [TaskReport]) {
    let graph = DiGraph::<(), (), usize>::from_edges(edges(tasks));
    for from in toposort(&graph, None).unwrap_or_default() {
        for to in graph.neighbors(from) {
            let after = tasks[from.index()].stage + 1;
            let stage = &mut tasks[to.index()].stage;
            *stage = after.max(*stage);
        }
    }
}
