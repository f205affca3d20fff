//! Finding a process to carry a run on.

use std::{env, io, pin::pin, process::Stdio, time::Duration};

use cohort_engine::{Engine, EngineError, Mode, Run, RunId};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
    sync::oneshot,
};

use crate::error::{Result, ToolError};

/// The argument that makes a copy of the server a supervisor. A run and a project follow it.
pub(crate) const FLAG: &str = "--supervise";
/// What the copy prints once it is in charge, or in line to be.
pub(crate) const READY: &str = "supervising";
const START_LIMIT: Duration = Duration::from_secs(40);

/// Where automatic runs are supervised.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Supervision {
    /// In a task of this runtime.
    InProcess,
    /// In a copy of the running binary, which outlives the host.
    Detached,
}

impl Supervision {
    /// Starts a supervisor if `run` has work to do. One too many only waits its turn and ends.
    pub(crate) async fn start(self, engine: &Engine, run: &Run) -> Result<()> {
        if !run.state.is_active() {
            return Ok(());
        }
        // A manual run's workers belong to the server that is asked about them.
        if self == Self::InProcess || run.mode == Mode::Manual {
            return in_process(engine.clone(), run.id.clone()).await;
        }
        let started = tokio::time::timeout(START_LIMIT, detach(engine, &run.id)).await;
        started
            .unwrap_or_else(|late| Err(late.into()))
            .map_err(|cause| {
                ToolError::new(format!(
                    "{} is recorded, but no process could be started to carry it on: {cause}. Mend \
                     that or restart this server and call run_wait, or run `cohort resume`",
                    run.id
                ))
            })
    }
}

/// Supervises `run`, and calls `announce` once others can see that it does.
pub(crate) async fn take_charge(
    engine: &Engine,
    run: &RunId,
    announce: impl FnOnce(),
) -> Result<(), EngineError> {
    let mut supervising = pin!(engine.supervise(run));
    // The first poll takes the run's lock, unless another process has it.
    tokio::select! {
        biased;
        ended = &mut supervising => ended.map(|_| announce()),
        () = std::future::ready(()) => {
            announce();
            supervising.await.map(drop)
        }
    }
}

async fn in_process(engine: Engine, run: RunId) -> Result<()> {
    let (ready, is_ready) = oneshot::channel();
    let task =
        tokio::spawn(
            async move { take_charge(&engine, &run, || ready.send(()).unwrap_or(())).await },
        );
    if is_ready.await.is_err() {
        task.await??;
    }
    Ok(())
}

async fn detach(engine: &Engine, run: &RunId) -> io::Result<()> {
    let mut program = env::current_exe()?;
    // An upgrade may have replaced the file, and Linux still has the one that is running.
    if cfg!(target_os = "linux") && !program.exists() {
        program = "/proc/self/exe".into();
    }
    let mut copy = Command::new(&program)
        .args([FLAG, run.as_str()])
        .arg(engine.project())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| io::Error::other(format!("{}: {error}", program.display())))?;
    let stdout = copy.stdout.take().expect("stdout was piped");
    let said = BufReader::new(stdout).lines().next_line().await?;
    if said.as_deref() == Some(READY) {
        tokio::spawn(copy.wait_with_output());
        return Ok(());
    }
    let ended = copy.wait_with_output().await?;
    let complaint = String::from_utf8_lossy(&ended.stderr);
    Err(io::Error::other(format!(
        "{} ({})",
        complaint.trim(),
        ended.status
    )))
}
