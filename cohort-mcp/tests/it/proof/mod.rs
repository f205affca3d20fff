//! What a run finds out about each task's tests, with the real runners.

mod cargo;
#[cfg(feature = "full-tests")]
mod go;
#[cfg(feature = "full-tests")]
mod javascript;
mod junit;
#[cfg(feature = "full-tests")]
mod python;

use std::fs;

use cohort_testkit::{Project, Sandbox};
use serde_json::{Value, json};

use crate::{
    scenarios::{Scenario, assert_says, board, card, reason},
    support::project_in,
};

/// A worker runs its task's script. A reviewer gives no verdict, so what needs one is held.
const AGENT: &str = r#"printf '%s\n' "$PROMPT" > "$SHARED/$COHORT_ROLE.$COHORT_TASK_ID.$COHORT_ATTEMPT"
[ "$COHORT_ROLE" = reviewer ] || { set -e; . "$SHARED/$COHORT_TASK_ID.sh"; }"#;

/// A project with `files`, whose checks are detected and whose tasks get no repair.
fn project_of(files: &[(&str, &str)]) -> Project {
    let mut sandbox = Sandbox::without_provider();
    if cfg!(feature = "full-tests") {
        sandbox.set("PATH", cohort_testkit::runners_path());
    }
    // Go's standard library takes long to compile.
    let go_cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/go");
    fs::create_dir_all(go_cache).unwrap();
    sandbox.set("GOCACHE", go_cache);
    sandbox.set("GOTOOLCHAIN", "local");
    let project = project_in(sandbox);
    for (path, text) in files {
        project.write(path, text);
    }
    project
        .agent(AGENT)
        .set(json!({"worker": {"maxRepairs": 0}, "confinement": {"writable": [go_cache]}}))
        .commit("Add a library");
    project
}

/// Runs the tasks `t0`, `t1` and so on, one for each script and each after the one before.
fn run(project: &Project, scripts: &[&str]) -> Value {
    let mut cards = Vec::new();
    for (index, script) in scripts.iter().enumerate() {
        fs::write(project.shared(&format!("t{index}.sh")), script).unwrap();
        let earlier = index.checked_sub(1).map(|it| format!("t{it}"));
        cards.push(card(
            &format!("t{index}"),
            &Vec::from_iter(earlier.as_deref()),
        ));
    }
    project.run(json!({"tasks": cards})).json()
}

/// The proof of each task of a run that must have landed, and so needed no sign-off.
#[track_caller]
fn proofs(status: &Value) -> Vec<&str> {
    assert_eq!(status["state"], "landed", "{status:#}");
    let tasks = status["tasks"].as_array().unwrap().iter();
    tasks
        .map(|it| it["proofSummary"].as_str().unwrap())
        .collect()
}

/// Asserts that the last of `scripts` is held for `concern`, and that its reviewer was shown that.
#[track_caller]
fn assert_held(project: &Project, scripts: &[&str], concern: &str) {
    let (status, last) = (run(project, scripts), format!("t{}", scripts.len() - 1));
    assert_eq!(status["state"], "held", "{status:#}");
    assert_says(reason(&status, &last), concern);
    assert_says(prompt(project, &format!("reviewer.{last}.1")), concern);
}

fn prompt(project: &Project, name: &str) -> String {
    project.shared_lines(name).join("\n")
}

const PROVEN: &str = "1 new test fails without this change";
const NO_CODE: &str = "no code changed";
