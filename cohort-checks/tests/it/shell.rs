use std::{fs, time::Duration};

use cohort_checks::{Check, CheckResult, EXCERPT_BYTES, ShellRunner, run_check};

use crate::{check, place};

async fn run(check: Check) -> CheckResult {
    run_check(&ShellRunner, &check, &place(&cohort_testkit::scratch()))
        .await
        .unwrap()
}

async fn is_running(pid: &str) -> bool {
    run(check(
        "probe",
        &format!("kill -0 {0} && ! grep -s ') Z ' /proc/{0}/stat", pid.trim()),
    ))
    .await
    .passed
}

async fn ends(pid: &str) {
    let ended = async {
        while is_running(pid).await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), ended)
        .await
        .unwrap();
}

#[tokio::test]
async fn input_is_closed_and_output_keeps_its_order() {
    let result = run(check(
        "mixed",
        r"cat; test -p /dev/stdin && echo piped; echo 1; echo 2 >&2; printf '$KEY=%s\377' $KEY",
    ))
    .await;
    assert_eq!(result.output_excerpt, "1\n2\n$KEY=s3cret\u{fffd}");
    assert!(result.passed && !result.truncated && !result.flaky);
}

#[tokio::test]
async fn the_excerpt_is_the_true_end_of_a_flood() {
    let result = run(check(
        "flood",
        "yes 'a line of noise' | head -n 2000000; echo why >&2",
    ))
    .await;
    let excerpt = &result.output_excerpt;
    assert!(result.truncated && (EXCERPT_BYTES - 16..=EXCERPT_BYTES).contains(&excerpt.len()));
    assert!(excerpt.starts_with("a line of noise\n") && excerpt.ends_with("noise\nwhy\n"));
}

#[tokio::test]
async fn a_background_child_neither_delays_nor_outlives_a_pass() {
    let result = run(check("server", "sleep 6000 & echo $!")).await;
    assert!(result.passed);
    ends(&result.output_excerpt).await;
}

#[tokio::test]
async fn a_syntax_error_is_shown() {
    let result = run(check("broken", "echo )")).await;
    assert!(!result.passed && result.output_excerpt.contains("yntax error"));
}

#[tokio::test]
async fn a_timeout_fails_whatever_the_command_then_does() {
    for command in [
        "trap 'exit 0' TERM; sleep 600 & wait",
        "exec sleep 600 >&- 2>&-",
        "yes",
    ] {
        let result = run(Check {
            timeout: Duration::from_millis(100),
            ..check("slow", command)
        })
        .await;
        assert_eq!(
            (result.passed, result.timed_out, result.exit_code),
            (false, true, None)
        );
    }
}

#[tokio::test]
async fn a_crash_is_no_timeout() {
    let result = run(Check {
        timeout: Duration::MAX,
        ..check("crash", "kill -9 $$")
    })
    .await;
    assert_eq!(
        (result.passed, result.timed_out, result.exit_code),
        (false, false, None)
    );
}

#[tokio::test]
async fn dropping_the_future_ends_the_command() {
    let folder = cohort_testkit::scratch();
    let (check, place) = (
        check("long", "echo $$ > new; mv new pid; exec sleep 600"),
        place(&folder),
    );
    let pause = || tokio::time::sleep(Duration::from_millis(10));
    let started = async {
        loop {
            match fs::read_to_string(folder.path().join("pid")) {
                Ok(pid) => break pid,
                Err(_) => pause().await,
            }
        }
    };
    let pid = tokio::select! {
        result = run_check(&ShellRunner, &check, &place) => panic!("it ended: {result:?}"),
        pid = started => pid,
    };
    ends(&pid).await;
}

#[tokio::test]
async fn only_failing_to_start_is_an_error() {
    assert_eq!(
        run(check("typo", "no-such-program")).await.exit_code,
        Some(127)
    );

    let mut place = place(&cohort_testkit::scratch());
    place.directory = "/no/such".into();
    let error = run_check(&ShellRunner, &check("lint", "true"), &place)
        .await
        .unwrap_err();
    insta::assert_snapshot!(error, @"check `lint` could not be run: cannot start `/bin/sh`: there is no folder /no/such");
    assert!(!format!("{place:?}").contains("s3cret"));
}
