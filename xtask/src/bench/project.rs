//! Scratch projects with a simulated agent, and the two ways to run a plan in them.

use std::{fs, path::PathBuf, thread::sleep, time::Duration};

use anyhow::{Context, Result, ensure};
use cohort_testkit::{McpClient, Project, Sandbox};
use serde_json::{Value, json};

use super::{Bench, timed};

/// A reviewer passes at once. A worker runs its task's script.
const AGENT: &str = r#"[ "$COHORT_ROLE" = reviewer ] && { echo '{"verdict": "pass"}'; exit; }
. "$SHARED/$COHORT_TASK_ID.sh"
"#;
const POLL: Duration = Duration::from_millis(20);

/// A task for the simulated agent.
pub(super) struct Job {
    pub(super) seconds: f64,
    /// The places in the plan of the jobs that it depends on.
    pub(super) needs: Vec<usize>,
}

impl Job {
    pub(super) fn lasting(seconds: f64) -> Self {
        Self {
            seconds,
            needs: Vec::new(),
        }
    }
}

impl Bench {
    /// A project whose agent is simulated and whose suites are `true`. All else is as by default.
    pub(super) fn project(&self, slots: usize) -> Result<Project> {
        self.project_in(Sandbox::without_provider(), slots)
    }

    pub(super) fn project_in(&self, sandbox: Sandbox, slots: usize) -> Result<Project> {
        let project = Project::new(sandbox, &self.binaries);
        let agent = project.shared("agent");
        fs::write(&agent, AGENT)?;
        let backend = json!({"kind": "command", "command": ["sh", agent]});
        let worker = json!({"backend": "simulated", "maxConcurrent": slots});
        project
            .configure("providers", json!({"backends": {"simulated": backend}}))
            .configure("orchestrator", json!({"worker": worker}))
            .suite("quick", "true")
            .suite("full", "true")
            .commit("Configure Cohort");
        Ok(project)
    }

    /// Commits 20,000 source files of 0.5 to 4 kB in 1,000 folders, packed as after a clone.
    pub(super) fn enlarge(&self, project: &Project) -> Result<()> {
        let mut random = self.random();
        for index in 0..20_000 {
            let line = |_| format!("export const a{:x} = 1;\n", random.u32(..));
            let text: String = (0..20 + index % 120).map(line).collect();
            let path = format!("src/p{}/m{}/f{index}.js", index / 500, index / 20);
            project.write(&path, text);
        }
        project.git(&["-c", "core.looseCompression=0", "add", "--all"]);
        project.git(&["-c", "gc.auto=0", "commit", "--quiet", "--message=Grow"]);
        project.git(&["repack", "-adqF", "--window=0"]);
        // Git reads every file again while the index is from the same second as the files.
        sleep(Duration::from_secs(1));
        project.git(&["status"]);
        crate::run(&mut project.command("sync"))
    }
}

/// Removes an enlarged project's copies side by side. On a disk that discards freed blocks,
/// doing it one file at a time takes longer than the measurement.
pub(super) fn clear(project: Project) -> Result<()> {
    let remove = "find . -path '*/src/p*' -prune -print0 | xargs -0 -P 32 -n 4 rm -rf";
    crate::run(project.sandbox.command("sh").args(["-c", remove]))
}

pub(super) fn task_id(index: usize) -> String {
    format!("t{index:05}")
}

pub(super) fn card(index: usize, file: &str) -> Value {
    json!({"id": task_id(index), "prompt": format!("Write {file}."), "fileOwnership": [file]})
}

/// Tells the simulated agent what to do for a task.
pub(super) fn script(project: &Project, index: usize, script: &str) -> Result<()> {
    let path = project.shared(&format!("{}.sh", task_id(index)));
    Ok(fs::write(path, script)?)
}

