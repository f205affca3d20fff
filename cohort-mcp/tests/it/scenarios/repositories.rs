//! Repositories as people have them.

use super::*;

/// Runs one task, which must land as one commit and leave the checkout clean.
#[track_caller]
fn assert_lands(project: &Project) -> Value {
    let before = project.git(&["rev-parse", "HEAD"]);
    let status = project.run(plan_of(["a"])).expect(0).json();
    assert_eq!(project.read("a.txt").unwrap(), "a\n");
    assert_eq!(project.git(&["rev-parse", "HEAD^"]), before);
    assert_eq!(project.git(&["status", "--porcelain", "-uno"]), "");
    project.git(&["fsck", "--no-dangling"]);
    status
}

/// The project, with its config committed, as `script` copies it to `../other`.
fn elsewhere(script: &str) -> Project {
    let mut project = scripted(&format!("git log > /dev/null && {WRITE}"), "true");
    project.commit("Configure").sh(script);
    project.dir.set_file_name("other");
    project
}

#[test]
fn any_branch_or_a_detached_head_is_the_base() {
    for (switch, base) in [
        ("git branch -m master", "master"),
        ("git branch -m trunk", "trunk"),
        ("git switch -q --detach", "HEAD"),
    ] {
        let project = scripted(WRITE, "true");
        project.sh(switch);
        assert_eq!(assert_lands(&project)["baseBranch"], base);
        assert_eq!(project.git(&["rev-parse", "--abbrev-ref", "HEAD"]), base);
    }
}

