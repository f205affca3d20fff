//! The tools that act on one worker.

use std::path::Path;

use serde_json::json;

use super::{super::host::*, assert_generated_id, assert_shape, suite_shape};

#[test]
fn a_worker_is_spawned_watched_collected_verified_and_merged_with_no_plan() {
    let project = project();
    let mut host = project.mcp();

    let spawned = host.call(
        "spawn_worker",
        spawning(&card("a", "await go; echo a > a.txt")),
    );
    assert_shape(
        &spawned,
        json!({"worktreePath": "text", "branchName": "text", "sessionId": "text", "state": "running", "tier": "ok"}),
    );
    let id = &spawned["workerId"];
    assert_generated_id(id);
    assert!(
        Path::new(text(&spawned["worktreePath"]))
            .join("README.md")
            .exists()
    );

    let worker = json!({"workerId": id, "taskId": "a", "state": "running", "ageSeconds": "number", "costUsd": "absent", "lastError": "absent"});
    let budget = json!({"tier": "ok", "committedUsd": 0.0, "reservedUsd": 0.5});
    assert_shape(
        &host.status(id),
        json!({"worker": worker, "budget": budget}),
    );
    assert_shape(
        &host.call("worker_status", json!({})),
        json!({"workers": [worker], "budget": budget}),
    );
    assert_shape(
        &host.call("list_workers", json!({"state": "running"})),
        json!({"workers": [worker]}),
    );
    assert_shape(
        &host.call("list_workers", json!({"state": "merged"})),
        json!({"workers": []}),
    );

    project.signal("go");
    host.await_worker(id);
    assert_shape(
        &host.call("collect_worker", json!({"workerId": id})),
        json!({"workerId": id, "taskId": "a", "state": "completed", "filesChanged": ["a.txt"], "diffstat": "text", "lastError": "absent"}),
    );
    for (command, timeout, state, exit_code) in [
        ("exit 3", 120_000, "verification_failed", json!(3)),
        ("sleep 900", 50, "verification_failed", json!(null)),
        ("test -e a.txt", 120_000, "verified", json!(0)),
    ] {
        assert_shape(
            &host.call(
                "verify_worker",
                json!({"workerId": id, "command": command, "timeoutMs": timeout}),
            ),
            json!({"workerId": id, "state": state, "passed": exit_code == 0, "exitCode": exit_code, "timedOut": exit_code.is_null()}),
        );
    }
    let merged = host.merge(id);
    let main = project.git(&["rev-parse", "main"]);
    assert_shape(
        &merged,
        json!({"workerId": id, "state": "merged", "merged": true, "mergeSha": main, "conflictFiles": "absent"}),
    );

    let log = host.call("stream_worker_log", json!({"workerId": id}));
    let last_of = |kind: &str| {
        items(&log["events"])
            .iter()
            .rfind(|event| event["type"] == kind)
            .unwrap()
    };
    assert_shape(
        &log["events"][0],
        json!({"seq": 1, "ts": "number", "type": "state", "from": "absent", "to": "created"}),
    );
    assert_shape(
        last_of("state"),
        json!({"from": "verified", "to": "merged"}),
    );
    assert_shape(
        last_of("client_event"),
        json!({"kind": "idle", "summary": "text", "clientTs": "number"}),
    );
    assert_shape(
        last_of("verify"),
        json!({"passed": true, "exitCode": 0, "timedOut": false}),
    );
    assert_shape(last_of("merge"), json!({"merged": true, "mergeSha": main}));
}

#[test]
fn a_log_is_read_in_pages_of_at_most_two_hundred_events() {
    let project = project();
    let mut host = project.mcp();
    let id = host.work(&card("a", "seq 250"));

    let first = host.call("stream_worker_log", json!({"workerId": id, "sinceSeq": 0}));
    let rest = host.call(
        "stream_worker_log",
        json!({"workerId": id, "sinceSeq": first["nextSinceSeq"]}),
    );
    let none = host.call(
        "stream_worker_log",
        json!({"workerId": id, "sinceSeq": rest["nextSinceSeq"]}),
    );

    assert_shape(
        &first,
        json!({"state": "completed", "nextSinceSeq": 200, "truncated": true}),
    );
    assert_eq!(items(&first["events"]).len(), 200);
    assert_eq!(rest["events"][0]["seq"], 201);
    assert_eq!(rest["truncated"], false);
    assert_shape(
        &none,
        json!({"events": [], "nextSinceSeq": rest["nextSinceSeq"], "truncated": false}),
    );
}

#[test]
fn an_aborted_worker_keeps_the_reason_and_can_be_discarded() {
    let project = project();
    let mut host = project.mcp();
    let id = host.spawn(&card("a", "await never"));

    let aborted = host.call(
        "abort_worker",
        json!({"workerId": id, "reason": "Wrong task"}),
    );

    assert_shape(&aborted, json!({"workerId": id, "state": "aborted"}));
    assert_shape(
        &host.status(&id)["worker"],
        json!({"lastError": {"message": "Wrong task", "classification": "logic"}}),
    );
    assert_shape(
        &host.call("finalize_worker", finalizing(&id, "discard")),
        json!({"workerId": id, "state": "discarded", "mergeSha": "absent"}),
    );
}

