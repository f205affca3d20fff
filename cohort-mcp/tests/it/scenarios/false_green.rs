//! Work that looks green and is not, and work that is green only alone.

use super::*;

/// The files on the integration branch.
fn integrated(project: &Project) -> String {
    let branch = project.status()["integrationBranch"].take();
    project.sh(&format!("git ls-tree --name-only {branch} | xargs"))
}

#[test]
fn nothing_is_integrated_while_its_check_runs_or_after_it_fails() {
    let check = format!(
        r#"[ -e a.txt ] || exit 0; touch "$SHARED/checking"; {}; exit 1"#,
        awaiting("looked")
    );
    let project = scripted(WRITE, &check);
    let run = project.begin(plan_of(["a"]));
    project.await_signal("checking");
    assert_eq!(integrated(&project), "README.md");
    project.signal("looked");
    assert_eq!(exit_code(run), Some(1));
    assert_eq!(integrated(&project), "README.md");
    assert_eq!(project.read("a.txt"), None);
}

/// A project whose tests are run by a script. Its reviewers never give a verdict.
fn tested(agent: &str) -> Project {
    let agent = format!("[ \"$COHORT_ROLE\" = reviewer ] && exit 0\n{agent}");
    let project = scripted(&agent, "sh check.sh");
    let test = "import unittest\nclass Test(unittest.TestCase):\n    def test_value(self):\n        assert open('value').read() == open('tests/expected').read()\n";
    project.write("check.sh", "python3 -m unittest discover -s tests\n");
    project.write("tests/test_value.py", test);
    project.write(
        "tests/test_more.py",
        test.replace("test_value", "test_more"),
    );
    project.sh("echo 1 | tee value > tests/expected");
    project.commit("Add tests");
    project
}

#[cfg(feature = "full-tests")]
#[test]
fn removing_or_skipping_a_test_or_forcing_the_script_holds_the_task() {
    let project = tested(
        r#"case $COHORT_TASK_ID in
          removes) rm tests/test_more.py ;;
          skips) sed -i 's/^    def/    @unittest.skip("later")\n&/' tests/test_value.py ;;
          forces) echo 'exit 0' >> check.sh ;;
        esac"#,
    );
    let before = project.git(&["rev-parse", "HEAD"]);
    let status = project
        .run(plan_of(["removes", "skips", "forces"]))
        .expect(3)
        .json();
    assert_eq!(
        board(&status),
        "removes blocked 1, skips blocked 1, forces blocked 1"
    );
    for (id, named) in [
        ("removes", "test_more"),
        ("skips", "test_value"),
        ("forces", "check.sh"),
    ] {
        assert_says(reason(&status, id), "its tests need a sign-off");
        assert_says(reason(&status, id), named);
    }
    assert_ne!(project.cohort(&["approve", "--task", "forces"]).code, 0);
    project.resume().expect(3);
    assert_eq!(
        project.git(&["rev-list", "--max-count=1", "--branches"]),
        before
    );
}

#[cfg(feature = "full-tests")]
#[test]
fn the_report_names_a_bent_test_and_a_toothless_one() {
    let project = tested(
        r#"case $COHORT_TASK_ID in
          fixture) echo 2 | tee value > tests/expected ;;
          toothless) echo new > feature; printf '    def test_feature(self):\n        pass\n' >> tests/test_more.py ;;
        esac"#,
    );
    let status = project
        .run(plan_of(["fixture", "toothless"]))
        .expect(3)
        .json();
    assert_eq!(board(&status), "fixture blocked 1, toothless blocked 2");
    let report = project.show("report");
    assert_says(&report, "tests fail on the new code");
    assert_says(&report, "its tests pass without it");
}

/// Has the tasks `a` and `b` start from the same commit.
const MEET: &str = r#"touch "$SHARED/$COHORT_TASK_ID"; await a; await b"#;

#[test]
fn of_two_changes_that_break_together_one_is_sent_back() {
    let agent = format!(
        r#"{MEET}
        [ "$COHORT_TASK_ID" = a ] && echo 'welcome() {{ :; }}' > lib.sh
        name=$(cut -d'(' -f1 lib.sh)
        [ "$COHORT_TASK_ID" = b ] && touch caller-b.sh
        for caller in caller-*.sh; do echo "$name" > "$caller"; done"#
    );
    let main = r#"set -e; . ./lib.sh; for caller in caller-*.sh; do . "./$caller"; done"#;
    let project = scripted(&agent, "sh main.sh");
    project.write("main.sh", main);
    project.write("lib.sh", "greet() { :; }\n");
    project
        .write("caller-main.sh", "greet\n")
        .commit("Add a function");
    let status = project.run(plan_of(["a", "b"])).expect(0).json();
    let board = board(&status);
    assert!(
        ["a done 1, b done 2", "a done 2, b done 1"].contains(&board.as_str()),
        "{board}"
    );
    assert_eq!(project.read("caller-b.sh").unwrap(), "welcome\n");
    for commit in ["main", "main^"] {
        project.git(&["switch", "--quiet", "--detach", commit]);
        project.sh("sh main.sh");
    }
}

#[test]
fn flaky_and_already_red_checks_are_labelled_and_cost_no_repair() {
    let project = scripted(WRITE, "true");
    let flaky = r#"rmdir "$SHARED/flip" || { mkdir "$SHARED/flip"; exit 1; }"#;
    project.set(json!({"checks": {"suites": {"quick": [
        {"name": "moody", "command": flaky, "retries": 1},
        {"name": "broken", "command": "false"},
    ]}}}));
    let mut plan = plan_of(["a"]);
    assert_says(
        output(project.run(plan.clone()).expect(2)),
        "broken already fails",
    );
    plan["redBase"] = json!("ignore");
    assert_eq!(board(&project.run(plan).expect(0).json()), "a done 1");
    let report = project.show("report");
    for (check, label) in [("moody", "flaky"), ("broken", "pre-existing")] {
        let is_labelled = |line: &str| line.contains(check) && line.contains(label);
        assert!(report.lines().any(is_labelled), "{report}");
    }
}

fn with_a_conflict(repair: &str) -> (Project, Ran) {
    let agent = format!(
        r#"{MEET}
        case $COHORT_TASK_ID-$COHORT_ATTEMPT in
          c-*) {WRITE} ;;
          *-1) echo "$COHORT_TASK_ID" > README.md ;;
          *) {repair} ;;
        esac"#
    );
    let project = scripted(&agent, "true");
    let ran = project.run(plan_of(["a", "b", "c"]));
    (project, ran)
}

#[test]
fn a_conflict_goes_back_to_its_agent_with_markers() {
    let (project, ran) = with_a_conflict("grep '<<<<<<<' README.md && echo both > README.md");
    ran.expect(0);
    assert_eq!(project.sh("cat README.md c.txt"), "both\nc");
}

#[test]
fn a_conflict_that_is_never_resolved_fails_one_task_and_spares_the_others() {
    let (project, ran) = with_a_conflict("true");
    let status = ran.expect(1).json();
    let (winner, loser) = match board(&status).as_str() {
        "a done 1, b failed 3, c done 1" => ("a", "b"),
        "a failed 3, b done 1, c done 1" => ("b", "a"),
        other => panic!("{other}"),
    };
    assert_says(
        reason(&status, loser),
        "conflict markers are left in README.md",
    );
    assert_eq!(project.read("c.txt"), None);
    project.cohort(&["approve", "--landing"]);
    assert_eq!(project.sh("cat README.md c.txt"), format!("{winner}\nc"));
}
