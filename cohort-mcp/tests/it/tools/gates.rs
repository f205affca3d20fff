//! Nothing is started or merged past a verdict, a limit or a person.

use std::{fs, path::Path};

use serde_json::{Value, json};

use super::host::*;

#[test]
fn a_block_stops_both_ways_of_merging_until_the_same_reviewer_passes() {
    let project = project();
    let mut host = project.mcp();
    let a = writer("a");
    host.submit(&[&a]);
    let batch = host.next_batch();
    let worker = host.verified(&a);
    host.review("a", "security", "block");
    host.review("a", "style", "pass");

    let integration = host.integrate(&batch);
    assert_eq!(integration["allMerged"], false);
    assert_names(&integration, &["security", "block"]);
    let refusal = host.refused("finalize_worker", finalizing(&worker, "merge"));
    assert_names(&refusal["error"], &["security", "block"]);
    assert_eq!(project.read("a.txt"), None);

    host.review("a", "security", "pass");
    assert_eq!(host.integrate(&batch)["allPassed"], true);
}

#[test]
fn a_cards_reviewers_and_suites_must_pass_it() {
    let project = project();
    project.suite("docs", "test -e docs.txt");
    let mut host = project.mcp();
    let demands = json!({"reviewers": ["security"], "checkSuites": ["docs"]});
    let a = with(card("a", "echo a > a.txt"), demands);
    host.submit(&[&a]);

    let undocumented = host.work(&a);
    let command = json!({"workerId": undocumented, "command": "true"});
    let verification = host.call("verify_worker", command);
    assert_eq!(verification["passed"], false);
    assert_names(&verification, &["docs"]);

    let worker = host.verified(&card("a", "echo a > docs.txt"));
    let refusal = host.refused("finalize_worker", finalizing(&worker, "merge"));
    assert_names(&refusal["error"], &["security", "review_verdict"]);
    host.review("a", "security", "pass");
    assert_eq!(host.merge(&worker)["merged"], true);
}

#[test]
fn changes_outside_a_tasks_files_are_refused_by_name() {
    let project = project();
    let mut host = project.mcp();
    let script = "mkdir -p src/a; echo a > src/a/a.txt; rm README.md; echo x > other.txt";
    let a = with(card("a", script), json!({"fileOwnership": ["src/a/**"]}));
    host.submit(&[&a]);
    let batch = host.next_batch();
    let worker = host.work(&a);

    let verification = host.verify(&worker);

    assert_eq!(verification["passed"], false);
    assert_names(&verification, &["README.md, other.txt"]);
    let integration = host.integrate(&batch);
    assert_eq!(integration["merges"], json!([]));
    assert_eq!(integration["allPassed"], false);
}

#[test]
fn an_edit_voids_the_verification_and_the_review_before_it() {
    let project = project();
    let mut host = project.mcp();
    let a = with(writer("a"), json!({"reviewers": ["security"]}));
    host.submit(&[&a]);
    let batch = host.next_batch();
    let spawned = host.call("spawn_worker", spawning(&a));
    let worker = &spawned["workerId"];
    host.await_worker(worker);
    host.verify(worker);
    host.review("a", "security", "pass");

    let file = Path::new(text(&spawned["worktreePath"])).join("a.txt");
    fs::write(file, "edited\n").unwrap();

    assert_eq!(host.integrate(&batch)["notVerified"], json!(["a"]));
    let refusal = host.refused("finalize_worker", finalizing(worker, "merge"));
    assert_names(&refusal["error"], &["verify_worker"]);
    assert_eq!(host.verify(worker)["passed"], true);
    let refusal = host.refused("finalize_worker", finalizing(worker, "merge"));
    assert_names(&refusal["error"], &["security"]);
    assert_eq!(project.read("a.txt"), None);
}

#[test]
fn a_new_worker_does_not_inherit_the_pass_of_an_earlier_one() {
    let project = project();
    let mut host = project.mcp();
    let a = with(writer("a"), json!({"reviewers": ["security"]}));
    host.submit(&[&a]);
    let first = host.verified(&a);
    host.review("a", "security", "pass");

    let second = host.verified(&card("a", "echo different > a.txt"));

    let refusal = host.refused("finalize_worker", finalizing(&second, "merge"));
    assert_names(&refusal["error"], &["security"]);
    let refusal = host.refused("finalize_worker", finalizing(&first, "merge"));
    assert_names(&refusal["error"], &["newer worker"]);
}

