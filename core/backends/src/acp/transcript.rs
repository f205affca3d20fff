//! Turns an agent's stream of updates into events and a closing message.

use std::{collections::HashMap, mem, path::PathBuf, time::Duration};

use agent_client_protocol::v1::schema::{
    ContentBlock, ContentChunk, MessageId, Meta, SessionUpdate, ToolCallId, ToolCallStatus,
    ToolCallUpdate, ToolKind,
};
use cohort_worker::{Event, text::head_words};
use serde_json::Value;
use tokio::time::Instant;

use super::preset::Flavor;
use crate::json::text;

const MAX_MESSAGE_BYTES: usize = 16 << 20;
const MAX_SUMMARY_BYTES: usize = 200;
/// How long text is gathered before it is shown, if its message has not ended by then.
const GATHERING: Duration = Duration::from_secs(1);

/// What is known so far of one tool call.
#[derive(Default)]
pub(super) struct Tool {
    pub(super) kind: ToolKind,
    pub(super) title: String,
    pub(super) command: Option<String>,
    pub(super) paths: Vec<PathBuf>,
    /// `mcp__SERVER__TOOL`, if it is an MCP server's.
    pub(super) mcp_name: Option<String>,
    announced: bool,
    has_ended: bool,
}

impl Tool {
    pub(super) fn summary(&self) -> String {
        head_words(
            &self.title.replace(char::is_control, " "),
            MAX_SUMMARY_BYTES,
        )
    }
}

/// The updates of one `session/prompt` request.
#[derive(Default)]
pub(super) struct Transcript {
    /// Events that have not been taken yet.
    pub(super) events: Vec<Event>,
    /// ACP has no update for a model call. Codex and Gemini report their context after each.
    /// For other agents a call is taken to begin with the first output after a tool's result.
    counts_context_reports: bool,
    in_step: bool,
    tools: HashMap<ToolCallId, Tool>,
    text: String,
    /// How many bytes of `text` have become events.
    shown: usize,
    /// When to call [`show_so_far`](Self::show_so_far), if there is new text.
    pub(super) due: Option<Instant>,
    text_id: Option<MessageId>,
    closing: String,
    closing_has_id: bool,
    last_message: String,
    system_error: bool,
    retrying: bool,
}

impl Transcript {
    pub(super) fn new(flavor: Flavor) -> Self {
        Self {
            counts_context_reports: matches!(flavor, Flavor::Codex | Flavor::Gemini),
            ..Self::default()
        }
    }

