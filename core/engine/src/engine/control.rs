//! Pausing, resuming, cancelling and retrying, from any process.
//!
//! Each only changes the record. Whoever supervises the run sees the change and acts on it.

use std::time::Duration;

use cohort_model::{
    Ending, Hint, Mode, Move, Run, RunId, RunMove, RunOptions, RunState, TaskId, TaskStatus,
    Worker, WorkerId, text,
};
use cohort_worker::{Failure, StateName};
use tokio::time::{Instant, timeout_at};

use super::Engine;
use crate::{
    error::{EngineError, Result, not_now},
    store::{Page, Tx},
};

/// How long a cancel or an abort waits for supervisors to let go of their workers.
const WIND_UP_PATIENCE: Duration = Duration::from_secs(15);

impl Engine {
    /// Stops a run's agents and checks, and keeps everything for [`resume`](Self::resume).
    pub fn pause(&self, id: &RunId) -> Result<Run> {
        self.for_a_person()?
            .store()?
            .write(|tx| tx.move_run(id, RunMove::Pause))
    }

    /// Lets a run go on with what is left, under the caps, approvals, routing and limits of the
    /// config as it is now. Follow it with [`supervise`](Self::supervise).
    ///
    /// A run that was cut short keeps the options that it had, and `options` add to them. One
    /// that finished without landing takes `options` alone.
    pub fn resume(&self, id: &RunId, options: RunOptions) -> Result<Run> {
        self.reactivate(id, |tx| {
            let add = |run: &mut Run| {
                let had = Some(run.options).filter(|_| run.state != RunState::Finished);
                let RunOptions { yes, no_land } = had.unwrap_or_default();
                run.options = RunOptions {
                    yes: yes || options.yes,
                    no_land: no_land || options.no_land,
                };
            };
            tx.update_run(id, add).map(drop)
        })
    }

    /// Starts failed tasks again from what was kept of them: those named, or else all.
    pub fn retry(&self, id: &RunId, tasks: &[TaskId]) -> Result<Run> {
        self.reactivate(id, |tx| {
            let failed = match tasks {
                [] => tx.tasks_with_status(id, TaskStatus::Failed, Page::ALL)?,
                named => named
                    .iter()
                    .map(|task| tx.task(id, task))
                    .collect::<Result<_>>()?,
            };
            if let Some(task) = failed.iter().find(|it| it.status() != TaskStatus::Failed) {
                let (task, status) = (&task.card.id, task.status());
                let cause =
                    format!("task {task} is {status}, and only a failed task can be retried");
                return Err(not_now(cause, None));
            }
            tx.reopen(id, failed)
        })
    }

    fn reactivate(&self, id: &RunId, change: impl FnOnce(&Tx) -> Result<()>) -> Result<Run> {
        let project = self.for_a_person()?;
        project.refresh(id, &*project.reload()?)?;
        project.store()?.write(|tx| {
            change(tx)?;
            let mut live = tx.live_tasks(id)?.into_iter();
            live.try_for_each(|task| tx.release_hold(id, task))?;
            tx.move_run(id, RunMove::Resume)
        })
    }

    /// Ends a run for good. Nothing more of it is merged, and its work is kept under
    /// `refs/cohort/`.
    pub async fn cancel(&self, id: &RunId) -> Result<Run> {
        let (run, stopped) = self.for_a_person()?.store()?.write(|tx| {
            let mut stopped = Vec::new();
            for worker in tx.live_tasks(id)?.into_iter().filter_map(|it| it.worker) {
                if !tx.worker(&worker)?.state().has_ended() {
                    let failure = Failure::infra("the run was cancelled");
                    stopped.push(tx.move_attempt(&worker, Move::End(Ending::Aborted, failure))?);
                }
            }
            Ok((tx.move_run(id, RunMove::Cancel)?, stopped))
        })?;
        self.wind_up(id, &stopped).await.map(|()| run)
    }

    /// Stops one worker for good, keeping its files, and fails its task.
    pub async fn abort_worker(&self, id: &WorkerId, reason: &str) -> Result<Worker> {
        let failure = Failure::logic(text::head(&self.hide_keys(reason), 2_000));
        let worker = self.for_a_person()?.store()?.write(|tx| {
            let worker = tx.worker(id)?;
            let (state, is_automatic) = (worker.state(), worker.mode == Mode::Automatic);
            if state.is_working()
                || state == StateName::Orphaned
                || is_automatic && !state.has_ended()
            {
                return tx.move_attempt(id, Move::End(Ending::Aborted, failure));
            }
            let cause = format!("worker {id} is {state}, so there is nothing to abort");
            Err(not_now(cause, Hint::FinalizeWorker))
        })?;
        self.wind_up(&worker.run.clone(), &[worker]).await?;
        self.worker(id)
    }

    /// Waits a while for aborted workers to be let go of, and saves those that nobody supervised.
    async fn wind_up(&self, run: &RunId, workers: &[Worker]) -> Result<()> {
        let parts = match self.project.parts(run).await {
            // The record is what stops them, and `gc` keeps the files of any that nobody saves.
            Err(EngineError::Config(_)) => return Ok(()),
            parts => parts?,
        };
        let deadline = Instant::now() + WIND_UP_PATIENCE;
        for worker in workers {
            if let Ok(lock) = timeout_at(deadline, parts.locks.worker(&worker.id)).await {
                parts
                    .pipeline
                    .stand_down(&lock?, &EngineError::Halted)
                    .await?;
            }
        }
        Ok(())
    }
}
