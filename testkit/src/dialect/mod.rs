//! The providers' protocols, each with the tool names of the agent that speaks it.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;

use crate::{Request, Response};

const EVENT_STREAM: &str = "text/event-stream";
const SUMMARY: &str = "Scripted summary";

pub(crate) trait Dialect: Sync {
    fn read(&self, path: &str, body: &Value) -> Request;

    /// The answer to a call that is no step of the agent, such as one for a title or a summary.
    fn side_answer(&self, request: &Request) -> Option<&'static str> {
        request.tools.is_empty().then_some(SUMMARY)
    }

    /// The content type and the body.
    fn write(&self, request: &Request, response: &Response) -> (&'static str, String);
}

pub(crate) fn at(path: &str) -> Option<&'static dyn Dialect> {
    match path.rsplit(['/', ':']).next()? {
        "completions" => Some(&chat::Chat),
        "messages" => Some(&anthropic::Anthropic),
        "responses" => Some(&responses::Responses),
        "generateContent" | "streamGenerateContent" => Some(&gemini::Gemini),
        _ => None,
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A string, or the text parts of a list joined by newlines.
fn text(content: &Value) -> String {
    content.as_str().map_or_else(
        || {
            let parts = items(content).iter().filter_map(|it| it["text"].as_str());
            Vec::from_iter(parts).join("\n")
        },
        str::to_owned,
    )
}

fn fresh_id(prefix: &str) -> String {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    format!("{prefix}_{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// Server-sent events, each named after its `type` if it has one.
fn event_stream(events: &[Value]) -> String {
    let frame = |event: &Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    events.iter().map(frame).collect()
}

/// A file in the patch format that OpenAI's models edit with.
fn patch(path: &str, content: &str) -> String {
    let lines: String = content.lines().flat_map(|line| ["+", line, "\n"]).collect();
    format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch")
}
