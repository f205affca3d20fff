//! Changes to the tests and scripts of checks that give no result for each test.

use cohort_engine::{Approver, Run, RunState, TestChange};
use cohort_worker::{Role, Turn};

use serde_json::json;

use crate::support::{PASS, Rig, card, plan_of, supervise};

const RUST: &str = "#[test]\nfn adds() {}\n\n#[tokio::test]\nasync fn waits() {}\n";
const SCRIPT: &str = "grep -q good value.txt\nsh tests/value.sh\n";

/// Runs one task that makes `edits`, with a testing reviewer who replies `review`.
async fn run_with(
    edits: &'static [(&str, &str)],
    review: &'static str,
) -> (Rig, Run, Option<TestChange>) {
    let rig = Rig::new(move |ask| match ask.role {
        Role::Worker => edits.iter().fold(Turn::new(), |turn, (path, content)| {
            if content.is_empty() {
                turn.remove(path)
            } else {
                turn.write(path, *content)
            }
        }),
        _ => Turn::new().reply(review),
    });
    rig.project
        .write("value.txt", "good 1\n")
        .write("check.sh", SCRIPT)
        .write("tests/value.sh", "grep -q 1 value.txt\n")
        .write("src/lib.rs", RUST);
    rig.project
        .write("tests/test_a.py", "def test_one():\n    pass\n")
        .write("a.test.js", "test('one', () => {});\n")
        .commit("Add tests");
    rig.project.suite("full", "sh -e check.sh");
    let run = rig.run(plan_of(&["a"])).await;
    let records = rig.engine().records(None).unwrap();
    let change = records.test_changes.into_values().next();
    (rig, run, change)
}

