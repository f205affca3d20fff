//! The supervisor: it takes a run from phase to phase until the run ends or needs a person.

mod conclusion;
mod detached;
mod scheduler;

use std::sync::Arc;

use cohort_model::{Approver, Gate, Mode, Run, RunId, RunMove, RunState};
use cohort_worker::{BackendError, StateName};

pub use detached::SUPERVISE_FLAG;
pub(crate) use {
    conclusion::land_on_request,
    detached::{detach, log_path, supervise_detached},
};

use crate::{
    error::{EngineError, Result},
    locks::Guarded,
    project::{Project, RunParts},
    store::Page,
};

/// Supervises a run, and calls `announce` once others can see that somebody does.
pub(crate) async fn supervise(
    project: &Project,
    id: &RunId,
    announce: impl FnOnce(),
) -> Result<Run> {
    let journal = project.journal(id)?;
    if journal.run()?.mode == Mode::Manual {
        announce();
        return continue_turns(project, id).await;
    }
    let supervising = project.locks.try_take(Guarded::Supervisor(id))?;
    announce();
    let _supervising = match supervising {
        Some(lock) => lock,
        None => project.locks.take(Guarded::Supervisor(id)).await?,
    };
    project.recovered_store()?;
    journal.store.fill_reserve();
    loop {
        let run = journal.run()?;
        tracing::info!(run = %id, state = run.state.name(), "supervising");
        if !run.state.is_active() {
            return Ok(run);
        }
        let Err(error) = next_phase(project, &run).await else {
            continue;
        };
        if journal.parks_on(&error)? {
            continue;
        }
        let message = journal.hide(&error.to_string());
        tracing::error!(run = %id, "{message}");
        journal.settle(match error {
            EngineError::Backend(BackendError::Agent(_))
            | EngineError::TurnTimeout(_)
            | EngineError::TooManySteps(_) => RunState::Failed(message),
            _ if run.passed_preflight => RunState::Parked(message),
            _ => RunState::Rejected(message),
        })?;
    }
}

async fn next_phase(project: &Project, run: &Run) -> Result<()> {
    let parts = project.parts(&run.id).await?;
    // Until work starts, a run follows its branch, so that a fix there counts.
    if let Some(branch) = run
        .base_branch
        .as_ref()
        .filter(|_| !run.passed_preflight && run.is_revisable())
        && let Some(base) = parts.repo.branch(branch).await?
    {
        parts
            .journal
            .update_run(|run| (run.base, run.tip) = (base.clone(), base))?;
    }
    match run {
        Run {
            question: Some(_), ..
        } if run.is_revisable() => settle(&parts, run, RunState::Held),
        Run { plan_id: None, .. } => parts.planner.plan().await,
        _ if run.needs_revising() => parts.planner.revise().await,
        Run {
            passed_preflight: false,
            ..
        } => parts.preflight.run().await,
        _ if !run.awaits_plan_approval() => work(project, parts, run).await,
        _ if run.options.yes => {
            (parts.journal.store).write(|tx| tx.approve(run, Gate::Plan, None, Approver::Flag))
        }
        _ => settle(&parts, run, RunState::AwaitingPlanApproval),
    }
}

/// Brings a run to rest, unless it has been steered since it stood as `seen`.
fn settle(parts: &RunParts, seen: &Run, state: RunState) -> Result<()> {
    parts
        .journal
        .store
        .write(|tx| match tx.run(&seen.id)?.steered == seen.steered {
            true => tx.move_run(&seen.id, RunMove::Settle(state)).map(drop),
            false => Ok(()),
        })
}

async fn work(project: &Project, parts: Arc<RunParts>, run: &Run) -> Result<()> {
    // A plan that needed no approval when work began does not come to need one later.
    parts.journal.store.write(|tx| {
        let now = tx.run(&run.id)?;
        match now.awaits_plan_approval() || !now.passed_preflight {
            true => Err(EngineError::Halted),
            false => tx.move_run(&run.id, RunMove::ApprovePlan),
        }
    })?;
    if run.branch_at.is_none() {
        parts.memory.plan(&parts.rules.plan)?;
    }
    parts.preflight.check_plan_on_base().await?;
    parts
        .queue
        .sync_branch(&parts.locks.queue(&run.id).await?)
        .await?;
    let parts = scheduler::schedule(project, parts).await?;
    match parts.journal.run()?.state == RunState::Running {
        true => conclusion::conclude(&parts).await,
        false => Ok(()),
    }
}

/// Continues each turn of a manual run that a crash or a pause cut short, and waits for them.
async fn continue_turns(project: &Project, id: &RunId) -> Result<Run> {
    project.recovered_store()?;
    let parts = project.parts(id).await?;
    let store = &parts.journal.store;
    let interrupted = store.read(|tx| tx.workers(id, Some(StateName::Orphaned), Page::ALL))?;
    let turns = Vec::from_iter(interrupted.iter().map(|worker| async {
        let lock = parts.locks.worker(&worker.id).await?;
        match store.read(|tx| tx.task(id, &worker.task))?.worker.as_ref() == Some(&worker.id) {
            true => parts.pipeline.drive(lock, None).await,
            false => Ok(()),
        }
    }));
    Result::<()>::from_iter(futures::future::join_all(turns).await)?;
    parts.journal.run()
}
