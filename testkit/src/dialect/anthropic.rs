//! Anthropic messages, with Claude Code's tools.

use serde_json::{Value, json};

use super::{Dialect, EVENT_STREAM, event_stream, fresh_id, items, text};
use crate::{
    Request, Response,
    response::{Call, Ending},
};

pub(super) struct Anthropic;

impl Dialect for Anthropic {
    fn read(&self, _path: &str, body: &Value) -> Request {
        let mut request = Request::for_model(text(&body["model"]));
        request.tools = items(&body["tools"])
            .iter()
            .map(|tool| text(&tool["name"]))
            .collect();
        request.push_system(&text(&body["system"]));
        for message in items(&body["messages"]) {
            match message["role"].as_str() {
                Some("user") => read_user(&mut request, &message["content"]),
                Some("assistant") => request.push_response(),
                _ => request.push_system(&text(&message["content"])),
            }
        }
        request
    }

    fn write(&self, request: &Request, response: &Response) -> (&'static str, String) {
        let mut blocks = Vec::new();
        if !response.text.is_empty() {
            blocks.push(json!({"type": "text", "text": response.text}));
        }
        for (name, input) in response.calls.iter().map(tool_call) {
            blocks.push(
                json!({"type": "tool_use", "id": fresh_id("toolu"), "name": name, "input": input}),
            );
        }
        let reason = if response.calls.is_empty() {
            "end_turn"
        } else {
            "tool_use"
        };
        let usage = json!({
            "input_tokens": response.input_tokens - response.cached_tokens,
            "cache_read_input_tokens": response.cached_tokens,
            "output_tokens": response.output_tokens,
        });
        let mut message = json!({
            "id": fresh_id("msg"), "type": "message", "role": "assistant", "model": request.model,
            "content": [], "stop_reason": null, "usage": usage,
        });
        if request.body["stream"] != true {
            message["content"] = blocks.into();
            message["stop_reason"] = reason.into();
            return ("application/json", message.to_string());
        }
        // Only the closing event counts the output.
        message["usage"]["output_tokens"] = response.output_tokens.min(1).into();
        let mut events = vec![json!({"type": "message_start", "message": message})];
        events.extend(blocks.into_iter().enumerate().flat_map(block_events));
        if response.ending == Ending::Finished {
            events.push(
                json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
            );
            events.push(json!({"type": "message_stop"}));
        }
        (EVENT_STREAM, event_stream(&events))
    }
}

/// Tool results travel in user messages, and so do the reminders that Claude Code adds to them.
fn read_user(request: &mut Request, content: &Value) {
    let results = items(content)
        .iter()
        .filter(|it| it["type"] == "tool_result");
    for result in results.clone() {
        request.push_tool_result(text(&result["content"]));
    }
    let said = text(content);
    let is_reminder = said.is_empty() || said.trim_end().ends_with("</system-reminder>");
    if results.count() == 0 || !is_reminder {
        request.push_user(said);
    }
}

fn block_events((index, mut block): (usize, Value)) -> [Value; 3] {
    let delta = if block["type"] == "text" {
        json!({"type": "text_delta", "text": std::mem::replace(&mut block["text"], json!(""))})
    } else {
        let input = std::mem::replace(&mut block["input"], json!({}));
        json!({"type": "input_json_delta", "partial_json": input.to_string()})
    };
    [
        json!({"type": "content_block_start", "index": index, "content_block": block}),
        json!({"type": "content_block_delta", "index": index, "delta": delta}),
        json!({"type": "content_block_stop", "index": index}),
    ]
}

fn tool_call(call: &Call) -> (&str, Value) {
    match call {
        Call::Write { path, content } => ("Write", json!({"file_path": path, "content": content})),
        Call::Shell(command) => ("Bash", json!({"command": command})),
        Call::SubAgent(prompt) => (
            "Agent",
            json!({
                "description": "Delegate",
                "prompt": prompt,
                "subagent_type": "general-purpose",
            }),
        ),
        Call::Named(name, arguments) => (name, arguments.clone()),
    }
}
