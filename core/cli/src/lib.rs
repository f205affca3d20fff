#![doc = include_str!("../README.md")]

mod args;
mod control;
mod error;
mod inspect;
mod person;
mod report;
mod run;
mod setup;
mod steer;
mod term;
mod ui;
mod view;

use std::{process::ExitCode, sync::Arc};

use clap::{CommandFactory, Parser};
use cohort_engine::{Engine, EngineError, Parts, log_to_stderr};

use crate::{
    args::{Cli, Command},
    error::{Exit, Result},
};

pub use setup::SKILL;

/// Gives the parts of the project's engine. A command that needs no project never calls it.
pub type Assembler = Arc<dyn Fn() -> Result<Parts, EngineError> + Send + Sync>;

/// Runs the command that the process's arguments name.
pub async fn main(parts: Assembler) -> ExitCode {
    let exit = dispatch(Cli::parse().command, &parts).await;
    exit.unwrap_or_else(|error| {
        if error.exit != Exit::Done {
            term::err(format_args!("error: {error}"));
        }
        error.exit
    })
    .into()
}

async fn dispatch(command: Option<Command>, parts: &Assembler) -> Result {
    let Some(command) = command else {
        term::out(Cli::command().render_help());
        return Ok(Exit::Done);
    };
    let open = || Engine::open(parts()?).inspect(log_to_stderr);
    let watch = || {
        let (engine, mistake) = Engine::open_to_watch(parts()?)?;
        log_to_stderr(&engine);
        if let Some(mistake) = mistake {
            term::err(format_args!("warning: {mistake}"));
        }
        Ok::<_, EngineError>(engine)
    };
    match command {
        Command::Run(args) => run::start(&open()?, args).await,
        Command::Resume(args) => run::resume(&open()?, args).await,
        Command::Status(args) => inspect::status(&watch()?, &args),
        Command::Logs(args) => inspect::logs(&watch()?, &args).await,
        Command::Diff(args) => inspect::diff(&open()?, &args).await,
        Command::Report(args) => report::report(&open()?, &args).await,
        Command::Ui(args) => ui::serve(parts()?, args).await,
        Command::Approve(args) => control::approve(&open()?, args).await,
        Command::Pause(which) => control::pause(&watch()?, &which),
        Command::Cancel(which) => control::cancel(&watch()?, &which).await,
        Command::Retry(args) => control::retry(&open()?, &args).await,
        Command::Tell(args) => steer::tell(&open()?, args).await,
        Command::Add(args) => steer::add(&open()?, args).await,
        Command::Drop(args) => steer::drop(&open()?, &args).await,
        Command::Plan(args) => steer::plan(&open()?, &args).await,
        Command::Open(args) => steer::open(&open()?, &args).await,
        Command::Submit(args) => steer::submit(&open()?, &args).await,
        Command::Undo(args) => run::undo(&open()?, args).await,
        Command::Runs { json } => inspect::runs(&watch()?, json),
        Command::Gc { prune } => control::gc(&open()?, prune).await,
        Command::Repair => control::repair(&watch()?).await,
        Command::Init(args) => setup::init(&open()?, args),
        Command::Doctor => setup::doctor(&open()?).await,
        Command::Login => setup::login(&open()?).await,
        Command::Config(args) => setup::config(&open()?, &args),
        Command::Completions { shell } => {
            // The generator panics on a closed pipe, so it writes to memory.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "cohort", &mut script);
            term::out(String::from_utf8_lossy(&script).trim_end());
            Ok(Exit::Done)
        }
    }
}
