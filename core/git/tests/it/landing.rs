use cohort_git::{GitError, LandingTarget};

use crate::project::Project;

/// Branch `to` edits `a`, turns the folder `d` into a file, and adds `.env` and `n/f`.
fn project(script: &str) -> Project {
    let change = "git switch -qc to; echo new >a; rm -r d; echo file >d; echo theirs >.env; git add -f .env; mkdir n; echo f >n/f; save";
    Project::new(&format!(
        "git tag from; {change}; git switch -q main\n{script}"
    ))
}

async fn land_on(project: &Project, target: LandingTarget) -> Result<(), GitError> {
    let (repo, from, to) = (
        project.repo().await,
        project.at("from").await.id,
        project.at("to").await.id,
    );
    tokio::spawn(async move { repo.land(&target, &from, &to).await })
        .await
        .unwrap()
}

async fn land(project: &Project) -> Result<(), GitError> {
    land_on(project, LandingTarget::Branch("main".into())).await
}

#[tokio::test]
async fn unrelated_work_stays() {
    let project =
        project("echo staged >b; git add b; echo unstaged >b; echo u >u; touch -t 200101010000 a");
    land(&project).await.unwrap();
    assert_eq!(
        project.sh("git status --porcelain; cat a b; git show :b"),
        "MM b\n?? u\nnew\nunstaged\nstaged"
    );
    assert_eq!(project.at("main").await, project.at("to").await);
}

#[tokio::test]
async fn nothing_is_overwritten() {
    for (script, path) in [
        ("echo mine >a", "a"),
        ("rm a", "a"),
        ("echo mine >a; git add a; echo new >a", "a"),
        ("git update-index --assume-unchanged a; echo mine >a", "a"),
        ("git update-index --skip-worktree a; echo mine >a", "a"),
        ("echo mine >.env", ".env"),
        ("echo mine >d/build", "d/build"),
        ("echo mine >d/c", "d/c"),
        ("echo n >.git/info/exclude; echo mine >n", "n"),
    ] {
        let project = project(script);
        let state = || {
            project.sh("git rev-parse HEAD; git ls-files -s; grep -r . --exclude-dir=.git . | sort")
        };
        let before = state();
        let result = land(&project).await;
        assert!(
            matches!(&result, Err(GitError::WouldOverwrite { paths }) if *paths == [path]),
            "{script}: {result:?}"
        );
        assert_eq!(state(), before, "{script}");
    }
}

#[tokio::test]
async fn an_interrupted_landing_is_finished() {
    for script in [
        "echo new >a; echo theirs >.env; rm d/c",
        "echo new >a; rm -r d; echo file >d",
        "git read-tree -m -u from to",
        "git merge -q to",
    ] {
        let project = project(script);
        land(&project).await.expect(script);
        assert_eq!(
            project.sh("git status --porcelain; git diff to; cat n/f"),
            "f"
        );
    }
}

#[tokio::test]
async fn an_interrupted_landing_is_finished_in_a_sparse_checkout() {
    let project = project("git sparse-checkout set none; git read-tree -m -u from to");
    land(&project).await.unwrap();
    assert_eq!(project.sh("git status --porcelain; ls"), "a\nb\nd");
}

#[tokio::test]
async fn files_follow_only_where_the_branch_is_checked_out() {
    let elsewhere = project("git switch -qc wip");
    land(&elsewhere).await.unwrap();
    assert_eq!(
        elsewhere.sh("git branch --show-current; cat a; git show main:a"),
        "wip\na\nnew"
    );

    let linked = project("git switch -q --detach; git worktree add -q ../linked main");
    land(&linked).await.unwrap();
    assert_eq!(
        linked.sh("cat a ../linked/a; git -C ../linked status -s"),
        "a\nnew"
    );
    land_on(&linked, LandingTarget::DetachedHead).await.unwrap();
    assert_eq!(linked.sh("cat a; git status -s"), "new");
}

#[tokio::test]
async fn a_moved_busy_or_locked_branch_is_refused() {
    assert!(matches!(
        land(&project("echo >b; save")).await,
        Err(GitError::BranchMoved { .. })
    ));
    assert!(matches!(
        land_on(&project(""), LandingTarget::DetachedHead).await,
        Err(GitError::BranchMoved { .. })
    ));
    for script in [
        "git bisect start",
        "git merge --no-ff --no-commit to",
        "git rebase --root -x false || true",
    ] {
        assert!(
            matches!(
                land(&project(script)).await,
                Err(GitError::InProgress { .. })
            ),
            "{script}"
        );
    }
    for lock in ["index", "refs/heads/main"] {
        let project = project(&format!("touch .git/{lock}.lock"));
        let result = land(&project).await;
        assert!(matches!(result, Err(GitError::Locked { .. })), "{result:?}");
        assert_eq!(project.sh("git status -s; cat a"), "a");
    }
}