    pub(super) fn take(&mut self, update: SessionUpdate) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => self.say(chunk),
            SessionUpdate::AgentThoughtChunk(chunk) => {
                self.retrying |= meta(&chunk.meta, "retry") == true;
                self.output();
            }
            SessionUpdate::ToolCall(call) => drop(self.tool(call.into())),
            SessionUpdate::ToolCallUpdate(update) => drop(self.tool(update)),
            SessionUpdate::UsageUpdate(_) if self.counts_context_reports => {
                self.retrying = false;
                self.events.push(Event::Step);
            }
            SessionUpdate::SessionInfoUpdate(info) => {
                match meta(&info.meta, "codex")["threadStatus"]["type"].as_str() {
                    Some("systemError") => self.system_error = true,
                    Some("active") => self.system_error = false,
                    _ => {}
                }
            }
            _ => {}
        }
    }

    /// Merges `update` into its call, which is announced once it has more than a placeholder title.
    pub(super) fn tool(&mut self, update: ToolCallUpdate) -> &Tool {
        if !self.tools.contains_key(&update.tool_call_id) {
            self.output();
            self.end_message();
            (self.closing, self.closing_has_id) = Default::default();
        }
        let tool = self.tools.entry(update.tool_call_id).or_default();
        let fields = update.fields;
        let input = fields
            .raw_input
            .as_ref()
            .and_then(|input| serde_json::to_value(input).ok());
        let input = input.unwrap_or_default();
        tool.kind = fields.kind.unwrap_or(tool.kind);
        tool.title = fields.title.unwrap_or_else(|| mem::take(&mut tool.title));
        tool.command = command(&input).or(tool.command.take());
        tool.paths.extend(
            fields
                .locations
                .into_iter()
                .flatten()
                .map(|it| it.path.to_path_buf()),
        );
        let claudes = meta(&update.meta, "claudeCode")["toolName"].as_str();
        if meta(&update.meta, "is_mcp_tool_call") == true {
            tool.mcp_name = Some(format!(
                "mcp__{}__{}",
                text(&input["server"]),
                text(&input["tool"])
            ));
        } else if let Some(name) = claudes.filter(|name| name.starts_with("mcp__")) {
            tool.mcp_name = Some(name.into());
        }
        let has_input = input.as_object().is_some_and(|input| !input.is_empty());
        let has_begun = fields
            .status
            .is_some_and(|status| status != ToolCallStatus::Pending);
        if !tool.announced && (has_input || has_begun) && !tool.title.is_empty() {
            tool.announced = true;
            self.events.push(Event::Tool(tool.summary()));
        }
        if let Some(ToolCallStatus::Completed | ToolCallStatus::Failed) = fields.status {
            self.in_step = false;
            tool.has_ended = true;
        }
        tool
    }

    pub(super) fn runs_a_tool(&self) -> bool {
        self.tools.values().any(|tool| !tool.has_ended)
    }

    fn say(&mut self, chunk: ContentChunk) {
        let ContentBlock::Text(content) = chunk.content else {
            return;
        };
        self.output();
        if meta(&chunk.meta, "reset") == true {
            self.text.clear();
            self.shown = 0;
        }
        if chunk.message_id != self.text_id || self.text.len() > MAX_MESSAGE_BYTES {
            self.end_message();
            self.text_id = chunk.message_id;
        }
        self.text.push_str(&content.text);
        self.due.get_or_insert_with(|| Instant::now() + GATHERING);
    }

    /// Shows the unfinished message, but for an end that may be the start of a key: a key that is
    /// cut in two could no longer be masked.
    pub(super) fn show_so_far(&mut self) {
        let new = &self.text[self.shown..];
        let last_word = new.rsplit(char::is_whitespace).next().unwrap_or_default();
        let stem = last_word.strip_suffix(['.', '!', '?', '…', '。']);
        let end = match new.rfind("-----BEGIN") {
            Some(start) => start,
            None if stem.is_some_and(|it| it.chars().all(char::is_alphabetic)) => new.len(),
            None => new.len() - last_word.len(),
        };
        self.show(self.shown + end);
    }

    fn show(&mut self, end: usize) {
        let new = self.text[mem::replace(&mut self.shown, end)..end].trim();
        self.events
            .extend((!new.is_empty()).then(|| Event::Message(new.to_owned())));
        self.due = None;
    }

    fn output(&mut self) {
        if !self.counts_context_reports && !mem::replace(&mut self.in_step, true) {
            self.events.push(Event::Step);
        }
    }

    pub(super) fn end_message(&mut self) {
        self.show(self.text.len());
        self.shown = 0;
        let text = mem::take(&mut self.text).trim().to_owned();
        if text.is_empty() {
            return;
        }
        // Codex adds notices of its own, which unlike the model's messages have no id.
        if self.text_id.is_some() || !self.closing_has_id {
            (self.closing, self.closing_has_id) = (text.clone(), self.text_id.is_some());
        }
        self.last_message = text;
    }

    /// The message after the last tool call, or the error behind a turn that seems to have ended
    /// well.
    pub(super) fn closing_message(self) -> Result<String, String> {
        if self.system_error {
            Err(self.last_message)
        } else if self.retrying {
            Err("the model's stream disconnected before its end, on every retry".into())
        } else {
            Ok(self.closing)
        }
    }
}

fn meta<'a>(meta: &'a Option<Meta>, key: &str) -> &'a Value {
    meta.as_ref()
        .and_then(|meta| meta.get(key))
        .unwrap_or(&Value::Null)
}

/// A tool's command as shell text, whether it came as text or as a list of words.
fn command(input: &Value) -> Option<String> {
    match input.get("command").or(input.get("cmd"))? {
        Value::Array(words) => {
            let words = words.iter().filter_map(Value::as_str);
            Some(
                words
                    .map(|word| crate::process::quote(word) + " ")
                    .collect(),
            )
        }
        text => text.as_str().map(str::to_owned),
    }
}
