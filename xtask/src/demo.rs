//! Runs a plan from end to end through real OpenCode.
//!
//! A demo is a folder under `xtask/demo/`: `plan.yaml`, the files to commit first in `base/`, and
//! what the scripted model writes for each task in `work/TASK/`, or at first in `first-try/TASK/`.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use cohort_testkit::{Request, Response, Sandbox, ScriptedModel, repository, search_path};
use serde_json::{Value, json};

use crate::{
    cargo, output,
    tools::{self, Tool},
};

const SCRIPTED: &str = "\
The model is SCRIPTED: its code, reviews, token counts and prices are made up in advance.
OpenCode, git, the checks and Cohort are real. For a real model, add --model provider/model.";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A real model, reached with your own OpenCode login and paid for by you
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    /// Work on a clone of this repository, in place of the sample project
    #[arg(long = "self")]
    on_self: bool,
}

/// Texts by their path from some folder.
type Files = BTreeMap<String, String>;

pub(crate) fn run(args: &Args) -> Result<()> {
    tools::install(&[Tool::Opencode, Tool::Ripgrep])?;
    let cohort = crate::build_binaries()?.join("cohort");
    let (name, tests) = if args.on_self {
        ("self", "test --package cohort-memory")
    } else {
        ("sample", "test")
    };
    let demo = repository().join("xtask/demo").join(name);
    let project = make_project(&demo, args)?;

    let script = args
        .model
        .is_none()
        .then(|| Script::read(&demo))
        .transpose()?;
    let model = script.map(|script| ScriptedModel::start(move |request| script.answer(request)));
    let sandbox = model.as_ref().map(sandbox);
    let cohort_command = || {
        let mut command = match &sandbox {
            Some(sandbox) => sandbox.command(&cohort),
            None => with_tools(Command::new(&cohort)),
        };
        command.current_dir(&project).stdin(Stdio::null());
        command
    };
    let notice = args
        .model
        .as_ref()
        .map_or(SCRIPTED.to_owned(), |it| format!("The model is {it}."));
    println!("\n{notice}\nThe project is {}.\n", project.display());

    crate::run(
        cohort_command()
            .args(["run", "--yes", "--plan"])
            .arg(demo.join("plan.yaml")),
    )
    .with_context(|| {
        format!(
            "the run did not land: see `cohort logs` in {}",
            project.display()
        )
    })?;
    let status: Value =
        serde_json::from_str(&output(cohort_command().args(["status", "--json"]))?)?;
    let tasks = status["tasks"]
        .as_array()
        .context("the status has no tasks")?;
    let repaired = tasks
        .iter()
        .filter(|task| task["attempts"].as_u64() > Some(1));
    let repaired = Vec::from_iter(repaired.filter_map(|task| task["id"].as_str()));
    ensure!(status["landed"] == true, "the run did not land: {status:#}");
    ensure!(
        model.is_none() || !repaired.is_empty(),
        "the scripted mistake was not caught"
    );

    println!("\nWhat landed:");
    git(
        &project,
        &[
            "--no-pager",
            "log",
            "--oneline",
            &format!("-{}", tasks.len()),
        ],
    )?;
    println!("\nRunning `cargo {tests}` on it");
    let mut test = cargo(&format!("{tests} --quiet -- --format pretty"));
    let results = output(test.current_dir(&project).env_remove("CARGO_TARGET_DIR"))?;
    let passed = results
        .lines()
        .filter(|line| line.ends_with("... ok"))
        .count();
    ensure!(passed > 0, "no test ran:\n{results}");
    println!(
        "\n{} tasks landed, and all {passed} tests pass there. Refused first, then repaired: {}.\n\
         {notice}\n\nTo look at the run:\n  cd {}\n  {cohort} ui\n  {cohort} report",
        tasks.len(),
        if repaired.is_empty() {
            "none".to_owned()
        } else {
            repaired.join(", ")
        },
        project.display(),
        cohort = cohort.display(),
    );
    Ok(())
}