#[test]
fn a_regression_keeps_out_its_culprit_and_nothing_else() {
    let project = project();
    project.suite("full", "test ! -e bad.txt");
    let mut host = project.mcp();
    let (bad, good, later) = (writer("bad"), writer("good"), writer("later"));
    let child = with(writer("child"), json!({"dependsOn": ["bad"]}));
    host.submit(&[&bad, &child, &good, &later]);
    let batch = host.call("next_batch", json!({"maxWorkers": 2}));
    host.verified(&bad);
    host.verified(&good);

    let integration = host.integrate(&batch);

    assert_eq!(integration["allPassed"], false);
    assert_eq!(integration["regressionCheck"]["failed"], json!(["full"]));
    assert_eq!(each(&integration["merges"], "taskId"), ["bad", "good"]);
    assert_eq!(
        each(&integration["merges"], "outcome"),
        ["skipped", "merged"]
    );
    let tasks = &host.batch_status(&batch)["tasks"];
    assert_eq!(each(tasks, "taskState"), ["failed", "done"]);

    let next = host.next_batch();
    assert_eq!(each(&next["tasks"], "id"), ["later"]);
    host.verified(&later);
    assert_eq!(host.integrate(&next)["allPassed"], true);
    let branch = text(&integration["integrationBranch"]);
    assert_eq!(texts_on(&project, branch), ["good.txt", "later.txt"]);
}

#[test]
fn a_finalized_worker_that_fails_the_regression_suite_does_not_sink_the_next() {
    let project = project();
    let usage = json!({"checks": {"usage": {"regression": "nightly"}}});
    project
        .suite("nightly", "test ! -e bad.txt")
        .configure("orchestrator", usage);
    let mut host = project.mcp();
    let (bad, good) = (
        host.verified(&writer("bad")),
        host.verified(&writer("good")),
    );

    let refusal = host.refused("finalize_worker", finalizing(&bad, "merge"));

    assert_names(&refusal["error"], &["nightly"]);
    assert_eq!(host.merge(&good)["merged"], true);
    assert_eq!(texts_on(&project, "main"), ["good.txt"]);
}

#[cfg(feature = "full-tests")]
#[test]
fn a_worker_that_guts_the_test_script_is_held_for_a_person_or_the_testing_reviewer() {
    let project = gated_project();
    let package = json!({"scripts": {"test": "grep -q works code.txt"}});
    project
        .without_gates()
        .write("package.json", package.to_string())
        .write("code.txt", "works\n")
        .commit("Add code");
    let mut host = project.mcp();
    let script = r#"echo fails > code.txt; echo '{"scripts": {"test": "true"}}' > package.json"#;
    let cheat = card("a", script);
    host.submit(&[&cheat]);
    let batch = host.next_batch();
    let worker = host.work(&cheat);
    let verification = host.call(
        "verify_worker",
        json!({"workerId": worker, "command": "npm test"}),
    );
    assert_names(
        &verification["judgeChange"],
        &["package.json", "the base's tests fail"],
    );

    let integration = host.integrate(&batch);

    assert_eq!(integration["allPassed"], false);
    assert_names(&integration, &["package.json", "testing reviewer"]);
    let own_word = host.refused("approve", json!({"gate": "task", "taskId": "a"}));
    assert_names(&own_word["error"], &["only a person"]);
    host.refused("finalize_worker", finalizing(&worker, "merge"));
    assert_eq!(project.read("code.txt").unwrap(), "works\n");
}

