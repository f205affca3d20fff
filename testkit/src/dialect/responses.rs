//! OpenAI Responses, with Codex's tools.

use serde_json::{Value, json};

use super::{Dialect, EVENT_STREAM, SUMMARY, event_stream, fresh_id, items, patch, text};
use crate::{
    Request, Response,
    response::{Call, Ending},
};

pub(super) struct Responses;

impl Dialect for Responses {
    fn read(&self, _path: &str, body: &Value) -> Request {
        let mut request = Request::for_model(text(&body["model"]));
        request.tools = tool_names(body);
        request.push_system(&text(&body["instructions"]));
        for item in items(&body["input"]) {
            match (item["role"].as_str(), item.get("output")) {
                (Some("user"), _) => request.push_user(text(&item["content"])),
                (Some("system" | "developer"), _) => request.push_system(&text(&item["content"])),
                (_, Some(output)) => request.push_tool_result(text(output)),
                _ => request.push_response(),
            }
        }
        request
    }

    fn side_answer(&self, request: &Request) -> Option<&'static str> {
        if request.body["text"]["format"]["type"] == "json_schema" {
            return Some(r#"{"title": "Scripted title"}"#);
        }
        request.tools.is_empty().then_some(SUMMARY)
    }

    fn write(&self, request: &Request, response: &Response) -> (&'static str, String) {
        let id = fresh_id("resp");
        let mut events = vec![json!({"type": "response.created", "response": {"id": id}})];
        if !response.text.is_empty() {
            let mut item = json!({
                "type": "message",
                "id": fresh_id("msg"),
                "role": "assistant",
                "content": [],
            });
            events.push(json!({"type": "response.output_item.added", "item": item}));
            events.push(json!({
                "type": "response.output_text.delta",
                "item_id": item["id"],
                "delta": response.text,
            }));
            item["content"] = json!([{"type": "output_text", "text": response.text}]);
            events.push(json!({"type": "response.output_item.done", "item": item}));
        }
        for item in response.calls.iter().map(|call| tool_call(request, call)) {
            events.push(json!({"type": "response.output_item.done", "item": item}));
        }
        if response.ending == Ending::Finished {
            let (input, output) = (response.input_tokens, response.output_tokens);
            let usage = json!({
                "input_tokens": input,
                "input_tokens_details": {"cached_tokens": response.cached_tokens},
                "output_tokens": output,
                "output_tokens_details": {"reasoning_tokens": response.thinking_tokens},
                "total_tokens": input + output,
            });
            events.push(
                json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
            );
        }
        (EVENT_STREAM, event_stream(&events))
    }
}

/// Newer models get their tools in namespaces, as an item of the input.
fn tool_names(body: &Value) -> Vec<String> {
    let holders = [body].into_iter().chain(items(&body["input"]));
    let groups = holders.flat_map(|holder| items(&holder["tools"]));
    let tools = groups.flat_map(|group| {
        group
            .get("tools")
            .map_or(std::slice::from_ref(group), items)
    });
    tools
        .map(|tool| text(tool.get("name").unwrap_or(&tool["type"])))
        .collect()
}

fn tool_call(request: &Request, call: &Call) -> Value {
    let (name, input) = match call {
        Call::Write { path, content } => ("apply_patch", patch(path, content).into()),
        Call::Shell(command) => (
            "exec_command",
            json!({"cmd": command, "yield_time_ms": 30_000}),
        ),
        Call::SubAgent(prompt) => ("spawn_agent", json!({"message": prompt})),
        Call::Named(name, arguments) => (name.as_str(), arguments.clone()),
    };
    // Newer models reach most tools from JavaScript.
    let (name, input) = match request.offers("exec") && !request.offers(name) {
        true => (
            "exec",
            format!("// @exec: {{\"yield_time_ms\": 60000}}\ntext(await tools.{name}({input}));")
                .into(),
        ),
        false => (name, input),
    };
    let mut item = match input {
        Value::String(input) => json!({"type": "custom_tool_call", "input": input}),
        arguments => json!({"type": "function_call", "arguments": arguments.to_string()}),
    };
    item["call_id"] = fresh_id("call").into();
    item["name"] = name.into();
    if let Some((namespace, name)) = name.split_once('.') {
        (item["namespace"], item["name"]) = (namespace.into(), name.into());
    }
    if name == "spawn_agent" {
        item["namespace"] = "multi_agent_v1".into();
    }
    item
}
