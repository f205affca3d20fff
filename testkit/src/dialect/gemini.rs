//! The Gemini API, with Gemini CLI's tools.

use serde_json::{Value, json};

use super::{Dialect, EVENT_STREAM, event_stream, items, text};
use crate::{
    Request, Response,
    response::{Call, Ending},
};

pub(super) struct Gemini;

impl Dialect for Gemini {
    fn read(&self, path: &str, body: &Value) -> Request {
        let model = path.rsplit(['/', ':']).nth(1).unwrap_or_default();
        let mut request = Request::for_model(model.to_owned());
        let tools = items(&body["tools"])
            .iter()
            .flat_map(|it| items(&it["functionDeclarations"]));
        request.tools = tools.map(|tool| text(&tool["name"])).collect();
        request.push_system(&text(&body["systemInstruction"]["parts"]));
        for message in items(&body["contents"]) {
            if message["role"] == "model" {
                request.push_response();
                continue;
            }
            for result in items(&message["parts"])
                .iter()
                .filter_map(|it| it.get("functionResponse"))
            {
                let result = &result["response"];
                request.push_tool_result(text(result.get("output").unwrap_or(&result["error"])));
            }
            let said = text(&message["parts"]);
            if !said.is_empty() {
                request.push_user(said);
            }
        }
        request
    }

    fn write(&self, request: &Request, response: &Response) -> (&'static str, String) {
        let mut parts = Vec::new();
        if !response.text.is_empty() {
            parts.push(json!({"text": response.text}));
        }
        for (name, arguments) in response.calls.iter().map(tool_call) {
            parts.push(json!({"functionCall": {"name": name, "args": arguments}}));
        }
        let mut chunk =
            json!({"candidates": [{"index": 0, "content": {"role": "model", "parts": parts}}]});
        if response.ending == Ending::Finished {
            let (input, output) = (response.input_tokens, response.output_tokens);
            chunk["candidates"][0]["finishReason"] = "STOP".into();
            chunk["usageMetadata"] = json!({
                "promptTokenCount": input,
                "cachedContentTokenCount": response.cached_tokens,
                "candidatesTokenCount": output - response.thinking_tokens,
                "thoughtsTokenCount": response.thinking_tokens,
                "totalTokenCount": input + output,
            });
        }
        match request.path.ends_with(":streamGenerateContent") {
            true => (EVENT_STREAM, event_stream(&[chunk])),
            false => ("application/json", chunk.to_string()),
        }
    }
}

fn tool_call(call: &Call) -> (&str, Value) {
    match call {
        Call::Write { path, content } => {
            ("write_file", json!({"file_path": path, "content": content}))
        }
        Call::Shell(command) => ("run_shell_command", json!({"command": command})),
        Call::SubAgent(prompt) => (
            "invoke_agent",
            json!({"agent_name": "generalist", "prompt": prompt}),
        ),
        Call::Named(name, arguments) => (name, arguments.clone()),
    }
}
