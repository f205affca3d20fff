//! The user goes on working in their checkout while workers run.

use serde_json::json;

use super::host::*;

#[test]
fn integrating_does_not_involve_a_checkout_with_edits() {
    let project = project();
    let mut host = project.mcp();
    let a = card("a", "echo theirs >> README.md");
    host.submit(&[&a]);
    let batch = host.next_batch();
    host.verified(&a);
    project
        .write("README.md", "Mine.\n")
        .write("staged.txt", "Staged.\n");
    project.git(&["add", "staged.txt"]);
    let look = || project.git(&["status", "--porcelain=v2", "--branch"]);
    let before = look();

    assert_eq!(host.integrate(&batch)["allPassed"], true);

    assert_eq!(host.batch_status(&batch)["status"], "integrated");
    assert_eq!(look(), before);
    assert_eq!(project.read("README.md").unwrap(), "Mine.\n");
}

#[test]
fn the_base_stays_pinned_and_head_untouched_when_the_user_switches_branch() {
    let project = project();
    project.git(&["branch", "release"]);
    let git_config = project.read(".git/config");
    let mut host = project.mcp();
    let (a, b) = (writer("a"), writer("b"));
    host.submit(&[&a, &b]);
    let batch = host.call("next_batch", json!({"maxWorkers": 1}));
    let first = host.verified(&a);
    project.git(&["switch", "--quiet", "--create", "wip"]);
    project
        .write("wip.txt", "Mine.\n")
        .commit("Work in progress");
    let wip = project.git(&["rev-parse", "HEAD"]);

    let integration = host.integrate(&batch);
    assert_eq!(
        texts_on(&project, text(&integration["integrationBranch"])),
        ["a.txt"]
    );
    host.merge(&first);
    let second = host.verified(&b);
    let elsewhere = with(
        finalizing(&second, "merge"),
        json!({"targetBranch": "release"}),
    );
    host.call("finalize_worker", elsewhere);

    assert_eq!(texts_on(&project, "main"), ["a.txt"]);
    assert_eq!(texts_on(&project, "release"), ["a.txt", "b.txt"]);
    assert_eq!(project.git(&["branch", "--show-current"]), "wip");
    assert_eq!(project.git(&["rev-parse", "HEAD"]), wip);
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    assert_eq!(project.read(".git/config"), git_config);
}
