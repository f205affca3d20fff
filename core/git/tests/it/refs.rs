//! What git shows in a workspace.

use std::fs;

use cohort_git::{Workspace, git_dir};

use crate::project::{Project, keep};
use crate::shapes::with_submodule;

const QUESTIONS: &str =
    "git describe; git tag; git merge-base main HEAD; git rev-parse origin/HEAD main@{u} side
    git symbolic-ref refs/remotes/origin/HEAD; git diff --name-only origin/main...";

fn cloned(options: &str) -> Project {
    let mut project = Project::new(&format!(
        "git tag -a v1 -m one; git tag light; git clone -q {options} . ../clone; cd ../clone
         git switch -qc side; echo side >s; save; echo more >s; save; git switch -q main; echo z >a; save
         git branch cohort/integration/run; git update-ref refs/cohort/old @"
    ));
    project.root.set_file_name("clone");
    project
}

#[tokio::test]
async fn a_workspace_has_the_refs_of_the_checkout() {
    let knows_reftable = Project::raw("")
        .sh("git init -h 2>&1 || true")
        .contains("ref-format");
    for options in ["", "--ref-format=reftable"]
        .iter()
        .take(1 + usize::from(knows_reftable))
    {
        let project = cloned(options);
        let (workspace, head) = (project.workspace().await, project.at("@").await);
        for change in [
            "",
            "git tag -a v2 -m two; git tag -d light; git branch -f side v1",
        ] {
            project.sh(change);
            workspace.checkout(&head, keep()).await.unwrap();
            assert_eq!(project.agent(QUESTIONS), project.sh(QUESTIONS));
        }
        assert_eq!(
            project.agent(
                "git fsck --no-dangling; git for-each-ref --format='%(refname)' | grep cohort"
            ),
            "refs/heads/cohort-work"
        );
        project.agent("if git push -q origin @:refs/heads/pushed; then exit 1; fi");
    }
}

#[tokio::test]
async fn a_remote_is_shown_without_its_credentials() {
    let project = Project::new(
        "git remote add a https://me:SECRET@example.com/a.git; git remote add b 'https://SECRET@example.com/b?token=SECRET'
         git remote add c ssh://git:SECRET@example.com/c; git remote add d git@example.com:d; git remote add e 'ext::tool SECRET'
         git remote add f https://me:SECRET/SECRET@example.com/f; git remote add g file:///at@work/g
         git config remote.a.pushurl https://SECRET@example.com; git config branch.main.remote https://SECRET@example.com",
    );
    project
        .after("if grep -r SECRET .git; then exit 1; fi")
        .await;
    assert_eq!(
        project.agent("for name in a b c d g; do git remote get-url $name; done | xargs"),
        "https://example.com/a.git https://example.com/b ssh://git@example.com/c git@example.com:d file:///at@work/g"
    );
}

#[tokio::test]
async fn only_the_agents_commits_are_rescued() {
    let project = cloned("");
    project.sh("seq 50000 | sed \"s,.*,$(git rev-parse side) refs/tags/t&,\" >>.git/packed-refs; sed 1d .git/packed-refs >p; mv p .git/packed-refs");
    let workspace = project
        .after("git rev-parse t50000; git switch -q side; git switch -q --detach side~; git switch -q cohort-work; git pack-refs --all")
        .await;
    let repo = project.repo().await;
    workspace.snapshot(&[], "task").await.unwrap();
    assert_eq!(repo.kept("task/").await.unwrap(), []);
    let made = project.agent("git switch -q side; echo mine >s; save; git rev-parse @");
    workspace.snapshot(&["a".into()], "task").await.unwrap();
    let kept = repo.kept("task/").await.unwrap();
    assert_eq!(
        Vec::from_iter(kept.iter().map(|(_, id)| id.as_str())),
        [made]
    );
}

#[tokio::test]
async fn the_index_has_a_checksum() {
    let project = Project::new("git config feature.manyFiles true");
    project.after("").await;
    let index = fs::read(project.work.join(".git/index")).unwrap();
    assert!(!index.ends_with(&[0; 20]));
}

#[tokio::test]
async fn a_workspace_follows_a_project_that_moved() {
    let mut project = with_submodule();
    project
        .after("echo committed >a; save; echo unsaved >b")
        .await;
    project.sh("cd ..; mv 'my project' renamed; mv private elsewhere");
    project.root.set_file_name("renamed");
    let (repo, private) = (project.repo().await, project.home.path().join("elsewhere"));
    let workspace = Workspace::new(repo.clone(), project.work.clone(), private);
    workspace.hand_over().await.unwrap();
    assert_eq!(
        project.agent(
            "git fsck --no-dangling; git -C lib log >/dev/null; git show @:a; git status -s"
        ),
        "committed\n M b"
    );
    let tree = workspace.snapshot(&[], "task").await.unwrap();
    assert_eq!(project.changed(&tree), "M a M b");
    workspace.remove(keep()).await.unwrap();
    assert_eq!(repo.kept("pins/").await.unwrap(), []);
}

#[test]
fn the_git_directory_is_read_from_the_checkout() {
    let project = with_submodule();
    project.sh("git worktree add -q linked");
    for folder in ["", "lib", "linked"] {
        let expected = project.sh(&format!("git -C './{folder}' rev-parse --absolute-git-dir"));
        assert_eq!(git_dir(&project.root.join(folder)), Some(expected.into()));
    }
    assert_eq!(git_dir(&project.root.join("d")), None);
}
