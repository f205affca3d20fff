//! Ctrl-C and its kin.

use cohort_testkit::{Background, Project, wait_until};
use insta::assert_snapshot;
use rustix::process::{Pid, Signal, kill_process};

use super::{
    WRITER, chain, project,
    pty::{Terminal, lasting},
    steady,
};

/// A project whose second task waits for `go`, and the path of its plan.
fn stalling() -> (Project, String) {
    let project = project(&format!(
        r#"[ "$COHORT_TASK_ID" = one ] || {{ touch "$SHARED/waiting"; await go; }}; {WRITER}"#
    ));
    let plan = project.plan(chain(&["one", "two"]));
    (project, plan)
}

fn resumes_with_only_what_is_left(project: &Project) {
    project.signal("go");
    let status = project.cohort(&["resume", "--json"]).expect(0).json();
    assert_eq!(
        (&status["landed"], &status["tasks"][1]["attempts"]),
        (&true.into(), &1.into())
    );
    assert_eq!(project.shared_lines("turns"), ["one", "two"]);
}

#[test]
fn ctrl_c_pauses_and_says_how_to_go_on() {
    let (project, plan) = stalling();
    let mut terminal = Terminal::start(project.cohort_command(&["run", "--yes", "--plan", &plan]));
    project.await_signal("waiting");
    terminal.expect("one: done").press("\x03");
    assert_snapshot!(steady(&project, &lasting(&terminal.finish(3))), @r"
    RUN
    TIME the plan ID is approved by --yes
    TIME one: done
    Pausing. Ctrl-C again leaves at once, and `cohort resume` goes on either way.

    RUN is paused
      Tasks     1 of 2 done, 1 stopped
      Cost      unknown
      Work      on cohort/integration/RUN, not landed

    Next
      cohort resume  # go on
    ");
    resumes_with_only_what_is_left(&project);
}

#[test]
fn sigterm_and_sighup_pause() {
    for signal in [Signal::TERM, Signal::HUP] {
        let (project, plan) = stalling();
        let mut run = project.start(&["run", "--yes", "--plan", &plan]);
        project.await_signal("waiting");
        kill_process(Pid::from_child(&run.0), signal).unwrap();
        assert_eq!(run.wait(), Some(3));
        assert_eq!(project.status()["state"], "paused");
        resumes_with_only_what_is_left(&project);
    }
}

#[test]
fn a_second_ctrl_c_does_not_wait_for_anything() {
    let (project, plan) = stalling();
    // Nobody reads this pipe and it is full, so the summary can never be printed.
    let (_reader, writer) = std::io::pipe().unwrap();
    let _filler = Background(
        project
            .command("yes")
            .stdout(writer.try_clone().unwrap())
            .spawn()
            .unwrap(),
    );
    let mut command = project.cohort_command(&["run", "--yes", "--json", "--plan", &plan]);
    let mut run = Background(
        command
            .stdout(writer)
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap(),
    );
    project.await_signal("waiting");
    kill_process(Pid::from_child(&run.0), Signal::INT).unwrap();
    wait_until("the pause", || project.status()["state"] == "paused");
    kill_process(Pid::from_child(&run.0), Signal::INT).unwrap();
    assert_eq!(run.wait(), Some(3));
    resumes_with_only_what_is_left(&project);
}

#[test]
fn a_run_under_nohup_outlives_its_terminal() {
    let (project, plan) = stalling();
    let mut nohup = project.command("nohup");
    nohup
        .arg(project.cohort_command(&[]).get_program())
        .args(["run", "--yes", "--plan", &plan]);
    let mut run = Background(
        nohup
            .stdout(std::process::Stdio::null())
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap(),
    );
    project.await_signal("waiting");
    kill_process(Pid::from_child(&run.0), Signal::HUP).unwrap();
    project.signal("go");
    assert_eq!(run.wait(), Some(0));
}
