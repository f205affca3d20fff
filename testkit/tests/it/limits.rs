//! Nothing waits for ever.

use std::{env, process::Stdio, thread};

use cohort_testkit::{Background, Project, Ran, Sandbox, awaiting};

/// Runs the test `name` again with a patience of one second, and gives its
/// output. In that second process, runs `body`.
fn impatiently(name: &str, body: impl FnOnce(Sandbox)) -> Option<Ran> {
    let sandbox = Sandbox::without_provider();
    if env::var_os("IS_RERUN").is_some() {
        body(sandbox);
        return None;
    }
    let mut rerun = sandbox.command(env::current_exe().unwrap());
    // With one thread the harness would run the test on `main`, and its name would be lost.
    rerun.args([name, "--test-threads=2"]).env("IS_RERUN", "1");
    Some(Ran::of(rerun.env("COHORT_TEST_PATIENCE", "1")))
}

#[test]
fn a_command_that_does_not_end_fails_its_test() {
    let hang = |sandbox: Sandbox| drop(Ran::of(sandbox.command("sleep").arg("9000")));
    if let Some(ran) = impatiently("a_command_that_does_not_end", hang) {
        let said = ran.expect(101).stdout;
        assert!(said.contains(r#"gave up waiting for: "sleep""#), "{said}");
    }
}

#[test]
fn a_test_that_is_stuck_is_named() {
    let hang = |_sandbox| loop {
        thread::park();
    };
    if let Some(ran) = impatiently("a_test_that_is_stuck", hang) {
        let said = ran.expect(101).stderr;
        assert!(said.contains("stuck_is_named has not ended"), "{said}");
    }
}

#[test]
fn a_script_does_not_wait_for_a_test_that_is_over() {
    let project = Project::new(Sandbox::without_provider(), "");
    let script = format!(r#"touch "$SHARED/begun"; {}"#, awaiting("never"));
    let mut shell = project.command("sh");
    let mut script = Background::start(shell.args(["-c", &script]).stderr(Stdio::null()));
    project.await_signal("begun");
    drop(project);
    assert_eq!(script.wait(), Some(124));
}
