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
    delivery::moved_base,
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
    /// config as it is now. It takes up a corrected check, and if it has unfinished work, the new
    /// commits of its branch. Follow it with [`supervise`](Self::supervise).
    ///
    /// A run that was cut short keeps the options that it had, and `options` add to them. One
    /// that finished without landing takes `options` alone.
    pub async fn resume(&self, id: &RunId, options: RunOptions) -> Result<Run> {
        self.reactivate(id, |tx, is_changed| {
            if is_changed {
                tx.lift_blame(id)?;
            }
            let add = |run: &mut Run| {
                if run.state == RunState::Held && run.plan_id.is_some() {
                    // The person has read what the planner said, and goes on without an answer.
                    run.question = None;
                }
                let had = Some(run.options).filter(|_| run.state != RunState::Finished);
                let RunOptions { yes, no_land } = had.unwrap_or_default();
                run.options = RunOptions {
                    yes: yes || options.yes,
                    no_land: no_land || options.no_land,
                };
            };
            tx.update_run(id, add).map(drop)
        })
        .await
    }

    /// Starts failed tasks again from what was kept of them: those named, or else all.
    pub async fn retry(&self, id: &RunId, tasks: &[TaskId]) -> Result<Run> {
        if self.run(Some(id))?.mode == Mode::Automatic {
            let parts = self.steerable(id).await?;
            for task in self.tasks(id, Some(TaskStatus::Failed), Page::ALL)? {
                if tasks.is_empty() || tasks.contains(&task.card.id) {
                    self.keep_edits(&parts, &task.card.id).await?;
                }
            }
        }
        self.reactivate(id, |tx, is_changed| {
            let mut failed = match tasks {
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
            if is_changed {
                tx.lift_blame(id)?;
                let still = tx.tasks_with_status(id, TaskStatus::Failed, Page::ALL)?;
                failed.retain(|task| task.before_blame.is_none() || still.contains(task));
            }
            tx.reopen(id, failed)
        })
        .await
    }

    /// `change` is told whether the run takes up anything of the user's.
    async fn reactivate(
        &self,
        id: &RunId,
        change: impl FnOnce(&Tx, bool) -> Result<()>,
    ) -> Result<Run> {
        let (project, run, counts) = (
            self.for_a_person()?,
            self.run(Some(id))?,
            self.task_counts(id)?,
        );
        let is_over = matches!(run.state, RunState::Landed | RunState::Cancelled);
        let (mut is_on_base, mut head) = (false, None);
        if run.mode == Mode::Automatic && !run.is_revisable() && !is_over {
            let repo = project.repo().await?;
            // On another branch, the checkout's config may be an agent's work.
            is_on_base = repo
                .head()
                .await
                .is_ok_and(|head| head.branch == run.base_branch);
            if counts.done < counts.total
                || matches!(run.state, RunState::Failed(_) | RunState::Rejected(_))
            {
                head = moved_base(repo, &run).await?;
                if head.is_none() && run.next_base.is_some() {
                    // The user has taken those commits back.
                    project
                        .journal(id)?
                        .update_run(|run| run.next_base = None)?;
                }
                head.take_if(|head| Some(&*head) == run.next_base.as_ref());
            }
        }
        project.refresh(id, &*project.reload()?, is_on_base)?;
        project.store()?.write(|tx| {
            let is_changed =
                head.is_some() || run.passed_preflight && !tx.run(id)?.passed_preflight;
            change(tx, is_changed)?;
            if let Some(head) = head {
                let (branch, commit) = (run.landing_name(), head.id.short().to_owned());
                tx.note(
                    id,
                    None,
                    format!("taking up your commits on {branch}, up to {commit}"),
                )?;
                tx.update_run(id, |run| run.follow(head))?;
            }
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
                    stopped.push(
                        tx.move_attempt(&worker, Move::End(Ending::Aborted, failure))?
                            .id,
                    );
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
        self.wind_up(&worker.run, &[worker.id]).await?;
        self.worker(id)
    }

    /// Waits a while for aborted workers to be let go of, and saves those that nobody supervised.
    pub(super) async fn wind_up(&self, run: &RunId, workers: &[WorkerId]) -> Result<()> {
        if workers.is_empty() {
            return Ok(());
        }
        let parts = match self.project.parts(run).await {
            // The record is what stops them, and `gc` keeps the files of any that nobody saves.
            Err(EngineError::Config(_)) => return Ok(()),
            parts => parts?,
        };
        let deadline = Instant::now() + WIND_UP_PATIENCE;
        for worker in workers {
            if let Ok(lock) = timeout_at(deadline, parts.locks.worker(worker)).await {
                parts
                    .pipeline
                    .stand_down(&lock?, &EngineError::Halted)
                    .await?;
            }
        }
        Ok(())
    }
}
