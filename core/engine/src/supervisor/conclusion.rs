//! What becomes of a run once no task can move.

use cohort_model::{Gate, RunId, RunMove, RunState, TaskStatus, text::list};

use crate::{
    error::{EngineError, Result},
    project::RunParts,
    store::{Page, Tx},
};

pub(super) async fn conclude(parts: &RunParts) -> Result<()> {
    let (journal, id) = (&parts.journal, parts.journal.id());
    let outcome = match journal.store.read(|tx| unfinished(tx, id))? {
        Some(state) => Ok(state),
        None if journal.run()?.options.no_land => parts
            .delivery
            .check_tip()
            .await
            .map(|()| RunState::Finished),
        None => parts.delivery.land().await.map(|_| RunState::Landed),
    };
    let state = match outcome {
        Err(EngineError::ApprovalNeeded(Gate::Landing)) => RunState::AwaitingLandingApproval,
        Err(error @ EngineError::Landing(_)) => RunState::Failed(journal.hide(&error.to_string())),
        outcome => outcome?,
    };
    let run = journal.store.write(|tx| {
        // A retry or an approval may have come in since the scheduler last looked.
        let claims = tx.claims(id)?;
        match claims.moving > 0 || tx.next_ready_task(id, &claims)?.0.is_some() {
            true => tx.run(id),
            false => tx.move_run(id, RunMove::Settle(state)),
        }
    })?;
    if run.state.has_ended() {
        parts.memory.outcome()?;
    }
    Ok(())
}

/// Lands what is integrated because someone approved that, whether or not every task is done.
pub(crate) async fn land_on_request(parts: &RunParts) -> Result<()> {
    let (journal, landing) = (&parts.journal, parts.delivery.land().await.map(drop));
    let ending = match &landing {
        Ok(()) => RunState::Landed,
        Err(error @ EngineError::Landing(_)) => RunState::Failed(journal.hide(&error.to_string())),
        Err(_) => return landing,
    };
    journal.store.write(|tx| {
        let state = unfinished(tx, journal.id())?.unwrap_or(ending);
        tx.move_run(journal.id(), RunMove::LandOnRequest(state))
    })?;
    landing.and_then(|()| parts.memory.outcome())
}

/// The state of a run in which some task is not done.
fn unfinished(tx: &Tx, id: &RunId) -> Result<Option<RunState>> {
    let counts = tx.task_counts(id)?;
    let (done, total) = (counts.done, counts.total);
    if done == total {
        return Ok(None);
    }
    if counts.failed == 0 || !tx.live_tasks(id)?.is_empty() {
        return Ok(Some(RunState::Held));
    }
    let failed = tx.tasks_with_status(id, TaskStatus::Failed, Page::ALL)?;
    let failed = list(failed.iter().map(|task| &task.card.id));
    let reason = format!("{done} of {total} tasks are done. Failed: {failed}");
    Ok(Some(RunState::Failed(reason)))
}
