//! How checks are found, how they run, and what is told of them.

use cohort_testkit::{Ran, wait_until};
use serde_json::json;

use super::host::*;

#[cfg(feature = "full-tests")]
#[test]
fn a_python_project_is_checked_by_its_own_tests() {
    let project = gated_project();
    let test = "import unittest, calc\n\nclass Sums(unittest.TestCase):\n    def test_two(self):\n        self.assertEqual(calc.two, 2)\n";
    project
        .without_gates()
        .write("pyproject.toml", "[project]\nname = 'calc'\n")
        .write("calc.py", "two = 2\n")
        .write("tests/test_calc.py", test)
        .commit("Add code");
    let mut host = project.mcp();
    let (bad, good) = (card("bad", "echo two = 3 > calc.py"), writer("good"));
    host.submit(&[&bad, &good]);
    let batch = host.next_batch();
    let worker = host.work(&bad);
    host.call(
        "verify_worker",
        json!({"workerId": worker, "command": "true"}),
    );
    host.verified(&good);

    let integration = host.integrate(&batch);

    assert_eq!(
        each(&integration["merges"], "outcome"),
        ["skipped", "merged"]
    );
    assert_names(&integration["regressionCheck"], &["unittest", "3 != 2"]);
}

#[cfg(feature = "full-tests")]
#[test]
fn a_node_project_has_its_ignored_packages_installed_for_the_checks() {
    let project = gated_project();
    let package = json!({"scripts": {"test": "judge"}, "devDependencies": {"judge": "file:judge"}});
    project
        .without_gates()
        .write(".gitignore", "node_modules\n")
        .write("package.json", package.to_string())
        .write(
            "judge/package.json",
            r#"{"name": "judge", "version": "1.0.0", "bin": "judge.js"}"#,
        )
        .write(
            "judge/judge.js",
            "#!/usr/bin/env node\nrequire('fs').statSync('a.txt');\n",
        );
    Ran::of(project.command("chmod").args(["+x", "judge/judge.js"])).expect(0);
    project.commit("Add code");
    let mut host = project.mcp();
    let a = writer("a");
    host.submit(&[&a]);
    let batch = host.next_batch();
    host.verified(&a);

    let integration = host.integrate(&batch);

    assert_eq!(integration["allPassed"], true, "{integration:#}");
    assert_eq!(
        each(&integration["regressionCheck"]["checks"], "name"),
        ["test"]
    );
}

#[test]
fn a_file_that_the_verify_command_leaves_is_not_merged() {
    let project = project();
    let mut host = project.mcp();
    let worker = host.work(&card("a", "echo a > a.txt"));

    host.call(
        "verify_worker",
        json!({"workerId": worker, "command": "touch coverage.txt"}),
    );
    host.merge(&worker);

    assert_eq!(texts_on(&project, "main"), ["a.txt"]);
}

#[test]
fn with_no_suite_the_merged_files_are_checked_by_the_verify_command() {
    let project = gated_project();
    project.without_gates();
    let mut host = project.mcp();
    let (a, b) = (host.work(&writer("a")), host.work(&writer("b")));
    for (worker, command) in [(&a, "test -e a.txt"), (&b, "test ! -e a.txt")] {
        let verification = host.call(
            "verify_worker",
            json!({"workerId": worker, "command": command}),
        );
        assert_eq!(verification["passed"], true);
    }

    host.merge(&a);
    host.refused("finalize_worker", finalizing(&b, "merge"));

    assert_eq!(texts_on(&project, "main"), ["a.txt"]);
}

#[test]
fn a_failed_verification_returns_and_stores_its_output() {
    let project = project();
    let mut host = project.mcp();
    let worker = host.work(&writer("a"));

    let command = "echo expected $((6 * 7)) >&2; exit 3";
    let verification = host.call(
        "verify_worker",
        json!({"workerId": worker, "command": command}),
    );

    assert_names(&verification, &["expected 42"]);
    host.close();
    let log = project
        .mcp()
        .call("stream_worker_log", json!({"workerId": worker}));
    assert_names(&log, &["expected 42"]);
}

#[test]
fn a_flood_of_output_gives_its_real_end_marked_as_cut() {
    let project = project();
    project.suite(
        "loud",
        "yes noise | head -c 50000000; echo the last error >&2; exit 1",
    );

    let suite = project
        .mcp()
        .call("run_check_suite", json!({"suiteName": "loud"}));

    let check = &suite["checks"][0];
    assert!(
        text(&check["outputExcerpt"]).ends_with("the last error\n"),
        "{check}"
    );
    assert!(text(&check["outputExcerpt"]).len() <= 4_000);
    assert_eq!(check["truncated"], true);
}

#[test]
fn a_check_that_reads_its_input_or_leaves_children_passes_and_leaves_nothing() {
    let project = project();
    let mut host = project.mcp();
    let worker = host.work(&writer("a"));
    let command = "cat; sleep 900 & echo $! >> $SHARED/children; \
                   setsid sh -c 'echo $$ >> $SHARED/children; touch $SHARED/detached; exec sleep 900' & \
                   until [ -e $SHARED/detached ]; do sleep 0.05; done";

    let verification = host.call(
        "verify_worker",
        json!({"workerId": worker, "command": command, "timeoutMs": 120_000}),
    );

    assert_eq!(verification["passed"], true, "{verification:#}");
    let children = project.shared_lines("children");
    assert_eq!(children.len(), 2);
    for child in children {
        let probe = format!("kill -0 {child}");
        wait_until("the child to end", || {
            Ran::of(project.command("sh").args(["-c", &probe])).code != 0
        });
    }
}

#[test]
fn an_empty_suite_is_no_pass() {
    let project = project();
    project.configure(
        "orchestrator",
        json!({"checks": {"suites": {"hollow": []}}}),
    );
    let mut host = project.mcp();
    let a = writer("a");
    host.submit(&[&a]);
    let batch = host.next_batch();
    host.verified(&a);

    let suite = host.call("run_check_suite", json!({"suiteName": "hollow"}));
    let integration = host.refused(
        "integrate_batch",
        json!({"batchId": batch["batchId"], "regressionSuite": "hollow"}),
    );

    assert_eq!(suite["passed"], false);
    assert_names(&integration["error"], &["hollow", "no checks"]);
}
