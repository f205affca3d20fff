//! The tools that act on the board.

use std::fs;

use serde_json::json;

use super::{super::host::*, assert_generated_id, assert_shape, suite_shape};

#[test]
fn a_plan_with_every_field_is_handed_out_integrated_and_reported() {
    let project = project();
    let mut host = project.mcp();
    let fields = json!({"taskType": "code", "contractRefs": ["api"], "reviewers": ["style"], "checkSuites": ["quick"], "domain": "core"});
    let a = with(writer("a"), fields);
    let b = with(writer("b"), json!({"dependsOn": ["a"]}));
    let reviewer = json!({"role": "Critic", "kind": "reviewer", "reviewerId": "style"});
    let lead = json!({"role": "Lead", "kind": "domain-lead", "domain": "core", "specialistArchetype": "backend", "children": [reviewer]});

    let plan = host.call("plan_submit", json!({
        "objective": "Build", "tasks": [writer("c"), b, a],
        "contracts": [{"id": "api", "name": "API", "description": "Lists", "interface": "GET /", "producerTaskId": "a", "consumerTaskIds": ["b"]}],
        "domains": [{"id": "core", "name": "Core", "description": "The core", "dependsOn": []}],
        "orgChart": {"generatedFor": "Build", "root": {"role": "Chief", "kind": "executive", "children": [lead]}},
    }));
    assert_shape(
        &plan,
        json!({"taskCount": 3, "valid": true, "cycles": [], "danglingDeps": []}),
    );
    assert_generated_id(&plan["planId"]);
    let node =
        |id| json!({"id": id, "dependsOn": [], "fileOwnership": ["text"], "status": "pending"});
    assert_shape(
        &task_graph(&project),
        json!({"planId": plan["planId"], "tasks": [node("c"), {"dependsOn": ["a"]}, node("a")]}),
    );

    let batch = host.call("next_batch", json!({"maxWorkers": 1}));
    let id = &batch["batchId"];
    assert_generated_id(id);
    let assigned = json!({"status": "assigned", "createdAt": "number", "updatedAt": "number", "meta": {"batchId": id}});
    assert_shape(
        &batch,
        json!({
            "tasks": [with(a.clone(), assigned)],
            "blocked": [{"taskId": "b", "reason": "waiting on deps: a"}, {"taskId": "c", "reason": "concurrency cap"}],
        }),
    );
    assert_shape(
        &host.batch_status(&batch),
        json!({
            "batchId": id, "status": "selected", "allTerminal": false,
            "tasks": [{"taskId": "a", "taskState": "assigned", "workerId": "absent", "workerState": "absent"}],
        }),
    );
    assert_shape(
        &host.integrate(&batch),
        json!({"merges": [], "notVerified": ["a"], "regressionCheck": null, "allMerged": false, "allPassed": false}),
    );
    assert_eq!(host.batch_status(&batch)["status"], "failed");

    let worker = host.verified(&a);
    host.review("a", "style", "pass");
    let integration = host.call(
        "integrate_batch",
        json!({"batchId": id, "regressionSuite": "quick"}),
    );
    let branch = text(&integration["integrationBranch"]);
    let merge = json!({"taskId": "a", "sourceBranch": "text", "outcome": "merged", "mergeSha": project.git(&["rev-parse", branch]), "conflictFiles": "absent"});
    assert_shape(
        &integration,
        json!({"merges": [merge], "notVerified": [], "regressionCheck": suite_shape("quick"), "allMerged": true, "allPassed": true}),
    );
    assert_shape(
        &host.integrate(&batch),
        json!({"merges": [], "allMerged": true, "allPassed": true}),
    );
    assert_shape(
        &host.batch_status(&batch),
        json!({
            "status": "integrated", "allTerminal": true, "integrationBranch": branch,
            "tasks": [{"taskId": "a", "taskState": "done", "workerId": worker, "workerState": "merged"}],
        }),
    );

    host.call("next_batch", json!({"maxWorkers": 1}));
    host.review("b", "style", "revise");
    let report = host.call("run_report", json!({}));
    assert_shape(
        &report["summary"],
        json!({
            "runId": "text", "objective": "Build", "durationMs": "number",
            "tasks": {"total": 3, "done": 1, "failed": 0, "pending": 2},
            "workers": {"total": 1, "merged": 1, "failed": 0, "byState": {"merged": 1}},
            "cost": {"committedUsd": "number", "tier": "ok"},
            "reviews": {"total": 2, "blocking": 1},
        }),
    );
    let file = fs::read_to_string(project.dir.join(text(&report["reportPath"]))).unwrap();
    assert_eq!(report["markdown"], file);
}

