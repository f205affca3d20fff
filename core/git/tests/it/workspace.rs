use cohort_git::{GitError, Leftovers};

use crate::project::{Project, keep};

#[tokio::test]
async fn a_snapshot_is_the_files_whatever_the_agent_did() {
    let project = Project::new("echo mine >b; git stash -q; echo mine >a");
    let user =
        || project.sh("cksum .git/index .git/config .git/HEAD a; git stash list; git branch");
    let before = user();
    for (script, changed) in [
        (
            "echo z >a; rm b; mkdir build; echo >build/o; echo >new",
            "M a D b A new",
        ),
        (
            "git switch -qc x; echo z >a; save; git switch -q --detach; echo z >b",
            "M a M b",
        ),
        ("rm -rf .git; echo z >a", "M a"),
        (
            "echo junk | tee .git/HEAD .git/index .git/config; echo z >a",
            "M a",
        ),
        (
            "printf '%040d\\n' 1 >.git/refs/heads/broken; echo z >a",
            "M a",
        ),
        (
            "git config filter.x.clean 'touch ~/ran'; echo '* filter=x' >.git/info/attributes; echo z >a",
            "M a",
        ),
        (
            "git init -q s; echo >s/f; git init -q s/t; echo >s/t/g; git init -q empty; git init -q d",
            "A s/f A s/t/g",
        ),
        (
            "rm -r a d; mkdir a; echo >a/f; echo >d",
            "D a A a/f A d D d/c",
        ),
        ("rm a; git init -q a; echo >a/f", "D a A a/f"),
        ("mv d e; ln -s e d", "A d D d/c A e/c"),
        ("echo z >d/c; mkfifo pipe; chmod 0 d/c d", "M d/c"),
        (
            "mkdir s; echo x >s/.gitignore; echo >s/x; echo >'*'; mv '*' s/",
            "A s/* A s/.gitignore",
        ),
    ] {
        let workspace = project.after(script).await;
        assert_eq!(
            project.changed(&workspace.snapshot(&[], "task").await.expect(script)),
            changed,
            "{script}"
        );
    }
    project
        .after("test ! -e d/.git; test -e build/o; test ! -e ~/ran")
        .await;
    assert_eq!(user(), before);
}

#[tokio::test]
async fn odd_names_survive() {
    let project = Project::new("");
    let odd = if cfg!(target_os = "linux") {
        r"x\377\n y"
    } else {
        r"x\n y"
    };
    let workspace = project
        .after(&format!("echo z >\"$(printf '{odd}')\"; echo >./-:x"))
        .await;
    let tree = workspace.snapshot(&[], "task").await.unwrap();
    assert_eq!(project.agent("git add -A; git write-tree"), tree.as_str());
}

#[tokio::test]
async fn excluded_paths_are_stored_nowhere() {
    let project = Project::new("");
    let workspace = project
        .after("echo SECRET >.env; : >.gitignore; echo first >a; save; echo second >a; save")
        .await;
    let tree = workspace.snapshot(&[".env".into()], "task").await.unwrap();
    assert_eq!(project.changed(&tree), "M .gitignore M a");
    project.agent("echo later >b");
    workspace.remove(keep()).await.unwrap();
    assert!(project.has_kept("first") && project.has_kept("later") && !project.has_kept("SECRET"));
}

#[tokio::test]
async fn a_file_that_becomes_ignored_leaves_the_next_snapshot() {
    let project = Project::new("");
    let workspace = project.after("echo >junk").await;
    assert_eq!(
        project.changed(&workspace.snapshot(&[], "task").await.unwrap()),
        "A junk"
    );
    project.agent("echo junk >>.gitignore");
    assert_eq!(
        project.changed(&workspace.snapshot(&[], "task").await.unwrap()),
        "M .gitignore"
    );
}

