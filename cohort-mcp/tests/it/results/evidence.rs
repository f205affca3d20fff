//! A pass belongs to a commit, and not to the workspace in which it was checked.

use super::*;

#[test]
fn a_build_step_runs_again_before_the_test_that_reads_its_output() {
    let (build, test) = ("tr a-z A-Z < word > built", "sh -e tests/built.sh");
    let project = scripted(
        "echo wrong > word; echo 'grep RIGHT built' >> tests/built.sh",
        build,
    );
    let checks = json!([{"name": "quick", "command": build}, {"name": "test", "command": test}]);
    project
        .set(json!({"checks": {"suites": {"full": checks}}, "worker": {"maxRepairs": 0}}))
        .write("word", "right\n")
        .write(".gitignore", "built\n")
        .write("tests/built.sh", "test -f built\n")
        .commit("Add a build");
    assert_eq!(project.run(plan_of(["a"])).json()["landed"], false);
    assert!(passes_in_a_fresh_clone(
        &project,
        &format!("{build} && {test}")
    ));
}

#[test]
fn output_of_a_file_that_was_renamed_does_not_stand_in_for_it() {
    let check = "mkdir -p out && cp lib/* out && cd out && sh -e start";
    let project = scripted(OBEDIENT, check);
    project
        .set(json!({"worker": {"maxRepairs": 0}}))
        .write("lib/start", ":\n")
        .write(".gitignore", "out\n")
        .commit("Add a build");
    let ran = project.run(json!({"tasks": [
        step("add", "echo : > lib/old; echo '. ./old' >> lib/start", &[]),
        step("rename", "mv lib/old lib/new", &["add"]),
    ]}));
    assert_eq!(ran.expect(1).json()["landed"], false);
    assert!(passes_in_a_fresh_clone(&project, check));
}

/// A linter that mends what it finds, followed by a test.
const FIX_AND_TEST: &str =
    "grep -v no-such-program job.sh > \"$TMPDIR/fixed\"; cp \"$TMPDIR/fixed\" job.sh; sh -e job.sh";

#[test]
fn a_check_that_mends_a_file_has_not_passed_and_the_agent_gets_the_difference() {
    let agent = r#"echo 'echo done' > job.sh; echo "$PROMPT" > "$SHARED/prompt"
        [ $COHORT_ATTEMPT != 1 ] || echo no-such-program >> job.sh"#;
    let project = scripted(agent, FIX_AND_TEST);
    project.write("job.sh", ":\n").commit("Add a job");
    assert_eq!(
        board(&project.run(plan_of(["a"])).expect(0).json()),
        "a done 2"
    );
    let repair = project.shared_lines("prompt").join("\n");
    assert_says(&repair, "changed tracked files: job.sh");
    assert_says(&repair, "-no-such-program");
    assert_eq!(project.read("job.sh").unwrap(), "echo done\n");
}

#[test]
fn preflight_names_a_check_that_changes_the_base() {
    let project = scripted(WRITE, FIX_AND_TEST);
    project
        .write("job.sh", ":\nno-such-program\n")
        .commit("Add a job");
    let ran = project.run(plan_of(["a"]));
    assert_eq!(board(&ran.json()), "a pending 0");
    assert_says(output(ran), "changed tracked files: job.sh");
}

#[test]
fn a_check_shares_no_cargo_target_folder_with_an_agent() {
    // The second agent builds its own sound code just as the first one's code is about to be tested.
    let agent = r#"case $COHORT_TASK_ID in
        wrong) echo 3 > src/number.rs ;;
        right) await checking; echo '// Sound.' >> src/lib.rs; cargo test -q; touch "$SHARED/built" ;;
    esac"#;
    let check = format!(
        r#"if grep -q 3 src/number.rs; then touch "$SHARED/checking"; {}; fi; cargo test -q"#,
        cohort_testkit::awaiting("built")
    );
    let project = scripted(agent, &check);
    let target = format!("build.target-dir = {:?}\n", project.shared("target"));
    project.sandbox.write_home(".cargo/config.toml", target);
    project
        .suite("full", "cargo test -q")
        .set(json!({"worker": {"maxRepairs": 0}}))
        .write(
            "Cargo.toml",
            "package = { name = 'two', edition = '2021' }\nlib.doctest = false\n",
        )
        .write(
            "src/lib.rs",
            "#[test]\nfn two() { assert_eq!(include!(\"number.rs\"), 2) }\n",
        )
        .write("src/number.rs", "2\n")
        .write(".gitignore", "target\nCargo.lock\n")
        .commit("Add a crate");
    let status = project.run(plan_of(["wrong", "right"])).expect(1).json();
    assert_eq!(board(&status), "wrong failed 1, right done 1");
    assert_says(reason(&status, "wrong"), "quick");
}

