//! Projects build with no config, from a home folder that has no cache yet.

use cohort_testkit::{search_path, tools_dir};

use super::*;

/// Lands a task whose agent and detected checks both run `test`, on a project of `files`.
fn builds(files: &[(&str, &str)], prepare: &str, test: &str, cache: &str) {
    for system in [System::OrdinaryUser, System::Landlock] {
        let mut project = project();
        let own_path = std::env::var("PATH").unwrap();
        let toolchains = tools_dir().join("toolchains/bin");
        let path = format!("{}:{}:{own_path}", search_path(), toolchains.display());
        project.sandbox.set("PATH", path);
        for (name, value) in [
            ("UV_OFFLINE", "1"),
            ("GOTOOLCHAIN", "local"),
            ("GOSUMDB", "off"),
            // Or its read-only cache could not be removed afterwards.
            ("GOFLAGS", "-modcacherw"),
            (
                "GOPROXY",
                &format!("file://{}", project.shared("proxy").display()),
            ),
            // Its dependency is a repository on this machine, which Cargo counts as the network.
            ("CARGO_NET_OFFLINE", "false"),
        ] {
            project.sandbox.set(name, value);
        }
        let shared = project.shared("").display().to_string();
        for (path, text) in files {
            project.write(path, text.replace("$SHARED/", &shared));
        }
        // Another home folder, so that the caches of the real one stay cold.
        let mut preparation = project.command("sh");
        preparation.env("HOME", project.shared("home"));
        preparation.env(
            "GIT_CONFIG_GLOBAL",
            project.sandbox.home().join(".gitconfig"),
        );
        Ran::of(preparation.args(["-ec", prepare])).expect(0);
        project.agent(&format!("{test} && echo done > a.txt"));
        project.commit("Add the project");
        system.run(&project, plan_of(["a"])).expect(0);
        assert_eq!(project.git(&["diff", "--name-only", "HEAD~1"]), "a.txt");
        let mut cached = fs::read_dir(project.sandbox.home().join(cache)).unwrap();
        assert!(cached.next().is_some(), "{cache} is empty");
    }
}

#[test]
fn cargo() {
    let manifest =
        |name| format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n");
    let own = manifest("app") + "[dependencies]\nanswer.git = 'file://$SHARED/answer'";
    let files = [
        (".gitignore", "target"),
        ("Cargo.toml", &own),
        (
            "src/lib.rs",
            "#[test]\nfn it() {\n    assert_eq!(answer::IT, 42);\n}\n",
        ),
        ("answer/Cargo.toml", &manifest("answer")),
        ("answer/src/lib.rs", "pub const IT: u8 = 42;"),
    ];
    let prepare = r#"mv answer "$SHARED"
        (cd "$SHARED/answer"; git init -q; git add -A; git commit -qm Start)
        cargo generate-lockfile"#;
    builds(&files, prepare, "cargo test", ".cargo/git");
}

#[test]
fn npm() {
    let files = [
        (".gitignore", "node_modules"),
        (
            "package.json",
            r#"{"scripts": {"test": "node -e \"assert.equal(require('answer'), 42)\""}}"#,
        ),
    ];
    let prepare = format!(r#"{PACK}; npm install ./answer.tgz; rm -r node_modules"#);
    builds(&files, &prepare, "npm test", ".npm/_cacache");
}

/// Makes the npm package `answer.tgz`.
pub(super) const PACK: &str = r#"mkdir package
    echo '{"name": "answer", "version": "1.0.0"}' > package/package.json
    echo 'module.exports = 42' > package/index.js
    tar czf answer.tgz package; rm -r package"#;

#[test]
fn uv() {
    let manifest = "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.8'
dependencies = ['answer @ file://$SHARED/answer-1-py3-none-any.whl']";
    let files = [
        (".gitignore", ".venv\n__pycache__"),
        ("pyproject.toml", manifest),
        ("answer.py", "IT = 42"),
        (
            "answer-1.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: answer\nVersion: 1\n",
        ),
        (
            "answer-1.dist-info/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        ),
        ("answer-1.dist-info/RECORD", ""),
        (
            ".cohort/config/orchestrator.yaml",
            r#"{"checks": {"suites": {
            "quick": [{"name": "imports", "command": "uv run python -c 'import answer'"}],
            "full": [{"name": "imports", "command": "uv run python -c 'import answer'"}]}}}"#,
        ),
    ];
    let prepare = r#"python3 -m zipfile -c "$SHARED/answer-1-py3-none-any.whl" answer*
        rm -r answer*; uv lock"#;
    builds(
        &files,
        prepare,
        "uv run python -c 'import answer'",
        ".cache/uv",
    );
}

#[test]
fn go() {
    let test = r#"package app

import (
	"example.invalid/answer"
	"testing"
)

func TestIt(t *testing.T) { t.Log(answer.It) }
"#;
    let files = [
        (
            "go.mod",
            "module app\n\ngo 1.21\n\nrequire example.invalid/answer v1.0.0\n",
        ),
        ("app_test.go", test),
        (
            "example.invalid/answer@v1.0.0/go.mod",
            "module example.invalid/answer\n",
        ),
        (
            "example.invalid/answer@v1.0.0/it.go",
            "package answer\n\nconst It = 42\n",
        ),
    ];
    let prepare = r#"versions="$SHARED/proxy/example.invalid/answer/@v"; mkdir -p "$versions"
        git add example.invalid; tree=$(git write-tree)
        git archive --format=zip --prefix=example.invalid/answer@v1.0.0/ \
            -o "$versions/v1.0.0.zip" "$tree:example.invalid/answer@v1.0.0"
        cp example.invalid/*/go.mod "$versions/v1.0.0.mod"
        echo '{"Version": "v1.0.0"}' > "$versions/v1.0.0.info"
        rm -r example.invalid; go mod tidy"#;
    builds(&files, prepare, "go test ./...", "go/pkg/mod");
}
