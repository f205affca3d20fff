//! Finding a process to carry a run on.

use std::{path::PathBuf, time::Duration};

use cohort_model::{Hint, Mode, Run, RunId, Status};
use tokio::sync::oneshot;

use super::Engine;
use crate::{
    error::{Result, not_now},
    locks::Guarded,
    logging,
    store::Page,
    supervisor::{detach, log_path, supervise, supervise_detached},
};

/// A supervisor that dies changes no record, so it is looked for this often.
const LOOK: Duration = Duration::from_secs(1);
const MAX_RESTARTS: u32 = 5;

/// Where automatic runs are supervised.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Supervision {
    /// In a task of this runtime.
    InProcess,
    /// In a copy of the running binary, which outlives this process. That copy gets
    /// [`SUPERVISE_FLAG`](crate::SUPERVISE_FLAG), and must call [`Engine::supervise_detached`].
    Detached,
}

impl Engine {
    /// Carries a run on until it ends, is paused or parked, or needs a person, and gives it then.
    ///
    /// If another process supervises the run, this waits for that one, and takes over if it dies.
    /// For a manual run it continues the turns that were cut short.
    pub async fn supervise(&self, id: &RunId) -> Result<Run> {
        supervise(&self.project, id, || ()).await
    }

    /// Is the whole of the copy that [`Supervision::Detached`] starts.
    pub async fn supervise_detached(&self, id: &RunId) -> Result<()> {
        supervise_detached(&self.project, id).await
    }

    /// Whether some process is supervising the run right now.
    pub fn is_supervised(&self, id: &RunId) -> bool {
        self.project.locks.is_held(Guarded::Supervisor(id))
    }

    /// The file that a detached supervisor of the run has written to, if there was one.
    pub fn supervisor_log(&self, id: &RunId) -> Option<PathBuf> {
        Some(log_path(&self.project, id)).filter(|path| path.exists())
    }
}

impl Supervision {
    /// Starts a supervisor if `run` has work to do. One too many only waits its turn and ends.
    pub async fn start(self, engine: &Engine, run: &Run) -> Result<()> {
        if !run.state.is_active() {
            return Ok(());
        }
        // A manual run's workers belong to the process that is asked about them.
        if self == Self::Detached && run.mode == Mode::Automatic {
            return detach(&engine.project, &run.id).await;
        }
        let (project, id, (ready, is_ready)) =
            (engine.project.clone(), run.id.clone(), oneshot::channel());
        let announce = || ready.send(()).unwrap_or(());
        let task = tokio::spawn(async move { supervise(&project, &id, announce).await });
        if is_ready.await.is_err() {
            task.await
                .map_err(|error| not_now(error.to_string(), Hint::Resume))??;
        }
        Ok(())
    }

    /// Resolves when the run is at rest. Until then it shows `on_status` each change, and replaces a
    /// supervisor that dies.
    pub async fn watch(
        self,
        engine: &Engine,
        id: &RunId,
        mut on_status: impl AsyncFnMut(&Status),
    ) -> Result<()> {
        let (mut changes, mut restarts) = (engine.changes()?, 0);
        loop {
            let (status, run) = (
                engine.status(Some(id), Page::first(0))?,
                engine.run(Some(id))?,
            );
            if !engine.is_under_way(&run)? {
                return Ok(());
            }
            if status.is_interrupted() {
                restarts += 1;
                if restarts > MAX_RESTARTS {
                    let log = log_path(&engine.project, id);
                    let cause = format!(
                        "the process that carries {id} on keeps stopping. Its log is {}",
                        log.display()
                    );
                    return Err(not_now(cause, Hint::Resume));
                }
                self.start(engine, &run).await?;
            }
            on_status(&status).await;
            let _ = tokio::time::timeout(LOOK, changes.next()).await;
        }
    }
}

/// Sends Cohort's log to stderr with keys hidden, if `COHORT_LOG` asks for that.
pub fn log_to_stderr(engine: &Engine) {
    logging::start(engine.project.settings(), None);
}
