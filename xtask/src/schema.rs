//! The generated files. All come from the built binaries, so none can drift from the product.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, Result, ensure};
use cohort_testkit::{Project, Sandbox, repository, search_path};
use serde_json::{Value, json};

use crate::tools::{self, Tool};

const PLUGIN: &str = "cohort-mcp/plugin";
const DESCRIPTION: &str = "Runs coding agents in parallel and lands only checked, reviewed work";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Write nothing, and fail if a file is out of date
    #[arg(long)]
    check: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Write,
    Check,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let mode = if args.check { Mode::Check } else { Mode::Write };
    generate(&crate::build_binaries()?, mode)
}

/// Writes or checks every generated file, given the folder of the binaries.
pub(crate) fn generate(binaries: &Path, mode: Mode) -> Result<()> {
    let mut stale = Vec::new();
    for (name, text) in files(binaries)? {
        let path = repository().join(&name);
        if fs::read_to_string(&path).is_ok_and(|stored| stored == text) {
            continue;
        }
        if mode == Mode::Check {
            stale.push(name);
        } else {
            fs::create_dir_all(path.parent().context("a file has a folder")?)?;
            fs::write(path, text)?;
            eprintln!("wrote {name}");
        }
    }
    ensure!(
        stale.is_empty(),
        "out of date: {}. Run `cargo xtask schema`",
        stale.join(", ")
    );
    Ok(())
}

/// What `cohort init` writes in a scratch project and what the server lists, by path.
fn files(binaries: &Path) -> Result<BTreeMap<String, String>> {
    // Every sandbox is ready for OpenCode, which needs it.
    tools::install(&[Tool::Ripgrep])?;
    let mut sandbox = Sandbox::without_provider();
    sandbox.set("PATH", format!("{}:{}", binaries.display(), search_path()));
    let project = Project::new(sandbox, binaries);
    project.cohort(&["init"]).expect(0);
    let written = |name: &str| {
        project
            .read(name)
            .with_context(|| format!("init wrote no {name}"))
    };
    let pretty = |value: Value| format!("{value:#}\n");

    let mut files = BTreeMap::new();
    for entry in fs::read_dir(project.dir.join(".cohort/schemas"))? {
        let name = format!("schemas/{}", entry?.file_name().display());
        files.insert(name.clone(), written(&format!(".cohort/{name}"))?);
    }
    let tools = project.mcp().request("tools/list", json!({}));
    let tools = tools["result"]["tools"]
        .as_array()
        .context("the server listed no tools")?;

    let version = project.cohort(&["--version"]).expect(0).stdout;
    let authors = json!({"name": "The Cohort contributors"});
    let plugin = json!({
        "name": "cohort",
        "version": version.split_whitespace().last(),
        "description": DESCRIPTION,
        "author": authors,
        "license": env!("CARGO_PKG_LICENSE"),
    });
    let marketplace = json!({
        "name": "cohort",
        "description": "The Cohort plugin",
        "owner": authors,
        "plugins": [{"name": "cohort", "source": format!("./{PLUGIN}"), "description": DESCRIPTION}],
    });
    files.extend([
        (
            "schemas/tools.json".to_owned(),
            pretty(json!({"tools": tools})),
        ),
        (
            ".claude-plugin/marketplace.json".to_owned(),
            pretty(marketplace),
        ),
        (
            format!("{PLUGIN}/.claude-plugin/plugin.json"),
            pretty(plugin),
        ),
        (format!("{PLUGIN}/.mcp.json"), written(".mcp.json")?),
        (
            format!("{PLUGIN}/skills/cohort/SKILL.md"),
            written(".claude/skills/cohort/SKILL.md")?,
        ),
    ]);
    Ok(files)
}
