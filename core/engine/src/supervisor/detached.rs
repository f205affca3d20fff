//! A supervisor in a copy of the running binary, which outlives whoever started it.

use std::{
    env,
    fs::File,
    io::{self, Write},
    path::PathBuf,
    process::Stdio,
    time::Duration,
};

use cohort_model::{Hint, RunId};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use crate::{
    error::{At, Result, not_now},
    logging,
    project::Project,
};

/// The argument that makes a copy of the binary a supervisor. A run and a project follow it.
pub const SUPERVISE_FLAG: &str = "--supervise";
/// What the copy prints once it is in charge, or in line to be.
const READY: &str = "supervising";
const START_LIMIT: Duration = Duration::from_secs(40);

pub(crate) fn log_path(project: &Project, run: &RunId) -> PathBuf {
    project.layout.state.join(format!("supervisor-{run}.log"))
}

pub(crate) async fn detach(project: &Project, run: &RunId) -> Result<()> {
    let start = async {
        let mut program = env::current_exe()?;
        // An upgrade may have replaced the file, and Linux still has the one that is running.
        if cfg!(target_os = "linux") && !program.exists() {
            program = "/proc/self/exe".into();
        }
        let mut command = Command::new(&program);
        command
            .args([SUPERVISE_FLAG, run.as_str()])
            .arg(&project.layout.project);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let unstarted = |error| io::Error::other(format!("{}: {error}", program.display()));
        let mut copy = command.spawn().map_err(unstarted)?;
        let stdout = BufReader::new(copy.stdout.take().expect("stdout was piped"));
        if stdout.lines().next_line().await?.as_deref() == Some(READY) {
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
    };
    let started = tokio::time::timeout(START_LIMIT, start).await;
    started
        .unwrap_or_else(|late| Err(late.into()))
        .map_err(|cause| {
            let cause = format!(
                "{run} is recorded, but no process could be started to carry it on: {cause}"
            );
            not_now(cause, Hint::Resume)
        })
}

pub(crate) async fn supervise_detached(project: &Project, run: &RunId) -> Result<()> {
    // Out of reach of the host's terminal, and of signals to its process group.
    let (_, path) = (rustix::process::setsid(), log_path(project, run));
    let log = File::options()
        .create(true)
        .append(true)
        .open(&path)
        .at(&path)?;
    logging::start(project.settings(), Some("info"));
    let announce = || {
        // From here on a panic or an error goes to the log, and no longer to whoever started this.
        let _ = rustix::stdio::dup2_stderr(&log);
        let _ = writeln!(io::stdout(), "{READY}");
    };
    super::supervise(project, run, announce).await.map(drop)
}
