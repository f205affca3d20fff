//! The built-in runner.

use std::{io, pin::pin, time::Duration};

use async_trait::async_trait;
use cohort_worker::{Command, Process, Tail, clock::timeout};
use tokio::io::AsyncReadExt;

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
    // One pipe keeps output and errors in order. On the same line, so that line numbers hold.
    let script = format!("exec </dev/null 2>&1; {}", check.command);
    let launched = place.launcher.launch(&Command {
        program: "/bin/sh".into(),
        args: vec!["-c".into(), script],
        directory: place.directory.clone(),
        env: place.env.clone(),
    })?;
    drop(launched.stdin);
    // A syntax error in the first line comes before the redirection.
    let mut pipe = launched.stdout.chain(launched.stderr);
    let mut output = Tail::new(EXCERPT_BYTES);
    let mut ended = pin!(end_within(check.timeout, &*launched.process));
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

async fn end_within(limit: Duration, process: &dyn Process) -> io::Result<Ending> {
    let Some(exit) = timeout(limit, process.wait()).await else {
        process.stop().await;
        return Ok(Ending::TimedOut);
    };
    Ok(exit?.code.map_or(Ending::Signalled, Ending::Exited))
}
