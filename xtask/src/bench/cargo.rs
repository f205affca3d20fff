//! 8 small tasks on a Cargo project, with build output kept and thrown away.

use std::{env, fs};

use anyhow::{Context, Result};
use cohort_testkit::{Ran, Sandbox, repository};
use serde_json::json;

use super::{
    Bench, project,
    table::{Figure::Seconds, Table, Target},
};

const TASKS: usize = 8;
/// The default of `worker.maxConcurrent`.
const SLOTS: usize = 3;

/// Cohort uses these crates too, so building it has fetched them.
const MANIFEST: &str = r#"[package]
name = "sample"
edition = "2024"

[dependencies]
serde = { version = "1", features = ["derive"] }
serde_json = "1"
"#;

const MODULE: &str = r#"#[derive(serde::Serialize, serde::Deserialize)]
pub struct Item { pub count: u32 }

pub fn count(text: &str) -> u32 { serde_json::from_str::<Item>(text).unwrap().count }

#[test]
fn reads_a_count() { assert_eq!(count("{\"count\": 2}"), 2); }
"#;

pub(super) fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let warm = run(bench, "cargo test")?;
    // Build output is all that a reused workspace has and a fresh one lacks.
    let cold = run(bench, "rm -rf target && cargo test")?;
    let baseline = ("a cold build for each check", Seconds(cold));
    table.compare(
        "8 tasks on a Cargo project",
        Seconds(warm),
        baseline,
        Target::Beats(3.0),
    );
    Ok(())
}

fn run(bench: &Bench, suite: &str) -> Result<f64> {
    let mut sandbox = Sandbox::without_provider();
    let usual_home = || Some(env::home_dir()?.join(".cargo").into());
    let home = env::var_os("CARGO_HOME").or_else(usual_home);
    sandbox.set("CARGO_HOME", home.context("CARGO_HOME is not set")?);
    let project = bench.project_in(sandbox, SLOTS)?;
    let (mut random, mut modules, mut cards) = (bench.random(), String::new(), Vec::new());
    for index in 0..TASKS {
        let (file, step) = (format!("src/m{index}.rs"), random.u32(1..1000));
        modules += &format!("pub mod m{index};\n");
        project.write(&file, MODULE);
        let addition = format!(
            "pub fn next(n: u32) -> u32 {{ n + {step} }}\n#[test]\nfn steps() {{ assert_eq!(next(0), {step}); }}"
        );
        project::script(
            &project,
            index,
            &format!("sleep 1\necho '{addition}' >> {file}"),
        )?;
        cards.push(project::card(index, &file));
    }
    project
        .write("Cargo.toml", MANIFEST)
        .write("Cargo.lock", fs::read(repository().join("Cargo.lock"))?)
        .write(".gitignore", "/target\n")
        .write("src/lib.rs", modules)
        .suite("quick", suite)
        .suite("full", suite);
    Ran::of(project.command("cargo").args(["update", "--workspace"])).expect(0);
    project.commit("Add a library");
    project::run_plan(&project, &json!({"tasks": cards}))
}
