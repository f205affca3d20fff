//! One turn of a worker's agent, until it ends.

use serde::{Deserialize, Serialize};

/// How far a turn has come, in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Admitted, with nothing set up.
    Created,
    /// The workspace is being prepared.
    Provisioning,
    /// The workspace is ready, and the turn waits for a permit.
    Ready,
    /// The session is being opened.
    Opening,
    /// The agent has its prompt.
    Running,
}

/// A turn that has not ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Turn {
    /// Why the last result was refused.
    pub feedback: Option<String>,
    /// The files that the agent asked for in its last turn, and now has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub granted: Vec<String>,
    /// Whether the work must first move to the newest tip.
    pub is_behind: bool,
    /// What the turn has used of its limits, once the agent has been prompted.
    pub used: Option<TurnUsage>,
    /// Whether the turn counts against the budget before its cost is known.
    pub is_reserved: bool,
    /// Whether it costs an attempt.
    #[serde(default)]
    pub kind: TurnKind,
}

/// What a turn costs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnKind {
    /// An attempt.
    #[default]
    Charged,
    /// No attempt, since nothing was wrong with the agent's work.
    Free,
    /// Nothing: the work is written, and needs an agent only for a conflict.
    Skipped,
}

/// What a turn has used of its limits, across crashes and pauses.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnUsage {
    /// Time in which the agent ran.
    pub elapsed_ms: u64,
    /// Model calls.
    pub steps: u32,
}
