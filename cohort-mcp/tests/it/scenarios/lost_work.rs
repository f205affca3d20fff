//! Neither an agent's work nor the user's is lost.

use super::*;

#[test]
fn edits_untracked_files_and_a_detached_commit_survive_clean_up() {
    let agent = r#"git switch -q --detach; echo detached-work > d; git add d; git commit -qm D
        git switch -q -; echo edited-work >> README.md; echo untracked-work > new.txt
        touch "$SHARED/started"; await never"#;
    let project = scripted(agent, "true");
    let run = project.begin(plan_of(["a"]));
    project.await_signal("started");
    drop(run);
    project.show("gc");
    assert_eq!(project.copies_of("new.txt").len(), 1, "its worker is open");

    project.show("cancel");
    project.show("gc --prune");
    project.git(&["gc", "--quiet", "--prune=now"]);
    assert_eq!(project.copies_of("README.md"), [] as [PathBuf; 0]);
    for work in ["+detached-work", "+edited-work", "+untracked-work"] {
        assert!(project.has_kept(work), "{work}");
    }
}

#[test]
fn the_users_uncommitted_edits_are_never_overwritten() {
    let project = scripted("echo agent >> README.md", "true");
    project.sh("echo staged >> README.md; git add README.md; echo unstaged >> README.md");
    let state = || {
        ["README.md", ".git/index", ".git/refs/heads/main"]
            .map(|path| fs::read(project.dir.join(path)).unwrap())
    };
    let before = state();
    let status = project.run(plan_of(["a"])).expect(1).json();
    assert_says(&status["reason"], "overwrite your uncommitted README.md");
    assert_eq!(status["landed"], false);
    assert_eq!(state(), before);
}

#[test]
fn deleting_a_file_outside_the_tasks_scope_is_refused_by_name() {
    let project = scripted(&format!("{WRITE}; rm -f src/other.rs"), "true");
    project
        .write("src/other.rs", "fn other() {}\n")
        .commit("Add a source");
    let plan = json!({"tasks": [{"id": "a", "prompt": "Do it.", "fileOwnership": ["a.txt"]}]});
    let status = project.run(plan).expect(1).json();
    assert_says(reason(&status, "a"), "fileOwnership: src/other.rs");
    assert_eq!(project.git(&["rev-list", "--count", "--branches"]), "2");
}
