//! `cohort init`, `doctor`, `login` and `config`.

mod doctor;
mod init;

use std::{fs, os::unix::fs::symlink, path::Path};

use cohort_testkit::{Project, search_path};
use serde_json::json;

use crate::support::project;

/// Leaves on `PATH` only Cohort, what it needs of the system, and `programs`.
pub(crate) fn install_only(project: &mut Project, programs: &[&str]) {
    let folder = project.sandbox.root().join("bin");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir(&folder).unwrap();
    // The agent programs need two more.
    let theirs = if programs.is_empty() {
        &[][..]
    } else {
        &["node", "rg"]
    };
    for program in ["bash", "cat", "git", "sh"]
        .iter()
        .chain(theirs)
        .chain(programs)
    {
        let mut candidates = std::env::split_paths(&search_path())
            .map(|dir| dir.join(program))
            .collect::<Vec<_>>();
        candidates.retain(|path| path.exists());
        symlink(
            candidates.first().expect("an installed program"),
            folder.join(program),
        )
        .unwrap();
    }
    symlink(
        Path::new(env!("CARGO_BIN_EXE_cohort-mcp")),
        folder.join("cohort-mcp"),
    )
    .unwrap();
    project.sandbox.set("PATH", folder);
}

#[test]
fn config_gives_each_value_its_origin_and_shows_no_variable() {
    let mut project = project();
    project.sandbox.set("DB_URL", "postgres://me:hunter2@db");
    project.write("go.mod", "module example\n");
    project.suite("smoke", "./smoke ${DB_URL}");

    let text = project.cohort(&["config"]).expect(0).stdout;
    let shown = ["hardCapUsd", "suites.full", "suites.smoke"];
    let lines = text
        .lines()
        .filter(|line| shown.iter().any(|key| line.contains(key)));
    insta::assert_snapshot!(Vec::from_iter(lines).join("\n"), @r#"
    orchestrator.budget.hardCapUsd = 20  # default
    orchestrator.checks.suites.full = [{"name":"go-test","command":"go test ./...","timeoutMs":1800000,"retries":0}]  # detected
    orchestrator.checks.suites.smoke = [{"name":"smoke","command":"./smoke ${DB_URL}"}]  # .cohort/config/orchestrator.yaml
    "#);

    let listed = project.cohort(&["config", "--json"]).expect(0);
    let default =
        json!({"key": "orchestrator.budget.hardCapUsd", "value": 20, "origin": "default"});
    assert!(
        listed.json().as_array().unwrap().contains(&default),
        "{listed:?}"
    );
    assert!(!(text + &listed.stdout).contains("hunter2"));
}

#[test]
fn bad_config_exits_with_2_and_names_the_key() {
    let project = project();
    project.write(".cohort/config/orchestrator.yaml", "budgett: {}\n");
    for command in ["init", "doctor", "login", "config"] {
        let error = project.cohort(&[command]).expect(2).stderr;
        assert!(
            error.contains("orchestrator.yaml") && error.contains("did you mean `budget`"),
            "{error}"
        );
    }
}