#[test]
fn a_repository_with_no_commit_is_told_to_make_one() {
    let project = scripted(r#"touch "$SHARED/ran""#, "true");
    project.sh("rm -rf .git; git init -q");
    let refusal = output(project.run(plan_of(["a"])).expect(2));
    assert_says(refusal, "make a first commit");
    assert!(!project.shared("ran").exists());
}

#[test]
fn no_git_identity_is_needed() {
    let project = scripted(WRITE, "true");
    project
        .sandbox
        .write_home(".gitconfig", "[user]\nuseConfigOnly = true\n");
    assert_lands(&project);
    assert_eq!(
        project.git(&["log", "-1", "--format=%an %cn"]),
        "Cohort Cohort"
    );
}

#[test]
fn a_shallow_clone_works() {
    let project = elsewhere(r#"git clone -q --depth 1 "file://$PWD" ../other"#);
    assert_lands(&project);
    assert_eq!(project.git(&["rev-list", "--count", "HEAD"]), "2");
}

#[test]
fn a_linked_worktree_can_be_the_project() {
    let project = elsewhere("git worktree add -q -b topic ../other");
    assert_eq!(assert_lands(&project)["baseBranch"], "topic");
    assert_eq!(project.git(&["rev-list", "--count", "main..topic"]), "1");
    assert_eq!(project.read("../project/a.txt"), None);
}

#[test]
fn a_folder_of_a_monorepo_can_be_the_project() {
    let mut project = project();
    project.write("apps/web/marker", "").commit("Add an app");
    project.dir.push("apps/web");
    let agent = format!(r#"{WRITE}; [ "$COHORT_TASK_ID" = a ] || echo stray >> ../../README.md"#);
    project
        .agent(&agent)
        .suite("quick", "test -f marker -a -f ../../README.md");
    assert_lands(&project);

    let plan = json!({"tasks": [{"id": "b", "prompt": "Do it.", "fileOwnership": ["**"]}]});
    assert_says(
        reason(&project.run(plan).expect(1).json(), "b"),
        "README.md",
    );
}

#[test]
fn commits_are_signed_where_the_repository_asks_and_a_missing_key_loses_nothing() {
    let project = scripted(WRITE, "true");
    project.sh(
        r#"git config gpg.format ssh; git config user.signingKey "$HOME/key"
        git config commit.gpgSign true; git config gpg.ssh.allowedSignersFile "$HOME/signers""#,
    );
    let status = project.run(plan_of(["a"])).expect(3).json();
    assert_says(&status["reason"], "could not be signed");

    project.sh(r#"ssh-keygen -q -t ed25519 -N '' -f ~/key; echo "* $(cat ~/key.pub)" > ~/signers"#);
    assert_eq!(board(&project.resume().expect(0).json()), "a done 1");
    project.git(&["verify-commit", "HEAD"]);
}

#[test]
fn odd_file_names_land_exactly() {
    let make = r#"for name in 'two words' -rf 'quo"te' 'a*b' ':(top)x' '$(id)' 'back\slash' 'größe' \
          "$(printf 'new\nline')" "$(printf 'latin\351')"; do echo "$1" > "./$name"; done"#;
    let project = scripted(
        &format!("set -- new; cd 'odd dir'; {make}; rm ./-rf"),
        "true",
    );
    project.sh(&format!(
        "set -- old; mkdir 'odd dir'; cd 'odd dir'; {make}; rm a\\*b"
    ));
    project.commit("Add odd names");
    let plan = json!({"tasks": [{"id": "a", "prompt": "Do it.", "fileOwnership": ["odd dir"]}]});
    project.run(plan).expect(0);
    assert_eq!(project.sh("cat 'odd dir'/* | xargs"), ["new"; 9].join(" "));
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

/// Runs `a` while the user commits `file`.
fn with_moving_base(check: &str, file: &str) -> (Project, Option<i32>) {
    let agent = format!(r#"touch "$SHARED/started"; await moved; {WRITE}"#);
    let project = scripted(&agent, check);
    let run = project.begin(plan_of(["a"]));
    project.await_signal("started");
    project.write(file, "the user's\n").commit("Go on working");
    project.signal("moved");
    let code = exit_code(run);
    (project, code)
}

#[test]
fn a_base_that_moved_is_merged_and_checked_before_landing() {
    let (project, code) = with_moving_base(r#"ls | xargs >> "$SHARED/checked""#, "user.txt");
    assert_eq!(code, Some(0));
    assert_eq!(project.sh("ls | xargs"), "README.md a.txt user.txt");
    let checked = project.shared_lines("checked");
    assert_eq!(checked.last().unwrap(), "README.md a.txt user.txt");
}

#[test]
fn a_base_that_the_work_now_breaks_is_left_alone() {
    let (project, code) = with_moving_base("! test -f a.txt -a -f b.txt", "b.txt");
    assert_eq!(code, Some(1));
    assert_says(reason(&project.status(), "a"), "checks failed");
    assert_eq!(project.git(&["log", "-1", "--format=%s"]), "Go on working");
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    assert!(project.has_kept("+++ b/a.txt"));
}

fn with_submodule(agent: &str) -> Project {
    let project = scripted(agent, "test -f lib/README.md");
    project.sh("git clone -q . ../library
        git -c protocol.file.allow=always submodule -q add ../library lib");
    project.commit("Add a submodule");
    project
}

#[test]
fn workspaces_with_a_clean_submodule_are_removed() {
    let project = with_submodule(&format!("test -f lib/README.md && {WRITE}"));
    assert_lands(&project);
    project.show("gc");
    assert_eq!(project.copies_of("README.md"), [] as [PathBuf; 0]);
}

#[test]
fn a_commit_made_only_inside_a_submodule_is_kept() {
    let project = with_submodule("cd lib; echo precious > new; git add new; git commit -qm New");
    project.set(json!({"worker": {"maxRepairs": 0}}));
    let status = project.run(plan_of(["a"])).expect(1).json();
    assert_says(reason(&status, "a"), "submodule lib");
    project.show("gc");
    assert_eq!(project.copies_of("README.md"), [] as [PathBuf; 0]);
    assert_says(
        project.sh("git -C lib log -p --glob='refs/cohort/*'"),
        "+precious",
    );
}

#[test]
fn a_filter_that_is_missing_or_fails_stops_the_run_before_any_agent_or_branch() {
    for (smudge, required, named) in [
        ("git-absent smudge", true, "git-absent"),
        ("false", true, "filter"),
        ("false", false, "filter"),
    ] {
        let project = scripted(r#"touch "$SHARED/ran""#, "true");
        project
            .write(".gitattributes", "*.md filter=vault\n")
            .commit("Filter");
        project.sh(&format!(
            "git config filter.vault.smudge '{smudge}'; git config filter.vault.clean cat
            git config filter.vault.required {required}"
        ));
        assert_says(output(project.run(plan_of(["a"])).expect(2)), named);
        assert!(!project.shared("ran").exists());
        assert_eq!(project.git(&["branch"]), "* main");
        assert_eq!(project.git(&["rev-list", "--count", "--all"]), "2");
    }
}
