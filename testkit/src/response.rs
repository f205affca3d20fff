//! What a script tells the model to do.

use std::time::Duration;

use serde_json::Value;

/// One answer of the model. It reports 100 input and 10 output tokens unless told otherwise.
#[derive(Debug, Clone)]
pub struct Response {
    pub(crate) text: String,
    pub(crate) calls: Vec<Call>,
    pub(crate) ending: Ending,
    pub(crate) delay: Duration,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) input_tokens: u64,
    pub(crate) output_tokens: u64,
    pub(crate) cached_tokens: u64,
    pub(crate) thinking_tokens: u64,
    pub(crate) error_type: &'static str,
}

#[derive(Debug, Clone)]
pub(crate) enum Call {
    Write { path: String, content: String },
    Shell(String),
    SubAgent(String),
    Named(String, Value),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    Finished,
    Unfinished,
    Hang,
    Status(u16),
}

impl Response {
    /// Says `text` and ends the turn.
    pub fn say(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            calls: Vec::new(),
            ending: Ending::Finished,
            delay: Duration::ZERO,
            headers: Vec::new(),
            input_tokens: 100,
            output_tokens: 10,
            cached_tokens: 0,
            thinking_tokens: 0,
            error_type: "scripted_error",
        }
    }

    /// Writes a file with the agent's own edit tool. A relative path starts at its directory.
    pub fn write(path: impl Into<String>, content: impl Into<String>) -> Self {
        Self::calling(Call::Write {
            path: path.into(),
            content: content.into(),
        })
    }

    /// Runs a command with the agent's shell tool.
    pub fn shell(command: impl Into<String>) -> Self {
        Self::calling(Call::Shell(command.into()))
    }

    /// Starts a sub-agent, whose calls reach the script with `prompt` as their user message.
    /// Codex does not wait for it, and Gemini CLI refuses it over ACP.
    pub fn sub_agent(prompt: impl Into<String>) -> Self {
        Self::calling(Call::SubAgent(prompt.into()))
    }

    /// Calls any tool, such as an MCP tool, by the name that the agent gives it.
    pub fn tool(name: impl Into<String>, arguments: Value) -> Self {
        Self::calling(Call::Named(name.into(), arguments))
    }

    /// Fails with an HTTP status.
    pub fn http_error(status: u16, message: impl Into<String>) -> Self {
        Self::say(message).ending(Ending::Status(status))
    }

    /// Never answers. The call stays open until the agent drops it.
    pub fn hang() -> Self {
        Self::say("").ending(Ending::Hang)
    }

    /// Says `text`, then closes the stream without a finish reason.
    pub fn unfinished(text: impl Into<String>) -> Self {
        Self::say(text).ending(Ending::Unfinished)
    }

    /// Also makes the tool calls of `other`, in the same step.
    pub fn and(mut self, other: Self) -> Self {
        self.calls.extend(other.calls);
        self
    }

    /// Waits before answering.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Adds an HTTP header, such as `retry-after-ms`.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the token counts that the answer reports.
    pub fn usage(self, input_tokens: u64, output_tokens: u64) -> Self {
        Self {
            input_tokens,
            output_tokens,
            ..self
        }
    }

    /// Sets how many of the input tokens were cached, and how many of the output were thinking.
    pub fn of_which(self, cached_tokens: u64, thinking_tokens: u64) -> Self {
        Self {
            cached_tokens,
            thinking_tokens,
            ..self
        }
    }

    /// Sets the `type` of an [`http_error`](Self::http_error).
    pub fn error_type(self, error_type: &'static str) -> Self {
        Self { error_type, ..self }
    }

    fn calling(call: Call) -> Self {
        Self {
            calls: vec![call],
            ..Self::say("")
        }
    }

    fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }
}
