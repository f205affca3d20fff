//! Cohort's own log, and what `cohort gc` lets go of.

use super::*;

#[test]
fn the_log_is_off_until_asked_for_and_hides_keys() {
    const KEY: &str = "sk-live-0123456789abcdefghij";
    let agent = format!(
        r#"mkdir "$SHARED/$COHORT_TASK_ID" && echo "$ACME_API_KEY" >&2 && exit 1; {WRITE}"#
    );
    let project = scripted(&agent, "true");
    let log = |task, level| {
        let plan = project.plan(plan_of([task]));
        let mut command = project.cohort_command(&["run", "--yes", "--plan", &plan]);
        let ran = Ran::of(command.env("COHORT_LOG", level).env("ACME_API_KEY", KEY));
        ran.expect(0).stderr
    };
    assert!(!log("a", "").contains("cohort_engine"));
    let lines = log("b", "debug");
    assert_says(&lines, "DEBUG cohort_engine::pipeline");
    assert!(!lines.contains(KEY), "{lines}");
}

#[test]
fn collection_ends_an_idle_manual_run_so_that_the_next_has_its_own_ledger() {
    let project = scripted(WRITE, "true");
    project.without_gates().commit("Open the gates");
    let mut host = project.mcp();
    let mut finish = |task: &str| {
        let spawned = host.call("spawn_worker", json!({"taskId": task, "prompt": "Go"}));
        let worker = &spawned["workerId"];
        host.await_worker(worker);
        assert!(!project.show("gc").contains("Closed"));
        host.call("verify_worker", json!({"workerId": worker}));
        host.call(
            "finalize_worker",
            json!({"workerId": worker, "action": "merge"}),
        );
        project.status()["runId"].take()
    };
    let first = finish("a");
    assert_says(project.show("gc"), "Closed 1 manual run");
    assert_ne!(finish("b"), first);
    assert_eq!(project.git(&["ls-files", "*.txt"]), "a.txt\nb.txt");
}

#[test]
fn pruning_drops_the_agents_output_and_keeps_the_evidence() {
    let project = scripted(&format!("echo Thinking aloud >&2; {WRITE}"), "true");
    project.run(plan_of(["a"])).expect(0);
    project.show("gc");
    assert_says(project.show("logs a"), "Thinking aloud");
    let tasks = || project.cohort(&["report", "--format", "json"]).json()["tasks"].take();
    let before = tasks();
    assert_says(project.show("gc --prune"), "Dropped");
    assert!(!project.show("logs a").contains("Thinking aloud"));
    assert!(!before.is_null());
    assert_eq!(tasks(), before);
}

#[test]
fn pruning_leaves_a_manual_run_open_while_a_failed_task_has_work() {
    let project = scripted("echo half > half.txt; exit 1", "true");
    let mut host = project.mcp();
    let spawned = host.call("spawn_worker", json!({"taskId": "a", "prompt": "Go"}));
    assert_eq!(host.await_worker(&spawned["workerId"])["state"], "failed");
    assert!(!project.show("gc --prune").contains("Closed"));
    assert!(project.has_kept("+half"));
}
