//! Reading the records. Nothing here runs anything that the project supplies.

use std::path::PathBuf;

use cohort_git::FileDiff;
use cohort_model::{
    Budget, CommitId, Entry, Mode, Plan, Proof, Records, Run, RunId, RunState, Spend, Status, Task,
    TaskCounts, TaskId, TaskLine, TaskStatus, TestChange, TreeId, Worker, WorkerId,
};
use cohort_worker::StateName;

use super::Engine;
use crate::{
    delivery::head_of,
    error::{EngineError, Result},
    layout::Pool,
    locks::Guarded,
    pipeline::current_worker,
    store::{Changes, EventFilter, Page, Tx},
    system::{create_ignored, write_file},
};

impl Engine {
    /// A run: the one named, or else the latest.
    pub fn run(&self, id: Option<&RunId>) -> Result<Run> {
        self.read(|tx| match id {
            Some(id) => tx.run(id),
            None => tx.runs(Page::first(1))?.pop().ok_or(EngineError::NoRun),
        })
    }

    /// The project's runs, newest first.
    pub fn runs(&self, page: Page) -> Result<Vec<Run>> {
        let store = self.project.existing_store()?;
        store.map_or(Ok(Vec::new()), |store| store.read(|tx| tx.runs(page)))
    }

    /// Sums up a run, by default the latest, with one page of its tasks.
    pub fn status(&self, id: Option<&RunId>, page: Page) -> Result<Status> {
        self.with_status(id, |tx, run, mut status| {
            for task in tx.tasks(&run.id, page)? {
                let worker = task
                    .worker
                    .as_ref()
                    .filter(|_| task.is_live())
                    .map(|id| tx.worker(id));
                let is_in_turn = worker.transpose()?.is_some_and(|it| {
                    it.state() == StateName::Running
                        && it
                            .attempt
                            .state
                            .turn()
                            .is_some_and(|turn| turn.kind == cohort_model::TurnKind::Charged)
                });
                let attempts = task.attempts + u32::from(is_in_turn);
                status.tasks.push(TaskLine {
                    attempts,
                    ..task.into()
                });
            }
            Ok(status)
        })
    }

    /// Everything on record about a run, by default the latest.
    pub fn records(&self, id: Option<&RunId>) -> Result<Records> {
        self.with_status(id, |tx, run, status| {
            Ok(Records {
                budget: tx.budget(&run.id)?,
                plan: tx.inputs(&run.id)?.plan,
                tasks: tx.tasks(&run.id, Page::ALL)?,
                workers: tx.workers(&run.id, None, Page::ALL)?,
                test_changes: tx.test_changes(&run.id, false)?,
                charges: tx.charges(&run.id)?,
                events: tx.events(&run.id, &EventFilter::Steps, Some(0), u32::MAX)?,
                now: tx.now,
                status,
                run,
            })
        })
    }

    fn with_status<T>(
        &self,
        id: Option<&RunId>,
        query: impl FnOnce(&Tx, Run, Status) -> Result<T>,
    ) -> Result<T> {
        let id = &self.run(id)?.id;
        self.project.recovered_store()?;
        // Asked first: a supervisor records its last state before it lets go.
        let was_supervised = self.is_supervised(id);
        self.read(|tx| {
            let run = tx.run(id)?;
            let status = Status::new(&run, tx.task_counts(id)?, tx.spend(id)?, was_supervised);
            if self.is_landing(&run) {
                return query(
                    tx,
                    run,
                    Status {
                        state: "landing",
                        ..status
                    },
                );
            }
            let decision = tx.decision(&run, None, None).ok();
            let mut asking = None;
            for task in tx.live_tasks(id)?.into_iter().rev() {
                let appeal = tx.held_attempt(&task)?.and_then(|attempt| attempt.appeal);
                if appeal.is_some_and(|it| it.status == cohort_model::AppealKind::Question) {
                    asking = Some(task.card.id);
                }
            }
            query(
                tx,
                run,
                Status {
                    decision,
                    asking,
                    ..status
                },
            )
        })
    }

    /// Whether a person's approval has set a run landing that was otherwise at rest.
    pub fn is_landing(&self, run: &Run) -> bool {
        let is_approved = run.approved_landing.as_ref() == Some(&run.tip.id);
        is_approved
            && run.has_unlanded_work()
            && !run.state.is_active()
            && !run.state.stops_everything()
            && self.project.locks.is_held(Guarded::Queue(&run.id))
    }

