//! From an objective to a landed change, with real OpenCode. Only the model is scripted.

use std::collections::BTreeSet;

use cohort_testkit::{Request, Response, Sandbox, ScriptedModel, awaiting};
use serde_json::{Value, json};

use crate::support::project_in;

/// `greet` fails its check and then its review. `left` and `right` edit one line from the same
/// start. `stray` cannot be done within its files until a new plan widens them.
fn script(request: &Request) -> Response {
    let is_about = |task: &str| request.mentions(&format!("## Task {task}"));
    let asks = |text| request.latest_user.contains(text);
    let reply = |answer: Value| Response::say(format!("```json\n{answer}\n```"));
    let card = |id, owns: &[&str]| json!({"id": id, "prompt": format!("Do {id}."), "fileOwnership": owns, "reviewers": []});

    if request.mentions("You plan work") {
        return reply(match request.mentions("Do stray.") {
            false => {
                let greet = json!({"id": "greet", "title": "Greet", "prompt": "Do greet.", "fileOwnership": ["greeting.txt"]});
                json!({"tasks": [card("left", &[]), card("right", &[]), greet, card("stray", &["inside.txt"])]})
            }
            true => json!({"tasks": [card("widened", &["inside.txt", "outside.txt"])]}),
        });
    }
    if request.mentions("Review the change below") {
        let finding = json!({"severity": "major", "file": "greeting.txt", "line": 1, "note": "It greets nobody."});
        return reply(match request.mentions("+hello\n") {
            true => json!({"verdict": "revise", "findings": [finding]}),
            false => json!({"verdict": "pass", "findings": []}),
        });
    }
    let command = if is_about("greet") {
        match () {
            () if asks("It greets nobody.") => "echo 'hello, world' > greeting.txt".to_owned(),
            () if asks("a greeting is misspelt") => "echo hello > greeting.txt".to_owned(),
            () => "echo helo > greeting.txt".to_owned(),
        }
    } else if is_about("stray") {
        "echo in > inside.txt; echo out > outside.txt".to_owned()
    } else if is_about("widened") {
        "echo again >> inside.txt".to_owned()
    } else if asks("Merge conflicts") {
        "grep -q '^<<<<<<<' sides.txt && echo both > sides.txt".to_owned()
    } else {
        // Neither ends before both have begun.
        let side = if is_about("left") { "left" } else { "right" };
        format!(
            r#"echo {side} > sides.txt; touch "$SHARED/{side}"; {}; {}"#,
            awaiting("left"),
            awaiting("right")
        )
    };
    request.play([Response::shell(command)])
}

#[test]
fn an_objective_lands_through_a_failed_check_a_review_a_conflict_and_a_replan() {
    let model = ScriptedModel::start(script);
    let project = project_in(Sandbox::new(&model));
    project
        .write("sides.txt", "neither\n")
        .suite(
            "quick",
            "if grep -qs helo greeting.txt; then printf 'a greeting is %s' misspelt; exit 1; fi",
        )
        .suite("full", "! grep -q '^<<<<<<<' sides.txt")
        .commit("Set up");

    let ran = project
        .cohort(&["run", "Greet both sides.", "--yes", "--json"])
        .expect(0);

    let (status, progress) = (ran.json(), &ran.stderr);
    assert_eq!(status["landed"], true);
    for (path, content) in [
        ("greeting.txt", "hello, world\n"),
        ("sides.txt", "both\n"),
        ("inside.txt", "in\nagain\n"),
        ("outside.txt", "out\n"),
    ] {
        assert_eq!(project.read(path).as_deref(), Some(content), "{progress}");
    }
    let subjects = project.git(&["log", "--format=%s", "HEAD~4..HEAD"]);
    assert_eq!(
        subjects.lines().collect::<BTreeSet<_>>(),
        ["Greet", "left", "right", "widened"].into()
    );
    assert_eq!(project.git(&["status", "--porcelain"]), "");

    let mut rest = progress.as_str();
    for step in [
        "planner starts",
        "greet: quick failed on the change",
        "greet: reviewer correctness says revise",
        "greet: reviewer correctness says pass",
        "greet: done",
        "landed on main",
    ] {
        rest = rest
            .split_once(step)
            .unwrap_or_else(|| panic!("no {step:?} in its place:\n{progress}"))
            .1;
    }
    assert!(
        progress.contains("replan 1 for stray: new tasks widened"),
        "{progress}"
    );
    let log = project.cohort(&["logs", "--json"]).expect(0).stdout;
    assert_eq!(
        log.matches(r#""conflictFiles":["sides.txt"]"#).count(),
        1,
        "{progress}"
    );

    let requests = model.requests();
    let repairs = requests.iter().filter(|request| {
        request.mentions("## Task greet") && !request.mentions("Review the change below")
    });
    assert_eq!(
        repairs
            .map(|request| &request.session)
            .collect::<BTreeSet<_>>()
            .len(),
        1,
        "repairs stay in one session"
    );
    assert!(
        status["costUsd"].as_f64().is_some_and(|cost| cost > 0.0),
        "{status}"
    );
}
