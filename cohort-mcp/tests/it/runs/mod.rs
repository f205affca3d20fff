//! Runs that Cohort schedules, led over MCP.

mod lifetime;

use cohort_testkit::{McpClient, Project, wait_until};
use serde_json::{Value, json};

use crate::support::project;

/// A worker writes its task's file, and waits for `go` first if `hold` exists. A reviewer passes.
const AGENT: &str = r#"
echo "$COHORT_ROLE $COHORT_TASK_ID" >> "$SHARED/turns"
case $COHORT_ROLE in
  planner) echo '{"tasks": [{"id": "planned", "prompt": "Go"}]}' ;;
  reviewer) echo '{"verdict": "pass"}' ;;
  worker)
    echo $$ > "$SHARED/agent-pid"
    [ -e "$SHARED/hold" ] && touch "$SHARED/held" && await go
    [ -e "$SHARED/break" ] && exit 1
    echo done > "$COHORT_TASK_ID.txt" ;;
esac"#;

pub(crate) fn working_project() -> Project {
    let project = project();
    project
        .agent(AGENT)
        .suite("quick", "test -f README.md")
        .commit("Set up");
    project
}

pub(crate) fn plan_of(ids: &[&str]) -> Value {
    let card = |id| json!({"id": id, "prompt": format!("Write {id}.txt"), "fileOwnership": [format!("{id}.txt")]});
    json!({"objective": "Write files", "tasks": Vec::from_iter(ids.iter().map(card))})
}

#[track_caller]
pub(crate) fn wait(mcp: &mut McpClient) -> Value {
    mcp.call("run_wait", json!({"timeoutMs": 200_000}))
}

fn eight_reviewed_tasks() -> Value {
    let mut plan = plan_of(&["a", "b", "c", "d", "e", "f", "g", "h"]);
    for (index, task) in plan["tasks"].as_array_mut().unwrap().iter_mut().enumerate() {
        task["reviewers"] = json!(["correctness"]);
        task["dependsOn"] = if index < 4 {
            json!([])
        } else {
            json!(["a", "b"])
        };
    }
    plan
}

/// Starts a run with no gates, and returns when its only worker is in its turn.
fn start_held(project: &Project, mcp: &mut McpClient) -> Value {
    project
        .without_gates()
        .commit("Open the gates")
        .signal("hold");
    let started = mcp.call("run_start", json!({"plan": plan_of(&["a"])}));
    project.await_signal("held");
    started
}

#[test]
fn eight_reviewed_tasks_take_five_calls() {
    let project = working_project();
    let mut mcp = project.mcp();

    mcp.call("run_start", json!({"plan": eight_reviewed_tasks()}));
    let planned = wait(&mut mcp);
    assert_eq!(planned["decision"]["gate"], "plan", "{planned:#}");
    assert_eq!(planned["plan"]["tasks"][7]["dependsOn"], json!(["a", "b"]));
    assert_eq!(
        planned["plan"]["commands"],
        json!(["quick: test -f README.md"])
    );
    assert!(planned["plan"]["agents"].to_string().contains("script"));
    assert_eq!(project.shared_lines("turns"), [""; 0]);

    assert_eq!(mcp.call("approve", json!({}))["by"], "host");
    let ready = wait(&mut mcp);
    assert_eq!(ready["decision"]["gate"], "landing", "{ready:#}");
    assert!(
        ready["landing"]["diffstat"]
            .as_str()
            .unwrap()
            .contains("8 files changed")
    );
    assert_eq!(
        (ready.get("costUsd"), &ready["landing"]["cost"]),
        (None, &json!("unknown"))
    );
    assert_eq!(project.read("h.txt"), None);

    assert_eq!(mcp.call("approve", json!({}))["state"], "landed");
    assert_eq!(project.git(&["ls-files", "*.txt"]).lines().count(), 8);
    assert_eq!(
        project
            .shared_lines("turns")
            .iter()
            .filter(|turn| turn.starts_with("reviewer"))
            .count(),
        8
    );
}

#[test]
fn an_objective_and_a_submitted_plan_start_runs_too() {
    let project = working_project();
    project.without_gates().commit("Open the gates");
    let mut mcp = project.mcp();
    assert!(
        mcp.refused("run_start", json!({}))["error"]
            .as_str()
            .unwrap()
            .contains("a plan or an objective")
    );

    assert_eq!(
        mcp.call("run_start", json!({"objective": "Write a file"}))["state"],
        "planning"
    );
    assert_eq!(wait(&mut mcp)["state"], "landed");

    let submitted = mcp.call("plan_submit", plan_of(&["a"]));
    assert_eq!(
        mcp.call("run_start", json!({"noLand": true}))["runId"],
        submitted["runId"]
    );
    assert_eq!(wait(&mut mcp)["state"], "finished");
    assert_eq!(project.git(&["ls-files", "*.txt"]), "planned.txt");
    assert_eq!(
        mcp.call("approve", json!({"gate": "landing"}))["landed"],
        true
    );
}

