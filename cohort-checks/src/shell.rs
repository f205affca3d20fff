//! The built-in runner.

use std::{io, pin::pin, time::Duration};

use async_trait::async_trait;
use cohort_process::Tail;
use cohort_worker::{Command, Process};
use tokio::time::timeout;

use crate::{Check, CheckError, CheckRunner, EXCERPT_BYTES, Ending, Execution, Place};

/// How long to wait for a pipe that the command handed to a process outside its tree, such as a
/// shared SSH connection.
const STRAY_PIPE_WAIT: Duration = Duration::from_secs(1);

/// Runs a check with `/bin/sh -c`, with nothing on its input and no terminal.
#[derive(Debug, Clone, Copy, Default)]
pub struct ShellRunner;

#[async_trait]
impl CheckRunner for ShellRunner {
    async fn run(&self, check: &Check, place: &Place) -> Result<Execution, CheckError> {
        let execution = execute(check, place).await;
        execution.map_err(|cause| CheckError::Process {
            check: check.name.clone(),
            cause,
        })
    }
}

async fn execute(check: &Check, place: &Place) -> io::Result<Execution> {
    let (mut pipe, process) = place.supervisor.launch_merged(&Command {
        program: "/bin/sh".into(),
        args: vec!["-c".into(), check.command.clone()],
        directory: place.directory.clone(),
        env: place.env.clone(),
    })?;
    let mut output = Tail::new(EXCERPT_BYTES);
    let mut ended = pin!(end_within(check.timeout, &process));
    let ending = tokio::select! {
        ending = &mut ended => ending?,
        read = output.read_from(&mut pipe) => {
            read?;
            ended.await?
        }
    };
    timeout(STRAY_PIPE_WAIT, output.read_from(&mut pipe))
        .await
        .unwrap_or(Ok(()))?;
    Ok(Execution { ending, output })
}

async fn end_within(limit: Duration, process: &impl Process) -> io::Result<Ending> {
    let Ok(exit) = timeout(limit, process.wait()).await else {
        process.stop().await;
        return Ok(Ending::TimedOut);
    };
    Ok(exit?.code.map_or(Ending::Signalled, Ending::Exited))
}
