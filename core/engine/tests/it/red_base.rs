//! Checks that fail before any work, and suites that a plan brings.

use cohort_engine::RunState;
use cohort_worker::Turn;
use serde_json::json;

use crate::support::{Rig, card};

fn with_red_check(script: impl Fn(&crate::support::Ask) -> Turn + Send + Sync + 'static) -> Rig {
    let rig = Rig::new(script);
    rig.project.suite("quick", "test -e fix.txt");
    rig
}

#[tokio::test(flavor = "multi_thread")]
async fn a_red_base_stops_the_run_and_resume_sees_the_mended_branch() {
    let rig = with_red_check(|ask| ask.own_file());
    let run = rig.run(json!({"tasks": [card("a", &[])]})).await;
    assert!(
        matches!(&run.state, RunState::Rejected(reason) if reason.contains("the check quick already fails")),
        "{:?}",
        run.state
    );
    assert_eq!(
        rig.project.git(&["branch", "--format=%(refname:short)"]),
        "main"
    );
    rig.project.write("fix.txt", "x").commit("Mend the check");
    assert_eq!(rig.resume(&run.id).await.state, RunState::Landed);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_check_to_fix_gates_tasks_once_it_has_been_green() {
    let rig = with_red_check(|ask| {
        if ask.task == "undo" {
            Turn::new().remove("fix.txt")
        } else {
            ask.own_file()
        }
    });
    rig.run(json!({"redBase": "fix", "tasks": [card("early", &[]), card("fix", &["early"]), card("undo", &["fix"])]})).await;
    assert_eq!(rig.board(), "early:done:1 fix:done:1 undo:failed:3");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_check_to_fix_gates_the_landing_and_an_ignored_one_does_not() {
    for (red_base, state, board) in [
        ("fix", "failed", "a:failed:4"),
        ("ignore", "landed", "a:done:1"),
    ] {
        let rig = with_red_check(|ask| ask.own_file());
        let run = rig
            .run(json!({"redBase": red_base, "tasks": [card("a", &[])]}))
            .await;
        assert_eq!((run.state.name(), rig.board().as_str()), (state, board));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cards_own_suite_may_start_red_and_runs_again_before_landing() {
    let rig = Rig::new(|ask| {
        if ask.task == "undo" {
            Turn::new().remove("a.txt")
        } else {
            ask.own_file()
        }
    });
    let tasks =
        json!([{"id": "a", "prompt": "Do it.", "checkSuites": ["has-a"]}, card("undo", &["a"])]);
    let run = rig.run(json!({"tasks": tasks, "suites": {"has-a": [{"name": "has-a", "command": "test -e a.txt"}]}})).await;
    assert_eq!(rig.board(), "a:done:1 undo:failed:4");
    assert!(rig.prompts(cohort_worker::Role::Worker)[2].contains("has-a"));
    assert!(run.landed.is_none());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_task_that_no_check_would_judge_is_refused() {
    let rig = Rig::new(|ask| ask.own_file());
    rig.set(json!({"checks": {"suites": {"full": []}}}));
    let run = rig.run(json!({"tasks": [card("a", &[])]})).await;
    assert!(
        matches!(&run.state, RunState::Rejected(reason) if reason.contains("no check would judge the task a")),
        "{:?}",
        run.state
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_landing_that_failed_its_checks_goes_through_once_the_branch_is_mended() {
    let rig = with_red_check(|ask| ask.own_file());
    let run = rig
        .run(json!({"redBase": "fix", "tasks": [card("a", &[])]}))
        .await;
    rig.project.write("fix.txt", "x").commit("Mend the check");
    assert_eq!(rig.resume(&run.id).await.state, RunState::Landed);
    assert!(rig.project.read("a.txt").is_some());
}

#[tokio::test(flavor = "multi_thread")]
async fn ignoring_every_check_is_refused() {
    let rig = Rig::new(|ask| ask.own_file());
    rig.project.suite("full", "false");
    let run = rig
        .run(json!({"redBase": "ignore", "tasks": [card("a", &[])]}))
        .await;
    assert!(run.state.reason().unwrap().contains("redBase ignores full"));
}