    /// Where the branch stands on which a run waits to land, if it has commits that the run lacks.
    pub async fn moved_branch(&self, run: &Run) -> Result<Option<CommitId>> {
        let is_at_work = run.mode == Mode::Automatic && run.state.is_active();
        if is_at_work || !run.has_unlanded_work() || run.state == RunState::Cancelled {
            return Ok(None);
        }
        let repo = self.project.repo().await?;
        let head = head_of(repo, run.landing_branch()).await?.map(|it| it.id);
        let Some(head) = head.filter(|head| *head != run.base.id) else {
            return Ok(None);
        };
        // The work of an old run may have been pruned, and then it has nothing to land.
        let is_known = repo.is_ancestor(&head, &run.tip.id).await.unwrap_or(true);
        Ok((!is_known).then_some(head))
    }

    /// A run's plan as it stands, with every task.
    pub fn plan(&self, run: &RunId) -> Result<Plan> {
        self.read(|tx| tx.plan(run))
    }

    /// One task.
    pub fn task(&self, run: &RunId, id: &TaskId) -> Result<Task> {
        self.read(|tx| tx.task(run, id))
    }

    /// A run's tasks in the plan's order, or only those with `status`.
    pub fn tasks(&self, run: &RunId, status: Option<TaskStatus>, page: Page) -> Result<Vec<Task>> {
        self.read(|tx| {
            status.map_or_else(
                || tx.tasks(run, page),
                |it| tx.tasks_with_status(run, it, page),
            )
        })
    }

    /// The tasks that are assigned, running or held.
    pub fn live_tasks(&self, run: &RunId) -> Result<Vec<Task>> {
        self.read(|tx| tx.live_tasks(run))
    }

    /// How many of a run's tasks have each status.
    pub fn task_counts(&self, run: &RunId) -> Result<TaskCounts> {
        self.read(|tx| tx.task_counts(run))
    }

    /// One worker. If its supervisor has died, it is first marked as interrupted.
    pub fn worker(&self, id: &WorkerId) -> Result<Worker> {
        current_worker(
            self.project.existing_store()?.as_deref(),
            &self.project.locks,
            id,
        )
    }

    /// A run's workers, oldest first, or only those in `state`.
    pub fn workers(
        &self,
        run: &RunId,
        state: Option<StateName>,
        page: Page,
    ) -> Result<Vec<Worker>> {
        self.project.recovered_store()?;
        self.read(|tx| tx.workers(run, state, page))
    }

    /// How many of a run's workers are in each state.
    pub fn worker_counts(&self, run: &RunId) -> Result<Vec<(StateName, u32)>> {
        self.read(|tx| tx.worker_counts(run))
    }

    /// The workspace that holds a worker's files, while it has one.
    pub fn workspace_of(&self, worker: &Worker) -> Result<Option<PathBuf>> {
        let pools = self.project.pools(&self.project.settings());
        let index = self.read(|tx| tx.workspace_of(&worker.id))?;
        Ok(index.map(|index| pools.workspace(Pool::Agents, index)))
    }

    /// Whether a run goes on by itself. A manual one needs its caller once no agent is at work.
    pub fn is_under_way(&self, run: &Run) -> Result<bool> {
        let has_agent_at_work = self
            .worker_counts(&run.id)?
            .iter()
            .any(|(it, _)| it.is_working());
        Ok(run.state.is_active() && (run.mode == Mode::Automatic || has_agent_at_work))
    }

    /// Up to `limit` of a run's events: those after position `after`, or with `None` the last ones.
    pub fn events(
        &self,
        run: &RunId,
        filter: &EventFilter,
        after: Option<u64>,
        limit: u32,
    ) -> Result<Vec<Entry>> {
        self.read(|tx| tx.events(run, filter, after, limit))
    }

    /// Up to `limit` of a worker's events after position `after`. Its positions count from 1.
    pub fn worker_events(&self, id: &WorkerId, after: u64, limit: u32) -> Result<Vec<Entry>> {
        self.read(|tx| tx.worker_events(id, after, limit))
    }

    /// Everything that a run has used.
    pub fn spend(&self, run: &RunId) -> Result<Spend> {
        self.read(|tx| tx.spend(run))
    }

