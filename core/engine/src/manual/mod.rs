//! Manual runs, in which the caller is the scheduler. They use the same gate and queue.

mod batches;
mod finalize;
mod inspect;
mod integrate;
mod merging;
mod plans;
mod spawn;
mod verdicts;

pub use batches::{Batch, BatchStatus, Member, Selection};
pub use finalize::{Finalized, Verification};
pub use inspect::{Collection, SuitePlace};
pub use integrate::{Integration, MergeOutcome, TaskMerge};
pub use plans::Replanned;
pub use spawn::Spawn;

use cohort_worker::WorkerId;

use crate::{
    Engine, EngineError, Gate, Mode, Result, Run, Worker,
    context::Context,
    locks::{Guarded, Lock},
    store::Tx,
};

fn open_run(tx: &Tx) -> Result<Run> {
    tx.latest_manual_run()?.ok_or_else(|| {
        EngineError::NotNow("no plan has been submitted. Call plan_submit first".to_owned())
    })
}

impl Engine {
    /// Takes charge of a manual worker whose agent is at rest, in order to `purpose` it.
    async fn take_worker(&self, id: &WorkerId, purpose: &str) -> Result<(Context, Worker, Lock)> {
        let worker = self.worker(id)?;
        let state = worker.state.name();
        if worker.mode == Mode::Automatic {
            return Err(EngineError::NotNow(format!(
                "worker {id} belongs to an automatic run, which will {purpose} it itself. Follow \
                 it with run_wait"
            )));
        }
        if state.is_working() {
            return Err(EngineError::NotNow(format!(
                "cannot {purpose} worker {id} while it is {state}. Wait for it with worker_status, \
                 or stop it with abort_worker"
            )));
        }
        let lock = self.0.locks.take(Guarded::Worker(id)).await?;
        let context = self.context(&worker.run).await?;
        let worker = context
            .store
            .write(|tx| crate::recovery::interrupt(tx, id).and_then(|()| tx.worker(id)))?;
        Ok((context, worker, lock))
    }
}

impl Context {
    /// A later plan can bring commands to a run that has workers, and none runs before its
    /// approval.
    fn require_approved_suites(&self) -> Result<()> {
        if !self.rules.plan.suites.is_empty() && self.engine.awaits_plan_approval(&self.run()?) {
            return Err(EngineError::ApprovalNeeded(Gate::Plan));
        }
        Ok(())
    }
}