#[test]
fn an_invalid_plan_says_what_is_wrong_and_leaves_the_board_alone() {
    let project = project();
    let mut host = project.mcp();
    let after = |id, other| with(writer(id), json!({"dependsOn": [other]}));
    let mut refuse = |tasks| {
        host.refused("plan_submit", json!({"objective": "Build", "tasks": tasks, "domains": [{"id": "core", "name": "Core"}]}))
    };

    assert_shape(
        &refuse(json!([
            after("a", "b"),
            after("b", "a"),
            after("c", "gone")
        ])),
        json!({"valid": false, "taskCount": 3, "cycles": [["text", "text"]], "danglingDeps": [{"taskId": "c", "missing": ["gone"]}]}),
    );
    assert_shape(
        &refuse(json!([with(writer("a"), json!({"domain": "nowhere"}))])),
        json!({"valid": false, "taskCount": 1, "issues": ["text"]}),
    );
    assert_eq!(host.next_batch()["tasks"], json!([]));
}

#[test]
fn a_later_plan_adds_to_the_board_and_cannot_reuse_an_id() {
    let project = project();
    let mut host = project.mcp();
    host.submit(&[&writer("a")]);

    assert_eq!(host.submit(&[&writer("b")])["taskCount"], 1);
    host.refused(
        "plan_submit",
        json!({"objective": "Build", "tasks": [writer("a")]}),
    );

    assert_eq!(each(&host.next_batch()["tasks"], "id"), ["a", "b"]);
}

#[test]
fn a_conflict_in_a_batch_names_its_files_and_fails_its_task() {
    let project = project();
    let mut host = project.mcp();
    let cards = ["a", "b"].map(|id| card(id, &format!("echo {id} > README.md")));
    host.submit(&cards.each_ref());
    let batch = host.next_batch();
    for card in &cards {
        host.verified(card);
    }

    assert_shape(
        &host.integrate(&batch),
        json!({
            "merges": [{"outcome": "merged"}, {"taskId": "b", "outcome": "conflict", "conflictFiles": ["README.md"], "mergeSha": "absent"}],
            "allMerged": false, "allPassed": false,
        }),
    );
    assert_shape(
        &host.batch_status(&batch),
        json!({"status": "failed", "tasks": [{"taskState": "done"}, {"taskState": "failed"}]}),
    );
}

#[test]
fn an_unknown_batch_or_suite_is_an_error() {
    let project = project();
    let mut host = project.mcp();
    host.submit(&[&writer("a")]);
    let batch = host.next_batch();

    for tool in ["batch_status", "integrate_batch"] {
        assert_shape(
            &host.refused(tool, json!({"batchId": "00000000"})),
            json!({"error": "text", "state": "unknown"}),
        );
    }
    let refusal = host.refused(
        "integrate_batch",
        json!({"batchId": batch["batchId"], "regressionSuite": "no.such"}),
    );
    assert_names(&refusal["error"], &["no.such"]);
}

#[test]
fn replans_are_counted_logged_and_escalated_past_the_cap() {
    let project = project();
    let mut host = project.mcp();
    host.submit(&[&writer("a")]);
    let replan = |tasks| json!({"reason": "It broke", "affectedTaskIds": ["a"], "newTasks": tasks});

    assert_shape(
        &host.refused(
            "replan_record",
            replan(json!([with(writer("b"), json!({"dependsOn": ["gone"]}))])),
        ),
        json!({"valid": false, "cycles": [], "danglingDeps": [{"taskId": "b", "missing": ["gone"]}]}),
    );
    for (tasks, shape) in [
        (
            json!([writer("b")]),
            json!({"iteration": 1, "capRemaining": 1, "escalate": false, "newTaskIds": ["b"]}),
        ),
        (
            json!([]),
            json!({"iteration": 2, "capRemaining": 0, "escalate": false, "newTaskIds": []}),
        ),
        (
            json!([writer("c")]),
            json!({"iteration": 3, "capRemaining": 0, "escalate": true}),
        ),
    ] {
        assert_shape(&host.call("replan_record", replan(tasks)), shape);
    }

    assert_eq!(each(&host.next_batch()["tasks"], "id"), ["a", "b"]);
    let log = project.read(".cohort/memory/decision-log.jsonl").unwrap();
    assert_eq!(log.lines().count(), 2);
    assert_shape(
        &serde_json::from_str(log.lines().next().unwrap()).unwrap(),
        json!({"type": "replan", "iteration": 1, "reason": "It broke", "affectedTaskIds": ["a"], "newTaskIds": ["b"], "ts": "number"}),
    );
}

#[test]
fn a_card_with_a_field_of_the_hosts_own_is_accepted() {
    let project = project();
    let mut host = project.mcp();

    let plan = host.submit(&[&with(writer("a"), json!({"estimate": "small"}))]);

    assert_eq!(plan["valid"], true);
}
