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
        let tools = items(&body["tools"]).iter();
        request.tools = tools
            .map(|tool| text(tool.get("name").unwrap_or(&tool["type"])))
            .collect();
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

    fn write(&self, _request: &Request, response: &Response) -> (&'static str, String) {
        let id = fresh_id("resp");
        let mut events = vec![json!({"type": "response.created", "response": {"id": id}})];
        if !response.text.is_empty() {
            let mut item = json!({"type": "message", "id": fresh_id("msg"), "role": "assistant", "content": []});
            events.push(json!({"type": "response.output_item.added", "item": item}));
            events.push(json!({"type": "response.output_text.delta", "item_id": item["id"], "delta": response.text}));
            item["content"] = json!([{"type": "output_text", "text": response.text}]);
            events.push(json!({"type": "response.output_item.done", "item": item}));
        }
        for item in response.calls.iter().map(tool_call) {
            events.push(json!({"type": "response.output_item.done", "item": item}));
        }
        if response.ending == Ending::Finished {
            let (input, output) = (response.input_tokens, response.output_tokens);
            let usage = json!({"input_tokens": input, "output_tokens": output, "total_tokens": input + output});
            events.push(
                json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
            );
        }
        (EVENT_STREAM, event_stream(&events))
    }
}

fn tool_call(call: &Call) -> Value {
    let id = fresh_id("call");
    let function = |name: &str, arguments: &Value| json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string()});
    match call {
        Call::Write { path, content } => {
            json!({"type": "custom_tool_call", "call_id": id, "name": "apply_patch", "input": patch(path, content)})
        }
        Call::Shell(command) => function(
            "exec_command",
            &json!({"cmd": command, "yield_time_ms": 30_000}),
        ),
        Call::SubAgent(prompt) => {
            let mut item = function("spawn_agent", &json!({"message": prompt}));
            item["namespace"] = "multi_agent_v1".into();
            item
        }
        Call::Named(name, arguments) => function(name, arguments),
    }
}
