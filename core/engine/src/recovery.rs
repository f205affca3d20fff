//! Picking up after a worker's step was cut short, by an error or by its supervisor's death.

use cohort_worker::{BackendError, Failure, WorkerId};

use crate::{
    Engine, EngineError, Mode, Result, State, TaskStatus,
    context::Context,
    locks::Guarded,
    store::{About, Store, Tx},
};

impl Engine {
    /// Marks the work of dead supervisors as interrupted. It only writes records, and starts
    /// nothing.
    pub(crate) fn recover(&self) -> Result<()> {
        let Some(store) = self.existing_store()? else {
            return Ok(());
        };
        store
            .read(|tx| tx.busy_workers())?
            .iter()
            .try_for_each(|id| self.recover_worker(&store, id).map(drop))
    }

    /// Says whether the worker had no supervisor.
    pub(crate) fn recover_worker(&self, store: &Store, id: &WorkerId) -> Result<bool> {
        let Some(_supervising) = self.0.locks.try_take(Guarded::Worker(id))? else {
            return Ok(false);
        };
        store.write(|tx| interrupt(tx, id)).map(|()| true)
    }
}

/// Takes a worker back to the state from which its step can be done again.
pub(crate) fn interrupt(tx: &Tx, id: &WorkerId) -> Result<()> {
    let worker = tx.worker(id)?;
    match worker.state {
        State::Verifying => tx.advance(id, State::Completed).map(drop),
        _ if !worker.state.name().is_working() => Ok(()),
        // Its caller never learnt its id, so nobody would come back for it.
        _ if worker.mode == Mode::Manual && worker.turn.is_none() => {
            tx.free_slot(id)?;
            fail_to_start(tx, id, "Cohort was stopped before this worker had started")
        }
        _ => tx.advance(id, State::Orphaned).map(drop),
    }
}

/// Fails a manual worker that never got a prompt, and offers its card again.
fn fail_to_start(tx: &Tx, id: &WorkerId, reason: &str) -> Result<()> {
    let worker = tx.advance(id, State::Failed(Failure::infra(reason)))?;
    tx.set_status(
        &worker.run,
        &mut tx.task(&worker.run, &worker.task)?,
        TaskStatus::Pending,
        None,
    )
}

impl Context {
    /// Saves a worker's files after `error` ended its step, and records whether it can go on later.
    pub(crate) async fn stand_down(&self, id: &WorkerId, error: &EngineError) -> Result<()> {
        let is_saved = self.save(id).await.is_ok();
        let worker = self.worker(id)?;
        let message = self.hide(&error.to_string());
        let goes_on = match worker.mode {
            Mode::Automatic => self.parks_on(error)?,
            Mode::Manual => {
                matches!(
                    error,
                    EngineError::Halted | EngineError::Backend(BackendError::Quota(_))
                ) || error.is_disk_full()
            }
        };
        let worker = self.store.write(|tx| {
            let worker = tx.worker(id)?;
            match error {
                _ if worker.state.name().has_ended() => {}
                _ if goes_on => {
                    if !matches!(error, EngineError::Halted) {
                        tx.note(About::worker(&worker), message)?;
                    }
                    interrupt(tx, id)?;
                }
                _ if worker.mode == Mode::Manual && worker.turn.is_none() && worker.turns == 0 => {
                    fail_to_start(tx, id, &message)?
                }
                EngineError::Budget(_) => {
                    drop(tx.advance(id, State::Aborted(Failure::infra(message)))?)
                }
                _ => drop(tx.advance(id, State::Failed(Failure::infra(message)))?),
            }
            tx.worker(id)
        })?;
        // A manual worker keeps its files where its caller can look at them, until it is discarded.
        let is_wanted = worker.mode == Mode::Manual && worker.work.is_some()
            || !is_saved && worker.turn.is_some();
        if worker.state.name().has_ended() && !is_wanted {
            self.vacate_desk(&worker)?;
        }
        Ok(())
    }
}
