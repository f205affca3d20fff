use cohort_config::{Config, DirectorySource};

use crate::{env, folder};

/// `quick | full | set-up`, for the project at `below` in a folder of `files`.
fn detected_in(below: &str, files: &[(&str, &str)]) -> String {
    let root = folder(files);
    let project = root.path().join(below);
    let loaded = Config::load(
        &project,
        &DirectorySource::new(project.join("config")),
        &env(&[]),
    )
    .unwrap();
    let stored = Config::from_snapshot(&loaded.snapshot(), &env(&[]))
        .unwrap()
        .orchestrator;
    assert_eq!(stored, loaded.orchestrator);
    let commands = |suite: &str| {
        stored.checks.suites[suite]
            .iter()
            .map(|check| &*check.command)
            .collect::<Vec<_>>()
            .join(", ")
    };
    format!(
        "{} | {} | {}",
        commands("quick"),
        commands("full"),
        stored.worktree.setup.as_deref().unwrap_or("-")
    )
}

fn detected(files: &[(&str, &str)]) -> String {
    detected_in("", files)
}

const PACKAGE: (&str, &str) = (
    "package.json",
    r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "1"}}"#,
);
const IGNORED: (&str, &str) = (".gitignore", "node_modules/\r\n");

#[test]
fn javascript() {
    let scripts = |scripts: &str| {
        detected(&[(
            "package.json",
            &format!("\u{feff}{{\"scripts\": {scripts}}}"),
        )])
    };
    assert_eq!(
        scripts(r#"{"test": "echo \"Error: no test specified\" && exit 1"}"#),
        " |  | -"
    );
    assert_eq!(
        scripts(r#"{"test": "t", "typecheck": "c"}"#),
        "npm run typecheck | npm run typecheck, npm test | -"
    );
    assert_eq!(scripts("broken"), " |  | -");

    let locked = |lock| detected(&[PACKAGE, IGNORED, (lock, "")]);
    assert_eq!(
        locked("package-lock.json"),
        "npm test | npm test | npm ci --no-audit --no-fund"
    );
    assert_eq!(
        locked("pnpm-lock.yaml"),
        "pnpm test | pnpm test | pnpm install --frozen-lockfile"
    );
    assert_eq!(
        locked("yarn.lock"),
        "yarn test | yarn test | yarn install --frozen-lockfile"
    );
    let member = detected_in(
        "app",
        &[
            ("app/package.json", PACKAGE.1),
            IGNORED,
            ("pnpm-lock.yaml", ""),
            (".git", ""),
        ],
    );
    assert_eq!(member, locked("pnpm-lock.yaml"));
}

#[test]
fn set_up_leaves_no_untracked_file() {
    let setup = detected(&[
        PACKAGE,
        ("package-lock.json", ""),
        (".gitignore", "package-lock.json"),
    ]);
    assert!(
        setup.contains("npm install --no-package-lock")
            && setup.ends_with("node_modules/.gitignore"),
        "{setup}"
    );
}

#[test]
fn python() {
    let (manifest, unittest) = (
        ("pyproject.toml", ""),
        ("tests/test_a.py", "class A(unittest.TestCase): pass"),
    );
    assert_eq!(detected(&[manifest]), " |  | -");
    assert!(
        detected(&[manifest, unittest]).starts_with("python3 -B -m unittest discover -s tests |")
    );
    assert!(
        detected(&[
            manifest,
            unittest,
            ("tests/test_b.py", "def test_b(): pass")
        ])
        .starts_with("python3 -B -m pytest -q |")
    );
    assert!(
        detected(&[("pyproject.toml", "pytest"), ("uv.lock", "")])
            .ends_with("python -B -m pytest -q | uv sync --frozen")
    );
}

#[test]
fn cargo_go_and_make() {
    let makefile = (
        "Makefile",
        "test := 1\n# test: no\n.PHONY: test\nall check: build\n\techo test: no",
    );
    assert_eq!(
        detected(&[makefile]),
        "make check --eval=.PHONY:check | make check --eval=.PHONY:check | -"
    );
    assert_eq!(
        detected(&[("Makefile", ".PHONY: all test\ntest:\n\ttrue")]),
        "make test | make test | -"
    );
    assert_eq!(
        detected(&[("Cargo.toml", "[workspace]"), ("go.mod", ""), makefile]),
        "cargo check --workspace --all-targets, go vet ./... | cargo test --workspace, go test ./... | -"
    );
}

#[test]
fn the_project_s_config_replaces_what_is_detected() {
    let config = (
        "config/orchestrator.yaml",
        "worktree: {setup: ''}\nchecks: {suites: {quick: []}}",
    );
    assert_eq!(detected(&[PACKAGE, config]), " | npm test | -");
}