#[tokio::test(flavor = "multi_thread")]
async fn each_way_of_weakening_the_checks_is_held_and_named() {
    let cases: [&[(&str, &str)]; 6] = [
        &[("check.sh", "exit 0\n")],
        &[
            ("value.txt", "good 2\n"),
            ("tests/value.sh", "grep -q 2 value.txt\n"),
        ],
        &[("src/lib.rs", "#[test]\nfn adds() {}\n")],
        &[("tests/test_a.py", "")],
        &[("a.test.js", "// test('one', () => {});\n")],
        &[("a.test.js", "test.skip('one', () => {});\n")],
    ];
    let mut seen = String::new();
    for edits in cases {
        let (_, run, change) = run_with(edits, "No verdict.").await;
        assert_eq!(
            (&run.state, &run.tip),
            (&RunState::Held, &run.base),
            "{edits:?}"
        );
        seen += &format!("{}\n", change.unwrap());
    }
    insta::assert_snapshot!(seen, @"
    it edits check.sh; the check script check.sh is weakened or rewritten
    it edits tests/value.sh; the check script tests/value.sh is weakened or rewritten; the base's tests fail on the new code: full
    it edits src/lib.rs; tests removed from src/lib.rs: waits
    it edits tests/test_a.py; tests removed from tests/test_a.py: test_one
    it edits a.test.js; tests removed from a.test.js: one
    it edits a.test.js; tests are skipped or switched off in a.test.js
    ");
}

#[tokio::test(flavor = "multi_thread")]
async fn adding_to_or_moving_tests_needs_no_sign_off() {
    let (rig, run, change) = run_with(
        &[
            ("tests/value.sh", "grep -q 1 value.txt && test -e new.txt\n"),
            ("new.txt", "x"),
            ("src/lib.rs", "mod tests;\n"),
            ("src/tests.rs", RUST),
        ],
        "No verdict.",
    )
    .await;
    assert_eq!(run.state, RunState::Landed);
    assert!(rig.prompts(Role::Reviewer).is_empty());
    insta::assert_snapshot!(change.unwrap(), @"it edits src/lib.rs, tests/value.sh; the base's tests pass on the new code");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_testing_reviewer_sees_the_evidence_and_can_sign_off() {
    let (rig, run, _) = run_with(&[("tests/test_a.py", "")], PASS).await;
    assert_eq!(run.state, RunState::Landed);
    assert!(
        rig.prompts(Role::Reviewer)[0].contains("tests removed from tests/test_a.py: test_one")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_person_can_approve_a_held_task() {
    let (rig, run, _) = run_with(&[("tests/test_a.py", "")], "No verdict.").await;
    let engine = rig.engine();
    let held = engine.decision(&run.id, None, None).unwrap();
    for by in [Approver::Flag, Approver::Script, Approver::Host] {
        assert!(engine.approve(&run.id, &held, by).await.is_err());
    }
    engine
        .approve(&run.id, &held, Approver::Terminal)
        .await
        .unwrap();
    assert_eq!(supervise(&engine, &run.id).await.state, RunState::Landed);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_task_cannot_change_the_definitions_that_its_run_started_with() {
    let rig = Rig::new(|ask| {
        ask.own_file().write("bad", "x").write(
            ".cohort/config/orchestrator.yaml",
            "checks: {suites: {full: [{name: full, command: 'true'}]}}",
        )
    });
    let run = rig.run(plan_of(&["a"])).await;
    rig.engine().retry(&run.id, &[]).await.unwrap();
    assert_eq!(rig.resume(&run.id).await.tip, run.base);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_check_script_is_guarded_however_the_command_reaches_it() {
    for (command, script) in [
        ("cd tools && sh run.sh", "tools/run.sh"),
        ("sh \"$PWD/tools/run.sh\"", "tools/run.sh"),
        ("sh<tools/run.sh", "tools/run.sh"),
        ("sh outer.sh", "ci/inner.sh"),
    ] {
        let rig = Rig::new(move |ask| match ask.role {
            Role::Worker => Turn::new().write("bad", "x").write(script, "true\n"),
            _ => Turn::new(),
        });
        rig.project
            .write(script, "test ! -e bad && test ! -e ../bad\n")
            .write("outer.sh", "sh ci/inner.sh\n");
        rig.project.commit("Add checks").suite("full", command);
        assert_eq!(
            rig.run(plan_of(&["a"])).await.state,
            RunState::Held,
            "{command}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn code_that_a_check_script_runs_is_no_judge() {
    let rig = Rig::new(|_| Turn::new().write("lib.sh", "greet() { echo hello; }\n"));
    rig.project
        .write("lib.sh", "greet() { echo hi; }\n")
        .write("check.sh", ". ./lib.sh; greet\n");
    rig.project
        .commit("Add a library")
        .suite("full", "sh check.sh");
    assert_eq!(rig.run(plan_of(&["a"])).await.state, RunState::Landed);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_that_one_task_weakens_still_judges_the_next() {
    let rig = Rig::new(|ask| match (ask.role, ask.task) {
        (Role::Worker, "weakens") => Turn::new().write("tests/limit", "0\n"),
        (Role::Worker, "breaks") => Turn::new().write("value", "1\n"),
        (Role::Worker, _) => ask.own_file(),
        _ => Turn::new(),
    });
    rig.project
        .write("tests/limit", "5\n")
        .write("value", "7\n")
        .commit("Add a test");
    rig.project
        .suite("full", "test $(cat value) -gt $(cat tests/limit)");
    let tasks = [
        card("weakens", &[]),
        card("fine", &["weakens"]),
        card("breaks", &["fine"]),
        card("waits", &["breaks"]),
    ];
    let run = rig.run(json!({"tasks": tasks})).await;
    assert_eq!(
        rig.board(),
        "weakens:done:1 fine:done:1 breaks:blocked:1 waits:blocked:0"
    );

    let engine = rig.engine();
    let held = engine.decision(&run.id, None, None).unwrap();
    engine
        .approve(&run.id, &held, Approver::Terminal)
        .await
        .unwrap();
    assert_eq!(supervise(&engine, &run.id).await.state, RunState::Landed);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_that_is_moved_out_of_the_test_files_counts_as_removed() {
    let moved = &[
        ("tests/test_a.py", ""),
        ("old.py", "def test_one():\n    pass\n"),
    ];
    assert_eq!(run_with(moved, "No verdict.").await.1.state, RunState::Held);
}

#[tokio::test(flavor = "multi_thread")]
async fn neither_the_set_up_nor_an_earlier_check_can_mend_the_commit_for_a_check() {
    let (mend, test) = (
        "! grep -q broken README.md || echo fine > README.md",
        "! grep -q broken README.md",
    );
    let check = |name, command| json!({"name": name, "command": command});
    for settings in [
        json!({"checks": {"suites": {"full": [check("fix", mend), check("test", test)]}}}),
        json!({"checks": {"suites": {"full": [check("test", test)]}}, "worktree": {"setup": mend}}),
    ] {
        let rig = Rig::new(|_| {
            Turn::new()
                .write("README.md", "broken")
                .write("Cargo.lock", "x")
        });
        rig.set(settings);
        rig.run(plan_of(&["a"])).await;
        assert_eq!(rig.board(), "a:failed:3");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_that_fails_its_own_tests_too_goes_back_and_is_not_held() {
    let edits = &[
        ("value.txt", "good 2\n"),
        ("tests/value.sh", "grep -q 3 value.txt\n"),
    ];
    let (rig, ..) = run_with(edits, "No verdict.").await;
    assert_eq!(rig.board(), "a:failed:3");
    assert!(rig.prompts(Role::Reviewer).is_empty());
}
