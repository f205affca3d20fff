//! Runs that release 0.2.0 left half finished.
//!
//! Each file in `format-1/` is what that release stored, and is never made again. After a line
//! `=== NAME` comes the repository as a fast-import stream, the database's rows, or a file. Every
//! run has a task `a`, which a reviewer passes with a finding, and each turn is noted in `turns`.

use sha2::{Digest, Sha256};

use super::*;
use crate::browser::Ui;

fn restore(name: &str) -> Project {
    let project = project();
    let (root, folder) = (
        project.sandbox.root(),
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/results/format-1"),
    );
    let read = |file: &str| fs::read_to_string(format!("{folder}/{file}")).unwrap();
    let digest = format!("{:x}", Sha256::digest(project.dir.to_str().unwrap()));
    let archive = format!("\n{}", read(&format!("{name}.txt")).trim_end())
        .replace("@ROOT@", root.to_str().unwrap())
        .replace("@DIGEST@", &digest[..8]);
    for part in archive.split("\n=== ").skip(1) {
        let (name, content) = part.split_once('\n').unwrap_or((part, ""));
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), format!("{content}\n")).unwrap();
    }
    project.sh(
        r#"git fast-import --quiet --force < ../history; git reset -q --hard
        for workspace in ../project-agentic-worktrees/*/agents/*; do
          [ ! -d "$workspace" ] || git -C "$workspace" reset -q
        done"#,
    );
    let rows = fs::read_to_string(root.join("rows")).unwrap();
    let database = rusqlite::Connection::open(project.dir.join(".cohort/state/cohort.db")).unwrap();
    database
        .execute_batch(&format!("BEGIN; {} {rows} COMMIT;", read("schema.sql")))
        .unwrap();
    project
}

/// Resumes the run, which must land after exactly these further turns.
#[track_caller]
fn assert_finishes(project: &Project, last_task: &str, turns: &[&str]) {
    let status = project.resume().expect(0).json();
    assert_eq!(board(&status), format!("a done 1, {last_task} done 1"));
    assert_eq!(project.read("a.txt").unwrap(), "a\n");
    assert_eq!(project.shared_lines("turns"), turns);
    assert_says(&report(project)["tasks"][0]["reviews"], "Could be shorter.");
}

#[test]
fn a_run_at_the_plan_gate_finishes() {
    let project = restore("plan-gate");
    assert_eq!(project.status()["state"], "awaiting_plan_approval");
    assert_finishes(
        &project,
        "b",
        &["worker a", "reviewer a", "worker b", "reviewer b"],
    );
}

#[test]
fn a_run_that_was_killed_in_mid_turn_finishes_with_the_unsaved_files() {
    let project = restore("mid-turn");
    assert_finishes(&project, "slow", &["worker slow", "reviewer slow"]);
    assert_eq!(
        project.read("slow.txt").unwrap(),
        "first half\nsecond half\n"
    );
}

#[test]
fn a_held_task_stays_held_until_a_person_approves_it() {
    let project = restore("held");
    assert_eq!(project.resume().expect(3).json()["state"], "held");
    // The stored agent gives no verdict on this task, which still needs its ordinary review.
    project.sh(
        "grep -v reviewer-cheat ../agent.sh > ../new; mv ../new ../agent.sh; : > ../shared/turns",
    );
    let page = Ui::start(&project);
    page.approve(&project);
    let ends = ["awaiting_landing_approval", "landed"];
    wait_until("the task to merge", || {
        ends.contains(&project.status()["state"].as_str().unwrap())
    });
    drop(page);
    assert_finishes(&project, "cheat", &["reviewer cheat"]);
}

#[test]
fn a_run_that_was_killed_in_the_merge_queue_finishes() {
    assert_finishes(&restore("merge-queue"), "queued", &[]);
}

#[test]
fn a_run_at_the_landing_gate_finishes() {
    let project = restore("landing-gate");
    assert_eq!(project.status()["state"], "awaiting_landing_approval");
    assert_finishes(&project, "b", &[]);
}

#[test]
fn a_verified_worker_of_a_manual_run_merges() {
    let project = restore("manual");
    let mut host = project.mcp();
    let worker = host.call("list_workers", json!({}))["workers"][0].take();
    assert_eq!(worker["state"], "verified");
    host.call(
        "finalize_worker",
        json!({"workerId": worker["workerId"], "action": "merge"}),
    );
    let branch = project.status()["integrationBranch"].take();
    assert_eq!(
        project.git(&["show", &format!("{}:a.txt", branch.as_str().unwrap())]),
        "a"
    );
    assert_says(
        &report(&project)["tasks"][0]["reviews"],
        "Could be shorter.",
    );
    assert!(project.shared_lines("turns").is_empty());
}

#[test]
fn an_open_run_takes_up_the_config_that_the_earlier_release_would_have_read() {
    let project = restore("plan-gate");
    project.sh("echo 'budget: {hardCapUsd: 77}' >> .cohort/config/orchestrator.yaml");
    assert_eq!(report(&project)["cost"]["hardCapUsd"], 77.0);
}
