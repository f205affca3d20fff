//! Whole runs on real agents with dummy accounts. Only the model is scripted.

use std::sync::atomic::{AtomicBool, Ordering};

use cohort_testkit::{Response, Sandbox, ScriptedModel};

use super::*;
use crate::support::project_in;

fn with_agent(backend: &str, model: &ScriptedModel) -> Project {
    let project = project_in(Sandbox::new(model));
    project.suite("quick", "true");
    project.set(json!({"worker": {"backend": backend}, "review": {"default": []}}));
    project
}

/// Each call has a list price of some tens of cents.
fn costly(response: Response) -> Response {
    response.usage(100_000, 1000)
}

#[test]
fn the_cap_stops_claude_in_the_middle_of_a_turn() {
    let model = ScriptedModel::steps([costly(Response::shell("true")), Response::hang()]);
    let project = with_agent("claude", &model);
    project.set(json!({"budget": {"hardCapUsd": 0.1}}));
    let status = project.run(plan_of(["a"])).expect(3).json();
    assert_says(&status["reason"], "budget.hardCapUsd");
    assert!(status["costUsd"].as_f64().unwrap() > 0.1, "{status:#}");
}

#[test]
fn a_subscription_is_named_at_the_gate_and_only_tokens_limit_it() {
    let model = ScriptedModel::steps([Response::shell(WRITE), Response::say("Done.")].map(costly));
    let mut project = with_agent("claude", &model);
    project.sandbox.remove("ANTHROPIC_API_KEY");
    project
        .sandbox
        .set("CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat01-dummy");
    // Claude would ask its vendor about the account.
    project.sandbox.set("HTTPS_PROXY", model.url());
    project.sandbox.set("NO_PROXY", "127.0.0.1");
    project.set(json!({"budget": {"hardCapUsd": 0.1, "maxTokens": 150_000}}));
    let plan = project.plan(json!({"tasks": [card("a", &[]), card("b", &["a"])]}));
    let gate = output(project.cohort(&["run", "--plan", &plan]).expect(3));
    assert_says(gate, "covered by Claude subscription");

    let status = project
        .cohort(&["resume", "--yes", "--json"])
        .expect(3)
        .json();
    assert_says(&status["reason"], "budget.maxTokens");
    project.set(json!({"budget": {"maxTokens": 5_000_000}}));
    assert_eq!(
        board(&project.resume().expect(0).json()),
        "a done 1, b done 1"
    );
    assert_says(project.show("status"), "(list price)");
}

#[test]
fn a_foreground_run_goes_on_when_its_quota_resets() {
    let is_first = AtomicBool::new(true);
    let model = ScriptedModel::start(
        move |request| match is_first.swap(false, Ordering::SeqCst) {
            // A wait of up to two minutes would not park the run.
            true => Response::http_error(429, "usage limit reached").header("retry-after", "140"),
            false => request.play([Response::shell(WRITE)]),
        },
    );
    let ran = with_agent("opencode", &model).run(plan_of(["a"])).expect(0);
    assert_eq!(board(&ran.json()), "a done 1");
    assert_says(ran.stderr, "goes on by itself");
}

#[test]
fn the_configured_mcp_servers_reach_workers_and_no_reviewer() {
    let model = ScriptedModel::start(
        |request| match request.mentions("Review the change below") {
            true => Response::say(r#"{"verdict": "pass"}"#),
            false => request.play([Response::shell(WRITE)]),
        },
    );
    let project = with_agent("claude", &model);
    let server = |name| {
        let note = format!(r#"echo "{name} for a $COHORT_ROLE" >> "$SHARED/started""#);
        json!({"command": "sh", "args": ["-c", note]})
    };
    let servers = json!({"mcpServers": {"docs": server("docs"), "mail": server("mail")}});
    project.sandbox.write_home(".claude.json", servers);
    project.set(json!({"worker": {"mcpServers": ["docs"]}, "review": {"default": ["style"]}}));
    project.run(plan_of(["a"])).expect(0);
    let mut started = project.shared_lines("started");
    started.dedup();
    assert_eq!(started, ["docs for a worker"]);
}
