//! What work costs, with the real OpenCode and a scripted model at $3 a million input tokens.

use cohort_testkit::{Response, ScriptedModel, wait_until};
use serde_json::json;

use super::host::*;

#[test]
fn a_running_worker_is_stopped_at_the_hard_cap_though_nobody_polls() {
    let model = ScriptedModel::start(|request| match request.step {
        0 => Response::write("a.txt", "a").usage(100, 2_000_000),
        _ => Response::hang(),
    });
    let project = opencode_project(&model);
    let mut host = project.mcp();
    let worker = host.spawn(&writer("a"));

    // The command line only reads the record, so nothing here can be what stops the worker.
    wait_until("the task to fail", || {
        project.status()["tasks"][0]["status"] == "failed"
    });

    wait_until("the agent to hang up", || model.open_requests() == 0);
    let refusal = host.refused("spawn_worker", spawning(&writer("b")));
    assert_eq!(refusal["tier"], "hard");
    let stopped = &host.status(&worker)["worker"];
    assert_eq!(stopped["state"], "aborted");
    assert_names(&stopped["lastError"], &["hardCapUsd"]);
    let collected = host.call("collect_worker", json!({"workerId": worker}));
    assert_eq!(collected["filesChanged"], json!(["a.txt"]));
}

#[test]
fn every_answer_gives_the_same_spend_and_tier() {
    // Within the model's context. Past it OpenCode compacts and calls again, racing the abort.
    let model = ScriptedModel::steps([Response::say("Done.").usage(5_000, 101_000)]);
    let project = opencode_project(&model);
    project.configure("orchestrator", json!({"budget": {"hardCapUsd": 1}}));
    let mut host = project.mcp();
    host.submit(&[&writer("a"), &writer("b")]);
    let worker = host.spawn(&writer("a"));
    host.await_worker(&worker);
    host.close();
    let mut host = project.mcp();

    let (report, status) = (host.call("run_report", json!({})), host.status(&worker));

    let budget = json!({"tier": "hard", "committedUsd": 1.53, "reservedUsd": 0.0});
    assert_eq!(status["budget"], budget);
    assert_eq!(status["worker"]["costUsd"], 1.53);
    assert_eq!(report["summary"]["cost"]["committedUsd"], 1.53);
    assert_eq!(report["summary"]["cost"]["tier"], "hard");
    assert_names(&report["markdown"], &["$1.53"]);
    let batch = host.next_batch();
    assert_eq!(batch["tasks"], json!([]));
    assert_eq!(batch["reason"], "budget hard cap");
    assert_eq!(batch["budget"], budget);
}

#[test]
fn free_work_uses_no_budget() {
    let model = ScriptedModel::steps([Response::shell("echo x > $COHORT_TASK_ID.txt")]);
    let project = opencode_project(&model);
    // Room for one reservation, so a single one that is not released stops the next worker.
    project
        .configure("orchestrator", json!({"budget": {"hardCapUsd": 0.75}}))
        .configure("models", json!({"routing": {"default": "mock/free"}}));
    let mut host = project.mcp();

    for id in ["a", "b", "c"] {
        let worker = host.verified(&writer(id));
        host.merge(&worker);

        let status = host.status(&worker);
        assert_eq!(status["worker"]["costUsd"], 0.0);
        assert_eq!(
            status["budget"],
            json!({"tier": "ok", "committedUsd": 0.0, "reservedUsd": 0.0})
        );
    }
}
