//! A project with a long history: so many tasks, workers, events and memory entries.

use anyhow::Result;
use cohort_testkit::{McpClient, Project};
use rusqlite::Connection;
use serde_json::{Value, json};

use super::{Bench, project};

/// How many tasks at the end of the plan are left to do.
const OPEN_TASKS: usize = 40;

/// Copies the first task's worker, steps and charges to the other tasks, which become done.
const COPY_FIRST: &str = "
CREATE TEMP TABLE copies AS SELECT id AS task, printf('%08x', seq) AS worker FROM tasks
    WHERE status = 'pending' AND seq <= (SELECT max(seq) FROM tasks) - OPEN_TASKS;
CREATE INDEX temp.copy_of_task ON copies (task);
INSERT INTO workers (id, run, state, busy, queued, reserved, data)
    SELECT worker, run, state, 0, 0, 0, json_set(data, '$.id', worker, '$.task', task)
    FROM copies, (SELECT * FROM workers LIMIT 1);
INSERT INTO events (run, task, worker, worker_seq, chatter, at, data)
    SELECT run, copies.task, iif(steps.worker IS NULL, NULL, copies.worker), worker_seq, 0, at, data
    FROM copies CROSS JOIN (SELECT * FROM events WHERE task IS NOT NULL AND NOT chatter LIMIT 99) AS steps;
INSERT INTO ledger (run, account, model, worker, data)
    SELECT run, copies.worker, model, copies.worker, json_set(data, '$.task', task)
    FROM copies, (SELECT * FROM ledger LIMIT 1);
UPDATE tasks SET status = 'done', unmet = 0,
    data = json_set(data, '$.state', (SELECT data -> 'state' FROM tasks ORDER BY seq LIMIT 1),
        '$.attempts', 1, '$.worker', copies.worker)
    FROM copies WHERE copies.task = tasks.id;
";

pub(super) struct History {
    pub(super) client: McpClient,
    pub(super) project: Project,
    pub(super) size: usize,
    /// A worker that has said `size` things.
    pub(super) worker: Value,
}

impl History {
    /// All of it comes through the tools, except that the workers are copies of one real worker.
    pub(super) fn new(bench: &Bench, size: usize) -> Result<Self> {
        let project = bench.project(1)?;
        let mut client = project.mcp();
        project::submit(&mut client, &plan(bench, size));
        for index in size - OPEN_TASKS..size {
            project::script(&project, index, &format!("echo done > {index}.txt"))?;
        }
        project::script(&project, 0, &format!("seq {size}; echo done > 0.txt"))?;
        if let Some(batch) = project::work_batch(&mut client)? {
            project::integrate(&mut client, batch)?;
        }
        let worker = client.call("list_workers", json!({}))["workers"][0]["workerId"].take();
        for index in 0..size {
            let entry =
                json!({"decision": format!("Decision {index}"), "why": "It is the simplest way."});
            client.call(
                "memory",
                json!({"action": "append", "section": "decision-log", "entry": entry}),
            );
        }
        Connection::open(project.dir.join(".git/cohort/cohort.db"))?
            .execute_batch(&COPY_FIRST.replace("OPEN_TASKS", &OPEN_TASKS.to_string()))?;
        Ok(Self {
            client,
            project,
            size,
            worker,
        })
    }
}

/// Each task but the open ones depends on up to two earlier tasks.
pub(super) fn plan(bench: &Bench, size: usize) -> Value {
    let mut random = bench.random();
    let card = |index| {
        let mut card = project::card(index, &format!("{index}.txt"));
        if (1..size - OPEN_TASKS).contains(&index) {
            let needs = (0..random.usize(0..=2)).map(|_| project::task_id(random.usize(..index)));
            card["dependsOn"] = needs.collect();
        }
        card
    };
    json!({"objective": "Write every file.", "tasks": (0..size).map(card).collect::<Vec<_>>()})
}
