//! Everything that CI runs, with the quickest checks first.

use std::{collections::BTreeSet, fs, path::PathBuf, process::Command};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use cohort_testkit::{repository, tools_dir};

use crate::{
    cargo, output, schema, target_dir,
    tools::{self, Tool},
};

/// One set of features for every step, so that the workspace is built once. It has `full-tests`.
const EVERYTHING: &str = "--workspace --all-features --locked";

pub(crate) fn run() -> Result<()> {
    step(&mut cargo("fmt --all --check"))?;
    step(&mut cargo(&format!(
        "clippy {EVERYTHING} --all-targets -- -D warnings"
    )))?;
    if !tools_dir().exists() {
        // Only before the tools are installed can this show that it needs none of them.
        step(&mut cargo("test --locked --no-fail-fast"))?;
    }
    tools::install(Tool::value_variants())?;
    install_chromium()?;
    // This builds the binaries too.
    step(&mut cargo(&format!("test {EVERYTHING} --no-run")))?;
    schema::generate(&target_dir()?.join("debug"), schema::Mode::Check)?;
    step(&mut cargo(&format!("test {EVERYTHING} --no-fail-fast")))?;
    if cfg!(target_os = "linux") {
        crate::chaos::sample(&target_dir()?.join("debug"))?;
    }
    for example in examples()? {
        // The same versions let an example reuse what the workspace has built.
        fs::copy(repository().join("Cargo.lock"), example.join("Cargo.lock"))?;
        for args in ["fmt --check", "clippy --all-targets -- -D warnings", "test"] {
            step(
                cargo(args)
                    .current_dir(&example)
                    .env("CARGO_TARGET_DIR", target_dir()?),
            )
            .with_context(|| format!("in {}", example.display()))?;
        }
    }
    eprintln!("\nAll checks and tests passed.");
    Ok(())
}

/// The crates under `examples/`, which are outside the workspace.
pub(crate) fn examples() -> Result<BTreeSet<PathBuf>> {
    let entries = fs::read_dir(repository().join("examples"))?;
    let mut folders = entries
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<BTreeSet<_>>>()?;
    folders.retain(|folder| folder.join("Cargo.toml").exists());
    Ok(folders)
}

fn step(command: &mut Command) -> Result<()> {
    let words = Vec::from_iter(command.get_args().map(|word| word.to_string_lossy())).join(" ");
    eprintln!("\n$ cargo {words}");
    crate::run(command).with_context(|| format!("`cargo {words}` did not pass"))
}

fn install_chromium() -> Result<()> {
    if which::which("chromium").is_ok() {
        return Ok(());
    }
    let is_root = output(Command::new("id").arg("-u"))?.trim() == "0";
    ensure!(
        is_root && which::which("apt-get").is_ok(),
        "the browser tests need `chromium` on PATH. Install it, on Debian with \
         `sudo apt-get install chromium`"
    );
    for args in ["update", "install --yes --no-install-recommends chromium"] {
        let mut apt = Command::new("apt-get");
        crate::run(
            apt.arg("-qq")
                .args(args.split(' '))
                .env("DEBIAN_FRONTEND", "noninteractive"),
        )?;
    }
    Ok(())
}
