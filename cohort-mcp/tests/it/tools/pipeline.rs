//! From a plan to integrated work, one call at a time.

use std::path::Path;

use serde_json::json;

use super::host::*;

#[test]
fn a_task_starts_from_the_work_that_it_depends_on() {
    let project = project();
    let mut host = project.mcp();
    let a = writer("a");
    let [b, c] = ["b", "c"].map(|id| {
        with(
            card(id, &format!("cp a.txt {id}.txt")),
            json!({"dependsOn": ["a"]}),
        )
    });
    host.submit(&[&a, &b, &c]);
    let first = host.next_batch();
    host.verified(&a);
    let branch = host.integrate(&first)["integrationBranch"].take();

    let second = host.next_batch();
    host.verified(&b);
    let named = with(spawning(&c), json!({"baseBranch": branch}));
    let worker = host.call("spawn_worker", named)["workerId"].take();
    host.await_worker(&worker);
    host.verify(&worker);

    assert_eq!(host.integrate(&second)["allPassed"], true);
    assert_eq!(
        texts_on(&project, text(&branch)),
        ["a.txt", "b.txt", "c.txt"]
    );
}

#[test]
fn a_worker_is_told_its_files_contracts_and_memory_and_gets_its_cards_model() {
    let project = project();
    project.configure(
        "models",
        json!({"routing": {"default": "lab/large", "docs": "lab/small"}}),
    );
    let mut host = project.mcp();
    host.call(
        "memory",
        json!({"action": "write", "section": "standards", "content": "Tabs, never spaces."}),
    );
    let script = r#"printf '%s\nmodel %s' "$PROMPT" "$COHORT_MODEL" > $SHARED/told"#;
    let context =
        json!({"fileOwnership": ["guide/**"], "contractRefs": ["api"], "taskType": "docs"});
    let a = with(card("a", script), context);
    let contract = json!({"id": "api", "name": "The API", "description": "Paged lists", "interface": "GET /items"});
    host.call(
        "plan_submit",
        json!({"objective": "Build", "tasks": [a], "contracts": [contract]}),
    );

    host.work(&a);

    let told = json!(project.shared_lines("told").join("\n"));
    assert_names(
        &told,
        &[
            "Tabs, never spaces.",
            "guide/**",
            "GET /items",
            "model lab/small",
        ],
    );
    let contracts = host.call("memory", json!({"action": "read", "section": "contracts"}));
    assert_names(&contracts["content"], &["GET /items"]);
}

#[test]
fn hand_written_agents_do_not_use_up_the_cap_on_specialists() {
    let project = project();
    project
        .configure("agents", json!({"max_concurrent_specialists": 1}))
        .write(".opencode/agent/mine.md", "You are mine.\n");
    let mut host = project.mcp();
    let generate = |id| json!({"action": "generate", "agentId": id, "role": "Role", "description": "Use", "systemPrompt": "Work."});

    host.call("specialist", generate("first"));
    let refusal = host.refused("specialist", generate("second"));

    assert_names(&refusal["error"], &["max_concurrent_specialists"]);
}

#[test]
fn a_discarded_task_frees_its_files_for_its_replacement() {
    let project = project();
    let mut host = project.mcp();
    let a = with(
        writer("a"),
        json!({"prompt": "$ echo a > a.txt; touch broken"}),
    );
    host.submit(&[&a]);
    host.next_batch();
    let worker = host.work(&a);
    assert_eq!(host.verify(&worker)["passed"], false);

    host.call("finalize_worker", finalizing(&worker, "discard"));
    let again = with(writer("a"), json!({"id": "again"}));
    host.call(
        "replan_record",
        json!({"reason": "It broke", "affectedTaskIds": ["a"], "newTasks": [again]}),
    );

    assert_eq!(each(&host.next_batch()["tasks"], "id"), ["again"]);
}

#[test]
fn finalizing_a_worker_releases_the_tasks_that_wait_for_it() {
    let project = project();
    let mut host = project.mcp();
    let (a, b) = (writer("a"), with(writer("b"), json!({"dependsOn": ["a"]})));
    host.submit(&[&a, &b]);
    host.next_batch();
    let worker = host.verified(&a);

    host.merge(&worker);

    assert_eq!(each(&host.next_batch()["tasks"], "id"), ["b"]);
}

#[test]
fn a_second_objective_after_a_restart_is_a_fresh_run() {
    let project = project();
    project.configure("orchestrator", json!({"replan": {"maxIterations": 1}}));
    let replan = json!({"reason": "Second thoughts", "affectedTaskIds": ["a"]});
    let mut host = project.mcp();
    host.submit(&[&writer("a"), &writer("old")]);
    host.call("replan_record", replan.clone());
    let mut earlier = host.summary();
    host.close();

    for (objective, ids) in [("Same ids", ["a", "b"]), ("Other ids", ["c", "d"])] {
        let mut host = project.mcp();
        host.call(
            "plan_submit",
            json!({"objective": objective, "tasks": ids.map(writer)}),
        );

        let summary = host.summary();
        assert_ne!(summary["runId"], earlier["runId"]);
        assert_eq!(summary["objective"], objective);
        assert_eq!(each(&host.next_batch()["tasks"], "id"), ids);
        let replan = with(replan.clone(), json!({"affectedTaskIds": [ids[0]]}));
        assert_eq!(host.call("replan_record", replan)["escalate"], false);
        earlier = summary;
        host.close();
    }
}

#[test]
fn after_an_integration_the_workspace_is_gone_and_every_view_says_done() {
    let project = project();
    let mut host = project.mcp();
    let a = writer("a");
    host.submit(&[&a]);
    let batch = host.next_batch();
    let spawned = host.call("spawn_worker", spawning(&a));
    let worker = &spawned["workerId"];
    host.await_worker(worker);
    host.verify(worker);

    let integration = host.integrate(&batch);

    assert!(!Path::new(text(&spawned["worktreePath"])).exists());
    let branches = project.git(&["branch", "--format=%(refname:short)"]);
    let expected = [text(&integration["integrationBranch"]), "main"];
    assert_eq!(Vec::from_iter(branches.lines()), expected);
    assert_eq!(host.status(worker)["worker"]["state"], "merged");
    let summary = host.summary();
    assert_eq!(summary["workers"]["merged"], 1);
    assert_eq!(summary["tasks"]["done"], 1);
    assert_eq!(each(&task_graph(&project)["tasks"], "status"), ["done"]);
}
