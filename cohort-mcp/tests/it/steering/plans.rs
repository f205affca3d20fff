//! Changing what a run has to do, doing a task by hand, and taking a run back.

use super::*;

fn edit(project: &Project, sed: &str) -> Ran {
    let mut command = project.cohort_command(&["plan", "--edit"]);
    Ran::of(command.env("EDITOR", format!("sed -i.old '{sed}'")))
}

#[test]
fn nothing_of_a_dropped_task_or_its_dependents_lands_even_through_a_later_one() {
    let project = steerable();
    project.set(json!({"worker": {"maxConcurrent": 1}}));
    to_the_landing(&project, plan([writes("a", &[]), writes("b", &["a"])]));
    let slow = r#"touch c.txt "$SHARED/started"; await dropped"#;
    project
        .cohort(&["add", "--id", "c", &format!("Run:\n$ {slow}")])
        .expect(0);
    let mut run = project.start(&["resume", "--yes"]);
    project.await_signal("started");
    assert_says(project.show("drop --task a"), "Dropped a, b.");
    project.signal("dropped");
    assert_eq!(run.wait(), Some(0));
    assert_eq!(
        board(&project.status()),
        "a dropped 1, b dropped 1, c done 1"
    );
    assert_eq!(
        project.git(&["log", "--format=", "--name-only", "--", "*.txt"]),
        "c.txt"
    );
    assert!(project.has_kept("+++ b/a.txt"));
}

#[test]
fn work_that_needed_a_dropped_task_goes_back_to_its_agent() {
    let project = steerable();
    project.suite(
        "quick",
        "test ! -e b.txt || test -e a.txt || test -e own.txt",
    );
    to_the_landing(&project, plan([writes("a", &[])]));
    let b = "Run:\n$ touch b.txt; test -e a.txt || touch own.txt";
    project.cohort(&["add", "--id", "b", b]).expect(0);
    project.cohort(&["resume"]).expect(3);
    project
        .cohort(&["add", "--id", "c", "--after", "b", "Run:\n$ touch c.txt"])
        .expect(0);
    project.cohort(&["resume"]).expect(3);
    project.show("drop --task a");
    assert_eq!(lands(&project), "a dropped 1, b done 1, c done 1");
    assert_eq!(project.sh("ls *.txt"), "b.txt\nc.txt\nown.txt");
    assert_eq!(
        project.shared_lines("turns"),
        ["worker a", "worker b", "worker c", "worker b"]
    );
}

#[test]
fn a_printed_plan_is_a_plan_file_and_an_edit_changes_only_what_is_not_done() {
    let project = steerable();
    project
        .run(plan([writes("a", &[]), step("b", "touch bad", &["a"])]))
        .expect(1);
    let printed = project.cohort(&["plan"]).expect(0).stdout;
    assert_eq!(
        cohort_config::yaml::parse::<cohort_engine::Plan>(&printed, "the plan")
            .unwrap()
            .tasks
            .len(),
        2
    );
    let refused = edit(&project, "s/echo a/echo z/").expect(2).stderr;
    assert_says(&refused, "task a is done");
    assert_says(&refused, "Your version is kept in");
    edit(&project, "s/touch bad/rm bad; touch b.txt/").expect(0);
    assert_eq!(lands(&project), "a done 1, b done 2");
}

#[test]
fn a_persons_own_work_goes_through_the_gate_with_no_agent() {
    let (project, mut card) = (steerable(), step("a", "touch a.txt bad", &[]));
    card["fileOwnership"] = json!(["a.txt", "bad"]);
    project.set(json!({"review": {"default": ["correctness"]}}));
    project.run(plan([card])).expect(1);
    let folder = project.cohort(&["open", "--task", "a"]).expect(0).stdout;
    project.sh(&format!("cd {folder} rm bad; echo mine > other.txt"));
    assert_eq!(project.cohort(&["open", "--task", "a"]).stdout, folder);
    project.show("submit --task a");
    assert_says(
        project.cohort(&["submit", "--task", "a"]).expect(2).stderr,
        "no new change",
    );
    assert_eq!(lands(&project), "a done 1");
    assert_eq!(project.sh("ls *.txt"), "a.txt\nother.txt");
    assert_eq!(project.shared_lines("turns"), ["worker a", "reviewer a"]);
    project.show("gc");
    assert!(!std::path::Path::new(folder.trim()).exists());
}

