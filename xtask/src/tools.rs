//! Installs the outside programs that tests and the demo run, at pinned versions.

use std::{
    fs::{self, File},
    path::Path,
    process::Command,
};

use anyhow::{Context, Result};
use clap::ValueEnum;
use cohort_testkit::{search_path, tools_dir};
use serde_json::Value;

const RIPGREP_VERSION: &str = "14.1.1";
const TOOLCHAINS: [&str; 2] = ["uv=0.12.21", "go-nocgo=1.26.3"];
const JS_RUNNERS: [(&str, &str); 2] = [("jest", "30.5.2"), ("vitest", "5.1.2")];
const PYTEST: [&str; 3] = [
    "pytest==9.2.0",
    "pytest-xdist==3.9.0",
    "pytest-rerunfailures==16.7",
];
const NEXTEST: &str = "cargo-nextest=0.9.132";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The tools to install [default: all]
    tools: Vec<Tool>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Tool {
    Node,
    Opencode,
    ClaudeAcp,
    CodexAcp,
    Gemini,
    Claude,
    McpSdk,
    Playwright,
    Ripgrep,
    /// uv and Go, which tests build projects with
    Toolchains,
    /// pytest, jest, vitest and nextest
    Runners,
}

impl Tool {
    fn npm_package(self) -> Option<(&'static str, &'static str)> {
        Some(match self {
            Self::Node => ("node", "22.24.0"),
            Self::Opencode => ("opencode-ai", "1.19.5"),
            Self::ClaudeAcp => ("@agentclientprotocol/claude-agent-acp", "0.117.1"),
            Self::CodexAcp => ("@agentclientprotocol/codex-acp", "2.14.1"),
            Self::Gemini => ("@google/gemini-cli", "0.72.0"),
            Self::Claude => ("@anthropic-ai/claude-code", "2.1.358"),
            Self::McpSdk => ("@modelcontextprotocol/sdk", "1.32.3"),
            Self::Playwright => ("playwright-core", "1.66.1"),
            Self::Ripgrep | Self::Toolchains | Self::Runners => return None,
        })
    }
}

pub(crate) fn run(args: &Args) -> Result<()> {
    match args.tools.as_slice() {
        [] => install(Tool::value_variants()),
        some => install(some),
    }
}

/// Installs those of `tools` that are missing or at another version, and keeps all others.
pub(crate) fn install(tools: &[Tool]) -> Result<()> {
    fs::create_dir_all(tools_dir())?;
    let lock = File::create(tools_dir().join("install.lock"))?;
    lock.lock()?;
    let packages = tools.iter().filter_map(|tool| tool.npm_package());
    install_npm_packages(&tools_dir(), packages)?;
    if tools.contains(&Tool::Ripgrep) {
        install_ripgrep()?;
    }
    if tools.contains(&Tool::Toolchains) {
        install_toolchains()?;
    }
    if tools.contains(&Tool::Runners) {
        install_runners()?;
    }
    Ok(())
}

fn install_npm_packages<'a>(
    prefix: &Path,
    packages: impl Iterator<Item = (&'a str, &'a str)>,
) -> Result<()> {
    let missing: Vec<_> = packages
        .filter(|(name, version)| !is_installed(prefix, name, version))
        .map(|(name, version)| format!("{name}@{version}"))
        .collect();
    if missing.is_empty() {
        return Ok(());
    }
    eprintln!("Installing {}", missing.join(", "));
    crate::run(
        Command::new("npm")
            .args([
                "install",
                "--save-exact",
                "--no-package-lock",
                "--no-audit",
                "--no-fund",
            ])
            .args(["--loglevel=error", "--prefix"])
            .arg(prefix)
            .args(missing),
    )
}

/// npm records a package in the manifest last, so an interrupted install does not count.
fn is_installed(prefix: &Path, name: &str, version: &str) -> bool {
    let read = |path: &str| -> Option<Value> {
        serde_json::from_slice(&fs::read(prefix.join(path)).ok()?).ok()
    };
    read("package.json").is_some_and(|manifest| manifest["dependencies"][name] == version)
        && read(&format!("node_modules/{name}/package.json"))
            .is_some_and(|it| it["version"] == version)
}

fn install_ripgrep() -> Result<()> {
    if which::which_in_global("rg", Some(search_path()))?
        .next()
        .is_some()
    {
        return Ok(());
    }
    crate::run(
        Command::new("cargo")
            .args([
                "install",
                "ripgrep",
                "--locked",
                "--debug",
                "--version",
                RIPGREP_VERSION,
                "--root",
            ])
            .arg(tools_dir()),
    )
    .context("could not build ripgrep: install it with your system's package manager")
}

/// They stay off the tests' usual `PATH`, where they would change what Cohort detects.
fn install_toolchains() -> Result<()> {
    let prefix = tools_dir().join("toolchains");
    let is_there = |name| prefix.join("bin").join(name).exists() || which::which(name).is_ok();
    if ["uv", "go"].into_iter().all(is_there) {
        return Ok(());
    }
    install_conda_packages(&prefix, &TOOLCHAINS)
        .context("could not install uv and Go: put both on PATH, or install micromamba")
}

/// They too stay off the usual `PATH`.
fn install_runners() -> Result<()> {
    // A virtual environment names itself by its path, which must outlive a link to the folder.
    let prefix = tools_dir().canonicalize()?.join("runners");
    install_npm_packages(&prefix, JS_RUNNERS.into_iter())?;
    install_once(&prefix.join("python"), &PYTEST, |venv| {
        crate::run(Command::new("python3").args(["-m", "venv"]).arg(venv))?;
        let mut pip = Command::new(venv.join("bin/pip"));
        crate::run(pip.args(["install", "--quiet"]).args(PYTEST))
    })
    .context("could not install pytest: put a python3 that has the venv module on PATH")?;
    install_once(&prefix.join("nextest"), &[NEXTEST], |folder| {
        install_conda_packages(folder, &[NEXTEST])
    })
    .or_else(|error| which::which("cargo-nextest").map(drop).map_err(|_| error))
    .context("could not install nextest: put cargo-nextest on PATH, or install micromamba")
}

/// Fills `folder` afresh, unless an earlier call did so with the same `packages`.
fn install_once(
    folder: &Path,
    packages: &[&str],
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    let (receipt, wanted) = (folder.join("installed.txt"), packages.join("\n"));
    if fs::read_to_string(&receipt).is_ok_and(|it| it == wanted) {
        return Ok(());
    }
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fill(folder)?;
    Ok(fs::write(receipt, wanted)?)
}

fn install_conda_packages(prefix: &Path, packages: &[&str]) -> Result<()> {
    crate::run(
        Command::new("micromamba")
            .args(["create", "--yes", "--quiet"])
            .args(["--channel", "conda-forge", "--prefix"])
            .arg(prefix)
            .args(packages),
    )
}
