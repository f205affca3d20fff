//! What becomes of a run once no task can move.

use cohort_model::{Gate, RunId, RunMove, RunState, TaskStatus, text::list};

use crate::{
    error::{EngineError, Result},
    project::RunParts,
    store::{Page, Tx},
};

pub(super) async fn conclude(parts: &RunParts) -> Result<()> {
    let (journal, id) = (&parts.journal, parts.journal.id());
    let (run, unfinished) = journal
        .store
        .read(|tx| Ok((tx.run(id)?, unfinished(tx, id)?)))?;
    if run.needs_rebuild() || run.has_notes_for_planner() || !run.passed_preflight {
        return Ok(());
    }
    let outcome = match unfinished {
        Some(state) => Ok(state),
        None if run.question.is_some() => Ok(RunState::Held),
        // Every task was dropped, or needed no change.
        None if run.tip == run.base && run.landed.is_none() => Ok(RunState::Finished),
        None if run.options.no_land => parts
            .delivery
            .check_tip()
            .await
            .map(|()| RunState::Finished),
        None => parts
            .delivery
            .land(run.steered)
            .await
            .map(|_| RunState::Landed),
    };
    let state = match outcome {
        Err(EngineError::ApprovalNeeded(Gate::Landing)) => RunState::AwaitingLandingApproval,
        Err(error @ EngineError::Landing(_)) => RunState::Failed(journal.hide(&error.to_string())),
        Err(EngineError::LandingNeedsRepair(_)) => return Ok(()),
        outcome => outcome?,
    };
    let run = journal.store.write(|tx| {
        // A retry or an approval may have come in since the scheduler last looked.
        let claims = tx.claims(id)?;
        let is_steered = tx.run(id)?.steered != run.steered;
        match is_steered || claims.moving > 0 || tx.next_ready_task(id, &claims)?.0.is_some() {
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
pub(crate) async fn land_on_request(parts: &RunParts, steered: u32) -> Result<()> {
    let (journal, landing) = (&parts.journal, parts.delivery.land(steered).await.map(drop));
    let ending = match &landing {
        Ok(()) => RunState::Landed,
        Err(error @ EngineError::Landing(_)) => RunState::Failed(journal.hide(&error.to_string())),
        Err(_) => return landing,
    };
    journal.store.write(|tx| {
        let state = match (unfinished(tx, journal.id())?, ending) {
            (Some(RunState::Failed(tasks)), RunState::Failed(landing)) => {
                RunState::Failed(format!("{tasks}. For the done tasks, {landing}"))
            }
            (unfinished, ending) => unfinished.unwrap_or(ending),
        };
        match tx.run(journal.id())?.steered == steered {
            true => tx
                .move_run(journal.id(), RunMove::LandOnRequest(state))
                .map(drop),
            false => Ok(()),
        }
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
