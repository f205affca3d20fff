//! The example's binary, driven over stdio from a scratch project.

use std::path::Path;

use cohort_testkit::{McpClient, Project, Sandbox};
use echo_backend::TURN_COST_USD;
use serde_json::json;

fn served_project() -> (Project, McpClient) {
    let server = Path::new(env!("CARGO_BIN_EXE_echo-server"));
    let project = Project::new(Sandbox::without_provider(), server.parent().unwrap());
    project
        .suite("quick", "test -f README.md")
        .without_gates()
        .commit("Set up");
    let mcp = McpClient::connect(project.command(server));
    (project, mcp)
}

#[test]
fn the_backends_session_id_and_cost_show_in_replies() {
    let (_project, mut mcp) = served_project();
    let spawned = mcp.call(
        "spawn_worker",
        json!({"taskId": "a", "prompt": "echo hello > a.txt"}),
    );
    assert!(spawned["sessionId"].as_str().unwrap().starts_with("echo-"));
    assert_eq!(
        mcp.await_worker(&spawned["workerId"])["costUsd"],
        TURN_COST_USD
    );

    let collected = mcp.call("collect_worker", json!({"workerId": spawned["workerId"]}));
    assert_eq!(collected["filesChanged"], json!(["a.txt"]));
    assert_eq!(collected["costUsd"], TURN_COST_USD);
}

#[test]
fn a_detached_copy_runs_a_plan_on_the_same_backend() {
    let (project, mut mcp) = served_project();
    mcp.call(
        "run_start",
        json!({"plan": {"tasks": [{"id": "a", "prompt": "echo hello > a.txt"}]}}),
    );

    let ended = mcp.call("run_wait", json!({"timeoutMs": 200_000}));
    assert_eq!(ended["state"], "landed", "{ended:#}");
    // One turn of the worker, and one of its reviewer.
    assert_eq!(ended["costUsd"], 2.0 * TURN_COST_USD);
    assert_eq!(project.read("a.txt").unwrap(), "hello\n");
}
