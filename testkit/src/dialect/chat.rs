//! OpenAI chat completions, with OpenCode's tools.

use serde_json::{Value, json};

use super::{Dialect, EVENT_STREAM, event_stream, fresh_id, items, patch, text};
use crate::{
    Request, Response,
    response::{Call, Ending},
};

pub(super) struct Chat;

impl Dialect for Chat {
    fn read(&self, _path: &str, body: &Value) -> Request {
        let mut request = Request::for_model(text(&body["model"]));
        let tools = items(&body["tools"]).iter();
        request.tools = tools.map(|tool| text(&tool["function"]["name"])).collect();
        for message in items(&body["messages"]) {
            let content = text(&message["content"]);
            match message["role"].as_str() {
                Some("user") => request.push_user(content),
                Some("assistant") => request.push_response(),
                Some("tool") => request.push_tool_result(content),
                _ => request.push_system(&content),
            }
        }
        request
    }

    fn write(&self, request: &Request, response: &Response) -> (&'static str, String) {
        let id = fresh_id("chat");
        let chunk = |delta: Value, finish: Option<&str>| {
            let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
            json!({
                "id": id,
                "object": "chat.completion.chunk",
                "model": request.model,
                "choices": [choice],
            })
        };
        let mut events = vec![chunk(
            json!({"role": "assistant", "content": response.text}),
            None,
        )];
        for (index, call) in response.calls.iter().enumerate() {
            let (name, arguments) = tool_call(request, call);
            let function = json!({"name": name, "arguments": arguments.to_string()});
            let call = json!({
                "index": index,
                "id": fresh_id("call"),
                "type": "function",
                "function": function,
            });
            events.push(chunk(json!({"tool_calls": [call]}), None));
        }
        if response.ending == Ending::Finished {
            let reason = if response.calls.is_empty() {
                "stop"
            } else {
                "tool_calls"
            };
            let mut last = chunk(json!({}), Some(reason));
            last["usage"] = json!({
                "prompt_tokens": response.input_tokens,
                "completion_tokens": response.output_tokens,
                "prompt_tokens_details": {"cached_tokens": response.cached_tokens},
                "completion_tokens_details": {"reasoning_tokens": response.thinking_tokens},
            });
            events.push(last);
        }
        (EVENT_STREAM, event_stream(&events) + "data: [DONE]\n\n")
    }
}

fn tool_call<'a>(request: &Request, call: &'a Call) -> (&'a str, Value) {
    match call {
        Call::Write { path, content } if request.offers("apply_patch") => {
            ("apply_patch", json!({"patchText": patch(path, content)}))
        }
        Call::Write { path, content } => ("write", json!({"filePath": path, "content": content})),
        Call::Shell(command) => (
            "bash",
            json!({"command": command, "description": "Run a command"}),
        ),
        Call::SubAgent(prompt) => (
            "task",
            json!({"description": "Delegate", "prompt": prompt, "subagent_type": "general"}),
        ),
        Call::Named(name, arguments) => (name, arguments.clone()),
    }
}
