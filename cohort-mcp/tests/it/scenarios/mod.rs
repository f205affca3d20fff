//! The faults that people meet when they run agents in parallel, each played through the binary.

#[cfg(feature = "full-tests")]
mod accounts;
mod cargo;
mod confinement;
mod disk;
mod false_green;
mod furnishing;
mod limits;
mod lost_work;
#[cfg(feature = "full-tests")]
mod opencode;
#[cfg(feature = "full-tests")]
mod python;
mod repositories;
mod restarts;
mod scheduling;
mod secrets;
mod shared_git;
#[cfg(feature = "full-tests")]
mod told_agents;
mod upkeep;

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use cohort_testkit::{Background, Project, Ran, awaiting, wait_until};
use serde_json::{Value, json};

use crate::support::project;

/// An agent's whole job in most scenarios.
pub(crate) const WRITE: &str = r#"echo "$COHORT_TASK_ID" > "$COHORT_TASK_ID.txt""#;
/// Starts an agent's script, so that it passes everything as a reviewer.
const PASS_REVIEWS: &str =
    r#"[ "$COHORT_ROLE" = reviewer ] && echo '{"verdict": "pass"}' && exit 0"#;

/// A project with a shell script as its agent, and one check.
pub(crate) fn scripted(agent: &str, check: &str) -> Project {
    let project = project();
    project.agent(agent).suite("quick", check);
    project
}

/// A plan of independent tasks.
pub(crate) fn plan_of(ids: impl IntoIterator<Item = impl ToString>) -> Value {
    let cards = ids.into_iter().map(|id| card(&id.to_string(), &[]));
    json!({"tasks": Vec::from_iter(cards)})
}

pub(crate) fn card(id: &str, depends_on: &[&str]) -> Value {
    json!({"id": id, "prompt": format!("Do the task named {id}."), "dependsOn": depends_on})
}

/// Each task's id, status and attempts.
pub(crate) fn board(status: &Value) -> String {
    let line = |task: &Value| {
        let [id, status] = ["id", "status"].map(|key| task[key].as_str().unwrap());
        format!("{id} {status} {}", task["attempts"])
    };
    Vec::from_iter(status["tasks"].as_array().unwrap().iter().map(line)).join(", ")
}

pub(crate) fn reason<'a>(status: &'a Value, id: &str) -> &'a str {
    let mut tasks = status["tasks"].as_array().unwrap().iter();
    let task = tasks.find(|task| task["id"] == id).unwrap();
    task["reason"].as_str().unwrap_or_default()
}

#[track_caller]
pub(crate) fn assert_says(text: impl ToString, wanted: &str) {
    let text = text.to_string();
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}

pub(crate) fn output(ran: Ran) -> String {
    ran.stdout + &ran.stderr
}

fn exit_code(mut process: Background) -> Option<i32> {
    process.wait()
}

fn executable(path: &Path, script: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Every regular file below `folder`.
pub(crate) fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let below = |entry: fs::DirEntry| match entry.file_type().unwrap() {
        kind if kind.is_dir() => files_in(&entry.path()),
        kind => Vec::from_iter(kind.is_file().then(|| entry.path())),
    };
    entries.flat_map(below).collect()
}

pub(crate) trait Scenario {
    /// Runs a shell script in the checkout. Every command of it must succeed.
    fn sh(&self, script: &str) -> String;
    /// Merges into `orchestrator.yaml`.
    fn set(&self, settings: Value) -> &Self;
    /// Runs a plan in the background, with both gates open.
    fn begin(&self, plan: Value) -> Background;
    fn resume(&self) -> Ran;
    /// What a command that must succeed prints.
    fn show(&self, command: &str) -> String;
    /// The folder that holds the pools of workspaces, and nothing else of the test's.
    fn workspaces(&self) -> PathBuf;
    /// The files with this name in all workspaces.
    fn copies_of(&self, name: &str) -> Vec<PathBuf>;
    /// Whether some commit under `refs/cohort/` has this text.
    fn has_kept(&self, text: &str) -> bool;
}

impl Scenario for Project {
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let ran = Ran::of(self.command("sh").args(["-ec", script]));
        ran.expect(0).stdout.trim_end().to_owned()
    }

    fn set(&self, settings: Value) -> &Self {
        self.configure("orchestrator", settings)
    }

    fn begin(&self, plan: Value) -> Background {
        self.start(&["run", "--yes", "--plan", &self.plan(plan)])
    }

    fn resume(&self) -> Ran {
        self.cohort(&["resume", "--yes", "--json"])
    }

    #[track_caller]
    fn show(&self, command: &str) -> String {
        output(self.cohort(&Vec::from_iter(command.split(' '))).expect(0))
    }

    fn workspaces(&self) -> PathBuf {
        self.sandbox.root().join("project-agentic-worktrees")
    }

    fn copies_of(&self, name: &str) -> Vec<PathBuf> {
        assert!(self.workspaces().is_dir());
        let files = files_in(&self.workspaces()).into_iter();
        files.filter(|path| path.ends_with(name)).collect()
    }

    fn has_kept(&self, text: &str) -> bool {
        let history = self.git(&["log", "--patch", "-m", "--glob=refs/cohort/*"]);
        history.contains(text)
    }
}
