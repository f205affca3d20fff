//! A run does not hang on files that its workers, or its user, can change under it.

use cohort_testkit::wait_until;
use serde_json::json;

use crate::support::project;

#[test]
fn a_worker_cannot_rewrite_the_script_that_is_its_reviewer() {
    let project = project();
    let script = r#"
        if [ $COHORT_ROLE = reviewer ]; then
          echo '{"verdict": "block", "findings": [{"severity": "major", "note": "Not like this."}]}'
        else
          echo "echo '{\"verdict\": \"pass\"}'" > new && mv new agent.sh
        fi"#;
    project.write("agent.sh", script).commit("Add the agent");
    project.agent("").suite("full", "true");
    let backends = json!({"script": {"command": ["sh", "agent.sh"]}});
    project.configure("providers", json!({"backends": backends}));
    let card = json!({"id": "a", "prompt": "Do it.", "reviewers": ["security"]});
    let status = project.run(json!({"tasks": [card]})).expect(1).json();
    let reason = status["tasks"][0]["reason"].as_str().unwrap();
    assert!(reason.contains("Not like this."), "{reason}");
}

#[test]
fn a_run_can_be_read_and_cancelled_after_its_config_has_gone_bad() {
    let project = project();
    project.agent(r#"touch "$SHARED/started"; await never"#);
    project.suite("full", "true");
    let plan = project.plan(json!({"tasks": [{"id": "a", "prompt": "Do it."}]}));
    let mut run = project.start(&["run", "--yes", "--plan", &plan]);
    project.await_signal("started");
    project.configure("orchestrator", json!({"budgt": 1}));

    assert_eq!(project.status()["state"], "running");
    assert!(
        project
            .cohort(&["cancel"])
            .expect(0)
            .stderr
            .contains("budgt")
    );
    wait_until("the run to stop", || run.0.try_wait().unwrap().is_some());
    assert_eq!(project.status()["state"], "cancelled");
    project.cohort(&["resume"]).expect(2);
}

#[test]
fn a_task_of_an_automatic_run_gets_no_second_worker() {
    let project = project();
    project.agent("echo x > a.txt").suite("full", "true");
    let plan = project.plan(json!({"tasks": [{"id": "a", "prompt": "Do it."}]}));
    project.cohort(&["run", "--plan", &plan]).expect(3);
    let spawn = json!({"taskId": "a", "prompt": "Do it."});
    let refusal = project.mcp().refused("spawn_worker", spawn).to_string();
    assert!(refusal.contains("starts its own workers"), "{refusal}");
}
