use cohort_git::{ChangeKind, GitError, Repo, Signing, TreeEdit, find_root, no_push_env};

use crate::project::Project;

#[tokio::test]
async fn discovery_says_what_is_wrong() {
    let project = Project::raw(
        "git init -q --bare bare; git init -q fresh; mkdir old; printf '#!/bin/sh\\necho git version 2.9.5' >old/git; chmod +x old/git",
    );
    let open = |folder: &'static str, path: Option<&str>| {
        let (mut env, root) = (project.env.clone(), project.root.clone());
        env.extend(path.map(|path| ("PATH".into(), root.join(path).to_str().unwrap().into())));
        async move { Repo::discover(&root.join(folder), env).await }
    };
    assert!(matches!(
        open(".", None).await,
        Err(GitError::NotARepository { .. })
    ));
    assert!(matches!(
        open("bare", None).await,
        Err(GitError::Bare { .. })
    ));
    assert!(matches!(
        open("fresh", Some("none")).await,
        Err(GitError::GitMissing)
    ));
    assert!(matches!(
        open("fresh", Some("old")).await,
        Err(GitError::GitTooOld { .. })
    ));
    assert!(matches!(
        open("fresh", None).await.unwrap().head().await,
        Err(GitError::NoCommits)
    ));
}

#[tokio::test]
async fn a_subfolder_ignores_inherited_git_variables() {
    let project = Project::new("git branch -m trunk; echo x >b; save; echo x >d/c; save");
    let mut env = project.env.clone();
    env.extend(
        ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"].map(|name| (name.into(), "/nowhere".into())),
    );
    let repo = Repo::discover(&project.root.join("d"), env).await.unwrap();
    assert_eq!((repo.root(), repo.prefix()), (&*project.root, "d/"));
    assert_eq!(find_root(&project.root.join("d")).unwrap(), project.root);
    assert_eq!(repo.head().await.unwrap().branch.unwrap(), "trunk");
    assert_eq!(repo.branch("main").await.unwrap(), None);
    let print = async |rev| {
        repo.fingerprint(&project.at(rev).await.tree, &["a", "c"])
            .await
            .unwrap()
    };
    assert_eq!(print("@~2").await, print("@~1").await);
    assert_ne!(print("@~1").await, print("@").await);
}

#[tokio::test]
async fn diffs_are_exact_whatever_the_config() {
    let project = Project::new(
        "git mv a 'é \"x\"'; echo new >b; save; git config diff.external false; git config color.diff always
         git config status.showUntrackedFiles no; mkdir n; echo >n/u; echo >>b",
    );
    let (repo, from, to) = (
        project.repo().await,
        project.at("@~").await.tree,
        project.at("@").await.tree,
    );
    let changes = repo.changes(&from, &to).await.unwrap();
    let changes: Vec<_> = changes
        .iter()
        .map(|change| (&*change.path, change.kind))
        .collect();
    assert_eq!(
        changes,
        [
            ("a", ChangeKind::Deleted),
            ("b", ChangeKind::Modified),
            ("é \"x\"", ChangeKind::Added)
        ]
    );
    let whole = repo.diff(&from, &to, 10_000).await.unwrap();
    assert!(whole.text.contains("\n-b\n+new\n") && !whole.truncated);
    let cut = repo.diff(&from, &to, 4).await.unwrap();
    assert_eq!((&*cut.text, cut.truncated), ("diff", true));
    assert!(
        repo.diffstat(&from, &to)
            .await
            .unwrap()
            .contains("2 files changed")
    );
    assert_eq!(repo.uncommitted().await.unwrap(), ["b", "n/u"]);
}

#[tokio::test]
async fn trees_are_read_and_edited() {
    let project =
        Project::new("head -c 5000000 /dev/zero >big; chmod +x b; echo >d/new; echo x >d/c; save");
    let (repo, old, new) = (
        project.repo().await,
        project.at("@~").await.tree,
        project.at("@").await.tree,
    );
    let wanted = ["big", "no\nsuch", "d", "../a", "blob 1", "a"].map(|path| (&new, path));
    assert_eq!(
        repo.read_files(&wanted).await.unwrap(),
        [None, None, None, None, None, Some(b"a\n".to_vec())]
    );
    let copy = |path: &str| TreeEdit::CopyFrom {
        tree: old.clone(),
        path: path.into(),
    };
    let edits = [
        copy("big"),
        copy("d"),
        TreeEdit::Write {
            path: "b".into(),
            content: b"x".into(),
        },
    ];
    let tree = repo.edit_tree(&new, &edits).await.unwrap();
    assert_eq!(project.changed(&tree), "M b D big M d/c D d/new");
    assert!(
        project
            .sh(&format!("git ls-tree {tree} b"))
            .starts_with("100755")
    );
}

