//! Limits hold when Cohort is stopped, and a small system does not trip them.

use std::{os::unix::process::CommandExt, process::Stdio, thread::sleep, time::Duration};

use cohort_testkit::{Background, awaiting, wait_until};
use rustix::process::{Pid, Signal, kill_process_group};

use super::*;

#[test]
#[cfg_attr(not(feature = "full-tests"), ignore = "slow")]
fn ctrl_z_stops_agents_and_checks_and_the_frozen_time_does_not_count() {
    const LIMIT: Duration = Duration::from_secs(6);
    let waits = |name: &str| {
        let (go, note) = (
            awaiting(&format!("go-{name}")),
            format!("\"$SHARED/{name}\""),
        );
        format!("sleep 600 & echo $! > {note}.new; mv {note}.new {note}; {go}")
    };
    let project = scripted(&format!("{}; touch a.txt", waits("agent")), "true");
    let check = format!("test ! -e a.txt || {{ {}; }}", waits("check"));
    let check = json!({"name": "waits", "command": check, "timeoutMs": LIMIT.as_millis() as u64});
    let minutes = LIMIT.as_secs_f64() / 60.0;
    project.configure(
        "orchestrator",
        json!({"worker": {"timeoutMinutes": minutes}, "checks": {"suites": {"quick": [check]}}}),
    );
    let mut command = run_after(&project, "exec", plan_of(["a"]));
    command
        .process_group(0)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut cohort = Background::start(&mut command);
    let group = Pid::from_child(&cohort.0);
    for name in ["agent", "check"] {
        project.await_signal(name);
        kill_process_group(group, Signal::TSTP).unwrap();
        let id = project.shared_lines(name).concat();
        wait_until("the tree to stop", || is_stopped(&project, &id));
        project.signal(&format!("go-{name}"));
        sleep(LIMIT);
        kill_process_group(group, Signal::CONT).unwrap();
    }
    assert_eq!(cohort.wait(), Some(0), "{:#}", project.status());
    assert_eq!(project.status()["tasks"][0]["attempts"], 1);
}

fn is_stopped(project: &Project, id: &str) -> bool {
    match fs::read_to_string(format!("/proc/{id}/stat")) {
        Ok(stat) => stat.contains(") T "),
        Err(_) => {
            let listed = Ran::of(project.command("ps").args(["-o", "stat=", "-p", id]));
            listed.stdout.trim().starts_with('T')
        }
    }
}

#[test]
#[cfg_attr(not(feature = "full-tests"), ignore = "slow")]
fn sixteen_agents_run_with_256_open_files() {
    let agent = r#"ulimit -n >> "$SHARED/limits"
        [ $(wc -l < "$SHARED/limits") -ge 16 ] && touch "$SHARED/all"
        await all; touch "$COHORT_TASK_ID""#;
    // The first sets the hard limit too.
    for limit in ["ulimit -n 256; exec", "ulimit -Sn 256; exec"] {
        let project = scripted(agent, "true");
        let slots = json!({"worker": {"maxConcurrent": 16}, "checks": {"maxConcurrent": 8}});
        project.configure("orchestrator", slots);
        let plan = plan_of((0..20).map(|number| format!("t{number}")));
        Ran::of(&mut run_after(&project, limit, plan)).expect(0);
        assert_eq!(project.shared_lines("limits"), ["256"; 20]);
    }
}
