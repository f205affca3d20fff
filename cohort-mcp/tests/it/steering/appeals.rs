//! What an agent may say in place of doing as it was asked.

use super::*;

/// A card whose agent says this in its first turn, and runs `later` in any other.
fn appeals(id: &str, appeal: Value, later: &str) -> Value {
    let script = format!("if [ $COHORT_ATTEMPT = 1 ]; then echo '{appeal}'; else {later}; fi");
    step(id, &script, &[])
}

fn needs_b(id: &str) -> Value {
    let appeal = json!({"status": "needs_files", "note": "One line", "files": ["b.txt"]});
    let mut card = appeals(id, appeal, "echo a >> b.txt");
    card["fileOwnership"] = json!(["a.txt"]);
    card
}

#[test]
fn a_question_holds_its_task_alone_until_it_is_answered() {
    let project = steerable();
    let asks = appeals(
        "a",
        json!({"status": "question", "note": "Tabs or spaces?"}),
        ":",
    );
    let status = project.run(plan([asks, writes("b", &[])])).expect(3).json();
    assert_eq!(
        (board(&status), reason(&status, "a")),
        ("a blocked 1, b done 1".into(), "Tabs or spaces?")
    );
    assert_says(project.show("status"), r#"cohort tell --task a "TEXT""#);
    assert_eq!(project.resume().expect(3).json()["state"], "held");
    tell(&project, "a", "$ echo tabs > a.txt");
    assert_eq!(lands(&project), "a done 1, b done 1");
    assert_eq!(project.shared_lines("turns").len(), 3);
    assert_says(
        project.show("logs a"),
        "starts a turn that costs no attempt",
    );
}

#[test]
fn no_change_is_done_with_no_commit_only_if_someone_agrees() {
    let idle = || {
        appeals(
            "a",
            json!({"status": "no_change", "note": "It is there"}),
            "touch a.txt",
        )
    };
    let tasks = || plan([idle(), writes("b", &["a"])]);
    let commits = |project: &Project| project.git(&["log", "--format=%s", "--grep=^Cohort-Task"]);

    let reviewed = steerable();
    reviewed.set(json!({"review": {"default": ["correctness"]}}));
    assert_eq!(
        board(&reviewed.run(tasks()).expect(0).json()),
        "a done 1, b done 1"
    );
    assert_says(prompt(&reviewed, "reviewer.a"), "It is there");
    assert_eq!(commits(&reviewed), "b");

    let alone = steerable();
    assert_says(
        reason(&alone.run(tasks()).expect(3).json(), "a"),
        "It is there",
    );
    alone.show("approve --task a");
    assert_eq!(
        (lands(&alone), commits(&alone)),
        ("a done 1, b done 1".into(), "b".into())
    );

    let doubted = steerable();
    doubted.set(json!({"review": {"default": ["correctness"]}}));
    reply(
        &doubted,
        "reviewer",
        json!({"verdict": "revise", "findings": [{"severity": "major", "note": "It is not there"}]}),
    );
    assert_says(
        reason(&doubted.run(tasks()).expect(1).json(), "a"),
        "It is not there",
    );
}

#[test]
fn a_run_in_which_nothing_needed_changing_finishes() {
    let project = steerable();
    project.set(json!({"review": {"default": ["correctness"]}}));
    let idle = appeals(
        "a",
        json!({"status": "no_change", "note": "It is there"}),
        ":",
    );
    assert_eq!(
        project.run(plan([idle])).expect(0).json()["state"],
        "finished"
    );
}

#[test]
fn files_that_the_planner_left_out_are_granted_unless_another_task_owns_them() {
    let project = steerable();
    project.set(json!({"review": {"default": ["correctness"]}}));
    reply(&project, "planner", plan([needs_b("a")]));
    let run = |project: &Project| project.cohort(&["run", "--yes", "--json", "Write files"]);
    assert_eq!(board(&run(&project).expect(0).json()), "a done 1");
    assert_says(
        prompt(&project, "reviewer.a"),
        "the task was given after it started",
    );

    let (project, mut owner) = (steerable(), writes("b", &["a"]));
    owner["fileOwnership"] = json!(["b.txt"]);
    reply(&project, "planner", plan([needs_b("a"), owner]));
    assert_says(
        reason(&run(&project).expect(3).json(), "a"),
        "asks for b.txt: One line",
    );
}

#[test]
fn files_that_a_person_left_out_wait_for_that_person() {
    let project = steerable();
    project.run(plan([needs_b("a")])).expect(3);
    project.show("approve --task a");
    assert_eq!(
        (lands(&project), text(&project, "b.txt")),
        ("a done 1".into(), "a\n".into())
    );
}

#[test]
fn the_planners_question_reaches_the_user_and_the_answer_the_planner() {
    let project = steerable();
    reply(
        &project,
        "planner",
        json!({"status": "question", "note": "Which letter?"}),
    );
    let status = project
        .cohort(&["run", "--yes", "--json", "Write a file"])
        .expect(3)
        .json();
    assert_eq!(status["reason"], "Which letter?");
    project.resume().expect(3);
    assert_eq!(project.shared_lines("turns").len(), 1);
    reply(&project, "planner", plan([writes("a", &[])]));
    project.cohort(&["tell", "The first"]).expect(0);
    assert_eq!(lands(&project), "a done 1");
    assert_says(prompt(&project, "planner."), "The first");
}