/// A repository in a temporary folder that stays, with `base/` committed.
fn make_project(demo: &Path, args: &Args) -> Result<PathBuf> {
    let project = tempfile::TempDir::with_prefix("cohort-demo-")?
        .keep()
        .join("project");
    fs::create_dir(&project)?;
    if args.on_self {
        git(
            &project,
            &["clone", "--quiet", &repository().to_string_lossy(), "."],
        )?;
    } else {
        git(&project, &["init", "--quiet"])?;
    }
    git(&project, &["checkout", "--quiet", "-B", "main"])?;
    for (key, value) in [
        ("user.name", "Cohort demo"),
        ("user.email", "demo@example.invalid"),
        ("commit.gpgSign", "false"),
    ] {
        git(&project, &["config", key, value])?;
    }
    let mut files = read_files(&demo.join("base"))?;
    if let Some(model) = &args.model {
        let routing = format!("routing:\n  default: {}\n", json!(model));
        files.insert(".cohort/config/models.yaml".to_owned(), routing);
    }
    for (name, text) in files {
        let path = project.join(name);
        fs::create_dir_all(path.parent().context("a file has a folder")?)?;
        fs::write(path, text)?;
    }
    // The scripted run is offline, and the lock file belongs in the first commit.
    crate::run(cargo("fetch --quiet").current_dir(&project))?;
    git(&project, &["add", "--all"])?;
    git(
        &project,
        &["commit", "--quiet", "--message", "Set up the demo"],
    )?;
    Ok(project)
}

fn git(project: &Path, args: &[&str]) -> Result<()> {
    crate::run(Command::new("git").args(args).current_dir(project))
}

/// An offline environment with none of the user's keys, and with the crates that Cargo has fetched.
fn sandbox(model: &ScriptedModel) -> Sandbox {
    let mut sandbox = Sandbox::new(model);
    let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from);
    if let Some(home) = cargo_home.or_else(|| Some(env::home_dir()?.join(".cargo"))) {
        sandbox.set("CARGO_HOME", home);
    }
    sandbox
}

/// Adds the installed tools to the user's own environment, behind any that the user has.
fn with_tools(mut command: Command) -> Command {
    let own = env::var("PATH").unwrap_or_default();
    command.env("PATH", format!("{own}:{}", search_path()));
    command
}

fn read_files(folder: &Path) -> Result<Files> {
    let mut files = Files::new();
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?
    {
        let entry = entry?;
        let name = entry.file_name().display().to_string();
        if entry.file_type()?.is_dir() {
            let inner = read_files(&entry.path())?.into_iter();
            files.extend(inner.map(|(path, text)| (format!("{name}/{path}"), text)));
        } else {
            files.insert(name, fs::read_to_string(entry.path())?);
        }
    }
    Ok(files)
}

/// Plays every worker and reviewer. Its paths start with a task's id.
struct Script {
    work: Files,
    first_try: Files,
}

impl Script {
    fn read(demo: &Path) -> Result<Self> {
        Ok(Self {
            work: read_files(&demo.join("work"))?,
            first_try: read_files(&demo.join("first-try"))?,
        })
    }

    fn answer(&self, request: &Request) -> Response {
        if !request.offers("bash") {
            return Response::say(r#"{"verdict": "pass", "summary": "A scripted review."}"#);
        }
        let is_repair = request.latest_user.contains("test result: FAILED");
        let edits = self.work.iter().filter_map(|(name, right)| {
            let (task, path) = name.split_once('/')?;
            let text = match (is_repair, self.first_try.get(name)) {
                (true, None) => return None,
                (false, Some(wrong)) => wrong,
                _ => right,
            };
            request
                .mentions(&format!("## Task {task}:"))
                .then(|| edit(path, text))
        });
        request.play(edits)
    }
}

/// A file named `PATH.append` adds to `PATH`, whatever that holds by now.
fn edit(path: &str, text: &str) -> Response {
    match path.strip_suffix(".append") {
        Some(path) => Response::shell(format!("cat >> {path} <<'END'\n{text}END")),
        None => Response::write(path, text),
    }
}
