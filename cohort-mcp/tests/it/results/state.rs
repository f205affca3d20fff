//! State and work outlast what people and machines do to a project.

use super::*;

/// A run in which `a` is done, and `b`'s agent has a commit and an unsaved file, and is at work.
fn in_mid_turn() -> (Project, Background) {
    let agent = format!(
        r#"[ $COHORT_TASK_ID = b ] || {{ {WRITE}; exit; }}
        [ -e b.txt ] && git log | grep 'Half way' && git fsck && echo resumed >> b.txt && exit
        echo committed > b.txt; git add b.txt; git commit -qm 'Half way'; echo unsaved >> b.txt
        touch "$SHARED/working"; await go"#
    );
    let project = scripted(&agent, "true");
    project.commit("Configure");
    let run =
        project.begin(json!({"tasks": [card("a", &[]), card("b", &["a"]), card("c", &["b"])]}));
    project.await_signal("working");
    (project, run)
}

#[track_caller]
fn assert_resumes(project: &Project) {
    project.signal("go");
    assert_eq!(
        board(&project.resume().expect(0).json()),
        "a done 1, b done 1, c done 1"
    );
    assert_eq!(
        project.read("b.txt").unwrap(),
        "committed\nunsaved\nresumed\n"
    );
}

#[test]
fn a_run_outlasts_git_clean() {
    let (project, run) = in_mid_turn();
    drop(run);
    project.git(&["clean", "-xffd"]);
    assert_resumes(&project);
}

#[test]
fn a_run_outlasts_renaming_the_project() {
    let (mut project, run) = in_mid_turn();
    drop(run);
    move_to(&mut project, "renamed");
    assert_resumes(&project);
}

#[test]
fn a_run_outlasts_moving_the_project_with_its_workspaces() {
    let (mut project, run) = in_mid_turn();
    drop(run);
    move_to(&mut project, "elsewhere/project");
    project.sh("mv ../../project-agentic-worktrees ..");
    assert_resumes(&project);
}

#[test]
fn stashing_everything_during_a_run_has_no_effect() {
    let (project, mut run) = in_mid_turn();
    project.sh("echo mine > mine; git stash --all; git stash pop");
    project.signal("go");
    assert_eq!(run.wait(), Some(0));
    let status = project.status();
    assert_eq!(board(&status), "a done 1, b done 1, c done 1");
    assert_eq!(status["landed"], true);
}

#[test]
fn a_damaged_database_has_a_way_out_that_keeps_all_work() {
    let (project, run) = in_mid_turn();
    drop(run);
    project.sh("cd .git/cohort; rm -f cohort.db-*; yes noise | head -c 50000 > cohort.db");
    for command in ["doctor", "status"] {
        let ran = project.cohort(&[command]);
        assert_ne!(ran.code, 0, "{ran:?}");
        assert_says(output(ran), "cohort repair");
    }
    project.show("repair");
    for work in ["a.txt", "Half way", "+unsaved"] {
        assert!(project.has_kept(work), "{work}");
    }
    project.sh("grep -rl noise .git/cohort");
    project.run(plan_of(["d"])).expect(0);
    project.show("gc");
    assert!(project.has_kept("+unsaved"));
}

#[cfg(feature = "full-tests")]
#[test]
fn a_full_disk_parks_the_run_and_it_can_still_be_read() {
    // A run this small may get by on Cohort's reserve, so the check takes that room too.
    let fill = r#"[ -e "$SHARED/freed" ] || cat /dev/zero >> "$SHARED/disk/filler""#;
    let check = format!("[ ! -e a.txt ] || {fill}");
    let project = scripted(&format!("{WRITE}; {fill}; true"), &check);
    let script = format!(
        r#"cd "$SHARED"; mkdir disk; mount -t tmpfs -o size=16m tmpfs disk
        cp -a ../project disk; cd disk/project
        "$0" run --yes --json --plan {} > "$SHARED/run" || echo $? > "$SHARED/code"
        "$0" status --json > "$SHARED/status"
        rm ../filler; touch "$SHARED/freed"; "$0" resume --yes --json"#,
        project.plan(plan_of(["a"]))
    );
    let mut command = project.command("unshare");
    command.args(["-Urm", "sh", "-ec", &script, env!("CARGO_BIN_EXE_cohort")]);
    assert_eq!(board(&Ran::of(&mut command).expect(0).json()), "a done 1");
    assert_eq!(project.shared_lines("code"), ["3"]);
    for printed in ["run", "status"] {
        let status: Value = serde_json::from_str(&project.shared_lines(printed).concat()).unwrap();
        assert_eq!(status["state"], "parked", "{printed}: {status}");
        assert_says(&status["reason"], "disk is full");
    }
}

#[test]
#[cfg_attr(not(feature = "full-tests"), ignore = "slow")]
fn a_plan_of_millions_of_values_is_refused_before_it_is_loaded() {
    let project = scripted(WRITE, "true");
    let plan = project.shared("plan.yaml");
    fs::write(&plan, format!("tasks: [{}]", "1,".repeat(15 << 20))).unwrap();
    let ran = project.cohort(&["run", "--plan", plan.to_str().unwrap()]);
    assert_says(ran.expect(2).stderr, "2000000 keys and values");
}

#[test]
fn a_damaged_record_is_repaired_but_not_under_a_live_agent() {
    let (project, run) = in_mid_turn();
    let database = rusqlite::Connection::open(project.dir.join(".git/cohort/cohort.db")).unwrap();
    let damage = "UPDATE events SET data = '{}' WHERE seq = (SELECT min(seq) FROM events)";
    database.execute_batch(damage).unwrap();
    drop(database);
    assert_says(output(project.cohort(&["repair"])), "still at work");
    assert_eq!(project.copies_of("b.txt").len(), 1);
    drop(run);
    wait_until("the repair", || project.cohort(&["repair"]).code == 0);
    assert!(project.has_kept("+unsaved"));
}
