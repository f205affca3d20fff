//! The five extension points, each driven through the MCP tools from a scratch project.

mod parts;

use cohort_testkit::{Response, Sandbox, ScriptedModel};
use serde_json::json;

use crate::support::{project, project_in};

const SMOKE_SUITE: &str = r#"
checks:
  suites:
    smoke:
      - name: echo
        command: "node -e \"process.exit(0)\""
        timeoutMs: 200000
"#;

#[cfg(feature = "full-tests")]
#[test]
fn a_project_adds_a_check_suite() {
    let project = project();
    project.write(".cohort/config/orchestrator.yaml", SMOKE_SUITE);
    project.write("Makefile", "test:\n\t@echo shipped\n");
    let mut mcp = project.mcp();

    let smoke = mcp.call("run_check_suite", json!({"suiteName": "smoke"}));
    assert_eq!(
        (&smoke["passed"], &smoke["checks"][0]["name"]),
        (&json!(true), &json!("echo")),
        "{smoke}"
    );

    let unknown = mcp.refused("run_check_suite", json!({"suiteName": "smok"}));
    assert!(
        unknown["error"]
            .as_str()
            .unwrap()
            .contains("full, quick, smoke"),
        "{unknown}"
    );
}

#[test]
fn a_custom_suite_runs_by_path_by_worker_and_as_a_phase() {
    let project = project();
    project
        .agent("echo made > marker")
        .suite("marked", "cat marker")
        .write("sub/marker", "in sub\n");
    project
        .configure(
            "orchestrator",
            json!({"checks": {"usage": {"verify": "marked"}}}),
        )
        .commit("Set up");
    let mut mcp = project.mcp();
    let worker =
        mcp.call("spawn_worker", json!({"taskId": "a", "prompt": "Go"}))["workerId"].take();
    mcp.await_worker(&worker);

    let mut output = |place: serde_json::Value| {
        let mut arguments = place;
        arguments["suiteName"] = json!("marked");
        mcp.call("run_check_suite", arguments)["checks"][0]["outputExcerpt"].take()
    };
    assert_eq!(output(json!({"path": "sub"})), "in sub\n");
    assert_eq!(output(json!({"workerId": worker})), "made\n");

    let verified = mcp.call("verify_worker", json!({"workerId": worker}));
    assert_eq!(
        (&verified["passed"], &verified["outputExcerpt"]),
        (&json!(true), &json!("made\n"))
    );
    mcp.refused(
        "run_check_suite",
        json!({"suiteName": "marked", "path": ".."}),
    );
    mcp.refused(
        "run_check_suite",
        json!({"suiteName": "marked", "path": "sub", "workerId": worker}),
    );
}

#[test]
fn a_project_adds_a_memory_section() {
    let project = project();
    project.write(
        ".cohort/config/memory.yaml",
        "sections:\n  - deployment-notes\n",
    );
    let mut mcp = project.mcp();

    for content in ["first", "..."] {
        let written = mcp.call(
            "memory",
            json!({"action": "write", "section": "deployment-notes", "content": content}),
        );
        assert_eq!(written, json!({"section": "deployment-notes", "ok": true}));
    }
    let read = mcp.call(
        "memory",
        json!({"action": "read", "section": "deployment-notes"}),
    );
    assert_eq!(
        read,
        json!({"section": "deployment-notes", "content": "...", "exists": true})
    );

    let refusal = mcp.refused(
        "memory",
        json!({"action": "read", "section": "release-notes"}),
    );
    assert!(
        refusal["error"]
            .as_str()
            .unwrap()
            .starts_with("Unknown memory section")
    );
}

#[test]
fn any_reviewer_records_a_verdict() {
    let project = project();
    let mut mcp = project.mcp();
    let recorded = mcp.call("review_verdict", json!({"action": "record", "taskId": "task-1", "reviewerId": "my-custom-reviewer", "verdict": "pass"}));
    assert_eq!(recorded["reviewerId"], "my-custom-reviewer");
    let findings = json!([{"severity": "major", "note": "The token is logged."}]);
    mcp.call("review_verdict", json!({"action": "record", "taskId": "task-1", "reviewerId": "security", "verdict": "block", "findings": findings}));

    let history = mcp.call(
        "review_verdict",
        json!({"action": "get", "taskId": "task-1"}),
    );
    let by_reviewer = json!({"my-custom-reviewer": "pass", "security": "block"});
    assert_eq!(
        history["summary"],
        json!({"taskId": "task-1", "worst": "block", "byReviewer": by_reviewer, "blocking": true})
    );
    assert_eq!(history["verdicts"][0]["findings"], findings);
}

