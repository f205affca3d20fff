//! The server is killed in the middle of a call, and another takes its place.

use std::fs;

use cohort_testkit::{McpClient, Project, Response, ScriptedModel, wait_until};
use serde_json::{Value, json};

use super::host::*;

/// Kills `host` once a command has [`stall`]ed as `name`, and lets later commands through.
fn crash_at(project: &Project, host: McpClient, name: &str) -> McpClient {
    project.await_signal(name);
    drop(host);
    project.signal("go");
    project.mcp()
}

/// Resumes the run, and gives an orphaned worker once its turn has ended.
fn resume(host: &mut McpClient, worker: &Value) -> Value {
    host.call("run_control", json!({"action": "resume"}));
    wait_until("the turn to go on", || {
        host.status(worker)["worker"]["state"] != "orphaned"
    });
    host.await_worker(worker)
}

#[test]
fn a_verification_that_was_cut_short_can_be_done_again() {
    let project = project();
    project.suite("quick", &stall("checking"));
    let mut host = project.mcp();
    let worker = host.work(&writer("a"));
    host.set_off("verify_worker", json!({"workerId": worker}));

    let mut host = crash_at(&project, host, "checking");

    assert_eq!(host.status(&worker)["worker"]["state"], "completed");
    assert_eq!(host.verify(&worker)["passed"], true);
    assert_eq!(host.merge(&worker)["merged"], true);
}

#[test]
#[cfg_attr(not(feature = "full-tests"), ignore = "slow")]
fn a_turn_that_was_cut_short_keeps_the_time_that_it_has_used() {
    let project = project();
    let mut host = project.mcp();
    let script = "if [ -e begun.txt ]; then sleep 2; else touch begun.txt; sleep 4; echo late; await never; fi";
    let worker = host.spawn(&card("a", script));
    wait_until("four seconds of the turn", || {
        let log = host.call("stream_worker_log", json!({"workerId": worker}));
        items(&log["events"])
            .iter()
            .any(|event| event["summary"] == "late")
    });
    drop(host);

    // Three seconds would do for the second half, if the first had been forgotten.
    project.configure("orchestrator", json!({"worker": {"timeoutMinutes": 0.05}}));
    let mut host = project.mcp();
    assert_eq!(host.status(&worker)["worker"]["state"], "orphaned");

    assert_eq!(resume(&mut host, &worker)["state"], "timeout");
    let collected = host.call("collect_worker", json!({"workerId": worker}));
    assert_eq!(collected["filesChanged"], json!(["begun.txt"]));
}

#[test]
fn a_turn_that_ends_in_an_error_after_a_restart_has_failed() {
    let project = project();
    let mut host = project.mcp();
    let script =
        "[ -e $SHARED/begun ] || { touch $SHARED/begun; await never; }; echo gave up >&2; exit 1";
    let worker = host.spawn(&card("a", script));

    let mut host = crash_at(&project, host, "begun");

    let ended = resume(&mut host, &worker);
    assert_eq!(ended["state"], "failed");
    assert_names(&ended["lastError"], &["gave up"]);
}

#[test]
fn a_spawn_that_was_cut_short_frees_its_reservation_and_its_task() {
    let project = project();
    project.configure(
        "orchestrator",
        json!({"worktree": {"setup": stall("setup")}}),
    );
    let mut host = project.mcp();
    let a = writer("a");
    host.submit(&[&a]);
    host.next_batch();
    host.set_off("spawn_worker", spawning(&a));

    let mut host = crash_at(&project, host, "setup");

    let status = host.call("worker_status", json!({}));
    assert_eq!(each(&status["workers"], "state"), ["failed"]);
    assert_eq!(status["budget"]["reservedUsd"], 0.0);
    let batch = host.next_batch();
    assert_eq!(each(&batch["tasks"], "id"), ["a"]);
    host.verified(&a);
    assert_eq!(host.integrate(&batch)["allPassed"], true);
}

