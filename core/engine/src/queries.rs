//! Reading the records. Nothing here runs anything that the project supplies.

use cohort_worker::{StateName, TaskId, WorkerId};

use crate::{
    Budget, Card, Changes, Engine, EngineError, Entry, EventFilter, Mode, Page, Plan, Result, Run,
    RunId, Spend, Task, TaskCounts, TaskStatus, Worker, store::Tx,
};

impl Engine {
    /// A run: the one named, or else the latest.
    pub fn run(&self, id: Option<&RunId>) -> Result<Run> {
        let Some(store) = self.existing_store()? else {
            // An agent that looks for its run should not be told to start one.
            self.require_outside_workspace()?;
            return Err(EngineError::NoRun);
        };
        store.read(|tx| match id {
            Some(id) => tx.run(id),
            None => tx.runs(Page::first(1))?.pop().ok_or(EngineError::NoRun),
        })
    }

    /// The project's runs, newest first.
    pub fn runs(&self, page: Page) -> Result<Vec<Run>> {
        self.existing_store()?
            .map_or(Ok(Vec::new()), |store| store.read(|tx| tx.runs(page)))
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
        self.read(|tx| match status {
            Some(status) => tx.tasks_with_status(run, status, page),
            None => tx.tasks(run, page),
        })
    }

    /// A task's card in the latest manual run, if that has one.
    pub fn manual_card(&self, id: &TaskId) -> Result<Option<Card>> {
        let Some(store) = self.existing_store()? else {
            return Ok(None);
        };
        store.read(|tx| match tx.latest_manual_run()? {
            Some(run) => Ok(tx.find_task(&run.id, id)?.map(|task| task.card)),
            None => Ok(None),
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
        let store = self
            .existing_store()?
            .ok_or_else(|| EngineError::UnknownWorker(id.clone()))?;
        let worker = store.read(|tx| tx.worker(id))?;
        if !worker.state.name().is_busy() || !self.recover_worker(&store, id)? {
            return Ok(worker);
        }
        store.read(|tx| tx.worker(id))
    }

    /// A run's workers, oldest first, or only those in `state`.
    pub fn workers(
        &self,
        run: &RunId,
        state: Option<StateName>,
        page: Page,
    ) -> Result<Vec<Worker>> {
        self.recover()?;
        self.read(|tx| tx.workers(run, state, page))
    }

    /// How many of a run's workers are in each state.
    pub fn worker_counts(&self, run: &RunId) -> Result<Vec<(StateName, u32)>> {
        self.read(|tx| tx.worker_counts(run))
    }

    /// Whether a run goes on by itself. A manual one needs its caller once no agent is at work.
    pub fn is_under_way(&self, run: &Run) -> Result<bool> {
        let has_agent_at_work = |(state, _): &(StateName, u32)| state.is_working();
        Ok(run.state.is_active()
            && (run.mode == Mode::Automatic
                || self.worker_counts(&run.id)?.iter().any(has_agent_at_work)))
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

    /// How close a run is to its caps.
    pub fn budget(&self, run: &RunId) -> Result<Budget> {
        let config = self.config();
        self.read(|tx| Budget::of(tx, run, &config))
    }

    /// Starts listening for changes. Call it before reading what you then wait on.
    pub fn changes(&self) -> Result<Changes> {
        Ok(self.store()?.changes())
    }

    pub(crate) fn read<T>(&self, query: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.existing_store()?
            .ok_or(EngineError::NoRun)?
            .read(query)
    }
}
