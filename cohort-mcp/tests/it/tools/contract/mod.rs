//! The arguments, results and errors that prompts written for the TypeScript Cohort rely on.

mod knowledge;
mod plans;
mod workers;

use serde_json::{Value, json};

use super::host::*;

/// Each tool, its required arguments, and its optional ones.
const TOOLS: [(&str, &str, &str); 18] = [
    (
        "spawn_worker",
        "taskId prompt",
        "taskType model agentId baseBranch",
    ),
    ("worker_status", "", "workerId"),
    ("list_workers", "", "state"),
    ("stream_worker_log", "workerId", "sinceSeq"),
    ("abort_worker", "workerId reason", ""),
    ("collect_worker", "workerId", ""),
    ("verify_worker", "workerId", "command timeoutMs"),
    ("finalize_worker", "workerId action", "targetBranch"),
    (
        "plan_submit",
        "objective tasks",
        "contracts domains orgChart",
    ),
    ("next_batch", "", "maxWorkers"),
    ("batch_status", "batchId", ""),
    ("integrate_batch", "batchId", "regressionSuite"),
    ("run_check_suite", "suiteName", "workerId path"),
    (
        "memory",
        "action",
        "section content entry sections maxTokens",
    ),
    ("replan_record", "reason affectedTaskIds", "newTasks"),
    (
        "review_verdict",
        "action taskId",
        "reviewerId verdict findings summary",
    ),
    (
        "specialist",
        "action",
        "agentId role description systemPrompt mode model temperature steps permission",
    ),
    ("run_report", "", ""),
];

/// Panics unless `value` has all that `shape` has. In a shape the words `text`, `number` and `bool`
/// stand for any such value, a list of one stands for a non-empty list of those, and `absent` for
/// a key that is left out rather than null.
#[track_caller]
fn assert_shape(value: &Value, shape: Value) {
    assert!(fits(value, &shape), "{value:#}\ndoes not fit\n{shape:#}");
}

fn fits(value: &Value, shape: &Value) -> bool {
    match (shape, value) {
        (Value::Object(shape), Value::Object(value)) => shape.iter().all(|(key, shape)| {
            value
                .get(key)
                .map_or(shape == "absent", |value| fits(value, shape))
        }),
        (Value::Array(shapes), Value::Array(values)) => match &shapes[..] {
            [shape] => !values.is_empty() && values.iter().all(|value| fits(value, shape)),
            _ => {
                shapes.len() == values.len()
                    && values
                        .iter()
                        .zip(shapes)
                        .all(|(value, shape)| fits(value, shape))
            }
        },
        (_, Value::String(_)) if shape == "text" => true,
        (_, Value::Number(_)) if shape == "number" => true,
        (_, Value::Bool(_)) if shape == "bool" => true,
        _ => shape == value,
    }
}

/// The names of the fields of `value`, at any depth, in order of the alphabet.
fn keys(value: &Value) -> Vec<&String> {
    let fields = value.as_object().into_iter().flatten();
    let mut names =
        Vec::from_iter(fields.flat_map(|(name, inner)| keys(inner).into_iter().chain([name])));
    names.sort();
    names
}

fn suite_shape(name: &str) -> Value {
    let check = json!({"name": "text", "passed": true, "exitCode": 0, "timedOut": false, "durationMs": "number", "outputExcerpt": "text"});
    json!({"suiteName": name, "passed": true, "checks": [check], "failed": [], "durationMs": "number"})
}

#[track_caller]
fn assert_generated_id(id: &Value) {
    let is_hex = text(id).chars().all(|digit| digit.is_ascii_hexdigit());
    assert!(is_hex && text(id).len() == 8, "{id}");
}

#[test]
fn every_tool_takes_the_same_arguments_and_requires_no_others() {
    let project = project();
    let listed = project.mcp().request("tools/list", json!({}));

    for (name, required, optional) in TOOLS {
        let tool = items(&listed["result"]["tools"])
            .iter()
            .find(|tool| tool["name"] == name);
        let schema = &tool.unwrap_or_else(|| panic!("no tool {name}"))["inputSchema"];
        for argument in required
            .split_whitespace()
            .chain(optional.split_whitespace())
        {
            assert!(
                schema["properties"].get(argument).is_some(),
                "{name} lacks {argument}"
            );
        }
        for demanded in schema["required"].as_array().into_iter().flatten() {
            let is_known = required
                .split_whitespace()
                .any(|argument| demanded == argument);
            assert!(is_known, "{name} requires {demanded}");
        }
    }
}

