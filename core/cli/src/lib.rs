//! The terminal and browser views of Cohort.

mod args;
mod error;
mod setup;
mod term;

use std::{process::ExitCode, sync::Arc};

use clap::{CommandFactory, Parser};
use cohort_engine::{Engine, EngineError};

use crate::{
    args::{Cli, Command},
    error::{Exit, Result},
};

pub use setup::SKILL;

/// Opens the project's engine. A command that needs no project never calls it.
pub type Opener = Arc<dyn Fn() -> Result<Engine, EngineError> + Send + Sync>;

/// Runs the command that the process's arguments name.
pub async fn main(open: Opener) -> ExitCode {
    let exit = dispatch(Cli::parse().command, &open).await;
    exit.unwrap_or_else(|error| {
        term::err(format_args!("error: {error}"));
        error.exit
    })
    .into()
}

async fn dispatch(command: Option<Command>, open: &Opener) -> Result {
    let Some(command) = command else {
        term::out(Cli::command().render_help());
        return Ok(Exit::Done);
    };
    match command {
        Command::Status => {
            term::out(open()?.run(None)?.state.name());
            Ok(Exit::Done)
        }
    }
}