#[test]
fn a_conflict_is_an_answer_and_leaves_the_worker_verified() {
    let project = project();
    let mut host = project.mcp();
    let [first, second] =
        ["a", "b"].map(|id| host.verified(&card(id, &format!("echo {id} > README.md"))));
    host.merge(&first);

    assert_shape(
        &host.merge(&second),
        json!({"workerId": second, "state": "verified", "merged": false, "conflictFiles": ["README.md"], "mergeSha": "absent"}),
    );
}

#[test]
fn a_conflict_with_the_users_own_commit_is_an_answer_too_and_sinks_no_other_worker() {
    let project = project();
    let mut host = project.mcp();
    let clashing = host.verified(&card("a", "echo a > README.md"));
    let innocent = host.verified(&writer("b"));
    project.write("README.md", "Mine.\n").commit("Go on");

    assert_shape(
        &host.merge(&clashing),
        json!({"state": "verified", "merged": false, "conflictFiles": ["README.md"]}),
    );
    assert_eq!(host.merge(&innocent)["merged"], true);
    assert_eq!(project.read("README.md").unwrap(), "Mine.\n");
    assert_eq!(project.read("b.txt").unwrap(), "b\n");
}

#[test]
fn an_error_names_the_worker_and_its_state() {
    let project = project();
    let mut host = project.mcp();
    let (running, completed) = (
        host.spawn(&card("a", "await never")),
        host.work(&writer("b")),
    );
    let every = json!({"reason": "Why", "command": "true", "action": "merge"});

    let mut expect = |tool, id: &serde_json::Value, state| {
        let refusal = host.refused(tool, with(every.clone(), json!({"workerId": id})));
        assert_shape(
            &refusal,
            json!({"error": "text", "workerId": id, "state": state}),
        );
    };
    for tool in [
        "worker_status",
        "stream_worker_log",
        "abort_worker",
        "collect_worker",
        "verify_worker",
        "finalize_worker",
    ] {
        expect(tool, &json!("all"), "unknown");
    }
    expect("verify_worker", &running, "running");
    expect("finalize_worker", &running, "running");
    expect("abort_worker", &completed, "completed");
    expect("finalize_worker", &completed, "completed");
}

#[test]
fn a_spawn_that_is_refused_or_cannot_start_gives_its_card_back() {
    let project = project();
    project.git(&["branch", "other"]);
    project.configure("orchestrator", json!({"budget": {"hardCapUsd": 0.75}}));
    let mut host = project.mcp();
    let a = writer("a");
    host.submit(&[&a]);
    let refuse = |host: &mut cohort_testkit::McpClient, more, shape| {
        assert_eq!(each(&host.next_batch()["tasks"], "id"), ["a"]);
        assert_shape(
            &host.refused("spawn_worker", with(spawning(&a), more)),
            shape,
        );
    };

    refuse(
        &mut host,
        json!({"baseBranch": "other"}),
        json!({"error": "text"}),
    );
    refuse(
        &mut host,
        json!({"agentId": "nobody"}),
        json!({"error": "text", "workerId": "text", "state": "failed", "tier": "ok"}),
    );
    host.spawn(&card("costly", "await never"));
    refuse(
        &mut host,
        json!({}),
        json!({"error": "text", "tier": "ok", "committedUsd": 0.0, "reservedUsd": 0.5}),
    );

    assert_eq!(each(&host.next_batch()["tasks"], "id"), ["a"]);
}

#[test]
fn a_suite_runs_in_the_project_in_a_folder_of_it_or_on_a_workers_files() {
    let project = project();
    let checks =
        json!([{"name": "file", "command": "test -e a.txt"}, {"name": "list", "command": "ls"}]);
    project
        .configure(
            "orchestrator",
            json!({"checks": {"suites": {"smoke.v1": checks}}}),
        )
        .write("sub/a.txt", "");
    let mut host = project.mcp();
    let id = host.work(&writer("a"));
    let smoke = |place| with(json!({"suiteName": "smoke.v1"}), place);

    assert_shape(
        &host.call("run_check_suite", smoke(json!({}))),
        json!({"passed": false, "failed": ["file"], "checks": [{"exitCode": 1}, {"outputExcerpt": "README.md\nsub\n"}]}),
    );
    for place in [json!({"path": "sub"}), json!({"workerId": id})] {
        assert_shape(
            &host.call("run_check_suite", smoke(place)),
            suite_shape("smoke.v1"),
        );
    }
    assert_eq!(host.status(&id)["worker"]["state"], "completed");
    for wrong in [
        json!({"path": "sub", "workerId": id}),
        json!({"path": ".."}),
        json!({"suiteName": "none"}),
    ] {
        assert_shape(
            &host.refused("run_check_suite", smoke(wrong)),
            json!({"error": "text"}),
        );
    }
}