#[tokio::test]
async fn leftovers_of_every_kind_are_kept() {
    let project = Project::new("");
    let script = "echo stashed >a; git stash -q; git switch -qc side; echo branched >a; save
        git switch -q --detach @~; echo abandoned >a; save; git switch -q cohort-work; echo edited >a; echo untracked >u";
    project.after(script).await;
    let workspace = project
        .after("test -z \"$(git stash list)\"; test -z \"$(git branch -l side)\"; echo last >a")
        .await;
    for _ in 0..2 {
        let workspace = workspace.clone();
        tokio::spawn(async move { workspace.remove(keep()).await })
            .await
            .unwrap()
            .unwrap();
    }
    project.sh("git gc -q --prune=now");
    for text in [
        "stashed",
        "branched",
        "abandoned",
        "edited",
        "untracked",
        "last",
    ] {
        assert!(project.has_kept(text), "{text}");
    }
    assert!(!project.work.exists());
    assert_eq!(project.repo().await.kept("pins/").await.unwrap(), []);
}

#[tokio::test]
async fn a_reset_rewrites_only_what_differs() {
    let project = Project::new("");
    let workspace = project.after("echo z >a; echo >new").await;
    let next = project
        .commit(&workspace.snapshot(&[], "task").await.unwrap())
        .await;
    let written = || {
        ["a", "b", "new"].map(|name| {
            project
                .work
                .join(name)
                .metadata()
                .unwrap()
                .modified()
                .unwrap()
        })
    };
    let before = written();
    workspace.checkout(&next, keep()).await.unwrap();
    assert_eq!(written(), before);
    assert_eq!(project.repo().await.kept("left").await.unwrap(), []);
    project.sh("git gc -q --prune=now");
    assert_eq!(
        project.agent("git status -s; git rev-parse @"),
        next.id.as_str()
    );
    let base = project.at("@").await;
    tokio::spawn(async move { workspace.checkout(&base, keep()).await })
        .await
        .unwrap()
        .unwrap();
    assert_eq!(project.agent("git status -s; cat a; ls"), "a\na\nb\nd");
}

#[tokio::test]
async fn a_clean_workspace_drops_output_that_is_no_longer_ignored() {
    let project =
        Project::new("git switch -qc next; git rm -q .gitignore; save; git switch -q main");
    let workspace = project.after("echo >build").await;
    for rev in ["main", "next"] {
        workspace
            .checkout(&project.at(rev).await, Leftovers::Discard)
            .await
            .unwrap();
        assert_eq!(project.work.join("build").exists(), rev == "main");
    }
}

#[tokio::test]
async fn a_damaged_workspace_is_made_again() {
    let project = Project::new("");
    let workspace = project.after("rm -rf \"$PWD\"").await;
    assert!(matches!(
        workspace.snapshot(&[], "task").await,
        Err(GitError::WorkspaceMissing { .. })
    ));
    project
        .after("touch ../private/git/index.lock .git/index.lock; echo z >a")
        .await;
    project.after("rm -rf ../private; echo unrecorded >u").await;
    project
        .after("w=$PWD; cd ..; rm -rf \"$w\"; mkdir mine; echo >mine/f; ln -s mine \"$w\"")
        .await;
    project.after("rm -r d; ln -s ../mine d").await;
    assert_eq!(
        project.after("").await.snapshot(&[], "task").await.unwrap(),
        project.at("@").await.tree
    );
    assert_eq!(project.sh("ls -A ../mine"), "f");
    assert!(project.has_kept("unrecorded"));
}

#[tokio::test]
async fn a_reset_that_is_abandoned_at_any_point_loses_nothing() {
    let project = Project::new("");
    let base = project.at("@").await;
    for delay in (0..40).step_by(4) {
        let workspace = project
            .after(&format!(
                "echo committed{delay}x >a; save; echo edited{delay}x >b"
            ))
            .await;
        let limit = std::time::Duration::from_millis(delay);
        if let Ok(finished) = tokio::time::timeout(limit, workspace.checkout(&base, keep())).await {
            finished.unwrap();
        }
        workspace.checkout(&base, keep()).await.unwrap();
        assert_eq!(project.agent("git status -s; cat a b"), "a\nb");
        assert!(
            project.has_kept(&format!("committed{delay}x"))
                && project.has_kept(&format!("edited{delay}x"))
        );
    }
}
