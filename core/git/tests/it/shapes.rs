use cohort_git::{GitError, LandingTarget};

use crate::project::{Project, keep};

#[tokio::test]
async fn every_shape_goes_from_checkout_to_landing() {
    for script in [
        "git clone -q --depth 1 \"file://$PWD\" ../shaped",
        "git config uploadpack.allowFilter true; git clone -q --filter=blob:none --sparse \"file://$PWD\" ../shaped",
        "git worktree add -q ../shaped -b linked",
        "git clone -q --separate-git-dir ../store . ../shaped",
        "git clone -q . ../shaped; cd ../shaped; git sparse-checkout set --sparse-index none",
        "git clone -q . ../shaped; cd ../shaped; git config core.splitIndex true; git config core.ignoreStat true; touch .git/config.lock; rm ~/.gitconfig",
        "git init -q --object-format=sha256 ../shaped; cp -r a d ../shaped; cd ../shaped; save",
    ] {
        let mut project = Project::new(&format!("echo >b; save; {script}"));
        project.root.set_file_name("shaped");
        let workspace = project
            .after("test -f d/c; git log >/dev/null; echo z >a; save")
            .await;
        let tree = workspace.snapshot(&[], "task").await.expect(script);
        assert_eq!(project.changed(&tree), "M a", "{script}");
        let repo = project.repo().await;
        assert_eq!(repo.kept("task/").await.unwrap().len(), 1, "{script}");
        let (head, next) = (repo.head().await.unwrap(), project.commit(&tree).await);
        repo.land(
            &LandingTarget::Branch(head.branch.unwrap()),
            &head.commit.id,
            &next.id,
        )
        .await
        .expect(script);
        assert_eq!(project.sh("git status -s; cat a"), "z", "{script}");
    }
}

const FILTERED: &str = "git config filter.up.smudge 'tr a-z A-Z'; git config filter.up.clean 'tr A-Z a-z'; echo 'a filter=up' >.gitattributes; save";

#[tokio::test]
async fn filters_and_local_excludes_apply() {
    let project = Project::new(&format!("{FILTERED}; echo local >.git/info/exclude"));
    let workspace = project
        .after("grep A a; echo NEW >a; echo >local; save")
        .await;
    let tree = workspace.snapshot(&[], "task").await.unwrap();
    assert_eq!(project.sh(&format!("git show {tree}:a")), "new");
    assert_eq!(project.agent("git rev-parse @^{tree}"), tree.as_str());
}

#[tokio::test]
async fn a_broken_filter_is_an_error_until_it_is_fixed() {
    let project = Project::new(&format!(
        "{FILTERED}; git config filter.up.smudge 'no-such-program smudge'"
    ));
    let workspace = project.workspace().await;
    assert!(
        workspace
            .checkout(&project.at("@").await, keep())
            .await
            .is_err()
    );
    project.sh("git config filter.up.required true; git config filter.idle.required true; git config filter.idle.clean absent");
    let result = project.repo().await.inspect().await;
    assert!(
        matches!(&result, Err(GitError::FilterMissing { program, .. }) if program == "no-such-program"),
        "{result:?}"
    );
    project.sh("git config filter.up.smudge 'tr a-z A-Z'");
    project.after("grep A a").await;
}

pub(crate) fn with_submodule() -> Project {
    Project::new(
        "git init -q ../lib; (cd ../lib; echo one >f; save; echo two >f; save)
         git submodule -q add ../lib lib; save; mv ../lib ../moved",
    )
}

#[tokio::test]
async fn work_in_a_submodule_is_kept_and_refused() {
    let mut project = with_submodule();
    let workspace = project.after("grep two lib/f; echo z >a").await;
    assert_eq!(
        project.changed(&workspace.snapshot(&[], "task").await.unwrap()),
        "M a"
    );
    project.agent("cd lib; echo committed >f; save");
    assert!(matches!(
        workspace.snapshot(&[], "task").await,
        Err(GitError::SubmoduleEdited { .. })
    ));
    project.agent("echo edited >lib/f");
    project
        .after("grep two lib/f")
        .await
        .remove(keep())
        .await
        .unwrap();
    project.root.push("lib");
    assert!(project.has_kept("committed") && project.has_kept("edited"));
    assert_eq!(
        project.sh("git status -s; git for-each-ref refs/cohort/pins; cat f"),
        "two"
    );
}

#[tokio::test]
async fn a_submodule_can_move_to_a_published_commit() {
    let project = with_submodule();
    let workspace = project.after("git -C lib switch -q --detach @~").await;
    let tree = workspace.snapshot(&[], "task").await.unwrap();
    assert_eq!(project.changed(&tree), "M lib");
    let (base, next) = (project.at("@").await, project.commit(&tree).await);
    for (commit, content) in [(&base, "two"), (&next, "one")] {
        workspace.checkout(commit, keep()).await.unwrap();
        assert_eq!(project.agent("git status -s; cat lib/f"), content);
    }
    project
        .repo()
        .await
        .land(&LandingTarget::Branch("main".into()), &base.id, &next.id)
        .await
        .unwrap();
}

#[tokio::test]
async fn an_uninitialised_submodule_is_empty_and_watched() {
    let project = with_submodule();
    project.sh("git submodule -q deinit lib");
    assert!(project.repo().await.inspect().await.unwrap()[0].contains("lib is not initialised"));
    let workspace = project
        .after("git config submodule.lib.url ~/moved; git submodule -q update --init")
        .await;
    assert_eq!(
        project.changed(&workspace.snapshot(&[], "task").await.unwrap()),
        ""
    );
    project.agent("cd lib; echo committed >f; save; echo edited >f");
    assert!(matches!(
        workspace.snapshot(&[], "task").await,
        Err(GitError::SubmoduleEdited { .. })
    ));
    assert!(project.has_kept("committed") && project.has_kept("edited"));
    project.after("test ! -e lib/f").await;
}
