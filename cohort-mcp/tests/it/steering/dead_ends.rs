//! A landing that conflicts or fails, and what the user has done since a run began.

use super::*;

/// Resolves the markers in `list` by keeping both sides, or else adds a line.
const APPENDS: &str = "if grep -q '^<<<' list; then grep -v '^[<=>]' list > new; mv new list; else echo a >> list; fi";

#[test]
fn the_task_that_breaks_a_late_check_is_found_and_repaired() {
    for is_a_cards_suite in [true, false] {
        let project = steerable();
        project
            .suite("late", "test ! -e slow")
            .set(json!({"worker": {"maxRepairs": 1}}));
        let mut first = writes("a", &[]);
        match is_a_cards_suite {
            true => first["checkSuites"] = json!(["late"]),
            false => drop(project.set(json!({"checks": {"usage": {"regression": "late"}}}))),
        }
        let breaks = step(
            "b",
            "touch b.txt; test -e slow && rm slow || touch slow",
            &["a"],
        );
        let status = project
            .run(plan([first, breaks, writes("c", &["b"])]))
            .expect(0)
            .json();
        assert_eq!(board(&status), "a done 1, b done 2, c done 1");
        assert!(passes_in_a_fresh_clone(&project, "test ! -e slow"));
    }
}

#[test]
fn with_no_repair_left_the_culprit_fails_and_a_retry_mends_it() {
    let project = steerable();
    project
        .suite("late", "test ! -e slow")
        .set(json!({"checks": {"usage": {"regression": "late"}}}));
    let breaks = step(
        "a",
        "touch a.txt; test -e slow && rm slow || touch slow",
        &[],
    );
    let status = project
        .run(plan([breaks, writes("b", &["a"])]))
        .expect(1)
        .json();
    assert_eq!(board(&status), "a failed 1, b done 1");
    project.show("retry");
    assert_eq!(lands(&project), "a done 2, b done 1");
}

#[test]
fn a_conflict_with_the_users_branch_is_resolved_checked_and_shown_again() {
    let project = steerable();
    project.write("list", "base\n").commit("Add a list");
    to_the_landing(&project, plan([step("a", APPENDS, &[]), writes("b", &[])]));
    project.write("list", "base\nmine\n").commit("Add my line");
    assert_says(
        project.cohort(&["approve"]).expect(1).stderr,
        "cohort resume",
    );
    let status = project.cohort(&["resume", "--json"]).expect(3).json();
    assert_eq!(
        (board(&status), &status["state"]),
        (
            "a done 1, b done 1".into(),
            &json!("awaiting_landing_approval")
        )
    );
    project.show("approve");
    assert_eq!(project.sh("sort list; cat b.txt"), "a\nbase\nmine\nb");
}

#[test]
fn a_persons_commits_on_the_integration_branch_land_once_they_pass() {
    let project = steerable();
    project.commit("Configure");
    let status = to_the_landing(&project, plan([writes("a", &[])]));
    let branch = status["integrationBranch"].as_str().unwrap();
    let commit = |script: &str| {
        project.sh(&format!("git checkout -q {branch}; {script}; git add -A -- . ':!.cohort'; git commit -qm Mine; git rev-parse HEAD; git checkout -q main"))
    };
    commit("touch mine.txt bad");
    assert_says(
        project.cohort(&["approve"]).expect(1).stderr,
        "checks fail on the commits that were added",
    );
    let mended = commit("rm bad");
    project.show("approve");
    assert_eq!(project.git(&["rev-parse", "main"]), mended);
}

