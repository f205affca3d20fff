//! Caps on agents, checks, disk, time and plans.

use super::*;

/// Notes how many of its kind are alive, itself included.
fn counted(kind: &str) -> String {
    format!(
        r#"mkdir -p "$SHARED/{kind}/$$"; ls "$SHARED/{kind}" | wc -l >> "$SHARED/{kind}.counts"
        sleep 0.05; rmdir "$SHARED/{kind}/$$"; mkdir -p build; touch build/output"#
    )
}

#[test]
fn two_runs_share_the_caps_and_disk_use_follows_them() {
    let agent = format!(
        "touch \"$SHARED/started\"; await both\n{}; {WRITE}",
        counted("agents")
    );
    let project = scripted(&agent, &counted("checks"));
    project.set(json!({"worker": {"maxConcurrent": 4}, "checks": {"maxConcurrent": 2}}));
    project
        .write(".gitignore", "build\n")
        .commit("Ignore builds");
    let tasks = crate::support::sized(12, 50);
    let plan = |run: &str| plan_of((0..tasks).map(|n| format!("{run}{n}")));
    let first = project.begin(plan("a"));
    project.await_signal("started");
    let second = project.begin(plan("b"));
    wait_until("the second run", || {
        board(&project.status()).starts_with("b0")
    });
    project.signal("both");
    assert_eq!([first, second].map(exit_code), [Some(0); 2]);

    assert_eq!(project.sh("cat *.txt").lines().count(), 2 * tasks);
    let peak = |name| {
        let counts = project.shared_lines(name).into_iter();
        counts
            .map(|it| it.trim().parse::<u32>().unwrap())
            .max()
            .unwrap()
    };
    assert!(peak("agents.counts") <= 4 && peak("checks.counts") <= 2);
    let builds = project.copies_of("build/output");
    assert!(builds.len() <= 2 * 4 + 2, "{builds:?}");
}

#[test]
fn a_cost_that_is_not_reported_is_unknown_and_the_time_limit_still_binds() {
    let project = scripted(&format!("{WRITE}; await never"), "true");
    project.set(json!({"worker": {"timeoutMinutes": 0.01}}));
    let status = project.run(plan_of(["a"])).expect(1).json();
    assert_says(reason(&status, "a"), "worker.timeoutMinutes");
    assert_eq!(status["costUsd"], Value::Null);
    for command in ["status", "report"] {
        let text = project.show(command);
        assert!(text.contains("unknown") && !text.contains("$0"), "{text}");
    }
}

fn planning(tasks: usize) -> Project {
    let agent = r#"echo "$COHORT_ROLE" >> "$SHARED/roles"; cat "$SHARED/plan""#;
    let project = scripted(agent, "true");
    let plan = plan_of((0..tasks).map(|n| format!("t{n}")));
    fs::write(project.shared("plan"), plan.to_string()).unwrap();
    project
}

#[test]
fn a_planners_runaway_plan_is_refused_and_a_large_one_waits_for_approval() {
    let project = planning(500);
    let status = project
        .cohort(&["run", "--yes", "--json", "Do everything"])
        .expect(1)
        .json();
    assert_says(&status["reason"], "500 tasks");
    assert_eq!(project.shared_lines("roles"), ["planner"; 3]);

    let project = planning(100);
    let status = project
        .cohort(&["run", "--json", "Do a lot"])
        .expect(3)
        .json();
    assert_eq!(status["state"], "awaiting_plan_approval");
    assert_eq!(project.shared_lines("roles"), ["planner"]);
}
