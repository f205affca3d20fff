//! Pausing, resuming, cancelling and retrying, from any process.
//!
//! Each only changes the record. Whoever supervises the run sees the change and acts on it.

use std::time::Duration;

use cohort_worker::{Failure, TaskId, WorkerId};

use crate::{
    Engine, EngineError, Mode, Page, Result, Run, RunId, RunOptions, RunState, State, TaskStatus,
    Worker, locks::Guarded, store::Tx,
};

/// How long a cancel or an abort waits for supervisors to let go of their workers.
const WIND_UP_PATIENCE: Duration = Duration::from_secs(15);

impl Engine {
    /// Stops a run's agents and checks, and keeps everything for [`resume`](Self::resume).
    pub fn pause(&self, id: &RunId) -> Result<Run> {
        self.require_outside_workspace()?;
        let pause = |run: &mut Run| {
            if run.state.is_active() || matches!(run.state, RunState::Parked(_)) {
                run.state = RunState::Paused;
            }
        };
        self.store()?.write(|tx| tx.update_run(id, pause))
    }

    /// Lets a run go on with what is left, under the config as it is now. Follow it with
    /// [`supervise`](Self::supervise).
    ///
    /// A run that was cut short keeps the options that it had, and `options` add to them. One
    /// that finished without landing takes `options` alone.
    pub fn resume(&self, id: &RunId, options: RunOptions) -> Result<Run> {
        self.require_outside_workspace()?;
        self.reload_config()?;
        self.store()?.write(|tx| {
            tx.update_run(id, |run| {
                let had = if run.state == RunState::Finished {
                    RunOptions::default()
                } else {
                    run.options
                };
                run.options = RunOptions {
                    yes: had.yes || options.yes,
                    no_land: had.no_land || options.no_land,
                };
            })?;
            self.reactivate(tx, id)
        })
    }

    /// Starts failed tasks again from what was kept of them: those named, or else all.
    pub fn retry(&self, id: &RunId, tasks: &[TaskId]) -> Result<Run> {
        self.require_outside_workspace()?;
        self.reload_config()?;
        self.store()?.write(|tx| {
            let failed = match tasks {
                [] => tx.tasks_with_status(id, TaskStatus::Failed, Page::ALL)?,
                named => named
                    .iter()
                    .map(|task| tx.task(id, task))
                    .collect::<Result<_>>()?,
            };
            if let Some(task) = failed.iter().find(|task| task.status != TaskStatus::Failed) {
                return Err(EngineError::NotNow(format!(
                    "task {} is {}, and only a failed task can be retried",
                    task.card.id, task.status
                )));
            }
            tx.reopen(id, failed)?;
            self.reactivate(tx, id)
        })
    }

    fn reactivate(&self, tx: &Tx, id: &RunId) -> Result<Run> {
        let run = tx.run(id)?;
        let state = match (&run.state, run.mode) {
            (RunState::Cancelled, _) => {
                return Err(EngineError::NotNow(format!(
                    "{id} was cancelled and cannot go on. Its work is kept under refs/cohort/; \
                     start a new run"
                )));
            }
            (RunState::Landed, _) => return Ok(run),
            (_, Mode::Manual) if self.awaits_plan_approval(&run) => RunState::AwaitingPlanApproval,
            (_, Mode::Automatic) if run.plan_id.is_none() => RunState::Planning,
            (_, Mode::Automatic) if !run.passed_preflight => RunState::Preflight,
            _ => RunState::Running,
        };
        tx.live_tasks(id)?
            .into_iter()
            .try_for_each(|task| tx.release_hold(id, task))?;
        tx.update_run(id, |run| run.state = state)
    }

    pub(crate) fn awaits_plan_approval(&self, run: &Run) -> bool {
        self.config().orchestrator.human_gates.plan_approval && run.plan_id != run.approved_plan
    }

    /// Ends a run for good. Nothing more of it is merged, and its work is kept under
    /// `refs/cohort/`.
    pub async fn cancel(&self, id: &RunId) -> Result<Run> {
        self.require_outside_workspace()?;
        let (run, stopped) = self.store()?.write(|tx| {
            if tx.run(id)?.state == RunState::Landed {
                return Err(EngineError::NotNow(format!(
                    "{id} has already landed, so there is nothing to cancel"
                )));
            }
            let mut stopped = Vec::new();
            for worker in tx
                .live_tasks(id)?
                .into_iter()
                .filter_map(|task| task.worker)
            {
                if !tx.worker(&worker)?.state.name().has_ended() {
                    stopped.push(tx.advance(
                        &worker,
                        State::Aborted(Failure::infra("the run was cancelled")),
                    )?);
                }
            }
            Ok((
                tx.update_run(id, |run| run.state = RunState::Cancelled)?,
                stopped,
            ))
        })?;
        self.wind_up(id, &stopped).await?;
        Ok(run)
    }

    /// Stops one worker for good, keeping its files, and fails its task.
    pub async fn abort_worker(&self, id: &WorkerId, reason: &str) -> Result<Worker> {
        self.require_outside_workspace()?;
        let failure = Failure::logic(crate::text::head(&self.hide_keys(reason), 2_000));
        let worker = self.store()?.write(|tx| {
            let worker = tx.worker(id)?;
            let state = worker.state.name();
            let can_stop = state.is_working()
                || worker.state == State::Orphaned
                || worker.mode == Mode::Automatic && !state.has_ended();
            if !can_stop {
                return Err(EngineError::NotNow(format!(
                    "worker {id} is {state}, so there is nothing to abort. finalize_worker can \
                     discard it"
                )));
            }
            tx.advance(id, State::Aborted(failure))
        })?;
        self.wind_up(&worker.run, std::slice::from_ref(&worker))
            .await?;
        self.worker(id)
    }

    /// Waits a while for aborted workers to be let go of, and saves those that nobody supervised.
    async fn wind_up(&self, run: &RunId, workers: &[Worker]) -> Result<()> {
        let context = match self.context(run).await {
            // The record is what stops them, and `gc` keeps the files of any that nobody saves.
            Err(EngineError::Config(_)) => return Ok(()),
            context => context?,
        };
        let deadline = tokio::time::Instant::now() + WIND_UP_PATIENCE;
        for worker in workers {
            if let Ok(lock) =
                tokio::time::timeout_at(deadline, self.0.locks.take(Guarded::Worker(&worker.id)))
                    .await
            {
                let _supervising = lock?;
                context.stand_down(&worker.id, &EngineError::Halted).await?;
            }
        }
        Ok(())
    }
}
