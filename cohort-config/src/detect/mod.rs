//! The `quick` and `full` suites and the set-up command that a project's manifests imply.
//!
//! Files are only read. One that cannot be read implies nothing.

mod node;
mod python;

use std::path::Path;

use serde_json::{Value, json};

use crate::CheckSpec;
use crate::source::MAX_CONFIG_MIB;

/// Long enough for a cold build, since nobody chose these commands with a timeout in mind.
const TIMEOUT_MS: u64 = 1_800_000;

/// What one language's manifest implies.
#[derive(Default)]
struct Toolchain {
    quick: Vec<CheckSpec>,
    full: Vec<CheckSpec>,
    setup: Option<String>,
}

/// A layer for `orchestrator.yaml`.
pub(crate) fn layer(project_dir: &Path) -> Value {
    let project = Project(project_dir);
    let mut found: Vec<Toolchain> = [cargo, node::detect, python::detect, go]
        .iter()
        .filter_map(|detect| detect(project))
        .collect();
    // A Makefile beside another manifest usually wraps the same commands.
    if found.iter().all(|toolchain| toolchain.full.is_empty()) {
        found.extend(make(project));
    }
    if found.is_empty() {
        return Value::Null;
    }
    // With nothing faster, a task is verified by the tests rather than by nothing.
    let quick: Vec<_> = found
        .iter()
        .flat_map(|one| {
            if one.quick.is_empty() {
                &one.full
            } else {
                &one.quick
            }
        })
        .collect();
    let full: Vec<_> = found.iter().flat_map(|one| &one.full).collect();
    let setup: Vec<_> = found
        .iter()
        .filter_map(|one| one.setup.as_deref())
        .collect();
    json!({
        "checks": { "suites": { "quick": quick, "full": full } },
        "worktree": { "setup": (!setup.is_empty()).then(|| setup.join(" && ")) },
    })
}

fn cargo(project: Project<'_>) -> Option<Toolchain> {
    let manifest = project.text("Cargo.toml")?;
    // In one member of a larger workspace, the project is that member alone.
    let scope = if manifest
        .lines()
        .any(|line| line.trim_start().starts_with("[workspace"))
    {
        " --workspace"
    } else {
        ""
    };
    Some(Toolchain {
        quick: vec![check(
            "cargo-check",
            format!("cargo check{scope} --all-targets"),
        )],
        full: vec![check("cargo-test", format!("cargo test{scope}"))],
        setup: None,
    })
}

fn go(project: Project<'_>) -> Option<Toolchain> {
    project.has("go.mod").then(|| Toolchain {
        quick: vec![check("go-vet", "go vet ./...")],
        full: vec![check("go-test", "go test ./...")],
        setup: None,
    })
}

fn make(project: Project<'_>) -> Option<Toolchain> {
    let makefile = ["GNUmakefile", "makefile", "Makefile"]
        .into_iter()
        .find_map(|name| project.text(name))?;
    let defines = |target: &str| {
        let rules = makefile
            .lines()
            .filter(|line| !line.starts_with(['\t', '#']))
            .filter_map(|line| line.split_once(':'));
        rules
            .filter(|(targets, rest)| {
                !targets.contains('=') && !rest.trim_start_matches(':').starts_with('=')
            })
            .any(|(targets, _)| targets.split_whitespace().any(|name| name == target))
    };
    let target = ["test", "check"]
        .into_iter()
        .find(|target| defines(target))?;
    let mut phonies = makefile
        .lines()
        .filter_map(|line| line.strip_prefix(".PHONY"));
    let is_phony = phonies.any(|names| names.split([':', ' ', '\t']).any(|name| name == target));
    // Without the flag, a folder named `test` makes `make test` pass without running anything.
    let command = match is_phony {
        true => format!("make {target}"),
        false => format!("make {target} --eval=.PHONY:{target}"),
    };
    Some(Toolchain {
        full: vec![check(format!("make-{target}"), command)],
        ..Toolchain::default()
    })
}

fn check(name: impl Into<String>, command: impl Into<String>) -> CheckSpec {
    CheckSpec {
        timeout_ms: TIMEOUT_MS,
        ..CheckSpec::new(name, command)
    }
}

#[derive(Clone, Copy)]
struct Project<'a>(&'a Path);

impl Project<'_> {
    fn has(self, name: impl AsRef<Path>) -> bool {
        self.0.join(name).is_file()
    }

    fn text(self, name: impl AsRef<Path>) -> Option<String> {
        let path = Some(self.0.join(name)).filter(|path| path.is_file())?;
        let text = crate::yaml::read_text(&path, MAX_CONFIG_MIB).ok()?;
        Some(crate::yaml::without_bom(&text).to_owned())
    }

    /// This folder and those above it in the same repository.
    fn upward(self) -> impl Iterator<Item = Self> {
        let above = self
            .0
            .ancestors()
            .position(|dir| dir.join(".git").exists())
            .unwrap_or(0);
        self.0.ancestors().take(above + 1).map(Project)
    }

    /// Whether a `.gitignore` names `name` outright, so that a workspace would lack it.
    fn ignores(self, name: &str) -> bool {
        self.upward()
            .filter_map(|dir| dir.text(".gitignore"))
            .any(|rules| {
                rules
                    .lines()
                    .any(|rule| rule.trim().trim_start_matches("**").trim_matches('/') == name)
            })
    }

    fn commits(self, name: &str) -> bool {
        self.has(name) && !self.ignores(name)
    }
}