#[test]
fn a_reviewer_file_is_run_on_the_cards_that_name_it() {
    let project = project();
    let file = "---\ndescription: Checks licences\nmode: subagent\npermission: { \"*\": \"deny\", read: \"allow\" }\n---\nLook for licence headers.\n";
    project.write(".opencode/agent/my-custom-reviewer.md", file);
    project.agent(
        r#"case $COHORT_ROLE in
             worker) echo a > a.txt ;;
             reviewer) echo "$PROMPT" > "$SHARED/$COHORT_AGENT_ID"; echo '{"verdict": "pass"}' ;;
           esac"#,
    );
    project
        .suite("quick", "true")
        .without_gates()
        .commit("Set up");
    let mut mcp = project.mcp();
    mcp.call("run_start", json!({"plan": {"tasks": [{"id": "a", "prompt": "Go", "reviewers": ["my-custom-reviewer"]}]}}));

    assert_eq!(
        mcp.call("run_wait", json!({"timeoutMs": 200_000}))["state"],
        "landed"
    );
    assert_eq!(
        project.shared_lines("my-custom-reviewer")[0],
        "Look for licence headers."
    );
    let history = mcp.call("review_verdict", json!({"action": "get", "taskId": "a"}));
    assert_eq!(
        history["summary"]["byReviewer"],
        json!({"my-custom-reviewer": "pass"})
    );
}

#[test]
fn a_provider_is_added_and_its_key_interpolates_without_being_stored() {
    const KEY: &str = "sk-myllm-0123456789";
    let mut project = project();
    project.sandbox.set("MYLLM_KEY", KEY);
    project.write(
        ".cohort/config/providers.yaml",
        "providers:\n  myllm:\n    apiKeyEnv: \"MYLLM_KEY\"\n",
    );
    project.suite(
        "key",
        &format!("test '${{MYLLM_KEY}}' = '{}''{}'", &KEY[..8], &KEY[8..]),
    );

    let server = cohort_mcp::Cohort::builder()
        .project(&project.dir)
        .env(project.sandbox.env())
        .build()
        .unwrap();
    assert_eq!(
        Vec::from_iter(server.engine().config().providers.providers.keys()),
        ["anthropic", "myllm"]
    );

    let mut mcp = project.mcp();
    assert_eq!(
        mcp.call("run_check_suite", json!({"suiteName": "key"}))["passed"],
        true
    );
    mcp.call(
        "memory",
        json!({"action": "write", "section": "mission", "content": format!("Use {KEY}")}),
    );
    mcp.call(
        "memory",
        json!({"action": "append", "section": "known-bugs", "entry": {"seen": [{"key": KEY}]}}),
    );
    for file in ["mission.md", "known-bugs.jsonl"] {
        let stored = project.read(&format!(".cohort/memory/{file}")).unwrap();
        assert!(
            stored.contains("MYLLM_KEY") && !stored.contains(KEY),
            "{stored}"
        );
    }
}

#[cfg(feature = "full-tests")]
#[test]
fn a_provider_with_a_base_url_serves_real_opencode_at_its_prices() {
    let model = ScriptedModel::steps([Response::say("Done.").usage(1_000, 100)]);
    let mut project = project_in(Sandbox::without_provider());
    project.sandbox.set("MYLLM_KEY", "sk-myllm-0123456789");
    let myllm = json!({"apiKeyEnv": "MYLLM_KEY", "baseUrl": model.openai_url(), "models": {"small": {"cost": {"input": 3, "output": 15}}}});
    project.configure("providers", json!({"providers": {"myllm": myllm}}));
    let mut mcp = project.mcp();

    let spawned = mcp.call(
        "spawn_worker",
        json!({"taskId": "a", "prompt": "Go", "model": "myllm/small"}),
    );
    let worker = mcp.await_worker(&spawned["workerId"]);
    assert_eq!(
        (&worker["state"], &worker["costUsd"]),
        (&json!("completed"), &json!(0.0045)),
        "{worker}"
    );
    assert_eq!(
        model.requests()[0].api_key.as_deref(),
        Some("sk-myllm-0123456789")
    );
    mcp.close();
}

#[test]
fn a_shared_config_folder_lies_under_the_project_that_the_environment_names() {
    let mut project = project();
    let shared = project
        .sandbox
        .write_home("shared/memory.yaml", "sections: [company]");
    project
        .sandbox
        .set("AGENTIC_CONFIG_DIR", shared.parent().unwrap());
    project
        .sandbox
        .set("AGENTIC_PROJECT_DIR", project.dir.clone());
    let mut command = project.mcp_command();
    command.current_dir(project.sandbox.home());

    cohort_testkit::McpClient::connect(command).call(
        "memory",
        json!({"action": "write", "section": "company", "content": "Ours"}),
    );
    assert_eq!(project.read(".cohort/memory/company.md").unwrap(), "Ours");
}
