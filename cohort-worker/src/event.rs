//! What a backend reports while a turn runs.

use serde::{Deserialize, Serialize};

/// Something that happened during a turn.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// The agent, or one of its sub-agents, made a model call. Steps count toward the step limit.
    Step,
    /// The agent said something: a whole message or line, never part of a word.
    Message(String),
    /// The agent used a tool, described in a line.
    Tool(String),
    /// Something went wrong that may not end the turn.
    Error(String),
    /// Anything else worth a line in the log.
    Note(String),
    /// The session's total so far, as [`Backend::usage`](crate::Backend::usage) would give it.
    Usage(Usage),
    /// More about the session's total. Each replaces the last. Send it before its `Usage`.
    Breakdown(Breakdown),
}

/// Receives a turn's events. Any `Fn(Event)` is one.
pub trait EventSink: Send + Sync {
    /// Takes one event, without blocking.
    fn emit(&self, event: Event);
}

impl<F: Fn(Event) + Send + Sync> EventSink for F {
    fn emit(&self, event: Event) {
        self(event);
    }
}

/// Tokens and money used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// Tokens sent to the model, cached ones included.
    pub input_tokens: u64,
    /// Tokens that the model wrote, thinking included.
    pub output_tokens: u64,
    /// The cost in US dollars. `None` means unknown; `Some(0.0)` means known to be free.
    pub cost_usd: Option<f64>,
}

/// What a session's [`Usage`] does not show, for a backend that knows it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Breakdown {
    /// The input tokens that the provider read from its cache, which are far cheaper.
    pub cache_read_tokens: u64,
    /// The input tokens that the provider wrote to its cache.
    pub cache_write_tokens: u64,
    /// An estimate, in US dollars, of work that the reported cost does not include yet. It counts
    /// toward the budget until it is replaced.
    pub estimated_usd: f64,
}

impl Usage {
    /// Input and output tokens together.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// The larger of each figure, which keeps a total from ever decreasing.
    #[must_use]
    pub fn at_least(self, floor: Self) -> Self {
        let costs = self.cost_usd.into_iter().chain(floor.cost_usd);
        Self {
            input_tokens: self.input_tokens.max(floor.input_tokens),
            output_tokens: self.output_tokens.max(floor.output_tokens),
            cost_usd: costs.reduce(f64::max),
        }
    }
}
