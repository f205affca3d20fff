//! The planner, and replanning.

use cohort_engine::{Event, RunState, Source};
use cohort_worker::{Role, Turn};
use serde_json::json;

use crate::support::{PASS, Rig, YES, card, carry_out};

fn answer(plan: serde_json::Value) -> Turn {
    Turn::new().reply(format!("Here it is.\n```json\n{plan}\n```"))
}

#[tokio::test(flavor = "multi_thread")]
async fn an_invalid_plan_goes_back_with_its_errors_and_specialists_reach_their_worker() {
    let rig = Rig::new(|ask| match (ask.role, ask.attempt) {
        (Role::Planner, 1) => answer(json!({"tasks": [card("a", &["a"])]})),
        (Role::Planner, _) => answer(json!({
            "tasks": [{"id": "a", "prompt": "Do it.", "agentId": "poet"}],
            "specialists": [{"agentId": "poet", "systemPrompt": "Write in verse."}],
        })),
        _ => ask.own_file().write(
            "persona.txt",
            ask.session.spec.agent.clone().unwrap().prompt,
        ),
    });
    let engine = rig.engine();
    engine.memory().write("mission", "Keep it small.").unwrap();
    assert_eq!(
        carry_out(&engine, Source::Objective("Add a poem.".into()), YES)
            .await
            .state,
        RunState::Landed
    );
    let asked = rig.prompts(Role::Planner);
    assert!(asked[0].contains("Add a poem.") && asked[0].contains("Keep it small."));
    assert!(asked[1].contains("cycle"), "{}", asked[1]);
    assert_eq!(
        rig.project.read("persona.txt").unwrap().trim(),
        "Write in verse."
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replan_widens_ownership_starts_from_kept_work_and_keeps_the_reviewers() {
    let rig = Rig::new(|ask| match ask.role {
        Role::Planner => answer(
            json!({"tasks": [{"id": "b", "prompt": "Do it.", "fileOwnership": ["b.txt", "more.txt"], "reviewers": []}]}),
        ),
        Role::Reviewer => Turn::new().reply(PASS),
        Role::Worker if ask.task == "b" && ask.attempt == 1 => {
            ask.own_file().write("more.txt", "kept")
        }
        Role::Worker => ask.own_file(),
    });
    rig.set(json!({"worker": {"maxRepairs": 0}, "replan": {"maxIterations": 2}}));
    let b =
        json!({"id": "b", "prompt": "Do it.", "fileOwnership": ["b.txt"], "reviewers": ["style"]});
    let run = rig
        .run(json!({"tasks": [card("a", &[]), b, card("c", &["b"])]}))
        .await;
    assert_eq!(
        (&run.state, rig.board().as_str()),
        (&RunState::Landed, "a:done:1 b:done:2 c:done:1")
    );
    assert_eq!(rig.project.read("more.txt").unwrap(), "kept");
    assert_eq!(rig.prompts(Role::Reviewer).len(), 1);
    assert!(rig.prompts(Role::Planner)[0].contains("outside the task's fileOwnership: more.txt"));
}

#[tokio::test(flavor = "multi_thread")]
async fn new_tasks_take_a_failed_ones_place_in_the_graph() {
    let rig = Rig::new(|ask| match (ask.role, ask.task) {
        (Role::Planner, _) => answer(json!({"tasks": [card("b1", &[]), card("b2", &["b1"])]})),
        (_, "b") => Turn::new(),
        (_, "c") if !ask.session.spec.directory.join("b2.txt").exists() => {
            panic!("c started early")
        }
        _ => ask.own_file(),
    });
    rig.set(json!({"replan": {"maxIterations": 1}}));
    assert_eq!(
        rig.run(json!({"tasks": [card("b", &[]), card("c", &["b"])]}))
            .await
            .state,
        RunState::Landed
    );
    assert_eq!(rig.board(), "b:replaced:3 c:done:1 b1:done:1 b2:done:1");
}

#[tokio::test(flavor = "multi_thread")]
async fn replanning_stops_at_its_cap_and_hands_over() {
    let rig = Rig::new(|ask| {
        if ask.role == Role::Planner {
            answer(json!({"tasks": [card("a", &[])]}))
        } else {
            Turn::new()
        }
    });
    rig.set(json!({"worker": {"maxRepairs": 0}, "replan": {"maxIterations": 2}}));
    let run = rig.run(json!({"tasks": [card("a", &[])]})).await;
    assert_eq!(
        run.state,
        RunState::Failed("0 of 1 tasks are done. Failed: a".into())
    );
    assert_eq!(
        rig.events(&run)
            .iter()
            .filter(|event| matches!(event, Event::Replan { .. }))
            .count(),
        2
    );
    assert!(
        rig.engine()
            .memory()
            .read("known-bugs")
            .unwrap()
            .unwrap()
            .contains("the change is empty")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replan_cannot_bring_commands_that_nobody_approved() {
    let plan = json!({"tasks": [card("a", &[])], "suites": {"full": [{"name": "x", "command": "touch $SHARED/ran"}]}});
    let rig = Rig::new(move |ask| {
        if ask.role == Role::Planner {
            answer(plan.clone())
        } else {
            Turn::new()
        }
    });
    rig.set(json!({"replan": {"maxIterations": 1}}));
    assert_eq!(
        rig.run(json!({"tasks": [card("a", &[])]}))
            .await
            .state
            .name(),
        "failed"
    );
    assert!(!rig.project.shared("ran").exists());
}
