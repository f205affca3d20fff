//! One model of a run, from which every view of it is drawn.

mod cost;
mod diagrams;
mod escape;
mod evidence;
mod journal;
mod markdown;
mod summary;
mod time;
mod words;

use std::{collections::HashMap, fs, path::PathBuf, sync::Arc};

use cohort_config::Config;
use cohort_git::CommitId;
use cohort_worker::{StateName, TaskId};
use petgraph::{algo::toposort, graph::DiGraph};
use serde::Serialize;

pub use cost::{Cost, Costs, ModelCost};
pub use escape::printable;
pub use evidence::{Approval, Attempt, CheckRun, Replan, TaskReport};
pub use summary::Summary;
pub use time::{Elapsed, Phase, Stretch, TimeSpent, Times};

use self::journal::Journal;
use crate::{
    Budget, CheckPhase, Decision, Domain, Engine, Landed, Mode, OrgChart, Page, Result, RunId,
    Status, TaskCounts, error::At, now_ms, store::Tx,
};

/// What happened in a run, what it cost, and the evidence for its work.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The headline figures, with the run's id and objective.
    pub summary: Summary,
    /// The run's state, as [`Status::state`] has it.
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
    /// Its tasks, in the plan's order.
    pub tasks: Vec<TaskReport>,
    /// The plan's areas of the project.
    pub domains: Vec<Domain>,
    /// The plan's roles.
    pub org_chart: Option<OrgChart>,
}

impl Engine {
    /// Reports on a run, by default the latest, in time proportional to its records.
    pub fn report(&self, run: Option<&RunId>) -> Result<Report> {
        let (status, config) = (self.status(run, Page::first(0))?, self.config());
        self.read(|tx| Report::read(tx, status, &config))
    }

    /// Writes a report's markdown under `.cohort/state/`, and says where.
    pub fn save_report(&self, report: &Report) -> Result<PathBuf> {
        let folder = self.0.layout.state.join("reports");
        fs::create_dir_all(&folder).at(&folder)?;
        let path = folder.join(format!("{}.md", report.summary.run_id));
        // Renamed into place, so that nobody reads half of one.
        let draft = path.with_extension(format!("{:08x}", fastrand::u32(..)));
        fs::write(&draft, report.markdown()).at(&draft)?;
        fs::rename(&draft, &path).at(&path)?;
        Ok(path)
    }
}

impl Report {
    fn read(tx: &Tx, status: Status, config: &Config) -> Result<Self> {
        let run = tx.run(&status.run_id)?;
        let is_interrupted = status.is_interrupted() && run.state.is_active();
        let mut journal = Journal::read(tx, &run.id)?;
        let workers = tx.workers(&run.id, None, Page::ALL)?;
        let is_moving = match run.mode {
            Mode::Automatic => run.state.is_active() && !is_interrupted,
            Mode::Manual => workers
                .iter()
                .any(|worker| worker.state.name() == StateName::Running),
        };
        let last_at = journal.last_at.max(run.created_at);
        let now = is_moving.then(|| now_ms().max(last_at));
        let until = now.unwrap_or(last_at);

        let charges = tx.charges(&run.id)?;
        let (objections, verdicts) = (journal.objections(), journal.verdicts());
        let by_id: HashMap<_, _> = workers.iter().map(|worker| (&worker.id, worker)).collect();
        let by_task = cost::by_task(&charges);
        let mut tasks = Vec::new();
        for task in tx.tasks(&run.id, Page::ALL)? {
            let worker = task.worker.as_ref().and_then(|id| by_id.get(id).copied());
            let history = journal.tasks.remove(&task.card.id).unwrap_or_default();
            let spend = by_task.get(&task.card.id).copied();
            tasks.push(TaskReport::new(task, worker, history, spend, now, until));
        }
        number_stages(&mut tasks);

        let has_worked = tasks.iter().any(|task| !task.attempts.is_empty());
        let budget = Budget::of(tx, &run.id, config)?;
        let cost = Costs::new(&charges, has_worked, budget.tier, config);
        let time = Times::new(&journal, &mut tasks, run.created_at, now, until);
        let (counts, plan) = (tx.task_counts(&run.id)?, tx.run_inputs(&run.id)?.1);
        let mut notes = run.notes.clone();
        notes.append(&mut journal.notes);
        let mut seen = std::collections::HashSet::new();
        notes.retain(|note| seen.insert(note.clone()));
        Ok(Self {
            summary: Summary::new(
                &run,
                counts,
                tx.worker_counts(&run.id)?,
                (budget, cost.total),
                (verdicts, objections),
                until - run.created_at,
            ),
            state: if is_interrupted {
                status.state
            } else {
                run.state.name()
            },
            reason: run.state.reason().map(str::to_owned),
            decision: crate::approvals::decision(tx, &run, None, None).ok(),
            mode: run.mode,
            base_branch: run.landing_name().to_owned(),
            integration_branch: status.integration_branch,
            base: run.base.id,
            tip: run.tip.id,
            landing: run.landed,
            counts,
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
        })
    }

    fn base_checks(&self) -> Option<&CheckRun> {
        let mut runs = self.checks.iter().map(Arc::as_ref);
        runs.rfind(|run| run.phase == CheckPhase::Preflight)
    }

    /// The latest run of the landing's checks on the work as it now stands.
    pub fn final_checks(&self) -> Option<&CheckRun> {
        let landed = self.landing.as_ref().filter(|at| at.tip == self.tip);
        let commit = landed.map_or(&self.tip, |landed| &landed.commit);
        let on = |commit: &CommitId| {
            let mut runs = self.checks.iter().map(Arc::as_ref);
            runs.rfind(|run| {
                matches!(run.phase, CheckPhase::Regression | CheckPhase::Fresh)
                    && run.commit == *commit
            })
        };
        on(commit).or_else(|| on(&self.tip))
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
