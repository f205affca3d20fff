//! The `cohort` command, as transcripts. A shell script is the agent.

mod bad_input;
mod commands;
mod gates;
mod hostile;
mod plan_files;
mod pty;
mod signals;

use std::fmt::Write;

use cohort_testkit::{Project, Ran};
use regex::Regex;
use serde_json::{Value, json};

/// Writes a file named after its task, and notes that it ran.
const WRITER: &str = r#"echo "$COHORT_TASK_ID" >> "$SHARED/turns"; echo "$COHORT_TASK_ID" > "$COHORT_TASK_ID.txt"; echo "Wrote the file.""#;

/// A project whose agent is `script`, and whose check fails while `bad.txt` exists.
fn project(script: &str) -> Project {
    let project = crate::support::project();
    project
        .agent(script)
        .suite("quick", "! ls bad.txt 2>/dev/null")
        .suite("full", "true")
        .configure("orchestrator", json!({"worker": {"maxRepairs": 0}}))
        .commit("Set up Cohort");
    project
}

/// Tasks of which each depends on the one before, so that their events have one order.
fn chain(ids: &[&str]) -> Value {
    let card = |(index, id): (usize, &&str)| {
        let before = &ids[index.saturating_sub(1)..index];
        json!({"id": id, "title": format!("Add {id}"), "prompt": "Write it.", "dependsOn": before, "fileOwnership": [format!("{id}.txt")]})
    };
    json!({"tasks": ids.iter().enumerate().map(card).collect::<Vec<_>>()})
}

/// What `cohort ARGS` prints and exits with.
fn transcript(project: &Project, args: &[&str]) -> String {
    told(project, &project.cohort(args))
}

fn told(project: &Project, ran: &Ran) -> String {
    let mut text = ran.stdout.clone();
    if !ran.stderr.is_empty() {
        let _ = write!(text, "--- stderr\n{}", ran.stderr);
    }
    steady(project, &format!("{text}--- exit {}", ran.code))
}

/// `text` without what differs from one run of a test to the next.
fn steady(project: &Project, text: &str) -> String {
    let text = text.replace(&*project.sandbox.root().to_string_lossy(), "ROOT");
    let filters = [
        (r"run-\d{8}-\d{6}-[0-9a-f]{4}", "RUN"),
        (r"\d\d:\d\d:\d\d", "TIME"),
        (r" +(\d+m)?\d+s\b", " Ns"),
        (r"\((\d+m)?\d+s\)", "(Ns)"),
        (r"\b[0-9a-f]{7,40}\b", "ID"),
        // Whether agents can be confined depends on the machine.
        (r"(?m)^  confinement: .*\n", ""),
        (r"(?m)^Notes\n\n", ""),
        (r"(?m) +$", ""),
    ];
    filters.iter().fold(text, |text, (pattern, with)| {
        Regex::new(pattern)
            .unwrap()
            .replace_all(&text, *with)
            .into_owned()
    })
}
