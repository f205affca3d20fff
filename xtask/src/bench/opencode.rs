//! Memory and idle CPU with 16 real OpenCode workers in a large repository. The model is scripted.
//!
//! Each worker writes a file and then waits for the model, and is measured while all of them wait.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use cohort_testkit::{Background, Project, Response, Sandbox, ScriptedModel, tool};
use serde_json::{Value, json};

use super::{
    Bench, median,
    processes::Process,
    project,
    table::{
        Figure::{Load, Mebibytes},
        Table, Target,
    },
};
use crate::tools::{self, Tool};

const WORKERS: usize = 16;
const PATIENCE: Duration = Duration::from_secs(600);
const SAMPLES: u32 = 10;
const INTERVAL: Duration = Duration::from_secs(1);

/// The medians of the samples, for Cohort with its reapers and for all else below them.
struct Use {
    cohort: f64,
    agents: f64,
    cohort_load: f64,
}

pub(super) fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    tools::install(&[Tool::Opencode, Tool::Ripgrep])?;
    let model = ScriptedModel::steps([Response::write("new.txt", "done"), Response::hang()]);
    let project = Project::new(Sandbox::new(&model), &bench.binaries);
    project
        .configure(
            "orchestrator",
            json!({"worker": {"maxConcurrent": WORKERS}}),
        )
        .suite("quick", "true")
        .suite("full", "true");
    bench.enlarge(&project)?;

    let ours = under_cohort(&project, &model)?;
    let baseline = Mebibytes(alone(&project, &model)?.agents);
    table.compare(
        "16 OpenCode workers: PSS, Cohort included",
        Mebibytes(ours.cohort + ours.agents),
        ("one `opencode serve` with its defaults", baseline),
        Target::Beats(2.0),
    );
    table.limit(
        "Of that, Cohort and its reapers",
        Mebibytes(ours.cohort),
        Mebibytes(50.0),
    );
    table.limit(
        "Their CPU while agents work",
        Load(ours.cohort_load),
        Load(0.01),
    );
    project::clear(project)
}

fn under_cohort(project: &Project, model: &ScriptedModel) -> Result<Use> {
    let card = |index| json!({"id": project::task_id(index), "prompt": "Write new.txt."});
    let plan = project.plan(json!({"tasks": (0..WORKERS).map(card).collect::<Vec<_>>()}));
    let mut run = project.cohort_command(&["run", "--yes", "--json", "--plan", &plan]);
    let mut running = start(run.stdout(Stdio::null()))?;
    let used = watch(&mut running, model, WORKERS)?;
    project.cohort(&["cancel"]).expect(0);
    running.0.wait()?;
    Ok(used)
}

/// One server with a session in each of 16 worktrees, which is leaner than 16 programs.
fn alone(project: &Project, model: &ScriptedModel) -> Result<Use> {
    let mut serve = project.command(tool("opencode"));
    let mut server = start(serve.args(["serve", "--port", "0"]).stdout(Stdio::piped()))?;
    let mut lines = BufReader::new(server.0.stdout.take().context("no output")?).lines();
    let address = lines
        .find_map(|line| Some(line.ok()?.split_once("listening on http://")?.1.to_owned()))
        .context("opencode serve did not start")?;
    let add = |index| project::add_worktree(project, &format!("worktree-{index}")).0;
    for worktree in (0..WORKERS).map(add).collect::<Vec<_>>() {
        let query = format!("?directory={}", worktree.display());
        let session: Value = post(
            &address,
            &format!("/session{query}"),
            &json!({"title": "Write"}),
        )?
        .parse()?;
        let id = session["id"].as_str().context("a session with no id")?;
        let prompt = json!({"parts": [{"type": "text", "text": "Write new.txt."}]});
        post(
            &address,
            &format!("/session/{id}/prompt_async{query}"),
            &prompt,
        )?;
    }
    watch(&mut server, model, 2 * WORKERS)
}

/// Starts a program with OpenCode's built-in catalog of models, which the sandbox would replace,
/// and without the sandbox's keys for other agents.
fn start(command: &mut Command) -> Result<Background> {
    for name in [
        "OPENCODE_MODELS_PATH",
        "ANTHROPIC_API_KEY",
        "GEMINI_API_KEY",
    ] {
        command.env_remove(name);
    }
    Ok(Background(command.stderr(Stdio::null()).spawn()?))
}

/// Samples a process tree once the model has been told of `writes` files in all.
fn watch(root: &mut Background, model: &ScriptedModel, writes: usize) -> Result<Use> {
    let start = Instant::now();
    while model.requests().iter().filter(|it| it.step == 1).count() < writes {
        let is_going = root.0.try_wait()?.is_none() && start.elapsed() < PATIENCE;
        ensure!(is_going, "the workers did not all start");
        sleep(INTERVAL);
    }
    let split = || -> (Vec<_>, Vec<_>) {
        let tree = Process(root.0.id()).tree().into_iter();
        tree.partition(|it| ["cohort", "tree-reaper"].contains(&&*it.name()))
    };
    let total = |processes: &[Process], of: fn(Process) -> f64| {
        processes.iter().copied().map(of).sum::<f64>()
    };
    let (start, cpu_before) = (Instant::now(), total(&split().0, Process::cpu_seconds));
    let sample = |_| {
        sleep(INTERVAL);
        let (cohort, agents) = split();
        (total(&cohort, Process::pss), total(&agents, Process::pss))
    };
    let (cohort, agents): (Vec<_>, Vec<_>) = (0..SAMPLES).map(sample).unzip();
    ensure!(
        model.open_requests() == WORKERS,
        "some workers stopped waiting"
    );
    let cpu = total(&split().0, Process::cpu_seconds) - cpu_before;
    Ok(Use {
        cohort: median(cohort),
        agents: median(agents),
        cohort_load: cpu / start.elapsed().as_secs_f64(),
    })
}

fn post(address: &str, path: &str, body: &Value) -> Result<String> {
    let (mut stream, body) = (TcpStream::connect(address)?, body.to_string());
    let head = format!("Host: {address}\r\nContent-Type: application/json\r\nConnection: close");
    let length = body.len();
    let request =
        format!("POST {path} HTTP/1.1\r\n{head}\r\nContent-Length: {length}\r\n\r\n{body}");
    stream.write_all(request.as_bytes())?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    ensure!(reply.starts_with("HTTP/1.1 2"), "{path}: {reply}");
    Ok(reply
        .split_once("\r\n\r\n")
        .unwrap_or_default()
        .1
        .to_owned())
}
