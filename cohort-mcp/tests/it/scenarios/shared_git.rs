//! What linked worktrees would share with the user: config, stash, hooks and locks.

use super::*;

#[test]
#[cfg_attr(not(feature = "full-tests"), ignore = "slow")]
fn many_tasks_start_at_once_while_the_config_is_locked() {
    let agent = format!(r#"echo >> "$SHARED/started"; flock -s "$SHARED/door" true; {WRITE}"#);
    let project = scripted(&agent, "true");
    project.set(json!({"worker": {"maxConcurrent": 32}}));
    project.sh(
        "git clone -q --bare . ../origin; git remote add origin ../origin; git fetch -q
        git switch -qc topic --track origin/main; touch .git/config.lock",
    );
    let door = fs::File::create(project.shared("door")).unwrap();
    door.lock().unwrap();
    let run = project.begin(plan_of((0..32).map(|n| format!("t{n}"))));
    wait_until("32 agents", || project.shared_lines("started").len() == 32);
    door.unlock().unwrap();
    assert_eq!(exit_code(run), Some(0));
    let integration = project.status()["integrationBranch"].take();
    assert_eq!(
        project.git(&["branch", "--format=%(refname:short)"]),
        format!("{}\nmain\ntopic", integration.as_str().unwrap())
    );
    assert_eq!(project.git(&["rev-list", "--count", "main..topic"]), "32");
    assert!(project.dir.join(".git/config.lock").exists());
}

#[test]
fn the_repositorys_config_is_the_same_after_a_run() {
    let agent = format!("git config core.hooksPath /dev/null && {WRITE}");
    let project = scripted(&agent, "git config core.hooksPath elsewhere");
    project.git(&["config", "core.hooksPath", "tools/hooks"]);
    let before = project.read(".git/config");
    project.run(plan_of(["a"])).expect(0);
    assert_eq!(project.read(".git/config"), before);
}

#[test]
fn agents_and_the_user_each_have_their_own_stash() {
    let agent = format!(
        r#"{WRITE}
        case $COHORT_TASK_ID in
          a) git stash -qu; touch "$SHARED/a"; await b; git stash pop; touch "$SHARED/popped" ;;
          b) await a; git stash -qu; touch "$SHARED/b"; await popped; git stash pop ;;
        esac
        git stash list; ls | xargs > "$SHARED/$COHORT_TASK_ID.has"; git stash clear"#
    );
    let project = scripted(&agent, "true");
    project.sh("echo mine >> README.md; git stash -q");
    let stash = project.git(&["stash", "list", "--format=%H"]);
    project.run(plan_of(["a", "b"])).expect(0);
    assert_eq!(project.shared_lines("a.has"), ["README.md a.txt"]);
    assert_eq!(project.shared_lines("b.has"), ["README.md b.txt"]);
    assert_eq!(project.git(&["stash", "list", "--format=%H"]), stash);
}

#[test]
fn the_report_says_that_hooks_did_not_run() {
    let project = scripted(WRITE, "true");
    executable(&project.dir.join(".husky/_/pre-commit"), "exit 1");
    project.sh("echo '*' > .husky/_/.gitignore; git config core.hooksPath .husky/_");
    project.run(plan_of(["a"])).expect(0);
    assert_says(project.show("report"), "hooks do not run");
    assert_says(project.show("report"), "pre-commit");
}

#[test]
fn polling_takes_no_lock_and_a_stale_lock_is_named() {
    let agent = r#"touch "$SHARED/started"
        until [ -e "$SHARED/polled" ]; do
          echo more >> a.txt; git add a.txt && git commit -qm More || exit 1; sleep 0.02
        done
        echo last >> a.txt; touch .git/index.lock"#;
    let project = scripted(agent, "true");
    project.write(".git/index.lock", "");
    let run = project.begin(plan_of(["a"]));
    project.await_signal("started");
    for _ in 0..10 {
        assert_eq!(board(&project.status()), "a running 1");
    }
    project.signal("polled");
    assert_eq!(exit_code(run), Some(1));
    assert_eq!(board(&project.status()), "a done 1");
    assert_says(&project.status()["reason"], "index.lock");
    assert_eq!(project.read("a.txt"), None);

    fs::remove_file(project.dir.join(".git/index.lock")).unwrap();
    assert_eq!(project.resume().expect(0).json()["landed"], true);
}
