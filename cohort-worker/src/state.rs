//! The states that a worker passes through, and the moves allowed between them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Where a worker stands. `Commit` is the caller's type for a commit id.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkerState<Commit> {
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
    /// The turn has ended, and its result has not been judged.
    Completed,
    /// It cannot go on.
    Failed(Failure),
    /// The turn passed its time limit.
    Timeout(Failure),
    /// It was stopped on purpose.
    Aborted(Failure),
    /// Its turn was cut short by a pause or a crash, and can be continued.
    Orphaned,
    /// Its checks are running.
    Verifying,
    /// This commit passed its checks.
    Verified(Commit),
    /// Its work was refused.
    VerificationFailed(Failure),
    /// Its work is on the integration branch as this commit.
    Merged(Commit),
    /// Its work was set aside.
    Discarded,
}

/// A [`WorkerState`] without its data.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each is described on `WorkerState`")]
pub enum StateName {
    Created,
    WorktreeProvisioning,
    WorktreeReady,
    SessionStarting,
    Running,
    Completed,
    Failed,
    Timeout,
    Aborted,
    Orphaned,
    Verifying,
    Verified,
    VerificationFailed,
    Merged,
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

/// A move that the state machine does not allow.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("a worker that is {from} cannot become {to}")]
pub struct IllegalTransition {
    /// The state that it is in.
    pub from: StateName,
    /// The state that was asked for.
    pub to: StateName,
}

impl<Commit> WorkerState<Commit> {
    /// Moves to `next` if that is allowed, and otherwise stays as it is.
    pub fn advance(&mut self, next: Self) -> Result<(), IllegalTransition> {
        let (from, to) = (self.name(), next.name());
        if !from.can_become(to) {
            return Err(IllegalTransition { from, to });
        }
        *self = next;
        Ok(())
    }

    /// The state without its data.
    pub fn name(&self) -> StateName {
        match self {
            Self::Created => StateName::Created,
            Self::WorktreeProvisioning => StateName::WorktreeProvisioning,
            Self::WorktreeReady => StateName::WorktreeReady,
            Self::SessionStarting => StateName::SessionStarting,
            Self::Running => StateName::Running,
            Self::Completed => StateName::Completed,
            Self::Failed(_) => StateName::Failed,
            Self::Timeout(_) => StateName::Timeout,
            Self::Aborted(_) => StateName::Aborted,
            Self::Orphaned => StateName::Orphaned,
            Self::Verifying => StateName::Verifying,
            Self::Verified(_) => StateName::Verified,
            Self::VerificationFailed(_) => StateName::VerificationFailed,
            Self::Merged(_) => StateName::Merged,
            Self::Discarded => StateName::Discarded,
        }
    }

    /// What went wrong, in the states where something did.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure)
            | Self::Timeout(failure)
            | Self::Aborted(failure)
            | Self::VerificationFailed(failure) => Some(failure),
            _ => None,
        }
    }
}

impl StateName {
    /// Whether a worker in this state may move straight to `next`.
    pub fn can_become(self, next: Self) -> bool {
        use StateName::*;
        match next {
            Created => false,
            WorktreeProvisioning => matches!(self, Created | Orphaned | VerificationFailed),
            WorktreeReady => self == WorktreeProvisioning,
            SessionStarting => self == WorktreeReady,
            Running => self == SessionStarting,
            Timeout => self == Running,
            Orphaned => self.is_working(),
            // From the later states, this voids a result or takes back a check that was cut short.
            Completed => matches!(self, Running | Verifying | Verified),
            Verifying => matches!(self, Completed | Verified | VerificationFailed | Orphaned),
            Verified => self == Verifying,
            VerificationFailed => matches!(self, Running | Verifying | Verified),
            Merged => self == Verified,
            Failed | Aborted => !self.has_ended(),
            Discarded => !self.is_busy() && !matches!(self, Merged | Discarded),
        }
    }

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
