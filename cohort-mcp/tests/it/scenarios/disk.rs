//! Giving space back, and running out of it.

use super::*;

#[test]
fn collecting_removes_idle_workspaces_landed_branches_and_old_session_files() {
    let agent = format!(r#"touch "$SHARED/started"; await go; {WRITE}"#);
    let project = scripted(&agent, "true");
    let run = project.begin(plan_of(["a"]));
    project.await_signal("started");
    let pools = fs::read_dir(project.workspaces()).unwrap().next().unwrap();
    let scratch = pools.unwrap().path().join("scratch");
    let [session, dead, live] =
        ["acp-1.json", "dead/config", "live/config"].map(|it| scratch.join(it));
    for file in [&session, &dead, &live] {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "{}").unwrap();
    }
    let server = fs::File::open(scratch.join("live")).unwrap();
    server.lock().unwrap();

    project.show("gc");
    assert_eq!(files_in(&scratch).len(), 3, "a worker is open");
    project.signal("go");
    assert_eq!(exit_code(run), Some(0));

    project.show("gc");
    assert_eq!(files_in(&scratch), [live]);
    assert_eq!(project.copies_of("README.md"), [] as [PathBuf; 0]);
    assert_eq!(project.git(&["branch"]), "* main");
    assert_ne!(project.git(&["for-each-ref", "refs/cohort"]), "");
    project.show("gc --prune");
    assert_eq!(project.git(&["for-each-ref", "refs/cohort"]), "");
    project.run(plan_of(["b"])).expect(0);
}

/// Fills the disk, once.
const FILL: &str = r#"mkdir "$SHARED/filled" 2> /dev/null && cat /dev/zero > "$DISK/filler""#;

/// Runs two tasks in a mount namespace, where `$DISK` is a small file system and `enter` has been
/// run. Frees the space when the run stops, and resumes it. Gives what the first command printed.
#[track_caller]
fn assert_survives(mut project: Project, enter: &str) -> String {
    let disk = project.sandbox.root().join("disk");
    project.sandbox.set("DISK", &disk);
    project.set(json!({"worktree": {"baseDir": disk.join("workspaces")}}));
    let plan = project.plan(json!({"tasks": [card("a", &[]), card("b", &["a"])]}));
    let script = format!(
        r#"mkdir "$DISK"; mount -t tmpfs -o size=12m tmpfs "$DISK"; {enter}
        "$0" run --yes --plan {plan} > "$SHARED/stopped" 2>&1 && exit 9
        rm "$DISK/filler"
        "$0" resume --yes --json
        git fsck --no-dangling >&2; cat a.txt b.txt > "$SHARED/landed""#
    );
    let mut command = project.command("unshare");
    command.args(["-Urm", "sh", "-ec", &script, env!("CARGO_BIN_EXE_cohort")]);
    let ran = Ran::of(&mut command);
    let stopped = project.shared_lines("stopped").join("\n");
    assert_eq!(ran.code, 0, "{stopped}\n{}", output(ran.clone()));
    assert_eq!(board(&ran.json()), "a done 1, b done 1", "{stopped}");
    assert_eq!(project.shared_lines("landed"), ["a", "b"]);
    stopped
}

/// The disk fills after an agent's work, before it, and during a check that does not say why it fails.
fn mishaps() -> [Project; 3] {
    let quiet_check =
        format!("[ -e a.txt ] || exit 0; {FILL} 2> /dev/null; echo 2> /dev/null > log");
    [
        scripted(&format!("{WRITE}; {FILL}; true"), "true"),
        scripted(&format!("{FILL}; {WRITE}"), "true"),
        scripted(WRITE, &quiet_check),
    ]
}

#[cfg(feature = "full-tests")]
#[test]
fn a_full_disk_under_the_workspaces_pauses_the_run_at_no_cost_in_attempts() {
    for project in mishaps() {
        assert_says(assert_survives(project, ":"), "the disk is full");
    }
}

#[cfg(feature = "full-tests")]
#[test]
fn a_full_disk_under_the_state_too_loses_nothing() {
    for project in mishaps() {
        let stopped = assert_survives(project, r#"cp -a . "$DISK/project"; cd "$DISK/project""#);
        assert_says(stopped, "disk is full");
    }
}
