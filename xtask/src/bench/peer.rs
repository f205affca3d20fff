//! Bernstein, unpatched, with a simulated agent and no network but loopback.

use std::{
    fs::{self, File, Permissions},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use cohort_testkit::{Background, Project, Sandbox, search_path, tools_dir};
use serde_json::{Value, json};

use super::{Bench, project::Job, short::SLOTS};

pub(super) const VERSION: &str = "3.23.0";
const PATIENCE: Duration = Duration::from_secs(300);

/// The prompt is its last argument and may hold two tasks. It reports by HTTP, as the CLI is slow to start.
const AGENT: &str = r#"#!/bin/sh
for prompt; do :; done
for id in $(printf %s "$prompt" | grep -oE 'task complete [0-9a-f]{8,}' | cut -d' ' -f3 | awk '!seen[$0]++'); do
  ask() { curl -s -H "Authorization: Bearer $(cat "${0%/*}/../../project/.sdd/runtime/auth.token")" "$@"; }
  job=$(ask "http://127.0.0.1:8052/tasks/$id" | grep -oE 'JOB_t[0-9]+_[0-9]+' | head -1)
  file=$(echo "$job" | cut -d_ -f2).txt
  sleep "${job##*_}"
  echo "$job" > "$file" && git add "$file" && git commit -qm "$job"
  ask -H 'Content-Type: application/json' -d '{"result_summary": "Done."}' "http://127.0.0.1:8052/tasks/$id/complete"
done
"#;

/// The command returns before the work is merged, so the namespace is kept until it is killed.
const LAUNCH: &str = r#"ip link set lo up && "$0" run plan.yaml --cli generic --model fake --auto-approve; exec sleep 600"#;

/// The seconds from launch until every job's file is on the branch.
pub(super) fn run(bench: &Bench, jobs: &[Job]) -> Result<f64> {
    let (program, project) = (install()?, project(bench, jobs)?);
    let log = File::create(project.shared("log"))?;
    let start = Instant::now();
    // Its daemons end with the namespace's first process, and that ends with `unshare`.
    let _running = Background(
        project
            .command("unshare")
            .args(["--map-root-user", "--net", "--pid", "--mount-proc"])
            .args(["--kill-child", "sh", "-c", LAUNCH])
            .arg(program)
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .context("could not start unshare")?,
    );
    let merged = || project.git(&["ls-tree", "--name-only", "work"]);
    while merged().matches(".txt").count() < jobs.len() {
        ensure!(
            start.elapsed() < PATIENCE,
            "Bernstein did not finish:\n{}",
            project.shared_lines("log").join("\n")
        );
        sleep(Duration::from_millis(100));
    }
    Ok(start.elapsed().as_secs_f64())
}

fn project(bench: &Bench, jobs: &[Job]) -> Result<Project> {
    let mut sandbox = Sandbox::without_provider();
    for name in ["bin/generic", "bin/generic-cli"] {
        fs::set_permissions(
            sandbox.write_home(name, AGENT),
            Permissions::from_mode(0o755),
        )?;
    }
    // With these it takes its catalog of agents for cloned.
    sandbox.write_home(".bernstein/catalogs/agency/agents.lock", "");
    sandbox.write_home(".bernstein/catalogs/.agency.synced", "");
    let (agents, own) = (sandbox.home().join("bin"), environment().join("bin"));
    let (agents, own) = (agents.display(), own.display());
    sandbox.set(
        "PATH",
        format!("{agents}:{own}:{}:/usr/sbin:/sbin", search_path()),
    );
    sandbox.set("DO_NOT_TRACK", "1");

    // Its fastest settings: a tick of 5 s stays under its limit on spawns, and so avoids a backoff.
    let settings = json!({
        "goal": "bench", "cli": "generic", "model": "fake", "max_agents": SLOTS,
        "internal_llm_provider": "none", "evolution_enabled": false, "catalogs": [],
        "orchestration": {"test_followup": false},
        "quality_gates": {"enabled": true, "lint": false, "pii_scan": false, "tests": false},
        "tuning": {"orchestrator": {"tick_interval_s": 5}},
    });
    let project = Project::new(sandbox, &bench.binaries);
    project
        .write("bernstein.yaml", settings.to_string())
        .write("plan.yaml", plan(jobs).to_string())
        .write(".gitignore", ".sdd/\n")
        .write(
            ".sdd/runtime/run_config.json",
            r#"{"merge_strategy": "direct"}"#,
        )
        .commit("Configure Bernstein");
    project.git(&["checkout", "--quiet", "-b", "work"]);
    Ok(project)
}

/// Only stages can depend on each other, so each job is one.
fn plan(jobs: &[Job]) -> Value {
    let stage = |(index, job): (usize, &Job)| {
        let file = format!("t{index}.txt");
        let needs: Vec<_> = job.needs.iter().map(|need| format!("s{need}")).collect();
        let step = json!({
            "title": format!("JOB_t{index}_{}", job.seconds), "role": "backend", "files": [file],
            "completion_signals": [{"type": "test_passes", "command": format!("test -f {file}")}],
        });
        json!({"name": format!("s{index}"), "depends_on": needs, "steps": [step]})
    };
    json!({"name": "bench", "stages": jobs.iter().enumerate().map(stage).collect::<Vec<_>>()})
}

fn environment() -> PathBuf {
    tools_dir().join("bernstein")
}

fn install() -> Result<PathBuf> {
    let (folder, program) = (environment(), environment().join("bin/bernstein"));
    if program.exists() {
        return Ok(program);
    }
    let (maker, arguments) = match which::which("uv") {
        Ok(_) => ("uv", "venv --seed --python 3.12"),
        Err(_) => (
            "micromamba",
            "create --yes --channel conda-forge python=3.12 pip --prefix",
        ),
    };
    crate::run(Command::new(maker).args(arguments.split(' ')).arg(&folder))
        .context("Bernstein needs Python 3.12, from uv or micromamba")?;
    let package = format!("bernstein=={VERSION}");
    crate::run(Command::new(folder.join("bin/pip")).args(["install", "--quiet", &package]))?;
    Ok(program)
}