#[test]
fn a_retry_takes_up_a_committed_fixture_a_corrected_check_and_an_edited_workspace() {
    let needs_fixture = "test ! -e a.txt || test -e fixture";
    let failed = |check: &str| {
        let project = steerable();
        project.suite("quick", check).commit("Configure");
        let a = step("a", r#"echo a > a.txt; pwd > "$SHARED/folder""#, &["first"]);
        project.run(plan([writes("first", &[]), a])).expect(1);
        project
    };
    let project = failed(needs_fixture);
    project.write("fixture", "").commit("Add the fixture");
    assert_says(project.show("retry"), "taking up your commits on main");
    assert_eq!(lands(&project), "first done 1, a done 2");

    let project = failed("test ! -e a.txt");
    project
        .suite("quick", "test ! -e bad")
        .commit("Correct the check");
    assert_says(
        project.show("retry"),
        "taking up your change to the config: checks",
    );
    assert_eq!(lands(&project), "first done 1, a done 2");

    let project = failed(needs_fixture);
    project.sh(&format!(
        "touch {}/fixture",
        project.shared_lines("folder")[0]
    ));
    assert_says(project.show("retry"), "it starts from your edits");
    assert_eq!(lands(&project), "first done 1, a done 2");
}

#[test]
fn a_spec_that_no_agent_would_see_is_named_before_the_planner_is_paid() {
    let project = steerable();
    project.write("SPEC.md", "Write a file.");
    let refused = project.cohort(&["run", "Implement SPEC.md."]).expect(2);
    assert_says(refused.stderr, "SPEC.md, which is not committed");
    assert!(project.shared_lines("turns").is_empty());
}

#[test]
fn a_run_that_was_squash_merged_counts_as_landed() {
    for command in ["gc", "approve"] {
        let project = steerable();
        let file = project.plan(plan([writes("a", &[]), writes("b", &["a"])]));
        let status = project
            .cohort(&["run", "--yes", "--no-land", "--json", "--plan", &file])
            .expect(0)
            .json();
        let branch = status["integrationBranch"].as_str().unwrap();
        let squashed = project.sh(&format!(
            "git merge -q --squash {branch} >&2; git commit -qm Squash; git rev-parse HEAD"
        ));
        project.show(command);
        assert_eq!(project.status()["state"], "landed", "{command}");
        assert_eq!(project.git(&["rev-parse", "main"]), squashed);
    }
}

#[test]
fn a_follow_up_that_is_held_outlasts_the_move_onto_a_new_base() {
    let project = steerable();
    project.write("list", "base\n").commit("Add a list");
    to_the_landing(
        &project,
        plan([step("a", APPENDS, &[]), step("b", "touch b.txt", &["a"])]),
    );
    let asks = r#"test $COHORT_ATTEMPT = 2 && touch more.txt && echo '{"status": "question"}'"#;
    tell(&project, "b", &format!("$ {asks}"));
    project.resume().expect(3);
    project.write("list", "base\nmine\n").commit("Add my line");
    assert_eq!(lands(&project), "a done 1, b done 1");
    assert_eq!(project.sh("ls *.txt"), "b.txt\nmore.txt");
}

#[test]
fn a_red_commit_that_the_user_takes_back_no_longer_stops_the_run() {
    let project = steerable();
    project.commit("Configure");
    to_the_landing(&project, plan([writes("a", &[])]));
    project.sh("touch bad; git add bad; git commit -qm Break");
    assert_says(
        project.resume().expect(2).stderr,
        "already fails on the base",
    );
    project.sh("git reset -q --hard HEAD~");
    assert_eq!(lands(&project), "a done 1");
}

#[test]
fn the_suites_of_a_task_that_was_sent_back_still_judge_a_partial_landing() {
    let (project, mut a) = (steerable(), writes("a", &[]));
    project.suite("late", "test ! -e slow");
    a["checkSuites"] = json!(["late"]);
    project
        .run(plan([
            a,
            step("b", "touch slow", &["a"]),
            step("c", "touch bad", &["b"]),
        ]))
        .expect(1);
    tell(&project, "a", "$ touch bad");
    project.resume().expect(1);
    assert_eq!(
        project.mcp().call("run_wait", json!({}))["landing"]["sentBack"],
        json!(["a"])
    );
    assert_says(project.cohort(&["approve"]).expect(1).stderr, "late");
    assert_eq!(project.read("slow"), None);
}