#[test]
fn an_integration_that_was_cut_short_has_done_nothing_and_can_be_done_again() {
    let project = project();
    project.suite(
        "full",
        &format!("{}; echo ran >> $SHARED/runs", stall("checking")),
    );
    let mut host = project.mcp();
    let (a, b) = (writer("a"), writer("b"));
    host.submit(&[&a, &b]);
    let batch = host.next_batch();
    host.verified(&a);
    host.verified(&b);
    host.set_off("integrate_batch", json!({"batchId": batch["batchId"]}));

    let mut host = crash_at(&project, host, "checking");

    assert_eq!(project.git(&["branch", "--show-current"]), "main");
    assert_eq!(host.summary()["tasks"]["done"], 0);
    let runs = project.shared_lines("runs").len();
    let retry = host.integrate(&batch);
    assert_eq!(retry["allPassed"], true);
    assert!(project.shared_lines("runs").len() > runs);
    let range = format!("main..{}", text(&retry["integrationBranch"]));
    assert_eq!(project.git(&["log", "--format=%s", &range]), "Do b\nDo a");
}

#[test]
fn a_merge_that_was_recorded_before_its_branch_could_move_is_finished_by_the_retry() {
    let project = project();
    project.suite("full", &stall("checking"));
    let mut host = project.mcp();
    let a = writer("a");
    host.submit(&[&a]);
    let batch = host.next_batch();
    host.verified(&a);
    let request = host.set_off("integrate_batch", json!({"batchId": batch["batchId"]}));
    project.await_signal("checking");
    let branch = project.git(&["branch", "--list", "cohort/*", "--format=%(refname)"]);
    let lock = format!(".git/{branch}.lock");
    project.write(&lock, "").signal("go");
    assert_eq!(host.reply(request)["result"]["isError"], true);
    drop(host);
    fs::remove_file(project.dir.join(lock)).unwrap();

    assert_eq!(project.mcp().integrate(&batch)["allMerged"], true);

    assert_eq!(texts_on(&project, &branch), ["a.txt"]);
}

#[test]
fn a_card_that_was_handed_out_and_never_spawned_is_named_after_a_restart() {
    let project = project();
    let mut host = project.mcp();
    host.submit(&[&writer("a")]);
    let batch = host.next_batch();
    drop(host);
    let mut host = project.mcp();

    let next = host.next_batch();

    assert_eq!(next["tasks"], json!([]));
    assert_eq!(each(&next["blocked"], "taskId"), ["a"]);
    assert_names(&next["blocked"], &[text(&batch["batchId"]), "spawn_worker"]);
    let worker = host.call("spawn_worker", json!({"taskId": "a"}))["workerId"].take();
    host.await_worker(&worker);
    host.verify(&worker);
    assert_eq!(host.integrate(&batch)["allPassed"], true);
}

#[cfg(feature = "full-tests")]
#[test]
fn opencode_goes_on_in_the_same_session_with_its_files_and_spend_kept() {
    let model = ScriptedModel::start(|request| match request.step {
        _ if request.mentions("You were interrupted") => Response::say("Done.").usage(0, 100_000),
        0 => Response::write("a.txt", "a").usage(0, 100_000),
        _ => Response::hang(),
    });
    let project = opencode_project(&model);
    let mut host = project.mcp();
    let worker = host.spawn(&writer("a"));
    wait_until("the first step to be paid for", || {
        model.requests().len() > 1 && host.status(&worker)["worker"]["costUsd"] == 1.5
    });
    drop(host);
    wait_until("the agent to hang up", || model.open_requests() == 0);

    let mut host = project.mcp();
    assert_eq!(host.status(&worker)["budget"]["committedUsd"], 1.5);
    let ended = resume(&mut host, &worker);

    assert_eq!(ended["state"], "completed");
    assert_eq!(ended["costUsd"], 3.0);
    let requests = model.requests();
    assert!(requests[0].session.is_some());
    assert!(
        requests
            .iter()
            .all(|request| request.session == requests[0].session)
    );
    host.verify(&worker);
    host.merge(&worker);
    assert_eq!(project.read("a.txt").unwrap(), "a");
}
