//! Each tool and command, on a history of 1,000 and of 10,000 of everything.

use std::process::Command;

use anyhow::{Result, ensure};
use cohort_testkit::Project;
use serde_json::{Value, json};

use super::{
    Bench,
    history::{self, History},
    median, project,
    table::{Figure::Seconds, Table, verdict},
    timed,
    wire::Wire,
};

const SIZES: [usize; 2] = [1_000, 10_000];
const LOOK_UP_SECONDS: f64 = 0.005;
/// Twice the growth that each kind should show, which leaves room for noise and none for a square.
const FLAT: f64 = 2.0;
const LINEAR: f64 = 20.0;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A page, or a single look-up.
    LookUp,
    Other,
}

/// Times calls on one history.
struct Stopwatch {
    wire: Wire,
    history: History,
    samples: Vec<(String, Kind, Vec<f64>)>,
}

pub(super) fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let (mut small, mut large) = (
        Stopwatch::new(bench, SIZES[0])?,
        Stopwatch::new(bench, SIZES[1])?,
    );
    crate::run(&mut Command::new("sync"))?;
    // In turns, so that a slow moment of the machine falls on both.
    for _ in 0..21 {
        small.look_ups();
        large.look_ups();
    }
    for round in 0..3 {
        for watch in [&mut small, &mut large] {
            watch.one_task_each_way(round);
            watch.readers();
            watch.fresh_plans(bench)?;
        }
    }
    small.endings();
    large.endings();

    table.details +=
        "\n| Call | At 1,000 | At 10,000 | Growth | Target | Result |\n|---|---|---|---|---|---|\n";
    let mut lines = Vec::new();
    for ((name, kind, small), (.., large)) in small.samples.into_iter().zip(large.samples) {
        let (small, large) = (median(small), median(large));
        let growth = large / small;
        let (target, is_met) = match kind {
            Kind::LookUp => ("flat, 5 ms", growth <= FLAT && large <= LOOK_UP_SECONDS),
            Kind::Other => ("linear", growth <= LINEAR),
        };
        let (result, times) = (
            verdict(is_met),
            format!("{} | {}", Seconds(small), Seconds(large)),
        );
        table.details += &format!("| {name} | {times} | {growth:.1}x | {target} | {result} |\n");
        lines.push((kind, large, growth, is_met));
    }
    for (kind, name, target) in [
        (Kind::LookUp, "pages and look-ups", "flat, 5 ms or less"),
        (Kind::Other, "other calls", "linear"),
    ] {
        let lines: Vec<_> = lines.iter().filter(|line| line.0 == kind).collect();
        let slowest = lines.iter().map(|line| line.1).fold(0.0, f64::max);
        let steepest = lines.iter().map(|line| line.2).fold(0.0, f64::max);
        table.add(
            [
                &format!("10,000 of everything: {} {name}", lines.len()),
                &format!("{} at most", Seconds(slowest)),
                "each at 1,000",
                &format!("{steepest:.1}x at most"),
            ],
            Some((target.to_owned(), lines.iter().all(|line| line.3))),
        );
    }
    Ok(())
}

impl Stopwatch {
    fn new(bench: &Bench, size: usize) -> Result<Self> {
        let history = History::new(bench, size)?;
        Ok(Self {
            wire: Wire::connect(&history.project)?,
            history,
            samples: Vec::new(),
        })
    }

    fn look_ups(&mut self) {
        let (worker, middle) = (self.history.worker.clone(), self.history.size / 2);
        let (task, log) = (project::task_id(middle), "decision-log");
        let pass =
            json!({"action": "record", "taskId": task, "reviewerId": "style", "verdict": "pass"});
        self.tool("review_verdict record", Kind::Other, pass);
        for (name, arguments) in [
            ("worker_status of one", json!({"workerId": worker})),
            ("worker_status", json!({})),
            ("list_workers from the middle", json!({"offset": middle})),
            ("list_workers by state", json!({"state": "merged"})),
            (
                "stream_worker_log",
                json!({"workerId": worker, "sinceSeq": middle}),
            ),
            (
                "memory append",
                json!({"action": "append", "section": log, "entry": {"decision": "One more"}}),
            ),
            (
                "memory bundle",
                json!({"action": "bundle", "sections": [log, "task-graph"]}),
            ),
            (
                "review_verdict get",
                json!({"action": "get", "taskId": task}),
            ),
            ("specialist list", json!({"action": "list"})),
        ] {
            self.tool(name, Kind::LookUp, arguments);
        }
        for words in ["status", "logs t00001", "config"] {
            self.command(words, Kind::LookUp);
        }
    }

