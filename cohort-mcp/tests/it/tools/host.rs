//! The steps that a host takes, and projects whose agent does what its card says.

use cohort_testkit::{McpClient, Project, Sandbox, ScriptedModel, awaiting};
use serde_json::{Value, json};

use crate::support;

/// A project whose agent runs the lines of its prompt that start with `$ `. Both gates are on.
pub(super) fn gated_project() -> Project {
    let project = support::project();
    project.agent(r#"eval "$(printf '%s\n' "$PROMPT" | sed -n 's/^\$ //p')""#);
    project.configure("orchestrator", json!({"replan": {"maxIterations": 2}}));
    project
}

/// The same with no gates, and checks that fail when a file named `broken` exists.
pub(super) fn project() -> Project {
    let project = gated_project();
    project
        .without_gates()
        .suite("quick", "test ! -e broken")
        .suite("full", "test ! -e broken")
        .commit("Configure");
    project
}

/// A project with no gates whose agent is the real OpenCode, talking to `model`.
pub(super) fn opencode_project(model: &ScriptedModel) -> Project {
    let project = support::project_in(Sandbox::new(model));
    project
        .without_gates()
        .suite("quick", "true")
        .commit("Configure");
    project
}

/// A card whose agent runs `script`.
pub(super) fn card(id: &str, script: &str) -> Value {
    json!({"id": id, "title": format!("Do {id}"), "prompt": format!("$ {script}"), "dependsOn": [], "fileOwnership": []})
}

/// A card that writes `<id>.txt`, and owns only that.
pub(super) fn writer(id: &str) -> Value {
    let card = card(id, &format!("echo {id} > {id}.txt"));
    with(card, json!({"fileOwnership": [format!("{id}.txt")]}))
}

/// `object` with the keys of `more` added or replaced.
pub(super) fn with(mut object: Value, more: Value) -> Value {
    for (key, value) in more.as_object().expect("an object") {
        object[key] = value.clone();
    }
    object
}

/// The arguments of `spawn_worker` for a card.
pub(super) fn spawning(card: &Value) -> Value {
    json!({"taskId": card["id"], "prompt": card["prompt"]})
}

/// The arguments of `finalize_worker`.
pub(super) fn finalizing(worker: &Value, action: &str) -> Value {
    json!({"workerId": worker, "action": action})
}

/// A shell command that says it has begun, as `name`, and then waits for the signal `go`.
pub(super) fn stall(name: &str) -> String {
    format!("touch $SHARED/{name}; {}", awaiting("go"))
}

#[track_caller]
pub(super) fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value:#} is not text"))
}

#[track_caller]
pub(super) fn items(value: &Value) -> &[Value] {
    value
        .as_array()
        .unwrap_or_else(|| panic!("{value:#} is not a list"))
}

/// The text under `key` in each item of `list`.
#[track_caller]
pub(super) fn each<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    items(list).iter().map(|item| text(&item[key])).collect()
}

/// Panics unless every one of `words` is somewhere in `reply`.
#[track_caller]
pub(super) fn assert_names(reply: &Value, words: &[&str]) {
    let all = reply.as_str().map_or(reply.to_string(), str::to_owned);
    for word in words {
        assert!(all.contains(word), "no {word:?} in {reply:#}");
    }
}

/// The `.txt` files of a revision.
pub(super) fn texts_on(project: &Project, revision: &str) -> Vec<String> {
    let files = project.git(&["ls-tree", "-r", "--name-only", revision]);
    let texts = files.lines().filter(|name| name.ends_with(".txt"));
    texts.map(str::to_owned).collect()
}

/// The board as project memory has it.
pub(super) fn task_graph(project: &Project) -> Value {
    let file = project.read(".cohort/memory/task-graph.json");
    serde_json::from_str(&file.expect("a task graph")).expect("a task graph in JSON")
}

/// Calls that must succeed. Workers are named by their ids, and batches by `next_batch`'s reply.
pub(super) trait Host {
    fn submit(&mut self, cards: &[&Value]) -> Value;
    fn next_batch(&mut self) -> Value;
    fn spawn(&mut self, card: &Value) -> Value;
    /// Spawns a worker and waits for its turn to end.
    fn work(&mut self, card: &Value) -> Value;
    fn verify(&mut self, worker: &Value) -> Value;
    /// A worker that has done `card` and passed verification.
    fn verified(&mut self, card: &Value) -> Value;
    fn integrate(&mut self, batch: &Value) -> Value;
    fn merge(&mut self, worker: &Value) -> Value;
    fn batch_status(&mut self, batch: &Value) -> Value;
    fn status(&mut self, worker: &Value) -> Value;
    fn review(&mut self, task: &str, reviewer: &str, verdict: &str) -> Value;
    fn summary(&mut self) -> Value;
    /// Calls a tool without waiting for its reply, and gives the request's id.
    fn set_off(&mut self, tool: &str, arguments: Value) -> u64;
}

impl Host for McpClient {
    #[track_caller]
    fn submit(&mut self, cards: &[&Value]) -> Value {
        self.call("plan_submit", json!({"objective": "Build", "tasks": cards}))
    }

    #[track_caller]
    fn next_batch(&mut self) -> Value {
        self.call("next_batch", json!({}))
    }

    #[track_caller]
    fn spawn(&mut self, card: &Value) -> Value {
        self.call("spawn_worker", spawning(card))["workerId"].take()
    }

    #[track_caller]
    fn work(&mut self, card: &Value) -> Value {
        let worker = self.spawn(card);
        let ended = self.await_worker(&worker);
        assert_eq!(ended["state"], "completed", "{ended:#}");
        worker
    }

    #[track_caller]
    fn verify(&mut self, worker: &Value) -> Value {
        self.call("verify_worker", json!({"workerId": worker}))
    }

    #[track_caller]
    fn verified(&mut self, card: &Value) -> Value {
        let worker = self.work(card);
        let verification = self.verify(&worker);
        assert_eq!(verification["passed"], true, "{verification:#}");
        worker
    }

    #[track_caller]
    fn integrate(&mut self, batch: &Value) -> Value {
        self.call("integrate_batch", json!({"batchId": batch["batchId"]}))
    }

    #[track_caller]
    fn merge(&mut self, worker: &Value) -> Value {
        self.call("finalize_worker", finalizing(worker, "merge"))
    }

    #[track_caller]
    fn batch_status(&mut self, batch: &Value) -> Value {
        self.call("batch_status", json!({"batchId": batch["batchId"]}))
    }

    #[track_caller]
    fn status(&mut self, worker: &Value) -> Value {
        self.call("worker_status", json!({"workerId": worker}))
    }

    #[track_caller]
    fn review(&mut self, task: &str, reviewer: &str, verdict: &str) -> Value {
        let findings = match verdict {
            "pass" => json!([]),
            _ => json!([{"severity": "major", "note": "It leaks a token."}]),
        };
        self.call("review_verdict", json!({"action": "record", "taskId": task, "reviewerId": reviewer, "verdict": verdict, "findings": findings}))
    }

    #[track_caller]
    fn summary(&mut self) -> Value {
        self.call("run_report", json!({}))["summary"].take()
    }

    fn set_off(&mut self, tool: &str, arguments: Value) -> u64 {
        self.begin("tools/call", json!({"name": tool, "arguments": arguments}))
    }
}
