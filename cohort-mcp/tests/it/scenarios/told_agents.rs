//! Notes and questions between a person and the real agents. Only their model is scripted.

use cohort_testkit::{Project, Request, Response, Sandbox, ScriptedModel, wait_until};
use serde_json::json;

use crate::support::project_in;

const NOTE: &str = "Call it teal.";
/// Only a tool call of the first turn has this, so a request that has it has that history.
const EARLIER: &str = "early-work";

/// The first turn writes a file and ends with `then`. The note's turn copies that file.
fn model(then: Response) -> ScriptedModel {
    ScriptedModel::start(move |request| match request.mentions(NOTE) {
        true => request.play([Response::shell("cp a.txt b.txt")]),
        false => request.play([
            Response::shell(format!("echo {EARLIER} > a.txt")),
            then.clone(),
        ]),
    })
}

fn project_and_plan(backend: &str, model: &ScriptedModel) -> (Project, String) {
    let project = project_in(Sandbox::new(model));
    let settings = json!({
        "worker": {"backend": backend, "maxRepairs": 0},
        "review": {"default": []},
        "replan": {"maxIterations": 0},
    });
    project
        .configure("orchestrator", settings)
        .suite("quick", "true");
    let plan = project.plan(json!({"tasks": [{"id": "a", "prompt": "Name the colour."}]}));
    (project, plan)
}

fn assert_went_on(project: &Project, model: &ScriptedModel) {
    let requests = model.requests();
    let is_told = |request: &&Request| request.mentions(NOTE) && !request.tools.is_empty();
    let told = requests.iter().find(is_told).expect("the note");
    assert!(told.body.to_string().contains(EARLIER), "{told:?}");
    assert_eq!(project.read("b.txt"), Some(format!("{EARLIER}\n")));
    assert_eq!(project.status()["tasks"][0]["attempts"], 1);
}

/// `busy` is what the agent is doing when the note comes, and `is_busy` tells when it has begun.
fn hears_a_note(backend: &str, busy: Response, is_busy: fn(&Project, &ScriptedModel) -> bool) {
    let model = model(busy);
    let (project, plan) = project_and_plan(backend, &model);
    let mut run = project.start(&["run", "--yes", "--plan", &plan]);
    wait_until("the agent to be busy", || is_busy(&project, &model));
    project.cohort(&["tell", "--task", "a", NOTE]).expect(0);
    assert_eq!(run.wait(), Some(0), "{}", project.status());
    assert_went_on(&project, &model);
}

fn hears_a_note_during_a_turn(backend: &str) {
    hears_a_note(backend, Response::hang(), |_, model| {
        model.requests().iter().any(|request| request.step == 1)
    });
    let command = Response::shell(r#"touch "$SHARED/busy"; sleep 600"#);
    hears_a_note(backend, command, |project, _| {
        project.shared("busy").exists()
    });
}

fn asks_a_question(backend: &str) {
    let question = json!({"status": "question", "note": "Which colour?"});
    let model = model(Response::say(format!("I cannot tell.\n\n{question}")));
    let (project, plan) = project_and_plan(backend, &model);
    project.cohort(&["run", "--yes", "--plan", &plan]).expect(3);
    assert_eq!(project.status()["tasks"][0]["reason"], "Which colour?");
    project.cohort(&["tell", "--task", "a", NOTE]).expect(0);
    project.cohort(&["resume", "--yes"]).expect(0);
    assert_went_on(&project, &model);
}

macro_rules! for_each_agent {
    ($($agent:ident),*) => {$(
        mod $agent {
            #[test]
            fn hears_a_note_during_a_turn() {
                super::hears_a_note_during_a_turn(stringify!($agent));
            }

            #[test]
            fn asks_a_question() {
                super::asks_a_question(stringify!($agent));
            }
        }
    )*};
}

for_each_agent!(claude, codex, gemini, opencode);
