//! A reset leaves nothing behind.

use std::os::unix::process::CommandExt;
use std::process::Command;

use cohort_git::Leftovers;

use crate::project::{Project, keep};
use crate::shapes::with_submodule;

const FILES: &str = "find . -name .git -prune -o ! -type d -print | LC_ALL=C sort | xargs";

#[tokio::test]
async fn a_clean_checkout_spares_only_the_ignored_files_that_it_is_told_to() {
    let project = with_submodule();
    let script = "for f in build/o build/[x]/o build/x/o d/build/o d/new lib/out/o lib/deps/o; do mkdir -p $(dirname $f); echo >$f; done
        git init -q build/repo; echo z >a; echo z >lib/f";
    project.sh("printf 'out\\ndeps\\n' >.git/modules/lib/info/exclude");
    let head = project.at("@").await;
    let workspace = project.after("").await;
    let fresh = project.agent(FILES);
    project.after(script).await;
    let kept = ["build/[x]/", "./d", "lib/deps", "absent"].map(String::from);
    workspace.checkout_clean(&head, &kept).await.unwrap();
    assert_eq!(
        project.agent(FILES),
        "./.gitignore ./.gitmodules ./a ./b ./build/[x]/o ./d/build/o ./d/c ./lib/deps/o ./lib/f"
    );
    workspace.checkout_clean(&head, &[]).await.unwrap();
    assert_eq!(project.agent(FILES), fresh);
    assert_eq!(project.agent("test ! -e build; cat a lib/f"), "a\ntwo");
}

#[tokio::test]
async fn files_are_written_again_when_their_attributes_change() {
    let project = Project::new(
        "git switch -qc crlf; echo 'c text eol=crlf' >d/.gitattributes; save; git switch -q main",
    );
    let workspace = project.after("").await;
    for (rev, content) in [("crlf", "c\r\n"), ("main", "c\n")] {
        let commit = project.at(rev).await;
        workspace.checkout(&commit, keep()).await.unwrap();
        let found = std::fs::read_to_string(project.work.join("d/c")).unwrap();
        assert_eq!(found, content);
    }
}

/// Modes do not bind root, who therefore runs the test again as an ordinary user.
fn has_run_as_a_user(test: &str) -> bool {
    if Project::raw("").sh("id -u") != "0" {
        return false;
    }
    let project = Project::raw("chmod 755 .. .");
    let program = project.root.join("tests");
    let source = std::env::current_exe().unwrap();
    // Linking or copying here could leave the file open for writing in another test's child.
    project.sh(&format!("cp '{}' tests", source.display()));
    let mut command = Command::new(program);
    command.args(["--exact", test]).current_dir(&project.root);
    let output = command.uid(65534).gid(65534).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(said.contains("ok. 1 passed"), "{said}");
    true
}

#[tokio::test]
async fn read_only_folders_do_not_outlast_a_reset() {
    if has_run_as_a_user("resets::read_only_folders_do_not_outlast_a_reset") {
        return;
    }
    let project = Project::new("");
    let head = project.at("@").await;
    let lock =
        |folder| format!("mkdir -p {folder}/sub; echo >{folder}/sub/f; chmod -R a-w {folder}");
    for script in [
        lock("new"),
        lock("d"),
        lock("."),
        "chmod 0 d".into(),
        "chmod a-w d".into(),
    ] {
        for takes_snapshot in [true, false] {
            let workspace = project.after(&script).await;
            if takes_snapshot {
                workspace.snapshot(&[], "task").await.expect(&script);
            }
            workspace
                .checkout(&head, Leftovers::Discard)
                .await
                .expect(&script);
            assert_eq!(
                project.agent(FILES),
                "./.gitignore ./a ./b ./d/c",
                "{script}"
            );
            project.agent("test -w .; test -w d; test -w d/c");
        }
    }
    let workspace = project.after(&lock("build")).await;
    workspace.checkout_clean(&head, &[]).await.unwrap();
    assert!(!project.work.join("build").exists());
    project
        .after(&lock("."))
        .await
        .remove(keep())
        .await
        .unwrap();
    assert!(!project.work.exists());
}