/// A plan in which each job sleeps, then writes a file of its own. `around` runs first and last.
pub(super) fn plan_of(project: &Project, jobs: &[Job], around: [&str; 2]) -> Result<Value> {
    let mut cards = Vec::new();
    for (index, Job { seconds, needs }) in jobs.iter().enumerate() {
        let (file, [first, last]) = (format!("{}.txt", task_id(index)), around);
        let steps = format!("{first}\nsleep {seconds:.3}\necho {index} > {file}\n{last}\n");
        script(project, index, &steps)?;
        let mut card = card(index, &file);
        card["dependsOn"] = needs.iter().copied().map(task_id).collect();
        cards.push(card);
    }
    Ok(json!({"objective": "Write every file.", "tasks": cards}))
}

/// The seconds from starting `cohort run --yes` until it has landed everything and exited.
pub(super) fn run_plan(project: &Project, plan: &Value) -> Result<f64> {
    let (ran, seconds) = timed(|| project.run(plan.clone()));
    ran.expect(0);
    require_landed(project, plan)?;
    Ok(seconds)
}

pub(super) fn require_landed(project: &Project, plan: &Value) -> Result<()> {
    let tasks = items(&plan["tasks"]).len().to_string();
    let landed = project.git(&["rev-list", "--count", "--grep=^Cohort-Task:", "HEAD"]);
    ensure!(landed == tasks, "{landed} of {tasks} tasks landed");
    Ok(())
}

/// The seconds that `git worktree add` takes, and the new worktree.
pub(super) fn add_worktree(project: &Project, name: &str) -> (PathBuf, f64) {
    let path = project.sandbox.root().join(name);
    let add = ["worktree", "add", "--detach", &path.to_string_lossy()].map(str::to_owned);
    (
        path,
        timed(|| project.git(&add.each_ref().map(|it| &**it))).1,
    )
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Submits a plan to a server, and approves it.
pub(super) fn submit(client: &mut McpClient, plan: &Value) {
    client.call("plan_submit", plan.clone());
    client.call("approve", json!({}));
}

/// Takes the next batch as far as verified, and gives its id. `None` means that no task is left.
///
/// It is the best that a host could do: calls go out together, and no model thinks between them.
pub(super) fn work_batch(client: &mut McpClient) -> Result<Option<Value>> {
    let batch = client.call("next_batch", json!({}));
    if batch["batchId"].is_null() {
        return Ok(None);
    }
    let id = json!({"batchId": batch["batchId"]});
    let spawn = |card: &Value| json!({"taskId": card["id"], "prompt": card["prompt"]});
    let spawns = items(&batch["tasks"]).iter().map(spawn);
    let workers = call_together(client, "spawn_worker", spawns)?;
    while client.call("batch_status", id.clone())["allTerminal"] != true {
        sleep(POLL);
    }
    let ids = workers.iter().map(|it| json!({"workerId": it["workerId"]}));
    for outcome in call_together(client, "verify_worker", ids)? {
        ensure!(outcome["passed"] == true, "not verified: {outcome}");
    }
    Ok(Some(id))
}

pub(super) fn integrate(client: &mut McpClient, batch: Value) -> Result<()> {
    let outcome = client.call("integrate_batch", batch);
    ensure!(outcome["allPassed"] == true, "not integrated: {outcome}");
    Ok(())
}

fn call_together(
    client: &mut McpClient,
    tool: &str,
    calls: impl Iterator<Item = Value>,
) -> Result<Vec<Value>> {
    let begin =
        |arguments| client.begin("tools/call", json!({"name": tool, "arguments": arguments}));
    let (count, mut results) = (calls.map(begin).collect::<Vec<_>>().len(), Vec::new());
    while results.len() < count {
        let reply = client.receive();
        let text = reply["result"]["content"][0]["text"].as_str();
        let text = text.filter(|_| reply["result"]["isError"] != true);
        results.push(text.with_context(|| format!("{tool}: {reply}"))?.parse()?);
    }
    Ok(results)
}
