//! A runner that Cohort does not know, which writes JUnit XML.

use super::*;

/// It exits with 0 whatever its cases say. `finish` is the product's, and can spoil the report.
const RUNNER: &str = r#"[ -e idle ] && exit
mkdir -p out
{ echo '<testsuite>'
  for case in tests/*; do
    echo "<testcase classname='words' name='${case#*/}'>"
    grep -qf "$case" words || echo '<failure message="a word is missing"/>'
    echo '</testcase>'
  done
  echo '</testsuite>'
} > out/report.xml
. ./finish
"#;

fn words(suite: &str) -> Project {
    let project = project_of(&[
        (".gitignore", "out\n"),
        ("runner", RUNNER),
        ("finish", "true\n"),
        ("words", "apple\npear\n"),
        ("tests/apple", "apple\n"),
        ("tests/pear", "pear\n"),
    ]);
    let check = json!({"name": "words", "command": "sh runner", "results": "out/*.xml"});
    project.set(json!({"checks": {"suites": {suite: [check]}}}));
    project
}

const ADDS: &str = "echo plum | tee -a words > tests/plum";

#[test]
fn each_task_gets_its_proof() {
    let status = run(
        &words("quick"),
        &[ADDS, "echo fig >> words", "echo More. >> README.md"],
    );
    assert_eq!(proofs(&status), [PROVEN, "no tests", NO_CODE]);
    let names = [0, 1, 2].map(|index| &status["tasks"][index]["proof"]);
    assert_eq!(names, ["proven", "untested", "not_needed"]);
}

#[test]
fn results_that_are_red_missing_stale_or_cut_short_fail_the_check() {
    for (script, told) in [
        ("sed -i /pear/d words", "words::pear: a word is missing"),
        ("echo 'rm out/*' > finish", "On the base it ran 2 tests"),
        ("touch idle", "On the base it ran 2 tests"),
        (
            "echo 'truncate -s 60 out/*' > finish",
            "On the base it ran 2 tests",
        ),
    ] {
        let project = words("quick");
        project.set(json!({"worker": {"maxRepairs": 1}}));
        let status = run(
            &project,
            &[&format!("{script}; echo $COHORT_ATTEMPT > turn")],
        );
        assert_eq!(board(&status), "t0 failed 2", "{script}");
        assert_says(prompt(&project, "worker.t0.2"), told);
    }
}

#[test]
fn unproven_work_goes_back_once_and_then_needs_a_sign_off() {
    let project = words("quick");
    project.set(json!({"worker": {"maxRepairs": 3}}));
    let status = run(&project, &["echo fig >> words; echo app > tests/start"]);
    assert_eq!(board(&status), "t0 blocked 2");
    for name in ["worker.t0.2", "reviewer.t0.2"] {
        assert_says(prompt(&project, name), "its tests pass without it");
    }
    assert_eq!(status["tasks"][0]["proof"], "unproven");
}

#[test]
fn a_suite_that_only_the_landing_runs_keeps_its_old_tests() {
    let project = words("last");
    project
        .suite("quick", "true")
        .set(json!({"checks": {"usage": {"regression": "last"}}}));
    let scripts = [
        "echo p > tests/pear",
        "sed -i /pear/d words",
        "echo More. >> README.md",
    ];
    assert_held(&project, &scripts, "fail on the new code: words::pear");
}

#[test]
fn a_manual_worker_gets_its_proof_and_cannot_drop_a_test() {
    let project = words("full");
    project.suite("quick", "true").without_gates();
    let mut client = project.mcp();
    let mut verify = |task: &str, script: &str| {
        fs::write(project.shared(&format!("{task}.sh")), script).unwrap();
        let worker = client.call("spawn_worker", json!({"taskId": task, "prompt": "Go on."}));
        client.await_worker(&worker["workerId"]);
        client.call("verify_worker", json!({"workerId": worker["workerId"]}))
    };
    assert_eq!(verify("adds", ADDS)["proof"], "proven");
    let dropped = verify("drops", "rm tests/pear");
    assert_says(&dropped["judgeChange"], "no longer run: words::pear");
    let merge = json!({"workerId": dropped["workerId"], "action": "merge"});
    let (Ok(reply) | Err(reply)) = client.try_call("finalize_worker", merge);
    assert_says(reply, "need a sign-off");
}
