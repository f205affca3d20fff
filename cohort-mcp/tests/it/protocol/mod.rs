//! What a host sees of the server: its process, its schemas and the shape of its replies.

mod bounds;
mod elicitation;

use cohort_testkit::{McpClient, Ran, ScriptedModel};
use serde_json::{Value, json};

use crate::support::project;

/// The `_meta` that each request carries in the 2026-07-28 protocol.
pub(crate) fn stateless(capabilities: Value) -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": capabilities,
    })
}

#[test]
fn the_program_has_help_a_version_and_exit_codes() {
    let project = project();
    let run = |arguments: &[&str]| Ran::of(project.mcp_command().args(arguments));
    assert_eq!(
        run(&["--version"]).expect(0).stdout.trim(),
        concat!("cohort-mcp ", env!("CARGO_PKG_VERSION"))
    );
    assert!(
        run(&["--help"])
            .expect(0)
            .stdout
            .contains("AGENTIC_PROJECT_DIR")
    );
    assert!(
        run(&["--port"])
            .expect(2)
            .stderr
            .contains("unexpected argument")
    );
    assert_eq!(run(&[]).expect(0).stdout, "");

    project.configure("orchestrator", json!({"budget": {"hardCapUSD": 5}}));
    assert!(run(&[]).expect(1).stderr.contains("hardCapUsd"));
}

#[test]
fn starting_and_looking_leave_no_trace() {
    let project = project();
    let mut mcp = project.mcp();
    mcp.request("tools/list", json!({}));
    let budget = json!({"tier": "ok", "committedUsd": 0.0, "reservedUsd": 0.0});
    assert_eq!(
        mcp.call("worker_status", json!({})),
        json!({"workers": [], "total": 0, "budget": budget})
    );
    assert_eq!(mcp.call("list_workers", json!({}))["workers"], json!([]));
    assert!(
        mcp.refused("run_wait", json!({}))["error"]
            .as_str()
            .unwrap()
            .contains("run_start")
    );
    assert!(!project.dir.join(".cohort").exists());
}

#[test]
fn every_schema_is_one_that_hosts_accept() {
    let tools = project().mcp().request("tools/list", json!({}))["result"]["tools"].take();
    assert_eq!(tools, cohort_mcp::tool_schemas()["tools"]);
    assert_eq!(tools.as_array().unwrap().len(), 22);
    for tool in tools.as_array().unwrap() {
        let name = &tool["name"];
        assert!(
            (20..400).contains(&tool["description"].as_str().unwrap().len()),
            "{name}"
        );
        assert!(tool["annotations"]["readOnlyHint"].is_boolean(), "{name}");
        for schema in [&tool["inputSchema"], &tool["outputSchema"]] {
            assert!(
                schema["type"] == "object" && schema["properties"].is_object(),
                "{name}"
            );
            assert!(
                ["oneOf", "anyOf", "allOf"]
                    .iter()
                    .all(|key| schema.get(key).is_none()),
                "{name}"
            );
            assert!(
                !schema.to_string().contains("\"$"),
                "{name} has a $ref or $defs"
            );
        }
        let input = tool["inputSchema"].to_string();
        assert!(
            ["Of\":", "\"null\"", "\"format\""]
                .iter()
                .all(|word| !input.contains(word)),
            "{input}"
        );
    }
}

#[test]
fn both_generations_get_the_instructions_the_tools_and_the_prompt() {
    let project = project();
    let mut old = McpClient::start(project.mcp_command());
    let hello = old.initialize(json!({}));
    assert_eq!(hello["serverInfo"]["name"], "cohort");
    assert!(hello["instructions"].as_str().unwrap().len() < 500);

    let mut new = McpClient::start(project.mcp_command());
    let meta = json!({"_meta": stateless(json!({}))});
    let discovered = new.request("server/discover", meta.clone())["result"].take();
    assert_eq!(discovered["instructions"], hello["instructions"]);
    let listed = new.request("tools/list", meta)["result"].take();
    assert_eq!(
        (&listed["resultType"], &listed["tools"]),
        (&json!("complete"), &cohort_mcp::tool_schemas()["tools"])
    );

    assert_eq!(
        old.request("prompts/list", json!({}))["result"]["prompts"][0]["name"],
        "run"
    );
    let prompt = old.request(
        "prompts/get",
        json!({"name": "run", "arguments": {"objective": "Add export"}}),
    );
    let text = prompt["result"]["messages"][0]["content"]["text"]
        .as_str()
        .unwrap();
    assert!(
        text.starts_with("# ") && text.contains("run_wait") && text.ends_with("Add export"),
        "{text}"
    );
}

