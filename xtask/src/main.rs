//! Project automation. Run it as `cargo xtask`.

mod tools;

use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;

/// Project automation for Cohort.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install the agent programs that tests and the demo run, under target/tools
    Tools(tools::Args),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Tools(args) => tools::run(&args),
    }
}

/// Runs `command` on this terminal and fails if it does.
fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command
        .status()
        .with_context(|| format!("could not start {program}: is it installed?"))?;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}