#[test]
fn a_call_that_is_dropped_and_repeated_leaves_one_run() {
    let project = working_project();
    let mut mcp = project.mcp();
    let started = start_held(&project, &mut mcp);
    for (name, arguments) in [
        ("run_start", json!({"plan": plan_of(&["a"])})),
        ("run_wait", json!({})),
    ] {
        let dropped = mcp.begin("tools/call", json!({"name": name, "arguments": arguments}));
        mcp.send(json!({"method": "notifications/cancelled", "params": {"requestId": dropped}}));
    }
    assert_eq!(
        mcp.call("run_start", json!({"plan": plan_of(&["a"])}))["runId"],
        started["runId"]
    );

    project.signal("go");
    let ended = wait(&mut mcp);
    assert_eq!(
        (&ended["runId"], &ended["state"]),
        (&started["runId"], &json!("landed"))
    );
    assert_eq!(project.shared_lines("turns"), ["worker a"]);
}

#[test]
fn a_wait_that_times_out_is_tiny_and_a_long_one_reports_progress() {
    let project = working_project();
    let mut mcp = project.mcp();
    start_held(&project, &mut mcp);
    let poll = mcp.call("run_wait", json!({"timeoutMs": 50}));
    assert!(
        poll["timedOut"] == true && poll.to_string().len() < 250,
        "{poll}"
    );

    let params = json!({"name": "run_wait", "arguments": {"timeoutMs": 200_000}, "_meta": {"progressToken": "p"}});
    let id = mcp.begin("tools/call", params);
    let progress = mcp.receive()["params"].take();
    assert_eq!(
        progress,
        json!({"progressToken": "p", "progress": 1.0, "message": "running: 0 of 1 tasks done, 1 active, 0 failed"})
    );
    project.signal("go");
    assert_eq!(
        mcp.reply(id)["result"]["structuredContent"]["state"],
        "landed"
    );
}

#[test]
fn a_run_is_paused_resumed_and_retried() {
    let project = working_project();
    let mut mcp = project.mcp();
    start_held(&project, &mut mcp);
    assert_eq!(
        mcp.call("run_control", json!({"action": "pause"}))["state"],
        "paused"
    );
    assert_eq!(wait(&mut mcp)["state"], "paused");

    project.signal("break");
    project.signal("go");
    mcp.call("run_control", json!({"action": "resume"}));
    let failed = wait(&mut mcp);
    assert_eq!(
        (&failed["state"], &failed["tasks"][0]["status"]),
        (&json!("failed"), &json!("failed")),
        "{failed:#}"
    );

    std::fs::remove_file(project.shared("break")).unwrap();
    mcp.call("run_control", json!({"action": "retry", "taskIds": ["a"]}));
    mcp.close();
    wait_until("the landing", || project.read("a.txt").is_some());
}

#[test]
fn a_cancelled_run_cannot_be_resumed() {
    let project = working_project();
    let mut mcp = project.mcp();
    start_held(&project, &mut mcp);
    assert_eq!(
        mcp.call("run_control", json!({"action": "cancel"}))["state"],
        "cancelled"
    );
    assert!(
        mcp.refused("run_control", json!({"action": "resume"}))["error"]
            .as_str()
            .unwrap()
            .contains("start a new run")
    );
}

#[test]
fn an_approval_is_for_the_plan_that_was_shown() {
    let project = working_project();
    let mut mcp = project.mcp();
    mcp.call("run_start", json!({"plan": plan_of(&["a"])}));
    let first = wait(&mut mcp)["decision"]["subject"].take();

    let editor = cohort_mcp::Cohort::builder()
        .project(&project.dir)
        .env(project.sandbox.env())
        .build()
        .unwrap();
    let run = editor.engine().run(None).unwrap().id;
    let (engine, edited) = (
        editor.engine(),
        serde_json::from_value(plan_of(&["b"])).unwrap(),
    );
    let original = engine.plan(&run).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime
        .block_on(engine.edit_plan(&run, &original, edited))
        .unwrap();
    wait(&mut project.mcp());

    assert!(
        mcp.refused("approve", json!({}))["error"]
            .as_str()
            .unwrap()
            .contains("has changed since it was shown")
    );
    assert_eq!(wait(&mut mcp)["plan"]["tasks"][0]["id"], "b");
    mcp.refused("approve", json!({"subject": first}));
    assert_eq!(mcp.call("approve", json!({}))["approved"], true);
    assert_eq!(wait(&mut mcp)["state"], "awaiting_landing_approval");
}
