//! Reviewers that the engine runs.

use cohort_engine::{Event, Request, RunState};
use cohort_review::{FileVerdictStore, Opinion, Verdict, VerdictStore};
use cohort_worker::{Role, Turn};
use serde_json::json;

use crate::support::{PASS, Rig, YES, from_plan, plan_of, supervise};

const REVISE: &str = r#"{"verdict": "revise", "findings": [{"severity": "major", "file": "a.txt", "line": 1, "note": "Handle the empty case."}]}"#;

fn reviewed_by(reviewers: &[&str]) -> serde_json::Value {
    json!({"tasks": [{"id": "a", "prompt": "Write a.txt.", "reviewers": reviewers}]})
}

#[tokio::test(flavor = "multi_thread")]
async fn findings_go_back_to_the_worker_and_everyone_reviews_the_new_commit() {
    let rig = Rig::new(|ask| match (ask.role, ask.agent, ask.attempt) {
        (Role::Worker, ..) => ask.own_file(),
        (_, "security", 1) => Turn::new().reply(REVISE),
        _ => Turn::new().write("reviewer.txt", "x").reply(PASS),
    });
    rig.project.suite("quick", "true");
    assert_eq!(
        rig.run(reviewed_by(&["security", "style"])).await.state,
        RunState::Landed
    );
    assert_eq!(rig.project.read("a.txt").unwrap(), "attempt 2\n");
    assert_eq!(rig.project.read("reviewer.txt"), None);
    let (work, reviews) = (rig.prompts(Role::Worker), rig.prompts(Role::Reviewer));
    assert!(work[1].contains("- [major] a.txt:1: Handle the empty case."));
    assert_eq!(reviews.len(), 4);
    assert!(
        ["Write a.txt.", "+attempt 1", "These checks passed"]
            .iter()
            .all(|part| reviews[0].contains(part)),
        "{}",
        reviews[0]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reply_that_does_not_parse_is_asked_for_once_more_and_is_no_pass() {
    let rig = Rig::new(|ask| {
        if ask.role == Role::Worker {
            ask.own_file()
        } else {
            Turn::new().reply("Looks good to me!")
        }
    });
    let run = rig.run(reviewed_by(&["style"])).await;
    assert_eq!(
        (run.state.clone(), rig.board().as_str()),
        (RunState::Held, "a:blocked:1")
    );
    assert_eq!(rig.prompts(Role::Reviewer).len(), 2);

    let (engine, pass) = (
        rig.engine(),
        Opinion::new(Verdict::Pass, Vec::new(), None).unwrap(),
    );
    engine
        .manual()
        .record_verdict(&"a".parse().unwrap(), "style".parse().unwrap(), pass, None)
        .await
        .unwrap();
    assert_eq!(supervise(&engine, &run.id).await.state, RunState::Landed);
    assert_eq!(rig.prompts(Role::Worker).len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_objection_that_is_never_met_keeps_the_work_out() {
    let rig = Rig::new(|ask| {
        if ask.role == Role::Worker {
            ask.own_file()
        } else {
            Turn::new().reply(REVISE)
        }
    });
    let run = rig.run(reviewed_by(&["style"])).await;
    assert_eq!(rig.board(), "a:failed:3");
    assert_eq!(run.tip, run.base);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unknown_reviewer_stops_the_run_before_any_agent() {
    let rig = Rig::new(|ask| ask.own_file());
    let run = rig.run(reviewed_by(&["nobody"])).await;
    assert!(
        matches!(&run.state, RunState::Rejected(reason) if reason.contains(".opencode/agent/nobody.md")),
        "{:?}",
        run.state
    );
    assert!(rig.backend.prompts().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn an_objection_with_no_findings_still_goes_back_to_the_worker() {
    let rig = Rig::new(|ask| match (ask.role, ask.attempt) {
        (Role::Worker, _) => ask.own_file(),
        (_, 1) => Turn::new().reply(r#"It leaks a file. {"verdict": "block"}"#),
        _ => Turn::new().reply(PASS),
    });
    assert_eq!(
        rig.run(reviewed_by(&["style"])).await.state,
        RunState::Landed
    );
    assert!(rig.prompts(Role::Worker)[1].contains("It leaks a file."));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_verdict_that_only_reached_the_store_gates_and_is_shown() {
    let rig = Rig::new(|ask| ask.own_file());
    let engine = rig.engine();
    let request = Request {
        options: YES,
        ..Request::new(from_plan(plan_of(&["a"])))
    };
    let run = engine.start(request).await.unwrap();
    let mut review: serde_json::Value = serde_json::from_str(REVISE).unwrap();
    (review["taskId"], review["reviewerId"]) = (json!("a"), json!("security"));
    review["at"] = json!(1);
    FileVerdictStore::new(rig.project.dir.join(".git/cohort/reviews"))
        .record(run.id.as_str(), &serde_json::from_value(review).unwrap())
        .unwrap();
    assert_eq!(
        engine.supervise(&run.id).await.unwrap().state,
        RunState::Held
    );
    let events = rig.events(&run);
    assert!(events.iter().any(|it| matches!(it, Event::Review { .. })));
}
