//! What counts as an edit, by an agent or by a check.

use crate::project::{Project, keep};
use crate::shapes::with_submodule;

/// Blobs that git would store differently if it read their files again.
const LOSSY: &str = r#"printf 'x\r\ny\r\n' >crlf; echo '$Id: old $' >id; echo Mixed >lower; echo raw >large; save
    git config filter.lower.clean 'tr A-Z a-z'
    git config filter.large.clean 'cksum'; git config filter.large.smudge cat
    printf 'crlf text eol=lf\nid ident\nlower filter=lower\nlarge filter=large\n' >.gitattributes
    git add .gitattributes; git commit -qm attributes"#;

impl Project {
    /// What a check, and then an agent, is said to have changed by running `script`.
    async fn edits(&self, script: &str) -> [String; 2] {
        let workspace = self.workspace().await;
        let head = self.at("@").await;
        workspace.checkout(&head, keep()).await.unwrap();
        workspace.hand_over().await.unwrap();
        self.agent(script);
        let edited = workspace.edited_tree().await.expect(script);
        assert_ne!(edited.as_ref(), Some(&head.tree), "{script}");
        let snapshot = workspace.snapshot(&[".env".into()], "task").await;
        [edited.unwrap_or(head.tree), snapshot.expect(script)].map(|tree| self.changed(&tree))
    }
}

#[tokio::test]
async fn a_file_that_nobody_edited_is_no_change() {
    let project = Project::new(LOSSY);
    for script in [
        "",
        "touch -t 200101010000 crlf id lower large",
        "for f in crlf id lower large; do cp $f copy; mv copy $f; done; save",
    ] {
        assert_eq!(project.edits(script).await, ["", ""], "{script}");
    }
    let script = "touch -t 200101010000 *; echo '* text eol=crlf' >.gitattributes";
    assert_eq!(project.edits(script).await, ["M .gitattributes"; 2]);
    let script = r"printf 'x\ny\n' >crlf; echo Fixed >lower";
    assert_eq!(project.edits(script).await, ["M crlf M lower"; 2]);
}

#[tokio::test]
async fn an_edit_always_counts() {
    let project = Project::new("");
    for (script, by_check, by_agent) in [
        ("echo >new; echo >build", "", "A new"),
        (
            "rm a; chmod +x b; rm -r d; echo >d",
            "D a M b D d/c",
            "D a M b A d D d/c",
        ),
        ("rm a; mkdir a; echo >a/f", "D a", "D a A a/f"),
        ("cp -p a ~/a; echo z >a; touch -r ~/a a", "M a", "M a"),
        (
            "git update-index --assume-unchanged a; echo z >a",
            "M a",
            "M a",
        ),
        (
            "git update-index --skip-worktree a; echo z >a",
            "M a",
            "M a",
        ),
        (
            "echo >build; echo >.env; git add -f build .env",
            "",
            "A build",
        ),
        (
            "rm -f build; mkdir build; echo >build/f; git add -f build; save",
            "",
            "A build/f",
        ),
        (
            "git rm -q --cached a b; echo a >>.gitignore",
            "M .gitignore",
            "M .gitignore D a",
        ),
    ] {
        assert_eq!(
            project.edits(script).await,
            [by_check, by_agent],
            "{script}"
        );
    }
}

#[tokio::test]
async fn a_backdated_file_is_not_trusted_after_a_checkout() {
    let project = Project::new("");
    let backdate = |text| format!("echo {text} >a; touch -t 200101010000 a");
    let workspace = project.after(&backdate("y")).await;
    let next = project
        .commit(&workspace.snapshot(&[], "task").await.unwrap())
        .await;
    workspace.checkout(&next, keep()).await.unwrap();
    project.agent(&backdate("z"));
    assert_ne!(workspace.snapshot(&[], "task").await.unwrap(), next.tree);
}

#[tokio::test]
async fn a_path_is_left_out_only_while_it_is_excluded() {
    let project = Project::new("");
    let workspace = project.after("echo >made").await;
    for (excluded, changed) in [(&["made".to_owned()][..], ""), (&[], "A made")] {
        let tree = workspace.snapshot(excluded, "task").await.unwrap();
        assert_eq!(project.changed(&tree), changed);
    }
}

#[tokio::test]
async fn a_check_that_edits_a_submodule_is_noticed() {
    let project = with_submodule();
    let workspace = project.after("echo >lib/new").await;
    assert_eq!(workspace.edited_tree().await.unwrap(), None);
    project.agent("echo z >lib/f");
    let tree = workspace.edited_tree().await.unwrap().unwrap();
    assert_eq!(project.changed(&tree), "M lib");
}
