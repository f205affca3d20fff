use std::fs;

use cohort_review::{ReviewerId, built_in_reviewers, reviewer};
use tempfile::TempDir;

#[test]
fn ids_are_slugs() {
    for id in ["a", "my-reviewer-2", &"a".repeat(41)] {
        assert_eq!(id.parse::<ReviewerId>().unwrap().as_str(), id);
    }
    for id in [
        "",
        "A",
        "1a",
        "-a",
        "a_b",
        "a/..",
        "a\n",
        "é",
        &"a".repeat(42),
    ] {
        assert!(
            serde_json::from_value::<ReviewerId>(id.into()).is_err(),
            "{id}"
        );
    }
}

#[test]
fn built_in_reviewers_only_read() {
    let project = TempDir::new().unwrap();
    for (id, file) in built_in_reviewers() {
        let agent = reviewer(project.path(), &id.parse().unwrap()).unwrap();
        assert!(agent.description.is_some() && !agent.prompt.contains("review_verdict"));
        assert!(file.contains(&format!("`review_verdict`, as reviewer `{id}`")));
        assert_eq!(agent.permission["*"], "deny");
        let tools: Vec<_> = agent.permission.keys().collect();
        assert_eq!(
            tools,
            ["*", "read", "glob", "grep", "list", "*review_verdict"]
        );
    }
}

#[test]
fn a_projects_file_replaces_the_built_in_even_when_it_is_broken() {
    let project = TempDir::new().unwrap();
    let folder = project.path().join(".opencode/agent");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("style.md"), "Tabs only.").unwrap();
    fs::write(folder.join("security.md"), "---\nmode: subagent").unwrap();
    let load = |id: &str| reviewer(project.path(), &id.parse().unwrap());

    assert_eq!(load("style").unwrap().prompt, "Tabs only.");
    assert!(
        load("security")
            .unwrap_err()
            .to_string()
            .contains("security.md")
    );
    insta::assert_snapshot!(load("legal").unwrap_err(), @"there is no reviewer `legal`: write .opencode/agent/legal.md, or use one of correctness, security, performance, architecture, testing, style, documentation, accessibility");
}
