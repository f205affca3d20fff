//! Which crate may depend on which.

use std::{collections::BTreeSet, process::Command};

use cohort_testkit::{Ran, repository};

const EXTENSION_POINTS: [&str; 5] = [
    "cohort-checks",
    "cohort-config",
    "cohort-memory",
    "cohort-review",
    "cohort-worker",
];

/// A line of `cargo tree`.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Crate {
    name: String,
    /// Its folder, if it is in this repository.
    folder: Option<String>,
}

impl Crate {
    fn is_in_core(&self) -> bool {
        self.folder
            .as_ref()
            .is_some_and(|it| it.starts_with("core/"))
    }
}

/// What `cargo tree ARGS` lists below its root, by normal and build dependencies.
fn tree(args: &str) -> BTreeSet<Crate> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args("tree --locked --prefix none --edges normal,build".split(' '));
    let tree = Ran::of(cargo.args(args.split(' ')).current_dir(repository())).expect(0);
    let root = format!("({}/", repository().display());
    let read = |line: &str| {
        let folder = line.split_once(&root).and_then(|it| it.1.split_once(')'));
        Some(Crate {
            name: line.split_whitespace().next()?.to_owned(),
            folder: folder.map(|it| it.0.to_owned()),
        })
    };
    tree.stdout.lines().skip(1).filter_map(read).collect()
}

/// The names in `cargo tree ARGS` that `matches`.
fn among(args: &str, matches: impl Fn(&Crate) -> bool) -> Vec<String> {
    let found = tree(args).into_iter().filter(matches);
    found.map(|it| it.name).collect()
}

/// The dependencies of `package`, direct or not and under any feature, that `matches`.
fn dependencies(package: &str, matches: impl Fn(&Crate) -> bool) -> Vec<String> {
    among(&format!("--all-features --package {package}"), matches)
}

const NONE: [&str; 0] = [];

#[test]
fn the_engine_is_seen_to_depend_on_core() {
    assert!(dependencies("cohort-engine", Crate::is_in_core).contains(&"cohort-git".to_owned()));
}

#[test]
fn only_cohort_mcp_knows_of_mcp() {
    let users = among("--workspace --all-features --invert rmcp", |_| true);
    assert_eq!(users, ["cohort-mcp"]);
}

#[test]
fn cohort_worker_needs_no_sibling_mcp_http_or_sql_crate() {
    let heavy = "cohort- rmcp axum http hyper reqwest ureq libsqlite rusqlite sqlx";
    let is_heavy = |it: &Crate| heavy.split(' ').any(|start| it.name.starts_with(start));
    assert_eq!(among("--package cohort-worker", is_heavy), NONE);
}

#[test]
fn no_extension_point_depends_on_core() {
    for name in EXTENSION_POINTS {
        assert_eq!(dependencies(name, Crate::is_in_core), NONE, "{name}");
    }
}

#[test]
fn the_backends_know_only_cohort_worker() {
    let ours = dependencies("cohort-backends", |it| it.folder.is_some());
    assert_eq!(ours, ["cohort-worker"]);
}

#[test]
fn the_model_has_no_runtime_no_database_and_nothing_of_core() {
    assert_eq!(dependencies("cohort-model", Crate::is_in_core), NONE);
    let does_io = |it: &Crate| it.name.starts_with("tokio") || it.name == "rusqlite";
    let direct = "--all-features --package cohort-model --depth 1";
    assert_eq!(among(direct, does_io), NONE);
}

#[test]
fn the_report_knows_only_the_model_in_core() {
    let in_core = dependencies("cohort-report", Crate::is_in_core);
    assert_eq!(in_core, ["cohort-model"]);
}
