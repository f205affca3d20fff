//! Claude Code, Codex and Gemini CLI as workers and reviewers.

use std::collections::BTreeSet;

use cohort_backends::AcpBackend;
use cohort_testkit::{Request, Sandbox, ScriptedModel};
use serde_json::json;

use super::{assert_landed, card, is_review, project_for, set_up, work};
use crate::{setup::install_only, support::project_in};

/// The agent behind a call, told by the API that it speaks.
fn caller(request: &Request) -> &'static str {
    match request.path.as_str() {
        "/v1/chat/completions" => "opencode",
        "/v1/messages" => "claude",
        "/v1/responses" => "codex",
        _ => "gemini",
    }
}

#[test]
fn one_run_mixes_opencode_and_claude_code_workers_with_a_codex_reviewer() {
    let model = ScriptedModel::start(work);
    let project = project_in(Sandbox::new(&model));
    project.suite("full", "test ! -e second.txt || test -e first.txt");
    let routing = json!({"docs": {"backend": "claude"}, "reviewer": {"backend": "codex"}});
    project.configure("models", json!({"routing": routing}));
    let mut second = card("second");
    second["taskType"] = json!("docs");
    second["dependsOn"] = json!(["first"]);

    project
        .run(json!({"tasks": [card("first"), second]}))
        .expect(0);
    assert_landed(&project, &["first", "second"]);
    let requests = model.requests();
    let roles = requests.iter().map(|request| {
        (
            caller(request),
            is_review(request),
            request.mentions("## Task first"),
        )
    });
    let expected = [
        ("opencode", false, true),
        ("claude", false, false),
        ("codex", true, true),
        ("codex", true, false),
    ];
    assert_eq!(BTreeSet::from_iter(roles), BTreeSet::from(expected));
}

#[test]
fn each_acp_agent_that_init_picks_completes_and_reviews_a_task() {
    for preset in AcpBackend::PRESETS {
        let model = ScriptedModel::start(work);
        let mut project = project_in(Sandbox::new(&model));
        let full_path = project.sandbox.env()["PATH"].clone();
        install_only(&mut project, &[preset.program]);
        project
            .write("Makefile", "test:\n\ttrue\n")
            .cohort(&["init"])
            .expect(0);
        project.commit("Set up Cohort");
        project.sandbox.set("PATH", full_path);

        let status = project
            .run(json!({"tasks": [card("only")]}))
            .expect(0)
            .json();
        assert_landed(&project, &["only"]);
        let requests = model.requests();
        assert!(
            requests
                .iter()
                .all(|request| caller(request) == preset.name)
        );
        assert!(requests.iter().any(is_review));
        assert_eq!(
            status["costUsd"].is_null(),
            preset.name != "claude",
            "{status}"
        );
    }
}

#[test]
fn an_agent_that_is_missing_or_logged_out_stops_the_run_with_the_fix() {
    let model = ScriptedModel::start(work);
    for preset in AcpBackend::PRESETS {
        let mut project = project_in(Sandbox::new(&model));
        project.suite("full", "true");
        project.configure("orchestrator", json!({"worker": {"backend": preset.name}}));
        let plan = project.plan(json!({"tasks": [card("only")]}));
        let cases: [(&[&str], _); 2] = [(&[], preset.install), (&[preset.program], preset.login)];
        for (installed, fix) in cases {
            install_only(&mut project, installed);
            for (args, code) in [
                (&["run", "--yes", "--plan", &plan][..], 2),
                (&["doctor"], 1),
            ] {
                let mut command = project.cohort_command(args);
                for key in project
                    .sandbox
                    .env()
                    .keys()
                    .filter(|name| name.ends_with("_KEY") || *name == "GOOGLE_GEMINI_BASE_URL")
                {
                    command.env_remove(key);
                }
                let ran = cohort_testkit::Ran::of(&mut command).expect(code);
                assert!(
                    ran.stdout.contains(fix) || ran.stderr.contains(fix),
                    "{ran:?}"
                );
            }
        }
    }
    assert!(model.requests().is_empty());
}

#[test]
fn workers_do_not_get_the_server_that_init_registered_for_their_program() {
    let model = ScriptedModel::start(work);
    let project = project_for(&model);
    project.configure("orchestrator", json!({"review": {"default": []}}));
    set_up(&project, "claude,opencode,codex,gemini");
    let backends = ["opencode", "claude", "codex", "gemini"];
    let cards = backends.map(|backend| {
        let mut card = card(backend);
        card["backend"] = json!(backend);
        card
    });

    project.run(json!({"tasks": cards})).expect(0);
    assert_landed(&project, &backends);
    let requests = model.requests();
    let with_tools = requests.iter().filter(|request| {
        let body = request.body.to_string();
        body.contains("cohort_run_start") || body.contains("mcp__cohort")
    });
    assert_eq!(BTreeSet::from_iter(with_tools.map(caller)), BTreeSet::new());
}
