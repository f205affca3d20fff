//! What lives and what stops when a host, a server or a supervisor goes away.

use std::{fs, os::unix::process::CommandExt};

use cohort_testkit::{McpClient, Project, awaiting, wait_until};
use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process};
use serde_json::json;

use super::{eight_reviewed_tasks, plan_of, start_held, wait, working_project};

fn pid(text: &str) -> Pid {
    Pid::from_raw(text.trim().parse().unwrap()).unwrap()
}

fn agent(project: &Project) -> Pid {
    pid(&project.shared_lines("agent-pid")[0])
}

/// The processes that the server has started and not yet reaped.
#[cfg(target_os = "linux")]
fn children(mcp: &McpClient) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{}/task", mcp.server.0.id())).unwrap();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("children")).ok());
    String::from_iter(lists)
        .split_whitespace()
        .map(pid)
        .collect()
}

#[test]
fn a_run_finishes_after_the_host_and_its_process_group_are_gone() {
    let project = working_project();
    project
        .configure("orchestrator", json!({"humanGates": {"preMerge": false}}))
        .commit("Open a gate")
        .signal("hold");
    let mut command = project.mcp_command();
    command.process_group(0);
    let mut mcp = McpClient::connect(command);
    mcp.call("run_start", json!({"plan": eight_reviewed_tasks()}));
    wait(&mut mcp);
    mcp.call("approve", json!({}));

    kill_process_group(Pid::from_child(&mcp.server.0), Signal::KILL).unwrap();
    drop(mcp);
    project.signal("go");
    wait_until("the landing", || {
        project.git(&["ls-files", "*.txt"]).lines().count() == 8
    });
}

#[test]
#[cfg(target_os = "linux")]
fn waiting_replaces_a_supervisor_that_died_and_none_is_left_over() {
    let project = working_project();
    let mut mcp = project.mcp();
    start_held(&project, &mut mcp);
    let (supervisors, first_agent) = (children(&mcp), agent(&project));
    assert_eq!(supervisors.len(), 1);
    kill_process(supervisors[0], Signal::KILL).unwrap();
    wait_until("the agent to stop", || {
        test_kill_process(first_agent).is_err()
    });
    let status = project.cohort(&["status"]).stdout;
    let log = status.split_whitespace().find(|it| it.ends_with(".log"));
    let log = fs::read_to_string(log.expect(&status)).unwrap();
    assert!(log.contains("supervising"), "{log}");

    project.signal("go");
    let ended = wait(&mut mcp);
    assert_eq!(
        (&ended["state"], &ended["tasks"][0]["attempts"]),
        (&json!("landed"), &json!(1)),
        "{ended:#}"
    );
    wait_until("the supervisors to be reaped", || children(&mcp).is_empty());
}

#[test]
#[cfg(target_os = "linux")]
fn a_server_whose_binary_has_been_removed_still_starts_runs() {
    let project = working_project();
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let installed = folder.path().join("cohort-mcp");
    fs::hard_link(env!("CARGO_BIN_EXE_cohort-mcp"), &installed).unwrap();
    let mut mcp = McpClient::connect(project.command(&installed));
    folder.close().unwrap();

    mcp.call("run_start", json!({"plan": plan_of(&["a"])}));
    assert_eq!(wait(&mut mcp)["state"], "awaiting_plan_approval");
}

#[test]
fn a_supervisor_that_cannot_start_is_an_error() {
    let project = working_project();
    let mut mcp = project.mcp();
    mcp.call("run_start", json!({"plan": plan_of(&["a"])}));
    wait(&mut mcp);

    project.write(".cohort/config/memory.yaml", "sectons: []");
    for tool in ["approve", "run_wait"] {
        let error = mcp.refused(tool, json!({}))["error"].to_string();
        assert!(
            error.contains("no process could be started") && error.contains("sectons"),
            "{error}"
        );
    }
    fs::remove_file(project.dir.join(".cohort/config/memory.yaml")).unwrap();
    assert_eq!(wait(&mut mcp)["state"], "awaiting_landing_approval");
}

#[test]
fn a_landing_goes_through_when_its_call_is_dropped() {
    let project = working_project();
    let slow = format!(r#"touch "$SHARED/checking"; {}"#, awaiting("checked"));
    project.suite(
        "full",
        &format!(r#"if [ -e "$SHARED/slow" ]; then {slow}; fi"#),
    );
    project
        .configure(
            "orchestrator",
            json!({"humanGates": {"planApproval": false}}),
        )
        .commit("Open a gate");
    let mut mcp = project.mcp();
    mcp.call("run_start", json!({"plan": plan_of(&["a"])}));
    wait(&mut mcp);

    // With a newer commit on the branch, the landing has a merge to check.
    project
        .write("mine.md", "Mine.\n")
        .commit("Meanwhile")
        .signal("slow");
    let dropped = mcp.begin("tools/call", json!({"name": "approve"}));
    project.await_signal("checking");
    mcp.send(json!({"method": "notifications/cancelled", "params": {"requestId": dropped}}));
    mcp.request("ping", json!({}));
    project.signal("checked");
    wait_until("the landing", || project.read("a.txt").is_some());
}

#[test]
fn a_server_that_ends_stops_its_agents_and_their_turns_can_go_on() {
    let terminate = |mut mcp: McpClient| {
        kill_process(Pid::from_child(&mcp.server.0), Signal::TERM).unwrap();
        assert_eq!(mcp.server.wait(), Some(0));
    };
    for end in [McpClient::close, terminate] {
        let project = working_project();
        project.signal("hold");
        let mut mcp = project.mcp();
        let worker =
            mcp.call("spawn_worker", json!({"taskId": "a", "prompt": "Go"}))["workerId"].take();
        project.await_signal("held");
        end(mcp);
        let stopped = agent(&project);
        wait_until("the agent to stop", || test_kill_process(stopped).is_err());

        let mut mcp = project.mcp();
        assert_eq!(mcp.await_worker(&worker)["state"], "orphaned");
        project.signal("go");
        mcp.call("run_control", json!({"action": "resume"}));
        wait_until("the turn to end", || {
            mcp.await_worker(&worker)["state"] == "completed"
        });
    }
}
