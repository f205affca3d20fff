//! Manual runs: commands on the same parts, under a policy that leaves admission, review and repair
//! to the caller.

mod batches;
mod inspect;
mod merge;
mod plans;
mod spawn;
mod verdicts;

use std::sync::Arc;

use cohort_model::{Gate, Hint, Mode, Run, RunId, Worker, WorkerId};

pub(crate) use plans::close_if_idle;
pub use {
    batches::{BatchStatus, Member, Selection},
    inspect::{Collection, SuitePlace, Verification},
    merge::{Finalized, Integration, MergeOutcome, TaskMerge},
    plans::Replanned,
    spawn::Spawn,
};

use crate::{
    error::{EngineError, Result, not_now},
    locks::WorkerLock,
    pipeline::{current_worker, interrupt},
    project::{Project, RunParts},
};

/// The commands of a caller who schedules a run by hand.
#[derive(Clone, Copy)]
pub struct Manual<'a>(pub(crate) &'a Project);

impl Manual<'_> {
    /// A manual run has no `resume` to wait for, so each command takes up the config as it is now.
    /// Under a config that has gone bad it keeps the last good one.
    fn refresh(self, run: &RunId) -> Result<()> {
        self.0
            .reload()
            .map_or(Ok(()), |settings| self.0.refresh(run, &settings, false))
    }

    async fn parts(self, run: &RunId) -> Result<Arc<RunParts>> {
        self.refresh(run)?;
        self.0.parts(run).await
    }

    /// Takes charge of a manual worker whose agent is at rest, in order to `purpose` it.
    async fn take(self, id: &WorkerId, purpose: &str) -> Result<(Worker, WorkerLock)> {
        self.0.require_outside_workspace()?;
        let store = self.0.existing_store()?;
        let worker = current_worker(store.as_deref(), &self.0.locks, id)?;
        if worker.mode == Mode::Automatic {
            let cause =
                format!("worker {id} belongs to an automatic run, which will {purpose} it itself");
            return Err(not_now(cause, Hint::FollowRun));
        }
        if worker.state().is_working() {
            let cause = format!(
                "cannot {purpose} worker {id} while it is {}",
                worker.state()
            );
            return Err(not_now(cause, Hint::AwaitWorker));
        }
        let lock = self.0.locks.worker(id).await?;
        Ok((self.0.store()?.write(|tx| interrupt(tx, id))?, lock))
    }
}

/// A later plan can bring commands to a run that has workers, and none runs before its approval.
fn require_approved_suites(parts: &RunParts) -> Result<Run> {
    match parts.journal.run()? {
        run if run.awaits_plan_approval() && !parts.rules.plan.suites.is_empty() => {
            Err(EngineError::ApprovalNeeded(Gate::Plan))
        }
        run => Ok(run),
    }
}
