//! A run goes by its own config, and its record says only what is so.

use super::*;
use crate::browser::Ui;

#[test]
fn a_page_that_was_opened_earlier_uses_the_runs_own_config() {
    let project = priced("true");
    project.without_gates().set(json!({
        "worker": {"backend": "script"},
        "budget": {"hardCapUsd": 0.1},
    }));
    let page = Ui::start(&project);
    project.set(json!({
        "worker": {"backend": "priced"},
        "budget": {"hardCapUsd": 7},
        "humanGates": {"planApproval": true, "preMerge": true},
    }));
    let plan = project.plan(json!({"tasks": [card("t250", &[]), card("t100", &["t250"])]}));
    project.cohort(&["run", "--plan", &plan]).expect(3);
    page.approve(&project);
    let stops = ["awaiting_landing_approval", "landed", "failed", "parked"];
    wait_until("the run to stop", || {
        stops.contains(&project.status()["state"].as_str().unwrap())
    });
    let status = project.status();
    assert_eq!(status["state"], stops[0]);
    assert_eq!(status["costUsd"], 0.35);
}

#[test]
fn a_config_that_is_corrected_reaches_a_server_that_is_running() {
    let project = scripted(WRITE, "true");
    let broken = json!({"backends": {"script": {"command": ["no-such-program"]}}});
    project.without_gates().configure("providers", broken);
    let (mut host, task) = (project.mcp(), json!({"taskId": "a", "prompt": "Go"}));
    assert_says(
        host.refused("spawn_worker", task.clone()),
        "no-such-program",
    );
    project.agent(WRITE);
    let worker = host.call("spawn_worker", task)["workerId"].take();
    assert_eq!(host.await_worker(&worker)["state"], "completed");
}

#[test]
fn an_earlier_run_keeps_its_cap() {
    let project = priced("true");
    project.run(plan_of(["t250"])).expect(0);
    project.set(json!({"budget": {"hardCapUsd": 0.1}}));
    let cost = &report(&project)["cost"];
    assert_eq!(
        json!([cost["hardCapUsd"], cost["tier"]]),
        json!([20.0, "ok"])
    );
    for command in ["status", "report"] {
        let shown = project.show(command);
        assert!(!shown.contains("$0.10"), "{shown}");
    }
}

#[test]
fn checks_that_fail_on_the_landing_are_what_the_report_shows() {
    let project = scripted(WRITE, "! ls a.txt clash");
    let plan = project.plan(plan_of(["a"]));
    project.cohort(&["run", "--yes", "--no-land", "--plan", &plan]);
    assert_says(project.show("report"), "✓ Final checks");
    project.write("clash", "").commit("Move on");
    project.cohort(&["approve"]).expect(1);
    let shown = project.show("report");
    assert!(!shown.contains("✓ Final checks"), "{shown}");
    assert_says(shown, "quick failed");
    assert_eq!(project.read("a.txt"), None);
}

#[test]
fn a_replaced_task_keeps_its_time_cost_and_evidence() {
    let project = priced("! ls t250.txt || [ -e t100.txt ]");
    project
        .agent(r#"echo '{"tasks": [{"id": "t100", "prompt": "Go"}]}'"#)
        .configure("models", json!({"routing": {"planner": {"backend": "script"}}}))
        .set(json!({"worker": {"backend": "priced", "maxRepairs": 0}, "replan": {"maxIterations": 1}}));
    let status = project.run(plan_of(["t250"])).expect(0).json();
    assert_eq!(board(&status), "t250 replaced 1, t100 done 1");
    assert_eq!(status["costUsd"], 0.35);
    let report = report(&project);
    let replaced = &report["tasks"][0];
    assert_eq!(replaced["cost"]["usd"], 0.25);
    assert!(replaced["time"]["agent"].is_u64(), "{replaced}");
    assert_says(&replaced["checks"], "t250.txt");
    assert_says(project.show("report"), "`t250`");
}
