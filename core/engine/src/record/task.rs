//! A card on a run's board, and how far it has come.

use std::fmt;

use cohort_git::{Commit, CommitId};
use cohort_worker::WorkerId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{BatchId, Card, JudgeChange, now_ms};

/// The record of a task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    /// What to do.
    pub card: Card,
    /// Where it stands.
    pub status: TaskStatus,
    /// Why it is failed or blocked.
    pub reason: Option<String>,
    /// Whether it is blocked by a hold of its own, and not by a dependency.
    pub held: bool,
    /// Its newest worker.
    pub worker: Option<WorkerId>,
    /// How many turns its workers have finished.
    pub attempts: u32,
    /// Its agent's latest closing message.
    pub summary: String,
    /// Its commit on the integration branch.
    pub commit: Option<CommitId>,
    /// What its newest commit does to the checks that judge it.
    pub judge_change: Option<JudgeChange>,
    /// The batch that last handed it out.
    pub batch: Option<BatchId>,
    /// When it was added.
    pub created_at: u64,
    /// When its status last changed.
    pub updated_at: u64,
    /// What its next worker starts from.
    pub(crate) kept: Option<Kept>,
    /// Whether it failed in a way that a new plan might get round.
    pub(crate) wants_replan: bool,
}

/// Work that was not merged, and why.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Kept {
    pub(crate) start: Commit,
    pub(crate) work: Commit,
    pub(crate) feedback: String,
}

/// Where a task stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TaskStatus {
    /// Not started.
    Pending,
    /// Handed out.
    Assigned,
    /// With an agent, a check, a reviewer or the merge queue.
    Running,
    /// Integrated.
    Done,
    /// Given up on.
    Failed,
    /// Stopped by a dependency that failed, or by a hold.
    Blocked,
}

/// How many of a run's tasks have each status.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct TaskCounts {
    /// All of them.
    pub total: usize,
    /// Not started.
    pub pending: usize,
    /// Assigned or running.
    pub active: usize,
    /// Integrated.
    pub done: usize,
    /// Given up on.
    pub failed: usize,
    /// Held, or behind a failed dependency.
    pub blocked: usize,
}

impl Task {
    pub(crate) fn new(card: Card) -> Self {
        Self {
            card,
            status: TaskStatus::Pending,
            reason: None,
            held: false,
            worker: None,
            attempts: 0,
            summary: String::new(),
            commit: None,
            judge_change: None,
            batch: None,
            created_at: now_ms(),
            updated_at: now_ms(),
            kept: None,
            wants_replan: false,
        }
    }

    /// Whether it keeps other tasks off its files.
    pub(crate) fn is_live(&self) -> bool {
        self.held || matches!(self.status, TaskStatus::Assigned | TaskStatus::Running)
    }
}

impl fmt::Display for TaskStatus {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