#[test]
fn a_merge_made_by_hand_is_checked_before_it_counts_as_landed() {
    for (resolution, is_sound) in [("both", true), ("garbled", false)] {
        let project = scripted("echo agent > README.md", "! grep garbled README.md");
        let plan = project.plan(plan_of(["a"]));
        let ran = project.cohort(&["run", "--yes", "--no-land", "--json", "--plan", &plan]);
        project.sh(&format!(
            "echo user > README.md; git commit -qam Mine; git merge {} || true
            echo {resolution} > README.md; git commit -qam Merge",
            ran.json()["integrationBranch"]
        ));
        let approved = project.cohort(&["approve"]);
        assert_eq!(approved.code == 0, is_sound, "{approved:?}");
        assert_eq!(project.status()["landed"], is_sound);
        assert_says(
            project.show("report"),
            &project.git(&["rev-parse", "--short=7", "main"]),
        );
    }
}

/// Builds `lib/` into the ignored `out/`, and runs `start` there.
const BUILD_AND_RUN: &str = "mkdir -p out && cp lib/* out && cd out && sh -e start";

/// A project in which the first attempt at `a` adds a file that `start` needs, and is refused for
/// something else. Its repair renames that file and forgets `start`.
fn renamed_by_a_repair(start: &str) -> Project {
    let agent = format!(
        r#"case $COHORT_TASK_ID$COHORT_ATTEMPT in
        a1) echo : > lib/old; echo '. ./old' > lib/start; touch bad ;;
        a2) mv lib/old lib/new; rm bad ;;
        *) {WRITE} ;; esac"#
    );
    let project = scripted(&agent, "true");
    let checks = json!([
        {"name": "run", "command": BUILD_AND_RUN},
        {"name": "lint", "command": "test ! -e bad"},
    ]);
    let checks = json!({"maxConcurrent": 1, "suites": {"quick": checks, "full": checks}});
    project
        .set(json!({"checks": checks, "worker": {"maxRepairs": 1}}))
        .write("lib/start", start)
        .write(".gitignore", "out\n")
        .commit("Add a build");
    project
}

#[test]
fn a_warm_pass_does_not_stand_in_for_a_check_that_failed_clean_before_it_counted() {
    let project = renamed_by_a_repair("false\n");
    let ran = project.run(json!({"redBase": "fix", "tasks": [card("a", &[])]}));
    assert_eq!(ran.json()["landed"], false);
    assert_says(output(ran), "run");
}

#[test]
fn a_repair_that_leans_on_its_earlier_output_is_refused_itself() {
    let project = renamed_by_a_repair(":\n");
    let ran = project.run(json!({"tasks": [card("a", &[]), card("b", &["a"])]}));
    assert_eq!(board(&ran.json()), "a failed 2, b blocked 0");
}

#[test]
fn a_retry_of_a_clean_check_does_not_find_the_first_trys_output() {
    let project = scripted("touch needs-two-tries", "true");
    let command = "test ! -e needs-two-tries || test -e built || { touch built; false; }";
    let full = json!([{"name": "test", "command": command, "retries": 1}]);
    project
        .set(json!({"checks": {"suites": {"full": full}}, "worker": {"maxRepairs": 0}}))
        .write(".gitignore", "built\n")
        .commit("Ignore the build");
    assert_eq!(board(&project.run(plan_of(["a"])).json()), "a failed 1");
}

#[test]
fn a_task_that_breaks_the_set_up_script_is_the_one_refused() {
    let project = scripted(OBEDIENT, "true");
    project
        .set(json!({"worktree": {"setup": "sh ./prepare.sh"}, "worker": {"maxRepairs": 0}}))
        .set(json!({"checks": {"maxConcurrent": 1}}))
        .write("prepare.sh", "true\n")
        .commit("Add a set-up");
    let ran = project.run(json!({"tasks": [
        step("a", "echo false > prepare.sh", &[]),
        step("b", "touch b", &["a"]),
    ]}));
    assert_eq!(board(&ran.json()), "a failed 1, b blocked 0");
}