    /// What a worker and its reviewers have used, or `None` if nothing is recorded yet.
    pub fn worker_spend(&self, id: &WorkerId) -> Result<Option<Spend>> {
        let charges = self.read(|tx| tx.worker_charges(id))?;
        Ok((!charges.is_empty()).then(|| charges.iter().sum()))
    }

    /// How close a run is to its own caps.
    pub fn budget(&self, run: &RunId) -> Result<Budget> {
        self.read(|tx| tx.budget(run))
    }

    /// Starts listening for changes. Call it before reading what you then wait on.
    pub fn changes(&self) -> Result<Changes> {
        Ok(self.project.store()?.changes())
    }

    /// What a run has integrated, or what a task's newest worker has changed, file by file. The
    /// files share `max_bytes` of text, in which keys are hidden.
    pub async fn diff(
        &self,
        run: &RunId,
        task: Option<&TaskId>,
        max_bytes: usize,
    ) -> Result<Vec<FileDiff>> {
        let ((from, to), repo) = (self.trees(run, task)?, self.project.repo().await?);
        let mut files = repo.file_diffs(&from, &to, max_bytes, |_| 1).await?;
        // The run's own config may name keys that the project's no longer does.
        let own = self.read(|tx| self.project.settings_of(&tx.inputs(run)?));
        for settings in own.into_iter().chain([self.project.settings()]) {
            for file in &mut files {
                for text in [&mut file.text, &mut file.path]
                    .into_iter()
                    .chain(&mut file.old_path)
                {
                    *text = settings.secrets().hide_keys(text);
                }
            }
        }
        Ok(files)
    }

    /// The whole [`diff`](Self::diff) as `git apply` takes it, binary files included.
    pub async fn patch(&self, run: &RunId, task: Option<&TaskId>) -> Result<Vec<u8>> {
        let (from, to) = self.trees(run, task)?;
        let patch = self.project.repo().await?.patch(&from, &to).await?;
        Ok(self.project.settings().secrets().hide_keys_in_bytes(&patch))
    }

    /// Git's summary of a [`diff`](Self::diff).
    pub async fn diffstat(&self, run: &RunId, task: Option<&TaskId>) -> Result<String> {
        let (from, to) = self.trees(run, task)?;
        Ok(self.project.repo().await?.diffstat(&from, &to).await?)
    }

    /// What a worker's newest commit does to the protected tests, if anything.
    pub fn test_change(&self, worker: &Worker) -> Result<Option<TestChange>> {
        let evidence = self.read(|tx| tx.evidence(worker))?;
        Ok(evidence
            .and_then(|evidence| evidence.test_change().cloned())
            .filter(TestChange::is_notable))
    }

    /// Whether the tests of a worker's commit notice it, once that has been measured.
    pub fn proof(&self, worker: &Worker) -> Result<Option<Proof>> {
        let evidence = self.read(|tx| tx.evidence(worker))?;
        Ok(evidence.and_then(|evidence| evidence.proof()))
    }

    /// Writes a run's report under `.cohort/state/`, and says where.
    pub fn save_report(&self, run: &RunId, markdown: &str) -> Result<PathBuf> {
        let folder = &self.project.layout.in_checkout;
        let path = folder.join(format!("reports/{run}.md"));
        create_ignored(folder)?;
        write_file(&path, markdown).map(|()| path)
    }

    fn trees(&self, run: &RunId, task: Option<&TaskId>) -> Result<(TreeId, TreeId)> {
        self.read(|tx| {
            let (run, task) = (tx.run(run)?, task.map(|id| tx.task(run, id)).transpose()?);
            Ok(match task.map(|task| task.worker) {
                None => (run.base.tree, run.tip.tree),
                Some(None) => (run.tip.tree.clone(), run.tip.tree),
                Some(Some(id)) => {
                    let attempt = tx.worker(&id)?.attempt;
                    (
                        attempt.base.commit.tree.clone(),
                        attempt.head().tree.clone(),
                    )
                }
            })
        })
    }

    pub(super) fn read<T>(&self, query: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        match self.project.existing_store()? {
            Some(store) => store.read(query),
            // An agent that looks for its run should not be told to start one.
            None => self.for_a_person().and(Err(EngineError::NoRun)),
        }
    }
}