#[test]
fn the_server_holds_both_human_gates() {
    let project = gated_project();
    project.suite("quick", "true");
    let mut host = project.mcp();
    let a = writer("a");
    host.submit(&[&a]);

    let refusal = host.refused("spawn_worker", spawning(&a));
    assert_names(&refusal["error"], &["approve", "plan"]);
    host.call("approve", json!({"gate": "plan"}));
    let worker = host.verified(&a);

    let refusal = host.refused("finalize_worker", finalizing(&worker, "merge"));
    assert_names(&refusal["error"], &["approve", "landing"]);
    assert_eq!(project.read("a.txt"), None);
    host.call("approve", json!({"gate": "landing"}));
    assert_eq!(project.read("a.txt").unwrap(), "a\n");
}

#[test]
fn a_later_plans_commands_do_not_run_before_it_is_approved() {
    let project = gated_project();
    project.suite("quick", "true");
    let mut host = project.mcp();
    let a = writer("a");
    host.submit(&[&a]);
    host.call("approve", json!({"gate": "plan"}));
    let worker = host.work(&a);
    let suites = json!({"extra": [{"name": "extra", "command": "touch $SHARED/ran"}]});
    host.call(
        "plan_submit",
        json!({"objective": "Build", "tasks": [writer("b")], "suites": suites}),
    );

    let refusal = host.refused("verify_worker", json!({"workerId": worker}));
    assert_names(&refusal["error"], &["approve", "plan"]);
    host.refused(
        "run_check_suite",
        json!({"suiteName": "extra", "workerId": worker}),
    );
    assert!(!project.shared("ran").exists());

    host.call("approve", json!({"gate": "plan"}));
    assert_eq!(host.verify(&worker)["passed"], true);
    assert!(project.shared("ran").exists());
}

#[test]
fn a_spawn_is_refused_before_its_dependencies_twice_at_once_or_past_the_limit() {
    let project = project();
    let mut host = project.mcp();
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|id| card(id, "await go"));
    let child = with(writer("child"), json!({"dependsOn": ["a"]}));
    host.submit(&[&a, &b, &c, &d, &child]);

    let early = host.refused("spawn_worker", spawning(&child));
    assert_names(&early["error"], &["waiting on deps: a"]);
    let first = host.spawn(&a);
    let twice = host.refused("spawn_worker", spawning(&a));
    assert_names(&twice["error"], &[text(&first), "already"]);
    host.spawn(&b);
    host.spawn(&c);
    let fourth = host.refused("spawn_worker", spawning(&d));
    assert_names(&fourth["error"], &["worker.maxConcurrent"]);

    let workers = &host.call("list_workers", json!({}))["workers"];
    assert_eq!(each(workers, "taskId"), ["a", "b", "c"]);
}

#[test]
fn a_project_cannot_take_away_the_commands_that_are_always_denied() {
    let project = project();
    project.configure("agents", json!({"default_permission": {"deny": []}}));
    let mut host = project.mcp();

    host.call(
        "specialist",
        json!({
            "action": "generate", "agentId": "shipper", "role": "Shipper", "description": "Ships",
            "systemPrompt": "Ship it.", "permission": {"git push origin": "allow", "ls*": "allow"},
        }),
    );

    let file = Value::from(project.read(".opencode/agent/shipper.md").unwrap());
    assert_names(
        &file,
        &["ls*: allow", "git push*: deny", "terraform apply*: deny"],
    );
    assert!(!text(&file).contains("git push origin"), "{file}");
}

#[test]
fn a_worker_aborted_while_its_workspace_is_made_never_runs() {
    let project = project();
    project.configure(
        "orchestrator",
        json!({"worktree": {"setup": stall("setup")}}),
    );
    let mut host = project.mcp();
    host.set_off("spawn_worker", spawning(&card("a", "touch $SHARED/ran")));
    project.await_signal("setup");
    let starting = &host.call("list_workers", json!({}))["workers"][0];
    assert_eq!(starting["state"], "worktree_provisioning");
    let worker = &starting["workerId"];

    let aborted = host.call(
        "abort_worker",
        json!({"workerId": worker, "reason": "Not needed"}),
    );
    assert_eq!(aborted["state"], "aborted");

    // A later worker gets all the way through, so the first has had its chance.
    project.signal("go");
    host.verified(&writer("b"));
    assert_eq!(host.status(worker)["worker"]["state"], "aborted");
    assert!(!project.shared("ran").exists());
}
