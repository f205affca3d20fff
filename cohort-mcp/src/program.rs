//! The `cohort-mcp` process: its arguments, its signals and its end.

use std::{
    env,
    error::Error,
    ffi::OsString,
    io::{self, Write},
    process::ExitCode,
};

use cohort_engine::{Engine, EngineError, SUPERVISE_FLAG, Supervision, log_to_stderr};
use cohort_report::Audience;
use rmcp::{ServiceExt, service::ServerInitializeError, transport::io::stdio_pipes};
use tokio::signal::unix::{SignalKind, signal};

use crate::Builder;

const HELP: &str = "\
Cohort's MCP server. A host starts it and talks to it on stdin and stdout; `cohort init` sets that up.

Usage: cohort-mcp [--help | --version]

Environment:
  AGENTIC_PROJECT_DIR  The project. By default it is found from the current folder
  AGENTIC_CONFIG_DIR   A folder of config files that the project's own are laid over
  COHORT_LOG           What to log on stderr, such as `debug`. By default nothing";

const BAD_USAGE: u8 = 2;

type Outcome = Result<(), Box<dyn Error>>;

pub(crate) fn block_on(program: impl Future<Output = ExitCode>) -> ExitCode {
    match tokio::runtime::Runtime::new() {
        Ok(runtime) => {
            let code = runtime.block_on(program);
            // A read of stdin cannot be cancelled, and would hold up an ordinary drop.
            runtime.shutdown_background();
            code
        }
        Err(error) => exit(Err(error.into())),
    }
}

pub(crate) async fn main(builder: Builder) -> ExitCode {
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    exit(match &arguments[..] {
        [] => serve(builder).await,
        [flag] if flag == "--help" || flag == "-h" => print(HELP),
        [flag] if flag == "--version" || flag == "-V" => {
            print(concat!("cohort-mcp ", env!("CARGO_PKG_VERSION")))
        }
        [flag, run, project] if flag == SUPERVISE_FLAG => {
            supervise(builder.project(project), &run.to_string_lossy()).await
        }
        [other, ..] => {
            let _ = writeln!(
                io::stderr(),
                "cohort-mcp: unexpected argument {other:?}\n\n{HELP}"
            );
            return ExitCode::from(BAD_USAGE);
        }
    })
}

async fn serve(builder: Builder) -> Outcome {
    let server = builder.server(Supervision::Detached)?;
    let engine = server.engine().clone();
    until_stopped(&engine, async {
        match server.serve(stdio_pipes()).await {
            Ok(session) => drop(session.waiting().await?),
            Err(ServerInitializeError::ConnectionClosed(_)) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    })
    .await
}

async fn supervise(builder: Builder, run: &str) -> Outcome {
    let (engine, run) = (builder.open()?, run.parse()?);
    let work = async { Ok(engine.supervise_detached(&run).await?) };
    until_stopped(&engine, work).await
}

/// Does `work` until it ends or a signal comes, and then stops the backends.
async fn until_stopped(engine: &Engine, work: impl Future<Output = Outcome>) -> Outcome {
    log_to_stderr(engine);
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hang_up = signal(SignalKind::hangup())?;
    let outcome = tokio::select! {
        outcome = work => outcome,
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        _ = hang_up.recv() => Ok(()),
    };
    engine.shutdown().await;
    outcome
}

fn print(text: &str) -> Outcome {
    Ok(writeln!(io::stdout(), "{text}")?)
}

fn exit(outcome: Outcome) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let hint = error.downcast_ref().and_then(EngineError::hint);
            let message = Audience::Terminal.explain(error, hint);
            let _ = writeln!(io::stderr(), "cohort-mcp: {message}");
            ExitCode::FAILURE
        }
    }
}
