//! Replies stay small, and their pages add up, however large the run.

use cohort_testkit::McpClient;
use serde_json::{Value, json};

use crate::support::project;

const LIMIT: usize = 38_000;

#[track_caller]
fn bounded(reply: Value) -> Value {
    assert!(
        reply.to_string().len() <= LIMIT,
        "{} bytes",
        reply.to_string().len()
    );
    reply
}

/// What is at `pointer` in each page of a reply.
fn pages(mcp: &mut McpClient, tool: &str, mut arguments: Value, pointer: &str) -> Vec<Value> {
    let mut pages = Vec::new();
    loop {
        let reply = bounded(mcp.call(tool, arguments.clone()));
        assert_eq!(reply.get("clipped"), None);
        pages.push(
            reply
                .pointer(pointer)
                .unwrap_or_else(|| panic!("{reply:#}"))
                .clone(),
        );
        match reply.get("nextOffset") {
            Some(next) => arguments["offset"] = next.clone(),
            None => return pages,
        }
    }
}

fn items(pages: Vec<Value>) -> Vec<Value> {
    pages
        .iter()
        .flat_map(|page| page.as_array().unwrap().clone())
        .collect()
}

fn cards(count: usize, prompt: &str) -> Vec<Value> {
    let card = |n| json!({"id": format!("t{n:04}"), "prompt": prompt, "fileOwnership": [format!("src/{n}.txt")]});
    (0..count).map(card).collect()
}

#[test]
#[cfg_attr(not(feature = "full-tests"), ignore = "slow")]
fn a_plan_of_a_thousand_tasks_is_paged() {
    let project = project();
    project
        .agent("true")
        .suite("quick", "true")
        .commit("Set up");
    let mut mcp = project.mcp();
    let tasks = cards(1_000, &"Do the work. ".repeat(40));
    let ids = |tasks: &[Value]| Vec::from_iter(tasks.iter().map(|task| task["id"].clone()));
    bounded(mcp.call("run_start", json!({"plan": {"tasks": tasks}})));

    let planned = items(pages(
        &mut mcp,
        "run_wait",
        json!({"timeoutMs": 200_000}),
        "/plan/tasks",
    ));
    assert_eq!(ids(&planned), ids(&tasks));
    mcp.call("run_control", json!({"action": "cancel"}));
    assert_eq!(
        ids(&items(pages(&mut mcp, "run_wait", json!({}), "/tasks"))),
        ids(&tasks)
    );
    assert_eq!(
        bounded(mcp.call("run_report", json!({})))["summary"]["tasks"]["total"],
        1_000
    );
}

#[test]
fn a_card_that_does_not_fit_a_batch_still_reaches_its_worker_whole() {
    let project = project();
    project
        .agent(r#"echo "$PROMPT" > "$SHARED/prompt""#)
        .without_gates();
    let mut mcp = project.mcp();
    let prompt = "Do the work. ".repeat(400) + "The end.";
    bounded(mcp.call(
        "plan_submit",
        json!({"objective": "x", "tasks": cards(1_000, &prompt)}),
    ));

    let batch = bounded(mcp.call("next_batch", json!({"maxWorkers": 1_000})));
    let tasks = batch["tasks"].as_array().unwrap();
    assert_eq!(
        (tasks.len(), &tasks[0]["prompt"], tasks[63].get("prompt")),
        (64, &json!(prompt), None)
    );
    assert_eq!(
        bounded(mcp.call("batch_status", json!({"batchId": batch["batchId"]})))["allTerminal"],
        false
    );

    let spawned = mcp.call("spawn_worker", json!({"taskId": tasks[63]["id"]}));
    mcp.await_worker(&spawned["workerId"]);
    assert!(project.shared_lines("prompt").contains(&prompt));
}

#[test]
fn the_problems_of_a_huge_plan_are_cut_and_marked() {
    let project = project();
    let mut tasks = cards(3_000, "Go");
    tasks
        .iter_mut()
        .for_each(|task| task["dependsOn"] = json!(["missing"]));
    let refusal = bounded(
        project
            .mcp()
            .refused("plan_submit", json!({"objective": "x", "tasks": tasks})),
    );
    assert_eq!(
        (
            &refusal["valid"],
            &refusal["taskCount"],
            &refusal["clipped"]
        ),
        (&json!(false), &json!(3_000), &json!(true))
    );
    assert_eq!(
        refusal["danglingDeps"][0],
        json!({"taskId": "t0000", "missing": ["missing"]})
    );
}

#[test]
fn a_log_of_many_megabytes_and_thousands_of_files_are_paged() {
    let project = project();
    let lines = crate::support::sized(500, 10_000);
    project.agent(&format!(r#"yes "$(printf %05000d 0)" | head -n {lines}; mkdir out; cd out; seq -f 'a-file-with-a-long-name-%g' 3000 | xargs touch"#));
    let mut mcp = project.mcp();
    let worker =
        mcp.call("spawn_worker", json!({"taskId": "a", "prompt": "Go"}))["workerId"].take();
    assert_eq!(mcp.await_worker(&worker)["state"], "completed");

    let (mut seen, mut page_count) = (0, 0);
    loop {
        let page = bounded(mcp.call(
            "stream_worker_log",
            json!({"workerId": worker, "sinceSeq": seen}),
        ));
        for event in page["events"].as_array().unwrap() {
            seen += 1;
            assert_eq!(event["seq"], seen);
        }
        assert_eq!(page["nextSinceSeq"], seen);
        page_count += 1;
        if page["truncated"] == false {
            break;
        }
    }
    assert!(page_count > 1);
    assert_eq!(
        items(pages(
            &mut mcp,
            "collect_worker",
            json!({"workerId": worker}),
            "/filesChanged"
        ))
        .len(),
        3_000
    );
}

#[test]
fn memory_is_read_in_pages_and_bundled_to_fit() {
    let project = project();
    let mut mcp = project.mcp();
    let content = "設計の\"メモ\"\n".repeat(10_000);
    mcp.call(
        "memory",
        json!({"action": "write", "section": "architecture", "content": content}),
    );

    let read = pages(
        &mut mcp,
        "memory",
        json!({"action": "read", "section": "architecture"}),
        "/content",
    );
    assert_eq!(
        String::from_iter(read.iter().map(|page| page.as_str().unwrap())),
        content
    );
    let bundle = bounded(mcp.call(
        "memory",
        json!({"action": "bundle", "sections": ["architecture"], "maxTokens": 1_000_000}),
    ));
    assert_eq!(
        (&bundle["truncated"], bundle.get("clipped")),
        (&json!(true), None)
    );
}

#[test]
fn a_suite_of_noisy_checks_keeps_each_last_line() {
    let project = project();
    let check =
        |n| json!({"name": format!("c{n}"), "command": format!("seq 9000; echo last {n}; exit 1")});
    project.configure(
        "orchestrator",
        json!({"checks": {"suites": {"noisy": Vec::from_iter((0..30).map(check))}}}),
    );
    let suite = bounded(
        project
            .mcp()
            .call("run_check_suite", json!({"suiteName": "noisy"})),
    );
    assert!(
        suite["checks"][29]["outputExcerpt"]
            .as_str()
            .unwrap()
            .ends_with("last 29\n")
    );
}