#[test]
fn a_result_is_one_text_item_of_json_and_unknown_arguments_are_dropped() {
    let project = project();
    let mut host = cohort_testkit::McpClient::start(project.mcp_command());
    assert_eq!(host.initialize(json!({}))["serverInfo"]["name"], "cohort");

    let request = host.set_off("list_workers", json!({"verbose": true}));

    let content = &host.reply(request)["result"]["content"];
    assert_eq!(each(content, "type"), ["text"]);
    let body = serde_json::from_str(text(&content[0]["text"])).unwrap();
    assert_shape(&body, json!({"workers": []}));
}

#[test]
fn arguments_that_break_the_schema_are_refused_by_name() {
    let project = project();
    let mut host = project.mcp();
    let verdict =
        json!({"action": "record", "taskId": "a", "reviewerId": "style", "verdict": "pass"});
    for (tool, arguments, culprit) in [
        ("spawn_worker", json!({"taskId": "a"}), "prompt"),
        (
            "spawn_worker",
            json!({"taskId": "a", "prompt": ""}),
            "prompt",
        ),
        ("worker_status", json!({"workerId": "../a"}), "workerId"),
        ("list_workers", json!({"state": "asleep"}), "state"),
        (
            "stream_worker_log",
            json!({"workerId": "a", "sinceSeq": -1}),
            "sinceSeq",
        ),
        (
            "abort_worker",
            json!({"workerId": "a", "reason": ""}),
            "reason",
        ),
        (
            "verify_worker",
            json!({"workerId": "a", "command": ""}),
            "command",
        ),
        (
            "verify_worker",
            json!({"workerId": "a", "command": "true", "timeoutMs": 0}),
            "timeoutMs",
        ),
        (
            "finalize_worker",
            json!({"workerId": "a", "action": "keep"}),
            "action",
        ),
        (
            "plan_submit",
            json!({"objective": "", "tasks": [writer("a")]}),
            "objective",
        ),
        (
            "plan_submit",
            json!({"objective": "Build", "tasks": [writer("a b")]}),
            "id",
        ),
        ("next_batch", json!({"maxWorkers": 0}), "maxWorkers"),
        ("batch_status", json!({"batchId": "a/b"}), "batchId"),
        (
            "memory",
            json!({"action": "bundle", "sections": ["mission"], "maxTokens": 0}),
            "maxTokens",
        ),
        (
            "replan_record",
            json!({"reason": "Why", "affectedTaskIds": []}),
            "affectedTaskIds",
        ),
        (
            "review_verdict",
            with(verdict.clone(), json!({"reviewerId": "Style"})),
            "reviewerId",
        ),
        (
            "review_verdict",
            with(verdict, json!({"verdict": "maybe"})),
            "verdict",
        ),
        (
            "specialist",
            json!({"action": "generate", "steps": 0}),
            "steps",
        ),
        ("no_such_tool", json!({}), "no_such_tool"),
    ] {
        let refusal = host.refused(tool, arguments);
        assert_names(&refusal, &["-32602", culprit]);
    }
}

#[test]
fn a_project_where_nothing_has_happened_gives_empty_answers() {
    let project = project();
    let mut host = project.mcp();
    let budget = json!({"tier": "ok", "committedUsd": 0.0, "reservedUsd": 0.0});

    assert_shape(
        &host.call("worker_status", json!({})),
        json!({"workers": [], "budget": budget}),
    );
    assert_shape(
        &host.next_batch(),
        json!({"batchId": null, "tasks": [], "blocked": []}),
    );
    assert_shape(
        &host.summary(),
        json!({"runId": "text", "objective": "absent", "tasks": {"total": 0}, "workers": {"total": 0}}),
    );
    assert_shape(
        &host.call("specialist", json!({"action": "list"})),
        json!({"specialists": []}),
    );

    // The summary of no run has just the fields of a real one.
    let empty = host.summary();
    host.submit(&[&writer("a")]);
    let differences = json!({"runId": "text", "objective": "Build", "durationMs": "number"});
    let (mut expected, real) = (with(empty, differences), host.summary());
    expected["tasks"] = with(expected["tasks"].take(), json!({"total": 1, "pending": 1}));
    assert_eq!(keys(&real), keys(&expected));
    assert_shape(&real, expected);
}
