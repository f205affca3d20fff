//! What an agent made reaches the branch, or stays where it can be found.

use std::{fs, path::Path};

use serde_json::json;

use super::host::*;

#[test]
#[cfg_attr(not(feature = "full-tests"), ignore = "slow")]
fn a_turn_runs_until_the_configured_timeout_and_its_work_is_kept() {
    let hasty = project();
    hasty.configure("orchestrator", json!({"worker": {"timeoutMinutes": 0.1}}));
    let mut host = hasty.mcp();
    let worker = host.spawn(&card("endless", "echo half > half.txt; await never"));

    let slow = card("slow", "echo half > half.txt; sleep 3; echo all > all.txt");
    let patient = project();
    let mut patient_host = patient.mcp();
    let slow_worker = patient_host.verified(&slow);
    patient_host.merge(&slow_worker);
    assert_eq!(texts_on(&patient, "main"), ["all.txt", "half.txt"]);

    let ended = host.await_worker(&worker);
    assert_eq!(ended["state"], "timeout");
    assert_names(&ended["lastError"], &["0.1", "worker.timeoutMinutes"]);
    let collected = host.call("collect_worker", json!({"workerId": worker}));
    assert_eq!(collected["filesChanged"], json!(["half.txt"]));
}

#[test]
fn a_task_verified_after_its_batch_was_integrated_is_merged_by_the_next_call() {
    let project = project();
    let mut host = project.mcp();
    let (a, b) = (writer("a"), writer("b"));
    host.submit(&[&a, &b]);
    let batch = host.next_batch();
    host.verified(&a);
    assert_eq!(host.batch_status(&batch)["allTerminal"], false);
    let late = host.work(&b);

    let first = host.integrate(&batch);
    assert_eq!(first["notVerified"], json!(["b"]));
    assert_eq!(first["allMerged"], false);
    assert_eq!(first["allPassed"], false);
    assert_ne!(host.batch_status(&batch)["status"], "integrated");

    host.verify(&late);
    let second = host.integrate(&batch);
    assert_eq!(each(&second["merges"], "taskId"), ["b"]);
    assert_eq!(second["allPassed"], true);
    let branch = text(&second["integrationBranch"]);
    assert_eq!(texts_on(&project, branch), ["a.txt", "b.txt"]);
}

#[test]
fn an_ignored_file_of_the_user_survives_a_worker_that_adds_it() {
    let project = project();
    project.write(".gitignore", ".env\n").commit("Ignore");
    project.write(".env", "MINE=1\n");
    let before = project.git(&["rev-parse", "main"]);
    let mut host = project.mcp();
    let careless = card("a", ": > .gitignore; echo THEIRS=1 > .env; git add -A");
    host.submit(&[&careless]);
    let batch = host.next_batch();
    let worker = host.verified(&careless);

    assert_eq!(host.integrate(&batch)["allMerged"], true);
    let landing = host.refused("finalize_worker", finalizing(&worker, "merge"));

    assert_names(&landing["error"], &[".env"]);
    assert_eq!(project.read(".env").unwrap(), "MINE=1\n");
    assert_eq!(project.git(&["rev-parse", "main"]), before);
}

#[test]
fn the_verified_files_land_whatever_the_worker_did_with_branches() {
    let project = project();
    let mut host = project.mcp();
    for (id, wander) in [("own", "switch -c mine"), ("loose", "switch --detach")] {
        let script = format!("git {wander} && echo x > {id}.txt && git add -A && git commit -m x");
        let worker = host.verified(&card(id, &script));
        assert_eq!(host.merge(&worker)["merged"], true);
    }
    assert_eq!(texts_on(&project, "main"), ["loose.txt", "own.txt"]);
}

#[test]
fn a_worker_that_changes_nothing_is_neither_verified_nor_merged() {
    let project = project();
    let mut host = project.mcp();
    let worker = host.work(&card("idle", "true"));

    let verification = host.verify(&worker);

    assert_eq!(verification["passed"], false);
    assert_names(&verification, &["empty"]);
    host.refused("finalize_worker", finalizing(&worker, "merge"));
}

#[test]
fn a_discarded_workers_files_stay_under_a_ref_with_the_hosts_own_edits() {
    let project = project();
    let mut host = project.mcp();
    let spawned = host.call("spawn_worker", spawning(&writer("a")));
    host.await_worker(&spawned["workerId"]);
    let workspace = Path::new(text(&spawned["worktreePath"]));
    fs::write(workspace.join("mended.txt"), "by hand").unwrap();

    host.call(
        "finalize_worker",
        finalizing(&spawned["workerId"], "discard"),
    );

    let kept = texts_on(&project, text(&spawned["branchName"]));
    assert_eq!(kept, ["a.txt", "mended.txt"]);
}

#[test]
fn work_that_landed_on_one_branch_is_not_said_to_be_on_another() {
    let project = project();
    project.git(&["branch", "release"]);
    let mut host = project.mcp();
    let worker = host.verified(&writer("a"));
    host.merge(&worker);

    let again = with(
        finalizing(&worker, "merge"),
        json!({"targetBranch": "release"}),
    );
    let refusal = host.refused("finalize_worker", again);

    assert_names(&refusal["error"], &["release", "cherry-pick"]);
    assert_eq!(host.merge(&worker)["merged"], true);
}

#[test]
fn a_fresh_run_names_the_integrated_work_that_it_leaves_behind() {
    let project = project();
    let mut host = project.mcp();
    let a = writer("a");
    let earlier = host.submit(&[&a, &writer("b")])["runId"].take();
    let batch = host.call("next_batch", json!({"maxWorkers": 1}));
    host.verified(&a);
    let integration = host.integrate(&batch);

    let fresh = host.call(
        "plan_submit",
        json!({"objective": "Something else", "tasks": [writer("c")]}),
    );

    assert_ne!(fresh["runId"], earlier);
    assert_names(
        &fresh,
        &[
            text(&integration["integrationBranch"]),
            "approve with runId",
        ],
    );
    host.call("approve", json!({"runId": earlier}));
    assert_eq!(texts_on(&project, "main"), ["a.txt"]);
}