#[test]
fn either_half_of_a_result_is_all_of_it_and_an_error_is_text_alone() {
    let project = project();
    let mut mcp = project.mcp();
    let mut call = |name, arguments| {
        mcp.request("tools/call", json!({"name": name, "arguments": arguments}))["result"].take()
    };

    let result = call(
        "plan_submit",
        json!({"objective": "x", "tasks": [{"id": "a", "prompt": "Go"}]}),
    );
    let text: Value = serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
    assert_eq!(text, result["structuredContent"]);
    assert!(text["next"].as_str().unwrap().contains("approve"));

    insta::assert_json_snapshot!(call("collect_worker", json!({"workerId": "nobody"})), @r#"
    {
      "content": [
        {
          "type": "text",
          "text": "{\"error\":\"there is no worker nobody. list_workers gives the ids\",\"state\":\"unknown\",\"workerId\":\"nobody\"}"
        }
      ],
      "isError": true
    }
    "#);
}

#[test]
fn unknown_arguments_are_dropped_at_every_depth() {
    let project = project();
    let mut mcp = project.mcp();
    let leaf = json!({"role": "Dev", "kind": "specialist", "colour": "red"});
    let root = json!({"role": "Lead", "kind": "manager", "children": [{"role": "Mid", "kind": "manager", "children": [leaf]}]});
    let card =
        json!({"id": "a", "prompt": "Go", "status": "pending", "estimate": 3, "dependsOn": null});
    mcp.call("plan_submit", json!({"objective": "x", "priority": 1, "tasks": [card], "orgChart": {"generatedFor": "x", "root": root}}));
    assert_eq!(
        mcp.call("next_batch", json!({"verbose": true}))["tasks"][0].get("estimate"),
        None
    );
}

#[test]
fn bad_arguments_are_named() {
    let project = project();
    let mut mcp = project.mcp();
    let plan = |key: &str| json!({"objective": "x", "tasks": [{"id": "a", "prompt": "Go"}, {"id": "b", "prompt": "Go", key: ["a"]}]});
    let calls = [
        ("plan_submit", plan("dependson")),
        ("plan_submit", plan("dependencies")),
        ("run_start", plan("dependsOn")),
        ("spawn_worker", json!({"taskId": "a", "prompt": ""})),
        ("spawn_worker", json!({"taskId": "a"})),
        (
            "spawn_worker",
            json!({"taskId": "a", "prompt": "x".repeat((1 << 20) + 1)}),
        ),
        ("collect_worker", json!({"workerId": "../a"})),
        ("next_batch", json!({"maxWorkers": 0})),
        ("finalize_worker", json!({"workerId": "a"})),
        ("merge_all", json!({})),
    ];
    let refusals =
        calls.map(|(tool, arguments)| mcp.refused(tool, arguments).as_str().unwrap().to_owned());
    insta::assert_snapshot!(refusals.join("\n"), @r#"
    MCP error -32602: Invalid arguments for tool plan_submit: tasks[1]: unknown key `dependson`; did you mean `dependsOn`?
    MCP error -32602: Invalid arguments for tool plan_submit: tasks[1]: unknown key `dependencies`; did you mean `dependsOn`?
    MCP error -32602: Invalid arguments for tool run_start: unknown key `tasks`; did you mean `plan`?
    MCP error -32602: Invalid arguments for tool spawn_worker: prompt: must not be empty
    MCP error -32602: Invalid arguments for tool spawn_worker: task a is in no plan, so it needs a `prompt`
    MCP error -32602: Invalid arguments for tool spawn_worker: prompt: must be at most 1024 KiB
    MCP error -32602: Invalid arguments for tool collect_worker: workerId: "../a" is not a valid id: use 1 to 64 letters, digits, `_` or `-`
    MCP error -32602: Invalid arguments for tool next_batch: maxWorkers: invalid value: integer `0`, expected a nonzero usize
    MCP error -32602: Invalid arguments for tool finalize_worker: missing field `action`
    MCP error -32602: Tool merge_all not found
    "#);
}

#[test]
fn a_message_over_the_limit_is_refused_and_the_server_goes_on() {
    let project = project();
    let mut mcp = project.mcp();
    let write =
        |bytes| json!({"action": "write", "section": "mission", "content": "x".repeat(bytes)});
    mcp.refused("memory", write(17 << 20));
    mcp.call("memory", write(1));
}

#[test]
fn a_hosts_session_variables_stop_at_the_server() {
    let mut project = project();
    let dropped = [
        "CLAUDECODE",
        "CLAUDE_CODE_SESSION_ID",
        "OPENCODE",
        "OPENCODE_SERVER_PASSWORD",
        "CODEX_SANDBOX",
        "GEMINI_CLI",
    ];
    let kept = [
        "CLAUDE_CODE_OAUTH_TOKEN",
        "OPENCODE_CONFIG",
        "OPENCODE_DISABLE_MODELS_FETCH",
        "CODEX_HOME",
        "GEMINI_API_KEY",
    ];
    for name in dropped.iter().chain(&kept) {
        project.sandbox.set(name, "dummy");
    }
    project.agent(r#"env | cut -d= -f1 > "$SHARED/names""#);
    let mut mcp = project.mcp();
    let spawned = mcp.call("spawn_worker", json!({"taskId": "a", "prompt": "Go"}));
    assert_eq!(mcp.await_worker(&spawned["workerId"]).get("costUsd"), None);

    let names = project.shared_lines("names");
    let mut seen = Vec::from_iter(dropped.into_iter().chain(kept));
    seen.retain(|name| names.iter().any(|line| line == name));
    assert_eq!(seen, kept);
}

#[cfg(feature = "full-tests")]
#[test]
fn a_variable_that_the_host_withheld_is_named_with_the_hosts_setting() {
    let project = project();
    let model = ScriptedModel::steps([]);
    let myllm =
        json!({"apiKeyEnv": "MYLLM_KEY", "baseUrl": model.openai_url(), "models": {"small": {}}});
    project.configure("providers", json!({"providers": {"myllm": myllm}}));
    project
        .configure("models", json!({"routing": {"default": "myllm/small"}}))
        .suite("quick", "true");
    let mut mcp = project.mcp();
    mcp.call(
        "run_start",
        json!({"plan": {"tasks": [{"id": "a", "prompt": "Go"}]}}),
    );

    let ended = mcp.call("run_wait", json!({"timeoutMs": 200_000}));
    assert_eq!(ended["state"], "rejected");
    let reason = ended["reason"].as_str().unwrap();
    assert!(
        reason.contains("MYLLM_KEY") && reason.contains("`env` of the host"),
        "{reason}"
    );
    assert!(model.requests().is_empty());
}
