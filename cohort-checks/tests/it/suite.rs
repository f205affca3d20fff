use cohort_checks::{Check, ShellRunner, Suite, SuiteResult, run_check, run_suite};
use serde_json::json;

use crate::{check, place};

#[tokio::test]
async fn every_check_runs_in_order() {
    let folder = cohort_testkit::scratch();
    let checks = vec![
        check("first", "echo hi > note; exit 2"),
        check("second", "cat note"),
    ];
    let suite = Suite {
        name: "quick".into(),
        checks,
    };
    let result = run_suite(&ShellRunner, &suite, &place(&folder))
        .await
        .unwrap();

    let [first, second] = [0, 1].map(|index| result.checks[index].duration_ms);
    let wire = json!({
        "suiteName": "quick",
        "passed": false,
        "checks": [
            {"name": "first", "passed": false, "exitCode": 2, "timedOut": false,
             "durationMs": first, "outputExcerpt": "", "truncated": false, "flaky": false},
            {"name": "second", "passed": true, "exitCode": 0, "timedOut": false,
             "durationMs": second, "outputExcerpt": "hi\n", "truncated": false, "flaky": false},
        ],
        "failed": ["first"],
        "durationMs": first + second,
    });
    assert_eq!(json!(result), wire);
    assert_eq!(serde_json::from_value::<SuiteResult>(wire).unwrap(), result);
}

#[test]
fn an_empty_suite_is_no_pass() {
    assert!(!SuiteResult::new("empty".into(), Vec::new()).passed);
}

#[tokio::test]
async fn a_pass_on_retry_is_flaky_and_ends_the_retries() {
    let third_time_lucky = "printf . >> tries; cat tries; test $(cat tries) = ...";
    for (retries, passed, tries) in [(0, false, "."), (1, false, ".."), (9, true, "...")] {
        let folder = cohort_testkit::scratch();
        let check = Check {
            retries,
            ..check("moody", third_time_lucky)
        };
        let result = run_check(&ShellRunner, &check, &place(&folder))
            .await
            .unwrap();
        assert_eq!(
            (result.passed, result.flaky, &*result.output_excerpt),
            (passed, passed, tries)
        );
    }
}