    /// Takes one task through a batch, one through `finalize_worker`, and one to the bin.
    fn one_task_each_way(&mut self, round: usize) {
        for way in ["integrate", "merge", "discard"] {
            let batch = self.tool("next_batch", Kind::Other, json!({}));
            let (task, batch) = (
                &batch["tasks"][0]["id"],
                json!({"batchId": batch["batchId"]}),
            );
            if way == "discard" {
                let script = self
                    .history
                    .project
                    .shared(&format!("{}.sh", task.as_str().unwrap_or_default()));
                std::fs::write(script, "sleep 600").expect("a writable scratch folder");
            }
            let id =
                self.tool("spawn_worker", Kind::Other, json!({"taskId": task}))["workerId"].take();
            let worker = json!({"workerId": id});
            if way == "discard" {
                for _ in 0..7 {
                    self.tool(
                        "run_wait while a worker runs",
                        Kind::LookUp,
                        json!({"timeoutMs": 0}),
                    );
                    self.tool("batch_status", Kind::LookUp, batch.clone());
                }
                self.tool(
                    "abort_worker",
                    Kind::Other,
                    json!({"workerId": id, "reason": "Too slow"}),
                );
                self.tool(
                    "finalize_worker discard",
                    Kind::Other,
                    json!({"workerId": id, "action": way}),
                );
                continue;
            }
            self.history.client.await_worker(&id);
            self.tool("collect_worker", Kind::Other, worker.clone());
            self.tool(
                "run_check_suite",
                Kind::Other,
                json!({"workerId": id, "suiteName": "quick"}),
            );
            self.tool("verify_worker", Kind::Other, worker);
            if way == "integrate" {
                self.tool("integrate_batch", Kind::Other, batch);
            } else {
                let branch = &self.history.project.status()["integrationBranch"];
                let merge = json!({"workerId": id, "action": way, "targetBranch": branch});
                self.tool("finalize_worker merge", Kind::Other, merge);
            }
        }
        let agent = format!("helper-{round}");
        let specialist = json!({"action": "generate", "agentId": agent, "role": "Helper", "description": "Helps.", "systemPrompt": "Help."});
        self.tool("specialist generate", Kind::Other, specialist);
        self.tool(
            "specialist retire",
            Kind::Other,
            json!({"action": "retire", "agentId": agent}),
        );
        self.command("pause", Kind::Other);
        self.tool(
            "run_control resume",
            Kind::Other,
            json!({"action": "resume"}),
        );
    }

    fn readers(&mut self) {
        let write = json!({"action": "write", "section": "progress", "content": "Going well."});
        self.tool("memory write", Kind::Other, write);
        self.tool(
            "memory read",
            Kind::Other,
            json!({"action": "read", "section": "decision-log"}),
        );
        self.tool(
            "run_wait with the landing's summary",
            Kind::Other,
            json!({}),
        );
        self.tool("run_report", Kind::Other, json!({}));
        for words in ["status --json", "logs", "diff", "report"] {
            self.command(words, Kind::Other);
        }
    }

    /// Each way to bring in a whole plan, in a project of its own.
    fn fresh_plans(&mut self, bench: &Bench) -> Result<()> {
        let plan = history::plan(bench, self.history.size);
        for (tool, arguments) in [
            ("plan_submit", plan.clone()),
            ("run_start", json!({"plan": plan})),
        ] {
            let project = bench.project(1)?;
            let call = json!({"name": tool, "arguments": arguments});
            let (_, seconds) = Wire::connect(&project)?.request("tools/call", call)?;
            self.record(format!("`{tool}`"), Kind::Other, seconds);
            let state = project.mcp().call("run_wait", json!({}))["state"].take();
            ensure!(state == "awaiting_plan_approval", "the run is {state}");
        }
        let project = bench.project(1)?;
        let file = project.plan(plan);
        for (name, words) in [
            ("run", &["run", "--plan", &file][..]),
            ("resume", &["resume"]),
        ] {
            let name = format!("`cohort {name}`, to the plan's gate");
            self.record(name, Kind::Other, time_command(&project, words, 3));
        }
        Ok(())
    }

    fn endings(&mut self) {
        for index in 0..2 {
            let card = project::card(self.history.size + index, "more.txt");
            let replan =
                json!({"reason": "More to do", "affectedTaskIds": ["t00000"], "newTasks": [card]});
            self.tool("replan_record", Kind::Other, replan);
        }
        self.command("retry", Kind::Other);
        self.tool(
            "approve the landing",
            Kind::Other,
            json!({"gate": "landing"}),
        );
        self.command("cancel", Kind::Other);
        self.command("gc", Kind::Other);
    }

    /// `name` is the tool, then any words that tell this use of it from others.
    fn tool(&mut self, name: &str, kind: Kind, arguments: Value) -> Value {
        let (tool, words) = name.split_at(name.find(' ').unwrap_or(name.len()));
        let call = json!({"name": tool, "arguments": arguments});
        let (mut reply, seconds) = self.wire.request("tools/call", call).expect("a reply");
        let result = reply["result"]["structuredContent"].take();
        assert!(
            !result.is_null() && reply["result"]["isError"] != true,
            "{name}: {result} {reply}"
        );
        self.record(format!("`{tool}`{words}"), kind, seconds);
        result
    }

    fn command(&mut self, words: &str, kind: Kind) {
        let seconds = time_command(&self.history.project, &Vec::from_iter(words.split(' ')), 0);
        self.record(format!("`cohort {words}`"), kind, seconds);
    }

    fn record(&mut self, name: String, kind: Kind, seconds: f64) {
        match self.samples.iter_mut().find(|(known, ..)| *known == name) {
            Some((.., samples)) => samples.push(seconds),
            None => self.samples.push((name, kind, vec![seconds])),
        }
    }
}

fn time_command(project: &Project, words: &[&str], exit_code: i32) -> f64 {
    timed(|| project.cohort(words).expect(exit_code)).1
}
