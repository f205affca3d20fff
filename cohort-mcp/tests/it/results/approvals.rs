//! An approval is for what was shown.

use super::*;

#[test]
fn a_host_that_was_shown_the_plan_does_not_approve_the_landing() {
    let project = scripted(WRITE, "true");
    let mut host = project.mcp();
    host.call("run_start", json!({"plan": plan_of(["a"])}));
    assert_eq!(
        crate::runs::wait(&mut host)["state"],
        "awaiting_plan_approval"
    );
    project.show("approve");
    project.cohort(&["resume"]).expect(3);
    assert_says(
        host.refused("approve", json!({})),
        "changed since it was shown",
    );
    assert_eq!(project.read("a.txt"), None);
}

#[test]
fn a_landing_that_was_shown_for_one_branch_is_not_approved_for_another() {
    let project = scripted(WRITE, "true");
    project.commit("Configure").git(&["branch", "release"]);
    let mut host = project.mcp();
    let worker =
        host.call("spawn_worker", json!({"taskId": "a", "prompt": "Go"}))["workerId"].take();
    host.await_worker(&worker);
    host.call("verify_worker", json!({"workerId": worker}));
    let merge = |branch| json!({"workerId": worker, "action": "merge", "targetBranch": branch});
    host.refused("finalize_worker", merge("main"));
    let seen = project.status()["decision"]["subject"].take();
    host.refused("finalize_worker", merge("release"));
    assert_says(
        host.refused("approve", json!({"subject": seen})),
        "changed since it was shown",
    );
    host.call("approve", json!({}));
    assert_eq!(project.git(&["show", "release:a.txt"]), "a");
}
