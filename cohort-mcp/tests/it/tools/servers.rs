//! Several servers on one project share one board and one budget.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use cohort_testkit::{McpClient, Project, wait_until};
use serde_json::{Value, json};

use super::host::*;

#[test]
fn two_servers_hand_out_each_task_once_and_see_each_others_tasks_and_spending() {
    let project = project();
    let limits = json!({"budget": {"hardCapUsd": 0.75}});
    project.configure("orchestrator", limits);
    let (mut one, mut other) = (project.mcp(), project.mcp());
    let (a, b) = (card("a", "await go"), writer("b"));
    one.submit(&[&a, &b]);

    assert_eq!(each(&other.next_batch()["tasks"], "id"), ["a", "b"]);
    assert_eq!(one.next_batch()["tasks"], json!([]));

    for (host, id) in [(&mut one, "c"), (&mut other, "d")] {
        host.call(
            "replan_record",
            json!({"reason": "More", "affectedTaskIds": ["a"], "newTasks": [writer(id)]}),
        );
    }
    assert_eq!(each(&one.next_batch()["tasks"], "id"), ["c", "d"]);

    let worker = one.spawn(&a);
    assert_eq!(other.status(&worker)["worker"]["state"], "running");
    assert_eq!(
        other.refused("spawn_worker", spawning(&b))["reservedUsd"],
        0.5
    );
    other.call(
        "abort_worker",
        json!({"workerId": worker, "reason": "Make room"}),
    );
    other.work(&b);
}

#[test]
fn a_plan_with_another_objective_joins_a_board_that_a_server_is_working_on() {
    let project = project();
    let (mut one, mut other) = (project.mcp(), project.mcp());
    let a = writer("a");
    one.submit(&[&a, &writer("b")]);
    let batch = one.call("next_batch", json!({"maxWorkers": 1}));

    other.call(
        "plan_submit",
        json!({"objective": "Something else", "tasks": [writer("c")]}),
    );

    one.verified(&a);
    assert_eq!(one.integrate(&batch)["allPassed"], true);
    assert_eq!(each(&one.next_batch()["tasks"], "id"), ["b", "c"]);
}

const TASKS: usize = crate::support::sized(40, 200);
const SERVERS: usize = 4;
const BATCH: usize = 5;

#[test]
#[cfg_attr(not(feature = "full-tests"), ignore = "slow")]
fn four_servers_race_through_many_tasks_and_the_board_and_ledger_come_out_exact() {
    let project = project();
    let agent = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/it/tools/priced_agent.sh"
    );
    project
        .configure(
            "providers",
            json!({"backends": {"script": {"kind": "acp", "command": ["sh", agent]}}}),
        )
        .configure(
            "orchestrator",
            json!({
                "worker": {"maxConcurrent": SERVERS * BATCH},
                "budget": {"softCapUsd": 100, "hardCapUsd": 100},
                "checks": {"maxConcurrent": SERVERS},
            }),
        );
    let id = |number: usize| format!("t{number:03}");
    let ids: Vec<_> = (1..=TASKS).map(id).collect();
    // Every other task waits for an earlier one, which some other server has most likely done.
    let card = |number: usize| {
        let earlier = number.checked_sub(31).filter(|earlier| earlier % 2 == 1);
        with(
            writer(&id(number)),
            json!({"dependsOn": Vec::from_iter(earlier.map(id))}),
        )
    };
    let cards: Vec<_> = (1..=TASKS).map(card).collect();
    let mut observer = project.mcp();
    observer.submit(&Vec::from_iter(&cards));

    let taken = AtomicUsize::new(0);
    let shares: Vec<Vec<String>> = thread::scope(|scope| {
        let servers = [(); SERVERS].map(|()| scope.spawn(|| take_part(&project, &taken)));
        servers.map(|server| server.join().unwrap()).into()
    });

    assert!(shares.iter().all(|share| !share.is_empty()), "{shares:?}");
    assert_eq!(sorted(shares.concat()), ids, "handed out");
    assert_eq!(sorted(project.shared_lines("turns")), ids, "worked on");
    let log = observer.call(
        "memory",
        json!({"action": "read", "section": "decision-log"}),
    );
    let notes = text(&log["content"]).lines().map(|line| {
        let note: Value = serde_json::from_str(line).unwrap();
        text(&note["done"]).to_owned()
    });
    assert_eq!(sorted(notes), ids, "noted");
    assert_eq!(
        each(&task_graph(&project)["tasks"], "status"),
        ["done"; TASKS]
    );

    let summary = observer.summary();
    assert_eq!(summary["tasks"]["done"], TASKS);
    assert_eq!(summary["workers"]["byState"], json!({"merged": TASKS}));
    let total = (1..=TASKS).sum::<usize>() as f64 / 1000.0;
    let budget = json!({"tier": "ok", "committedUsd": total, "reservedUsd": 0.0});
    assert_eq!(observer.call("worker_status", json!({}))["budget"], budget);

    let branch = format!("cohort/integration/{}", text(&summary["runId"]));
    let subjects = project.git(&["log", "--format=%s", &format!("main..{branch}")]);
    assert_eq!(
        sorted(subjects.lines().map(|line| line.replace("Do ", ""))),
        ids,
        "committed"
    );
    assert_eq!(texts_on(&project, &branch).len(), TASKS);
    project.git(&["fsck", "--strict", "--no-dangling"]);
}

/// One host's loop, until every task is `taken`. It gives the tasks that it was handed.
fn take_part(project: &Project, taken: &AtomicUsize) -> Vec<String> {
    let (mut host, mut share) = (project.mcp(), Vec::new());
    loop {
        let mut batch = Value::Null;
        wait_until("a task to be ready", || {
            batch = host.call("next_batch", json!({"maxWorkers": BATCH}));
            !batch["batchId"].is_null() || taken.load(Ordering::SeqCst) >= TASKS
        });
        if batch["batchId"].is_null() {
            return share;
        }
        let ids = each(&batch["tasks"], "id");
        taken.fetch_add(ids.len(), Ordering::SeqCst);
        // Otherwise a slow server might find nothing left.
        wait_until("every server to have a batch", || {
            taken.load(Ordering::SeqCst) >= SERVERS * BATCH
        });
        work_through(&mut host, &batch);
        share.extend(ids.into_iter().map(str::to_owned));
    }
}

fn work_through(host: &mut McpClient, batch: &Value) {
    let cards = items(&batch["tasks"]);
    let workers: Vec<_> = cards.iter().map(|card| host.spawn(card)).collect();
    for (card, worker) in cards.iter().zip(&workers) {
        let price: f64 = text(&card["id"]).replace('t', "0.").parse().unwrap();
        let ended = host.await_worker(worker);
        assert_eq!(ended["costUsd"], price, "{ended:#}");
        assert_eq!(host.verify(worker)["passed"], true);
        host.call(
            "memory",
            json!({"action": "append", "section": "decision-log", "entry": {"done": card["id"]}}),
        );
    }
    let integration = host.integrate(batch);
    assert_eq!(integration["allPassed"], true, "{integration:#}");
}

fn sorted(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut names = Vec::from_iter(names);
    names.sort();
    names
}