#[tokio::test]
async fn merges_name_their_conflicts() {
    let project = Project::new(
        "git switch -qc x; echo x >a; save; git switch -qc y main; echo y >b; save; git switch -q main; echo m >a; save",
    );
    let (repo, main) = (project.repo().await, project.at("main").await.id);
    let clean = repo.merge(&main, &project.at("y").await.id).await.unwrap();
    assert_eq!(
        (&*project.changed(&clean.tree), clean.conflicts.len()),
        ("M b", 0)
    );
    let conflicted = repo.merge(&main, &project.at("x").await.id).await.unwrap();
    assert_eq!(conflicted.conflicts, ["a"]);
    assert!(
        project
            .sh(&format!("git show {}:a", conflicted.tree))
            .starts_with("<<<<<<<")
    );
}

#[tokio::test]
async fn commits_need_no_identity_and_sign_when_asked() {
    let project = Project::new(
        r#"rm ~/.gitconfig; git config commit.gpgSign true; git config gpg.program ~/sign
        printf '#!/bin/sh\ncat >/dev/null; printf "\\n[GNUPG:] SIG_CREATED \\n" >&2; echo signed' >~/sign"#,
    );
    let (repo, tree) = (project.repo().await, project.at("@").await.tree);
    let plain = repo
        .commit(&tree, &[], "Plain", Signing::Never)
        .await
        .unwrap();
    assert_eq!(
        project.sh(&format!("git log --format=%an {}", plain.id)),
        "Cohort"
    );
    let sign = || repo.commit(&tree, &[], "Signed", Signing::AsConfigured);
    assert!(matches!(sign().await, Err(GitError::Signing { .. })));
    project.sh("chmod +x ~/sign");
    assert!(
        project
            .sh(&format!("git cat-file commit {}", sign().await.unwrap().id))
            .contains("gpgsig signed")
    );
}

#[tokio::test]
async fn refs_move_by_compare_and_swap_and_run_no_hooks() {
    let project = Project::new(
        "echo >a; save; git worktree add -q ../other -b other; mkdir build; git config core.hooksPath build
         printf '#!/bin/sh\\nexit 1' >build/reference-transaction; chmod +x build/*",
    );
    let (repo, old, new) = (
        project.repo().await,
        project.at("@~").await.id,
        project.at("@").await.id,
    );
    assert!(repo.inspect().await.unwrap()[0].ends_with("Cohort's commits: reference-transaction"));
    repo.advance_branch("run", None, &old).await.unwrap();
    for (name, from) in [("run", None), ("run", Some(&new)), ("gone", Some(&old))] {
        assert!(matches!(
            repo.advance_branch(name, from, &new).await,
            Err(GitError::BranchMoved { .. })
        ));
    }
    assert!(matches!(
        repo.advance_branch("other", Some(&new), &old).await,
        Err(GitError::CheckedOut { .. })
    ));
    project.sh("touch .git/refs/heads/run.lock");
    assert!(matches!(
        repo.advance_branch("run", Some(&old), &new).await,
        Err(GitError::Locked { .. })
    ));
    project.sh("rm .git/refs/heads/run.lock");
    assert!(matches!(
        repo.delete_branch("run", &new).await,
        Err(GitError::BranchMoved { .. })
    ));
    repo.delete_branch("run", &old).await.unwrap();
    assert_eq!(repo.branch("run").await.unwrap(), None);

    repo.keep("r1/a", &old).await.unwrap();
    repo.keep("r2/a", &new).await.unwrap();
    assert_eq!(repo.kept("r1/").await.unwrap(), [("r1/a".into(), old)]);
    repo.forget(&["r1/a".into(), "absent".into()])
        .await
        .unwrap();
    assert_eq!(repo.kept("").await.unwrap(), [("r2/a".into(), new)]);
}

#[test]
fn pushes_go_nowhere_and_fetches_work() {
    let mut project = Project::new(
        "git clone -q --bare . ../far; git remote add far ../far; git config remote.far.pushurl ../far",
    );
    project.env.extend(
        [("COUNT", "1"), ("KEY_0", "my.key"), ("VALUE_0", "mine")]
            .map(|(name, value)| (format!("GIT_CONFIG_{name}"), value.into())),
    );
    project.env.extend(no_push_env(&project.env));
    for push in [
        "push far",
        "push --no-verify ../far",
        "-c push.recurseSubmodules=no push far",
        "send-pack ../far",
    ] {
        assert!(
            project
                .sh(&format!("git {push} main:refs/heads/new 2>&1 || true"))
                .contains("push."),
            "{push}"
        );
    }
    let after = project.sh("git fetch -q far; git clone -q ../far ../copy; git pull -q far main; git -C ../far branch; git config my.key");
    assert_eq!(after, "* main\nmine");
}