#[test]
fn a_small_job_has_one_worker_one_review_and_one_question() {
    let project = steerable();
    project.set(json!({"review": {"default": ["correctness"]}}));
    let spec = project.shared("spec.md");
    std::fs::write(&spec, "\u{feff}Write a file\r\n$ touch a.txt\r\n").unwrap();
    let ran = project.cohort(&[
        "run",
        "--no-plan",
        "--json",
        "--file",
        spec.to_str().unwrap(),
    ]);
    assert_eq!(ran.expect(3).json()["state"], "awaiting_landing_approval");
    project.show("approve");
    assert_eq!(
        project.shared_lines("turns"),
        ["worker task", "reviewer task"]
    );
    assert_eq!(
        project.sh("git log -1 --format=%s; ls *.txt"),
        "Write a file\na.txt"
    );
}

#[test]
fn undo_is_a_checked_revert_that_keeps_later_work_and_happens_once() {
    let project = steerable();
    project.set(json!({"review": {"default": ["correctness"]}}));
    project
        .run(plan([
            writes("a", &[]),
            step("b", "mkdir tests; touch tests/b", &["a"]),
        ]))
        .expect(0);
    project.write("later.txt", "").commit("Go on");
    let turns = project.shared_lines("turns");
    assert_eq!(
        project.cohort(&["undo", "--json"]).expect(3).json()["state"],
        "awaiting_landing_approval"
    );
    project.show("undo --yes");
    assert_eq!(project.sh("git ls-files '*.txt' tests"), "later.txt");
    assert_eq!(project.shared_lines("turns"), turns);
    assert_says(
        project.cohort(&["undo", "--yes"]).expect(2).stderr,
        "already been taken back",
    );
    let runs = project.cohort(&["runs", "--json"]).expect(0).json();
    assert_eq!(runs.as_array().unwrap().len(), 2);
    assert_says(project.show("runs"), "Revert run");
}

#[test]
fn a_revert_that_fails_the_checks_does_not_land() {
    let project = steerable();
    project.suite("quick", "test ! -e later.txt || test -e a.txt");
    project.run(plan([writes("a", &[])])).expect(0);
    project.write("later.txt", "").commit("Use it");
    project.cohort(&["undo", "--yes"]).expect(1);
    assert_eq!(text(&project, "a.txt"), "a\n");
}

#[test]
fn a_dropped_tasks_own_suite_goes_with_it() {
    let (project, mut b) = (steerable(), step("b", "touch bad", &[]));
    b["checkSuites"] = json!(["has-b"]);
    let mut plan = plan([writes("a", &[]), b]);
    plan["suites"] = json!({"has-b": [{"name": "has-b", "command": "test -e b.txt"}]});
    project.run(plan).expect(1);
    project.show("drop --task b");
    assert_eq!(lands(&project), "a done 1, b dropped 1");
}

#[test]
fn a_second_submission_can_take_back_part_of_the_first() {
    let project = steerable();
    to_the_landing(&project, plan([writes("a", &[])]));
    let folder = project.cohort(&["open", "--task", "a"]).expect(0).stdout;
    for edit in [
        "echo one > a.txt; touch b.txt",
        "echo two > a.txt; rm b.txt",
    ] {
        project.sh(&format!("cd {folder} {edit}"));
        project.show("submit --task a");
        project.cohort(&["resume"]).expect(3);
    }
    project.show("approve");
    assert_eq!(project.sh("ls *.txt; cat a.txt"), "a.txt\ntwo");
    assert_eq!(project.shared_lines("turns"), ["worker a"]);
}

#[test]
fn a_small_job_that_fails_calls_no_planner() {
    let project = steerable();
    project.set(json!({"replan": {"maxIterations": 2}}));
    project
        .cohort(&["run", "--no-plan", "# Break it\n$ touch bad"])
        .expect(1);
    assert_eq!(project.shared_lines("turns"), ["worker task"]);
    assert_says(project.show("runs"), "  Break it");
}
