//! The states that a worker passes through, as the tools and the journal name them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Where a worker stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StateName {
    /// Admitted, with nothing set up yet.
    Created,
    /// Its workspace is being prepared.
    WorktreeProvisioning,
    /// Its workspace is ready.
    WorktreeReady,
    /// Its session is being opened.
    SessionStarting,
    /// The agent is in a turn.
    Running,
    /// The turn has ended, and its result has not been checked.
    Completed,
    /// It cannot go on.
    Failed,
    /// The turn passed its time limit.
    Timeout,
    /// It was stopped on purpose.
    Aborted,
    /// Its turn was cut short by a pause or a crash, and can be continued.
    Orphaned,
    /// Its checks are running.
    Verifying,
    /// Its commit passed its checks.
    Verified,
    /// Its work was refused.
    VerificationFailed,
    /// Its work is on the integration branch.
    Merged,
    /// Its work was set aside.
    Discarded,
}

/// What went wrong for a worker.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// The cause, for people.
    pub message: String,
    /// Whether the work or the machinery is at fault.
    pub classification: FailureKind,
}

/// Tells bad work from bad luck.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FailureKind {
    /// A program, provider or disk failed.
    Infra,
    /// The agent's work was at fault.
    Logic,
}

impl StateName {
    /// Whether its agent is running or about to.
    pub fn is_working(self) -> bool {
        self <= Self::Running
    }

    /// Whether some process has to be driving it: it is working, or its checks are running.
    pub fn is_busy(self) -> bool {
        self.is_working() || self == Self::Verifying
    }

    /// Whether it will do no more work and its result can no longer be merged.
    pub fn has_ended(self) -> bool {
        use StateName::*;
        matches!(self, Failed | Timeout | Aborted | Merged | Discarded)
    }
}

impl fmt::Display for StateName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Failure {
    /// A fault of the agent's work.
    pub fn logic(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            classification: FailureKind::Logic,
        }
    }

    /// A fault of the machinery.
    pub fn infra(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            classification: FailureKind::Infra,
        }
    }
}
