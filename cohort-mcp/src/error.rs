//! The ways in which a tool call ends without its result.

use std::fmt::Display;

use cohort_engine::{Engine, EngineError, Refusal};
use cohort_report::{Audience, text::middle};
use cohort_worker::WorkerId;
use rmcp::model::{CallToolResponse, CallToolResult, ContentBlock, InputRequiredResult};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::bounds;

pub(crate) type Result<T, E = ToolError> = std::result::Result<T, E>;

pub(crate) enum ToolError {
    /// The arguments do not fit the schema.
    Arguments(String),
    /// The call failed or was refused. These are the reply's fields.
    Failed(Map<String, Value>),
    /// The host has to ask a person, and call again.
    InputRequired(Box<InputRequiredResult>),
}

impl ToolError {
    pub(crate) fn new(message: impl Display) -> Self {
        Self::Failed(Map::new()).with(json!({"error": message.to_string(), "state": "unknown"}))
    }

    /// Arguments that do not fit `tool`.
    pub(crate) fn invalid(tool: &str, problem: impl Display) -> Self {
        Self::Arguments(format!("Invalid arguments for tool {tool}: {problem}"))
    }

    /// Adds an object's fields to a failure.
    pub(crate) fn with(mut self, more: impl Serialize) -> Self {
        if let (Self::Failed(fields), Value::Object(more)) = (&mut self, json!(more)) {
            fields.extend(more);
        }
        self
    }

    /// Adds the worker that the call was about, as it stands now.
    pub(crate) fn about(self, id: &WorkerId, engine: &Engine) -> Self {
        self.with(match engine.worker(id) {
            Ok(worker) => {
                json!({"workerId": id, "state": worker.state(), "runId": worker.run})
            }
            Err(_) => json!({"workerId": id}),
        })
    }

    /// Clients check `structuredContent` against the output schema even in an error, so it has
    /// none.
    pub(crate) fn into_response(self) -> CallToolResponse {
        let text = match self {
            Self::Arguments(problem) => {
                format!("MCP error -32602: {}", middle(&problem, bounds::NOTE_BYTES))
            }
            Self::Failed(fields) => bounds::fit(fields.into()).to_string(),
            Self::InputRequired(request) => return (*request).into(),
        };
        CallToolResult::error(vec![ContentBlock::text(text)]).into()
    }
}

impl From<EngineError> for ToolError {
    fn from(error: EngineError) -> Self {
        let plain = Self::new(Audience::Host.explain(&error, error.hint()));
        match error {
            EngineError::Budget(budget) => plain.with(budget),
            EngineError::Plan(problems) => plain.with(json!({"valid": false})).with(problems),
            EngineError::ApprovalNeeded(gate) => plain.with(json!({"gate": gate})),
            EngineError::Refused(refusal) => {
                Self::new(Audience::Host.explain(refusal.evidence(), refusal.hint()))
            }
            _ => plain,
        }
    }
}

/// A refusal in a reply that is no error.
pub(crate) fn reason(refusal: &Refusal) -> String {
    Audience::Host.explain(refusal, refusal.hint())
}

macro_rules! from_message {
    ($($error:ty),*) => {$(
        impl From<$error> for ToolError {
            fn from(error: $error) -> Self {
                Self::new(error)
            }
        }
    )*};
}

from_message!(
    cohort_memory::MemoryError,
    cohort_review::ReviewError,
    cohort_worker::AgentFileError,
    tokio::task::JoinError
);
