//! What becomes of a run once no task can move.

use crate::{
    EngineError, Gate, Mode, Page, Result, RunState, TaskStatus, context::Context, store::Tx,
    text::list,
};

impl Context {
    pub(super) async fn conclude(&self) -> Result<()> {
        let state = match self.store.read(|tx| self.unfinished(tx))? {
            Some(state) => state,
            None if self.run()?.options.no_land => {
                outcome(self.check_tip().await, RunState::Finished)?
            }
            None => outcome(self.land().await.map(drop), RunState::Landed)?,
        };
        let run = self.store.write(|tx| {
            // A retry or an approval may have come in since the scheduler last looked.
            if self.can_move(tx)? {
                tx.run(&self.id)
            } else {
                tx.move_active_run(&self.id, state)
            }
        })?;
        if run.state.has_ended() {
            self.engine.remember_outcome(&self.id)
        } else {
            Ok(())
        }
    }

    /// Lands what is integrated because someone approved that, whether or not every task is done.
    pub(crate) async fn land_on_request(&self) -> Result<()> {
        let landing = self.land().await.map(drop);
        let ending = match &landing {
            Ok(()) => RunState::Landed,
            Err(error @ EngineError::Landing(_)) => RunState::Failed(self.hide(&error.to_string())),
            Err(_) => return landing,
        };
        self.store.write(|tx| {
            let state = self.unfinished(tx)?.unwrap_or(ending);
            tx.update_run(&self.id, |run| {
                let is_at_rest = matches!(
                    run.state,
                    RunState::AwaitingLandingApproval | RunState::Finished | RunState::Failed(_)
                ) || state == RunState::Landed;
                if run.mode == Mode::Automatic && is_at_rest {
                    run.state = state;
                }
            })
        })?;
        landing?;
        self.engine.remember_outcome(&self.id)
    }

    /// The state of a run in which some task is not done.
    fn unfinished(&self, tx: &Tx) -> Result<Option<RunState>> {
        let counts = tx.task_counts(&self.id)?;
        if counts.done == counts.total {
            return Ok(None);
        }
        if counts.failed == 0 || !tx.live_claims(&self.id)?.is_empty() {
            return Ok(Some(RunState::Held));
        }
        let failed = tx.tasks_with_status(&self.id, TaskStatus::Failed, Page::ALL)?;
        let (names, done, total) = (
            list(failed.iter().map(|task| &task.card.id)),
            counts.done,
            counts.total,
        );
        Ok(Some(RunState::Failed(format!(
            "{done} of {total} tasks are done. Failed: {names}"
        ))))
    }

    fn can_move(&self, tx: &Tx) -> Result<bool> {
        let claims = crate::claims::Claims::of(tx, &self.id)?;
        let mut can_start = false;
        tx.visit_ready_tasks(&self.id, |id, ownership| {
            can_start = claims.rival(&id, &ownership).is_none();
            if can_start {
                std::ops::ControlFlow::Break(())
            } else {
                std::ops::ControlFlow::Continue(())
            }
        })?;
        Ok(can_start || claims.moving > 0)
    }
}

fn outcome(attempt: Result<()>, success: RunState) -> Result<RunState> {
    match attempt {
        Ok(()) => Ok(success),
        Err(EngineError::ApprovalNeeded(Gate::Landing)) => Ok(RunState::AwaitingLandingApproval),
        Err(error @ EngineError::Landing(_)) => Ok(RunState::Failed(error.to_string())),
        Err(error) => Err(error),
    }
}
