//! Project automation. Run it as `cargo xtask`.

mod bench;
mod chaos;
mod demo;
mod release;
mod schema;
mod test;
mod tools;

use std::{
    env,
    path::PathBuf,
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use cohort_testkit::{repository, set_patience};

/// Project automation for Cohort.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install what the tests need, then run every check and test
    Test,
    /// Run a plan through real OpenCode, with a scripted model unless you name one
    Demo(demo::Args),
    /// Measure the release binaries beside their baselines
    Bench(bench::Args),
    /// Kill Cohort at seeded points, resume it, and check that nothing is lost
    Chaos(chaos::Args),
    /// Write the JSON schemas and the Claude Code plugin
    Schema(schema::Args),
    /// Set the version, verify every crate's package and build the binary archive
    Release(release::Args),
    /// Install the agent programs that tests and the demo run, under target/tools
    Tools(tools::Args),
}

fn main() -> Result<()> {
    // Benchmarks and demos outlast any test.
    set_patience(Duration::from_secs(4 * 3600));
    match Task::parse() {
        Task::Test => test::run(),
        Task::Demo(args) => demo::run(&args),
        Task::Bench(args) => bench::run(&args),
        Task::Chaos(args) => chaos::run(&args),
        Task::Schema(args) => schema::run(&args),
        Task::Release(args) => release::run(&args),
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

/// Runs `command`, fails if it does, and gives what it printed.
fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("could not start {program}: is it installed?"))?;
    let (status, text) = (output.status, String::from_utf8_lossy(&output.stdout));
    ensure!(
        status.success(),
        "{program} failed ({status})
{text}"
    );
    Ok(text.into_owned())
}

/// Cargo at the root of the repository, with the words of `args`.
fn cargo(args: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.args(args.split(' ')).current_dir(repository());
    command
}

/// Where Cargo builds, which is where it built this program.
fn target_dir() -> Result<PathBuf> {
    let program = env::current_exe()?;
    let target = program.ancestors().nth(2);
    Ok(target.context("xtask is not in a target folder")?.into())
}

/// Builds `cohort` and `cohort-mcp` for debugging, and gives their folder.
fn build_binaries() -> Result<PathBuf> {
    run(&mut cargo("build --package cohort-mcp"))?;
    Ok(target_dir()?.join("debug"))
}
