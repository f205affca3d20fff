//! One verb for a task in any state, and for the planner.

use super::*;
use crate::scenarios::files_in;

#[test]
fn a_working_agent_is_redirected_with_its_files_and_a_pending_one_gets_the_note() {
    let project = steerable();
    let slow = r#"test -e half || { touch half "$SHARED/started"; await never; }"#;
    let mut run = project.begin(plan([step("a", slow, &[]), writes("b", &["a"])]));
    project.await_signal("started");
    tell(&project, "b", "$ echo told > b.txt");
    tell(&project, "a", "$ echo told > a.txt");
    assert_eq!(run.wait(), Some(0));
    assert_eq!(board(&project.status()), "a done 1, b done 1");
    assert_eq!(project.sh("cat a.txt b.txt; ls half"), "told\ntold\nhalf");
    assert_eq!(prompt(&project, "worker.a").matches("echo told").count(), 1);
}

#[test]
fn a_note_stops_the_checks_of_the_commit_that_it_outdates() {
    let project = steerable();
    let waits = cohort_testkit::awaiting("never");
    let check = format!(r#"! grep -qs a a.txt || {{ touch "$SHARED/checking"; {waits}; }}"#);
    project.suite("quick", &check);
    let mut run = project.begin(plan([writes("a", &[])]));
    project.await_signal("checking");
    tell(&project, "a", "$ echo told > a.txt");
    assert_eq!(run.wait(), Some(0));
    assert_eq!(
        (board(&project.status()), text(&project, "a.txt")),
        ("a done 1".into(), "told\n".into())
    );
}

#[test]
fn a_failed_task_goes_back_with_the_hint_and_its_files() {
    let project = steerable();
    let failing = step(
        "a",
        "echo first >> a.txt; touch bad; echo 'I could not mend it'",
        &[],
    );
    let status = project
        .run(plan([failing, writes("b", &["a"])]))
        .expect(1)
        .json();
    assert_eq!(status["tasks"][0]["lastWords"], "I could not mend it");
    assert_says(
        project.show("status"),
        "Its agent says: I could not mend it",
    );
    tell(&project, "a", "$ rm bad");
    assert_eq!(lands(&project), "a done 1, b done 1");
    assert_eq!(text(&project, "a.txt"), "first\nfirst\n");
}

#[test]
fn a_held_task_is_refused_with_a_note() {
    let project = steerable();
    project.write("tests/limit", "5\n").commit("Add a test");
    script(&project, "reviewer", "echo 'No verdict.'");
    let status = project
        .run(plan([step("a", "rm -f tests/limit; touch a.txt", &[])]))
        .expect(3)
        .json();
    assert_eq!(status["state"], "held");
    tell(&project, "a", "$ mkdir -p tests; echo 5 > tests/limit");
    assert_eq!(lands(&project), "a done 1");
    assert_eq!(text(&project, "tests/limit"), "5\n");
}

#[test]
fn a_done_task_gets_a_follow_up_through_the_gate_and_the_old_approval_is_void() {
    let project = steerable();
    project.set(json!({"review": {"default": ["correctness"]}}));
    let before = to_the_landing(&project, plan([writes("a", &[]), writes("b", &["a"])]));
    tell(&project, "a", "$ echo better > a.txt");
    let subject = before["decision"]["subject"].as_str().unwrap();
    project.cohort(&["approve", "--subject", subject]).expect(2);
    assert_eq!(lands(&project), "a done 1, b done 1");
    assert_eq!(project.sh("cat a.txt b.txt"), "better\nb");
    assert_says(prompt(&project, "reviewer.a"), "$ echo better > a.txt");
}

#[test]
fn the_planner_revises_a_waiting_plan_and_adds_to_one_that_waits_to_land() {
    let project = steerable();
    reply(&project, "planner", plan([writes("a", &[])]));
    let first = project
        .cohort(&["run", "--json", "Write files"])
        .expect(3)
        .json();
    let mut revised = plan([writes("b", &[])]);
    revised["assumptions"] = json!(["b is a letter"]);
    reply(&project, "planner", revised);
    project.cohort(&["tell", "Make it b"]).expect(0);
    let shown = project.cohort(&["resume", "--json"]).expect(3);
    assert_says(&shown.stderr, "the plan assumes: b is a letter");
    assert_ne!(shown.json()["decision"], first["decision"]);
    assert_says(prompt(&project, "planner."), "Make it b");
    project.show("approve");
    assert_eq!(
        board(&project.cohort(&["resume", "--json"]).expect(3).json()),
        "b done 1"
    );

    reply(&project, "planner", plan([writes("c", &["b"])]));
    project.cohort(&["tell", "And c"]).expect(0);
    assert_eq!(lands(&project), "b done 1, c done 1");
    assert_eq!(project.sh("ls *.txt"), "b.txt\nc.txt");
}

#[test]
fn a_host_tells_adds_and_drops() {
    let project = steerable();
    to_the_landing(&project, plan([writes("a", &[]), writes("b", &[])]));
    let mut host = project.mcp();
    for call in [
        json!({"action": "drop", "taskId": "b"}),
        json!({"action": "add", "taskId": "c", "text": "$ cp a.txt c.txt", "dependsOn": ["a"]}),
        json!({"action": "tell", "taskId": "a", "text": "$ touch told.txt"}),
    ] {
        host.call("run_control", call);
    }
    assert_eq!(
        host.call("run_wait", json!({}))["state"],
        "awaiting_landing_approval"
    );
    assert_says(
        host.refused("run_control", json!({"action": "tell"})),
        "tell takes text",
    );
    host.call("approve", json!({}));
    assert_eq!(project.sh("ls *.txt"), "a.txt\nc.txt\ntold.txt");
}

#[test]
fn bad_input_exits_2_names_the_cause_and_changes_nothing() {
    let project = steerable();
    let before = to_the_landing(&project, plan([writes("a", &[])]));
    let huge = "x".repeat(100_000);
    let refuses =
        |args: &[&str], cause: &str| assert_says(project.cohort(args).expect(2).stderr, cause);
    refuses(&["tell", "--task", "z", "Hello"], "no task z");
    refuses(&["tell", "--task", "a", " "], "the note is empty");
    refuses(&["tell", &huge], "longer than 64 KiB");
    refuses(&["add", "--id", "a", "Again"], "duplicate id");
    refuses(&["add", "--id", "b", "--after", "b", "Wait"], "cycle");
    refuses(
        &["add", "--id", "b", "--after", "z", "Wait"],
        "unknown task z",
    );
    refuses(&["add", "--id", "b", ""], "prompt");
    refuses(&["drop", "--task", "z"], "no task z");
    refuses(&["submit", "--task", "a"], "has not been opened");
    refuses(&["undo"], "has not landed");
    assert_eq!(project.status(), before);
    project.show("approve");
    for args in [
        &["tell", "More"][..],
        &["add", "--id", "b", "More"],
        &["drop", "--task", "a"],
    ] {
        refuses(args, "has landed");
    }
}

#[test]
fn a_worker_cannot_steer_and_a_note_keeps_no_key() {
    let mut project = steerable();
    project
        .sandbox
        .set("SERVICE_API_KEY", "sk-live-0123456789abcdef0123");
    let cohort = project
        .cohort_command(&[])
        .get_program()
        .display()
        .to_string();
    let (home, tries) = (
        project.dir.display(),
        "'tell hello' 'add --id x hello' 'drop --task a'",
    );
    let each = format!(
        r#"for try in {tries}; do (cd {home}; {cohort} $try); echo $? >> "$SHARED/codes"; done"#
    );
    let status = to_the_landing(
        &project,
        plan([step("a", &format!("touch a.txt; {each}"), &[])]),
    );
    assert_eq!(
        (board(&status), project.shared_lines("codes").concat()),
        ("a done 1".into(), "222".into())
    );
    tell(&project, "a", "Use sk-live-0123456789abcdef0123");
    for file in files_in(&project.dir.join(".git/cohort")) {
        let content = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).into_owned();
        assert!(!content.contains("0123456789abcdef0123"), "{file:?}");
    }
}
