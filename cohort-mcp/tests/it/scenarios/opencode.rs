//! Whole runs with the real OpenCode. Only its model is scripted.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use cohort_testkit::{Request, Response, Sandbox, ScriptedModel};

use super::{confinement, *};
use crate::support::project_in;

/// With the sandbox's model these input tokens cost a dollar, to within a millionth.
const DOLLAR: u64 = 333_334;
const PASS: &str = r#"{"verdict": "pass"}"#;

fn with_opencode(model: &ScriptedModel) -> Project {
    let project = project_in(Sandbox::new(model));
    // Room for costly answers, which OpenCode would otherwise take for an overflow.
    project
        .sandbox
        .configure_opencode(json!({"compaction": {"auto": false}}));
    project.suite("quick", "true");
    project.set(json!({"review": {"default": []}, "replan": {"maxIterations": 0}}));
    project
}

fn is_review(request: &Request) -> bool {
    request.mentions("Review the change below")
}

fn work(request: &Request) -> Response {
    request.play([Response::shell(WRITE)])
}

#[track_caller]
fn assert_cost(status: &Value, dollars: f64) {
    let cost = status["costUsd"].as_f64().unwrap();
    assert!((cost - dollars).abs() < 0.01, "{status:#}");
}

#[test]
fn it_works_confined_and_under_a_hosts_session_variables() {
    let model = ScriptedModel::start(|request| match is_review(request) {
        true => Response::say(PASS),
        false => request.play([
            Response::shell(r#""$SHARED/../trespass" worker; env > "$SHARED/env""#),
            Response::write("a.txt", "a"),
        ]),
    });
    let mut project = with_opencode(&model);
    for name in [
        "OPENCODE",
        "OPENCODE_PID",
        "OPENCODE_SESSION_ID",
        "OPENCODE_CLIENT",
        "OPENCODE_SERVER_PASSWORD",
    ] {
        project.sandbox.set(name, "of-the-host");
    }
    let trespass = confinement::trespasser(&project);
    project.suite("quick", &format!("{trespass} check"));
    project.set(json!({"review": {"default": ["correctness"]}}));
    assert_eq!(
        board(&project.run(plan_of(["a"])).expect(0).json()),
        "a done 1"
    );
    assert_eq!(
        confinement::writes(&project),
        "check wrote home\nworker wrote home"
    );
    assert_eq!(project.git(&["show", "--format=", "--name-only"]), "a.txt");
    let env = project.shared_lines("env").join("\n");
    assert!(
        env.contains("COHORT_PORT=") && !env.contains("of-the-host"),
        "{env}"
    );
    let review = model.requests().into_iter().find(is_review).unwrap();
    assert!(review.offers("read") && !review.offers("bash") && !review.offers("write"));
}

#[test]
fn a_sub_agents_request_for_permission_is_answered() {
    let model = ScriptedModel::start(|request| match request.mentions("Help out.") {
        true => request.play([
            Response::shell("touch allowed"),
            Response::shell("touch guarded"),
        ]),
        false => request.play([Response::sub_agent("Help out.")]),
    });
    let project = with_opencode(&model);
    let asks = json!({"permission": {"bash": {"*": "ask", "touch guarded": "ask"}}});
    project.sandbox.configure_opencode(asks);
    assert_eq!(
        board(&project.run(plan_of(["a"])).expect(0).json()),
        "a done 1"
    );
    assert_eq!(project.sh("ls | xargs"), "README.md allowed");
    assert_says(project.show("logs"), "refused bash: touch guarded");
}

#[test]
fn eight_workers_run_at_once_and_a_turn_with_no_proper_end_is_not_done() {
    let ids = ["a", "b", "c", "d", "e", "f", "g", "cut"];
    let meet = ids.map(awaiting).join("; ");
    let model = ScriptedModel::start(move |request| match request.step {
        0 => Response::shell(format!(
            r#"{WRITE}; touch "$SHARED/$COHORT_TASK_ID"; {meet}"#
        )),
        _ if request.mentions("named cut") => Response::unfinished("and then"),
        _ => Response::say("Done."),
    });
    let project = with_opencode(&model);
    project.set(json!({"worker": {"maxConcurrent": 8, "infraRetryMax": 0}}));
    let status = project.run(plan_of(ids)).expect(1).json();
    let done: String = ids[..7].iter().map(|id| format!("{id} done 1, ")).collect();
    assert_eq!(board(&status), done + "cut failed 0");
    assert_says(reason(&status, "cut"), "before they are finished");
}

#[test]
fn an_exhausted_quota_parks_the_run_and_costs_no_attempt() {
    let is_exhausted = Arc::new(AtomicBool::new(true));
    let model = ScriptedModel::start({
        let is_exhausted = is_exhausted.clone();
        move |request| match is_exhausted.load(Ordering::SeqCst) {
            true => Response::http_error(429, "come back tomorrow").header("retry-after", "86400"),
            false => work(request),
        }
    });
    let project = with_opencode(&model);
    let status = project.run(plan_of(["a"])).expect(3).json();
    assert_eq!(status["state"], "parked");
    assert_says(&status["reason"], "come back tomorrow");
    assert_eq!(status["tasks"][0]["attempts"], 0);

    is_exhausted.store(false, Ordering::SeqCst);
    assert_eq!(board(&project.resume().expect(0).json()), "a done 1");
}

#[test]
fn an_agent_file_in_a_sub_folder_is_named_when_its_model_is_missing() {
    let model = ScriptedModel::steps([]);
    let project = with_opencode(&model);
    project.write(
        ".opencode/agent/data/db.md",
        "---\nmodel: mock/gone\n---\nTune.",
    );
    let plan = json!({"tasks": [{"id": "a", "prompt": "Do it.", "agentId": "data/db"}]});
    assert_says(
        project.run(plan).expect(2).stderr,
        "correct `model` in the agent file data/db.md",
    );
}

#[test]
fn a_sub_agents_spending_trips_the_cap_and_is_in_the_total() {
    let model =
        ScriptedModel::start(
            |request| match (request.mentions("Help out."), request.step) {
                (false, 0) => Response::sub_agent("Help out.").usage(DOLLAR / 10, 0),
                (true, 0) => Response::shell("true").usage(DOLLAR * 2, 0),
                _ => Response::hang(),
            },
        );
    let project = with_opencode(&model);
    project.set(json!({"budget": {"softCapUsd": 1, "hardCapUsd": 1}}));
    let status = project.run(plan_of(["a"])).expect(3).json();
    assert_says(&status["reason"], "hard cap");
    assert_cost(&status, 2.1);
    assert_says(project.show("report"), "$2.10");
}

#[test]
fn when_the_budget_ends_finished_work_is_still_checked_and_resume_does_the_rest() {
    // The turn that ends `a` also ends the budget.
    let model = ScriptedModel::start(|request| match request.step {
        1 if request.mentions("named a.") => Response::say("Done.").usage(DOLLAR, 0),
        _ => work(request),
    });
    let project = with_opencode(&model);
    project.suite("quick", r#"ls | xargs >> "$SHARED/checked""#);
    project.set(json!({"budget": {"softCapUsd": 1, "hardCapUsd": 1}}));
    let plan = json!({"tasks": [card("a", &[]), card("b", &["a"])]});
    let status = project.run(plan).expect(3).json();
    assert_eq!(board(&status), "a done 1, b pending 0");
    assert_eq!(
        project.shared_lines("checked"),
        ["README.md", "README.md a.txt"]
    );

    project.set(json!({"budget": {"hardCapUsd": 5}}));
    assert_eq!(
        board(&project.resume().expect(0).json()),
        "a done 1, b done 1"
    );
    assert_eq!(model.requests().len(), 4);
}

#[test]
fn reviews_and_repairs_count_toward_the_budget() {
    let revise =
        r#"{"verdict": "revise", "findings": [{"severity": "major", "note": "Do it again."}]}"#;
    let model = ScriptedModel::start(move |request| match (is_review(request), request.step) {
        (true, _) => Response::say(revise).usage(DOLLAR, 0),
        (false, 0) => Response::shell("echo more >> a.txt").usage(DOLLAR, 0),
        (false, _) => Response::say("Done."),
    });
    let project = with_opencode(&model);
    project.set(json!({"budget": {"softCapUsd": 1, "hardCapUsd": 2.5}, "review": {"default": ["correctness"]}}));
    let status = project.run(plan_of(["a"])).expect(3).json();
    assert_says(&status["reason"], "hard cap");
    assert_cost(&status, 3.0);
}

#[test]
fn work_with_no_price_is_stopped_by_the_token_limit() {
    let model = ScriptedModel::steps([Response::shell("true").usage(5_000, 0), Response::hang()]);
    let project = with_opencode(&model);
    project.set(json!({"budget": {"maxTokens": 1_000}}));
    project.configure("models", json!({"routing": {"default": "mock/unpriced"}}));
    let status = project.run(plan_of(["a"])).expect(3).json();
    assert_says(&status["reason"], "budget.maxTokens");
    assert_eq!(status["costUsd"], Value::Null);
}
