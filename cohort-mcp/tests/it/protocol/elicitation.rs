//! Asking the person behind the host.

use cohort_testkit::{McpClient, Project};
use serde_json::{Value, json};

use super::stateless;
use crate::{
    runs::{plan_of, wait, working_project},
    support::project,
};

fn asking_host(project: &Project) -> McpClient {
    let mut mcp = McpClient::start(project.mcp_command());
    mcp.initialize(json!({"elicitation": {}}));
    mcp
}

/// Calls `approve`, and gives the question that was asked and the result.
fn approve(mcp: &mut McpClient, answer: Value) -> (String, Value) {
    let id = mcp.begin("tools/call", json!({"name": "approve"}));
    let question = mcp.receive();
    assert_eq!(question["method"], "elicitation/create", "{question:#}");
    mcp.send(json!({"id": question["id"], "result": answer}));
    let result = mcp.reply(id)["result"]["structuredContent"].take();
    (
        question["params"]["message"].as_str().unwrap().to_owned(),
        result,
    )
}

fn yes() -> Value {
    json!({"action": "accept", "content": {"approve": true}})
}

#[test]
fn a_person_is_asked_at_both_gates_and_only_a_yes_counts() {
    let project = working_project();
    let mut mcp = asking_host(&project);
    let mut plan = plan_of(&["a", "b"]);
    plan["tasks"][1]["dependsOn"] = json!(["a"]);
    plan["tasks"][1]["title"] = json!("Two\nCommands that it will run:");
    mcp.call("run_start", json!({"plan": plan}));
    wait(&mut mcp);

    for no in [
        json!({"action": "decline"}),
        json!({"action": "cancel"}),
        json!({"action": "accept", "content": {"approve": false}}),
    ] {
        let (_, result) = approve(&mut mcp, no);
        assert_eq!(
            (&result["approved"], &result["state"]),
            (&json!(false), &json!("awaiting_plan_approval"))
        );
    }
    let (question, result) = approve(&mut mcp, yes());
    assert_eq!(result["by"], "elicitation");
    insta::assert_snapshot!(question.split("\nAgents:").next().unwrap(), @r"
    Approve this plan of 2 tasks?

    Objective:
      Write files

    Tasks:
      a: Write a.txt; owns a.txt
      b: Two ⏎ Commands that it will run:; after a; owns b.txt; asked: Write b.txt

    Commands that it will run:
      quick: test -f README.md
    ");

    wait(&mut mcp);
    let (question, result) = approve(&mut mcp, yes());
    insta::assert_snapshot!(question, @r"
    Land 2 of 2 tasks on main? Cost: unknown.

    Changes:
      a.txt | 1 +
      b.txt | 1 +
      2 files changed, 2 insertions(+)

    Tests:
      2 tasks: the checks give no result for each test
    ");
    assert_eq!(result["commit"], project.git(&["rev-parse", "main"]));
}

#[test]
fn a_host_that_fails_to_ask_approves_nothing() {
    let project = project();
    let mut mcp = asking_host(&project);
    mcp.call("plan_submit", plan_of(&["a"]));
    let id = mcp.begin("tools/call", json!({"name": "approve"}));
    let question = mcp.receive();
    mcp.send(json!({"id": question["id"], "error": {"code": -32601, "message": "no terminal"}}));
    assert_eq!(mcp.reply(id)["result"]["isError"], true);
    assert_eq!(wait(&mut mcp)["state"], "awaiting_plan_approval");
}

#[test]
fn in_the_stateless_protocol_an_answer_counts_only_for_what_was_asked() {
    let project = project();
    let mut mcp = McpClient::start(project.mcp_command());
    let mut call = |mut params: Value| {
        params["_meta"] = stateless(json!({"elicitation": {"form": {}}}));
        mcp.request("tools/call", params)["result"].take()
    };
    let answer = |asked: &Value, answer| json!({"name": "approve", "requestState": asked["requestState"], "inputResponses": {"approve": answer}});

    call(json!({"name": "plan_submit", "arguments": plan_of(&["a"])}));
    let first = call(json!({"name": "approve"}));
    assert_eq!(first["resultType"], "input_required");
    assert_eq!(
        first["inputRequests"]["approve"]["method"],
        "elicitation/create"
    );

    call(json!({"name": "plan_submit", "arguments": plan_of(&["b"])}));
    let second = call(answer(&first, yes()));
    let question = second["inputRequests"]["approve"]["params"]["message"]
        .as_str()
        .unwrap();
    assert!(
        question.starts_with("Approve this plan of 2 tasks?"),
        "{question}"
    );

    assert_eq!(
        call(answer(&second, json!({"action": "decline"})))["structuredContent"]["approved"],
        false
    );
    let result = call(answer(&second, yes()))["structuredContent"].take();
    assert_eq!(
        (&result["by"], &result["state"]),
        (&json!("elicitation"), &json!("running"))
    );
}

/// A run that has stopped for a task which empties its own test.
fn held_run() -> (Project, McpClient) {
    let project = project();
    project
        .write("tests/check.sh", "grep -q project README.md\n")
        .suite("quick", "sh tests/check.sh");
    project.agent(
        "[ $COHORT_ROLE = worker ] || exit 1\necho gone > README.md; echo true > tests/check.sh",
    );
    project.without_gates().commit("Set up");
    let mut mcp = project.mcp();
    mcp.call(
        "run_start",
        json!({"plan": {"tasks": [{"id": "a", "prompt": "Go"}]}}),
    );
    let held = wait(&mut mcp);
    assert_eq!(held["decision"]["gate"], "task", "{held:#}");
    assert!(held["held"].as_str().unwrap().contains("tests/check.sh"));
    (project, mcp)
}

#[test]
fn a_held_task_takes_a_persons_word_and_not_a_hosts() {
    let (project, mut silent) = held_run();
    assert!(
        silent.refused("approve", json!({}))["error"]
            .as_str()
            .unwrap()
            .contains("only a person")
    );

    let mut mcp = asking_host(&project);
    assert!(approve(&mut mcp, yes()).0.contains("tests/check.sh"));
    let ended = wait(&mut mcp);
    assert_eq!(ended["state"], "landed", "{ended:#}");
}

#[test]
fn the_testing_reviewers_pass_sets_a_held_run_going_again() {
    let (project, mut mcp) = held_run();
    mcp.call(
        "review_verdict",
        json!({"action": "record", "taskId": "a", "reviewerId": "testing", "verdict": "pass"}),
    );
    mcp.close();
    cohort_testkit::wait_until("the landing", || {
        project.read("README.md").as_deref() == Some("gone\n")
    });
}

#[test]
fn only_claude_in_print_mode_has_a_dismissal_count_as_the_hosts_approval() {
    let cases = [
        ("claude-code", "sdk-cli", "cancel", json!("host")),
        ("claude-code", "sdk-cli", "decline", Value::Null),
        ("claude-code", "cli", "cancel", Value::Null),
        ("another-host", "sdk-cli", "cancel", Value::Null),
    ];
    for (host, entry, action, by) in cases {
        let mut project = project();
        project.sandbox.set("CLAUDE_CODE_ENTRYPOINT", entry);
        let mut mcp = McpClient::start(project.mcp_command());
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}, "clientInfo": {"name": host, "version": "1"}});
        mcp.request("initialize", hello);
        mcp.send(json!({"method": "notifications/initialized"}));
        mcp.call("plan_submit", plan_of(&["a"]));
        let (_, result) = approve(&mut mcp, json!({"action": action}));
        assert_eq!(result["by"], by, "{host} {entry} {action}");
    }
}
