//! The merge queue: batches, culprits and conflicts.

use std::{fs, sync::Arc};

use cohort_engine::{RunOptions, RunState};
use cohort_testkit::eventually;
use cohort_worker::{Role, Turn};
use serde_json::json;
use tokio::sync::Barrier;

use crate::support::{Rig, TestClock, YES, carry_out, from_plan, plan_of};

/// Runs 32 tasks that finish together, and counts the runs of the integration suite.
async fn suite_runs(culprit: &'static str) -> (Rig, usize) {
    let together = Arc::new(Barrier::new(32));
    let notes = tempfile::tempdir().unwrap();
    let last_passed = notes.path().join("last-passed");
    let full = format!(
        "echo ran >> $SHARED/runs; test ! -e bad || exit 1; test ! -e t31.txt || touch '{}'",
        last_passed.display()
    );
    let mut rig = Rig::new(move |ask| {
        let (together, is_first) = (together.clone(), ask.attempt == 1);
        let last_passed = last_passed.clone();
        let turn = if ask.task == culprit {
            ask.own_file().write("bad", "x")
        } else {
            ask.own_file()
        };
        turn.wait(async move {
            if is_first {
                together.wait().await;
            } else {
                // A quicker repair could join the round of those that it held up.
                eventually("the others to pass", || last_passed.exists()).await;
            }
        })
    });
    // While time stands still no batch window closes, however slow the machine is.
    rig.clock = Arc::new(TestClock {
        stopped_at: Some(1_800_000_000_000),
        ..TestClock::default()
    });
    rig.project.suite("quick", "true").suite("full", &full);
    rig.set(json!({"worker": {"maxConcurrent": 32}}));
    let ids: Vec<_> = (0..32).map(|index| format!("t{index}")).collect();
    rig.run(plan_of(&ids.iter().map(String::as_str).collect::<Vec<_>>()))
        .await;
    let runs = rig.project.shared_lines("runs").len();
    (rig, runs)
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(feature = "full-tests"), ignore = "slow")]
async fn tasks_that_finish_together_share_a_run_of_the_suite() {
    let (rig, runs) = suite_runs("nobody").await;
    assert!(runs <= 5, "{runs} runs");
    assert_eq!(rig.project.git(&["rev-list", "--count", "main"]), "33");
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(feature = "full-tests"), ignore = "slow")]
async fn one_culprit_among_many_is_found_and_alone_refused() {
    let (rig, runs) = suite_runs("t11").await;
    assert!(runs <= 13, "{runs} runs");
    let board = rig.board();
    assert!(board.contains("t11:failed:3"), "{board}");
    assert_eq!(board.matches(":done:1").count(), 31, "{board}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_conflict_goes_back_to_its_session_on_the_new_tip_until_no_marker_is_left() {
    let together = Arc::new(Barrier::new(2));
    let rig = Rig::new(move |ask| match ask.attempt {
        1 => {
            let together = together.clone();
            Turn::new()
                .write("README.md", format!("{}\n", ask.task))
                .wait(async move {
                    together.wait().await;
                })
        }
        2 => {
            assert!(
                fs::read_to_string(ask.session.spec.directory.join("README.md"))
                    .unwrap()
                    .contains("<<<<<<<")
            );
            Turn::new()
        }
        _ => Turn::new().write("README.md", "a\nb\n"),
    });
    assert_eq!(rig.run(plan_of(&["a", "b"])).await.state, RunState::Landed);
    assert_eq!(rig.project.read("README.md").unwrap(), "a\nb\n");
    let prompts = rig.prompts(Role::Worker);
    assert!(
        prompts[2].contains("Resolve the conflict markers in: README.md"),
        "{}",
        prompts[2]
    );
    assert!(
        prompts[3].contains("You left conflict markers in README.md"),
        "{}",
        prompts[3]
    );
    let sessions: std::collections::HashSet<_> = rig
        .backend
        .prompts()
        .into_iter()
        .map(|(session, _)| session.id)
        .collect();
    assert_eq!(sessions.len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(feature = "full-tests"), ignore = "slow")]
async fn a_repair_gets_its_files_back_after_its_workspace_was_lent_out() {
    let rig = Rig::new(|ask| match ask.attempt {
        1 => ask.own_file().write(format!("{}.todo", ask.task), "x"),
        _ => {
            assert!(
                ask.session
                    .spec
                    .directory
                    .join(format!("{}.txt", ask.task))
                    .exists()
            );
            Turn::new().remove(format!("{}.todo", ask.task))
        }
    });
    rig.project.suite("quick", "sleep 0.3; ! ls *.todo");
    rig.set(json!({"worker": {"maxConcurrent": 1}, "checks": {"maxConcurrent": 1}}));
    assert_eq!(
        rig.run(plan_of(&["a", "b", "c", "d", "e"])).await.state,
        RunState::Landed
    );
    assert_eq!(rig.board(), "a:done:2 b:done:2 c:done:2 d:done:2 e:done:2");
    let turns = rig.backend.prompts();
    let distinct = |key: fn(&cohort_worker::Session) -> String| {
        turns
            .iter()
            .map(|(session, _)| key(session))
            .collect::<std::collections::HashSet<_>>()
            .len()
    };
    assert_eq!(distinct(|session| session.id.to_string()), 5);
    assert!(distinct(|session| session.spec.directory.display().to_string()) <= 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn output_built_from_a_deleted_file_does_not_carry_a_landing() {
    let rig = Rig::new(|_| Turn::new().remove("source"));
    rig.project
        .write("source", "x")
        .write(".gitignore", "built\n")
        .commit("Add a source");
    rig.project.suite("full", "cp source built; test -e built");
    let run = rig.run(plan_of(&["a"])).await;
    assert_eq!((run.state.name(), run.landed), ("failed", None));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_integration_branch_that_the_user_rewrote_is_named_and_not_passed_over() {
    let rig = Rig::new(|ask| ask.own_file());
    let options = RunOptions {
        no_land: true,
        ..YES
    };
    let run = carry_out(&rig.engine(), from_plan(plan_of(&["a"])), options).await;
    let (branch, tip) = (run.integration_branch(), run.tip.id.to_string());
    let mine = rig.project.git(&[
        "commit-tree",
        run.tip.tree.as_str(),
        "-p",
        run.base.id.as_str(),
        "-m",
        "Mine",
    ]);
    rig.project.git(&["branch", "--force", &branch, &mine]);
    assert!(
        rig.resume(&run.id)
            .await
            .state
            .reason()
            .unwrap()
            .contains("git branch -f")
    );

    rig.project.git(&["branch", "--force", &branch, &tip]);
    assert_eq!(
        rig.resume(&run.id).await.state,
        RunState::AwaitingLandingApproval
    );
}
