//! A card on a run's board, and the one table of its moves.

use std::fmt;

use cohort_worker::FailureKind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AttemptState, BatchId, Card, Commit, CommitId, Denial, Ending, Mode, Notes, Proof, RunId,
    Stage, TaskId, TurnKind, Worker, WorkerId,
};

/// The record of a task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    /// What to do.
    pub card: Card,
    /// Where it stands. Only [`move_to`](Self::move_to) changes it.
    pub state: TaskState,
    /// Its newest worker.
    pub worker: Option<WorkerId>,
    /// How many attempts its workers have finished.
    pub attempts: u32,
    /// How many further turns they have finished, at no cost in attempts.
    #[serde(default)]
    pub free_turns: u32,
    /// What its next worker's first turn costs.
    #[serde(default)]
    pub first_turn: TurnKind,
    /// What a person has told its agent.
    #[serde(default)]
    pub notes: Notes,
    /// Whether the planner wrote its card, so that no person chose its files.
    #[serde(default)]
    pub is_planned: bool,
    /// The files that were added to its ownership after it started.
    #[serde(default)]
    pub granted: Vec<String>,
    /// Whether it takes a landed run back.
    #[serde(default)]
    pub is_revert: bool,
    /// When its first commit joined the integration branch, if one is there.
    #[serde(default)]
    pub merged_at: Option<u64>,
    /// How often the landing's checks have sent it back.
    #[serde(default)]
    pub landing_repairs: u32,
    /// Its commit and its suites from before they did, until it is done again.
    #[serde(default)]
    pub before_blame: Option<(Option<CommitId>, Vec<String>)>,
    /// What a person's copy of its files was made from.
    #[serde(default)]
    pub opened: Option<Opened>,
    /// Its agent's latest closing message.
    pub summary: String,
    /// Whether the tests of its last finished turn notice its change, once that is measured.
    #[serde(default)]
    pub proof: Option<Proof>,
    /// What its next worker starts from.
    pub kept: Option<Kept>,
    /// The batch that last handed it out.
    pub batch: Option<BatchId>,
    /// When it was added.
    pub created_at: u64,
    /// When its state last changed.
    pub updated_at: u64,
}

/// Work that was not merged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    /// The commit that the work built on.
    pub start: Commit,
    /// The work, as one commit.
    pub work: Commit,
    /// Why it was not merged.
    pub feedback: String,
    /// Files in which it has conflict markers.
    #[serde(default)]
    pub conflicts: Vec<String>,
}

impl Kept {
    /// Work of which nothing is said.
    pub fn new(start: Commit, work: Commit) -> Self {
        let (feedback, conflicts) = Default::default();
        Self {
            start,
            work,
            feedback,
            conflicts,
        }
    }
}

/// A person's copy of a task's files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Opened {
    /// The commit that the work builds on.
    pub start: Commit,
    /// What the copy held when Cohort last took or gave it.
    pub work: Commit,
    /// Whether the person has sent that through the gate.
    pub is_submitted: bool,
}

/// Where a task stands. The texts say why.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    /// Not started.
    Pending,
    /// Handed out.
    Assigned,
    /// With an agent, a check, a reviewer or the merge queue.
    Running,
    /// Waiting for a person's or a reviewer's word.
    Held(String),
    /// Behind a dependency that failed or is held.
    Blocked(String),
    /// On the integration branch as this commit, or with none if nothing needed changing.
    Done(Option<CommitId>),
    /// Failed in a way that a new plan might get round.
    Replannable(String),
    /// Given up on.
    Failed(String),
    /// Failed, and a new plan put other tasks in its place.
    Replaced(String),
    /// A person took it out of the run.
    Dropped,
}

/// A task's state as `--json` and the tools spell it.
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
    /// Failed, and a new plan put other tasks in its place.
    Replaced,
    /// A person took it out of the run.
    Dropped,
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
    /// Replaced by a new plan, and so not in the total.
    #[serde(skip)]
    pub replaced: usize,
    /// Dropped by a person, and so not in the total.
    #[serde(skip)]
    pub dropped: usize,
}

/// Tasks of a manual run that were handed out together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    /// Unique in the project.
    pub id: BatchId,
    /// The run that they belong to.
    pub run: RunId,
    /// The tasks, in the order of their ids.
    pub tasks: Vec<TaskId>,
    /// Whether the last integration refused some of them.
    pub was_refused: bool,
}

impl Task {
    /// A pending task.
    pub fn new(card: Card, now: u64) -> Self {
        Self {
            card,
            state: TaskState::Pending,
            worker: None,
            attempts: 0,
            free_turns: 0,
            first_turn: TurnKind::Charged,
            notes: Notes::default(),
            is_planned: false,
            granted: Vec::new(),
            is_revert: false,
            merged_at: None,
            landing_repairs: 0,
            before_blame: None,
            opened: None,
            summary: String::new(),
            proof: None,
            kept: None,
            batch: None,
            created_at: now,
            updated_at: now,
        }
    }

    /// Moves to `next` if the table allows it, and otherwise changes nothing.
    pub fn move_to(&mut self, next: TaskState) -> Result<(), Denial> {
        use TaskState::*;
        let is_allowed = match (&self.state, &next) {
            (Replaced(_) | Dropped, _) => next == Pending,
            (_, Dropped) => true,
            // A follow-up, a manual run's caller or a rebuilt branch.
            (Done(_), _) => matches!(next, Pending | Assigned | Done(_)),
            (_, Pending | Assigned | Failed(_) | Done(_)) => true,
            (Assigned | Running | Held(_), Running | Held(_) | Replannable(_)) => true,
            (Pending, Blocked(_)) | (Replannable(_), Replaced(_)) => true,
            _ => false,
        };
        if !is_allowed {
            let (id, from, to) = (&self.card.id, self.status(), next.status());
            let cause = format!("task {id} is {from}, and cannot become {to}");
            return Err(Denial::new(cause, None));
        }
        self.state = next;
        Ok(())
    }

    /// The state that follows from its current worker's, if that calls for one. An ended worker's
    /// commit is kept for a retry.
    pub fn follow(&mut self, worker: &Worker) -> Option<TaskState> {
        let (attempt, is_automatic) = (&worker.attempt, worker.mode == Mode::Automatic);
        Some(match &attempt.state {
            _ if self.state == TaskState::Dropped => return None,
            AttemptState::Working(Stage::Running, _) if is_automatic => TaskState::Running,
            AttemptState::Merged(commit) => {
                let commit = Some(commit.clone()).filter(|_| attempt.no_change().is_none());
                self.merged_at = self
                    .merged_at
                    .or(commit.as_ref().map(|_| worker.updated_at));
                (self.kept, self.before_blame) = (None, None);
                TaskState::Done(commit)
            }
            AttemptState::Ended(ending, failure, feedback) => {
                self.kept = attempt.commit.clone().map(|work| Kept {
                    start: attempt.base.commit.clone(),
                    work,
                    feedback: feedback.clone(),
                    conflicts: attempt.base.conflicts.clone(),
                });
                let is_bad_work =
                    *ending != Ending::Aborted && failure.classification == FailureKind::Logic;
                // A new plan could not take the place of work that is already merged.
                match is_automatic && is_bad_work && self.merged_at.is_none() {
                    true => TaskState::Replannable(failure.message.clone()),
                    false => TaskState::Failed(failure.message.clone()),
                }
            }
            AttemptState::Discarded => {
                self.kept = None;
                TaskState::Failed("its worker was discarded".to_owned())
            }
            _ => return None,
        })
    }

    /// Succeeds unless it was dropped or replaced.
    pub fn require_on_board(&self) -> Result<(), Denial> {
        let cause = format!("task {} was {}", self.card.id, self.status());
        (self.status().is_on_board().then_some(()))
            .ok_or(Denial::new(cause, crate::Hint::ListTasks))
    }

    /// Adds `files` to what it may change.
    pub fn grant(&mut self, files: &[String]) {
        self.card.file_ownership.extend_from_slice(files);
        self.granted.extend_from_slice(files);
    }

    /// The number of its last finished turn.
    pub fn turns(&self) -> u32 {
        self.attempts + self.free_turns
    }

    /// Whether its work is a revert that no agent has touched, which needs only its checks.
    pub fn is_plain_revert(&self) -> bool {
        self.is_revert && self.turns() == 0 && self.opened.is_none()
    }

    /// Its agent's last words, if it is failed or held and its reason does not have them.
    pub fn last_words(&self) -> Option<&str> {
        let (words, is_stuck) = (
            self.summary.trim(),
            self.is_held() || self.status() == TaskStatus::Failed,
        );
        Some(words).filter(|_| is_stuck && self.reason().is_some_and(|it| !it.contains(words)))
    }

    /// Its state without the data.
    pub fn status(&self) -> TaskStatus {
        self.state.status()
    }

    /// Why it is failed, blocked or replaced.
    pub fn reason(&self) -> Option<&str> {
        use TaskState::*;
        match &self.state {
            Held(why) | Blocked(why) | Replannable(why) | Failed(why) | Replaced(why) => Some(why),
            Pending | Assigned | Running | Done(_) | Dropped => None,
        }
    }

    /// Whether it is blocked by a hold of its own, and not by a dependency.
    pub fn is_held(&self) -> bool {
        matches!(self.state, TaskState::Held(_))
    }

    /// Whether it keeps other tasks off its files.
    pub fn is_live(&self) -> bool {
        self.is_held() || matches!(self.state, TaskState::Assigned | TaskState::Running)
    }
}

impl TaskState {
    /// The state without its data.
    pub fn status(&self) -> TaskStatus {
        match self {
            Self::Pending => TaskStatus::Pending,
            Self::Assigned => TaskStatus::Assigned,
            Self::Running => TaskStatus::Running,
            Self::Held(_) | Self::Blocked(_) => TaskStatus::Blocked,
            Self::Done(_) => TaskStatus::Done,
            Self::Replannable(_) | Self::Failed(_) => TaskStatus::Failed,
            Self::Replaced(_) => TaskStatus::Replaced,
            Self::Dropped => TaskStatus::Dropped,
        }
    }
}

impl TaskStatus {
    /// Whether a task with this status is still part of its run's plan.
    pub fn is_on_board(self) -> bool {
        !matches!(self, Self::Replaced | Self::Dropped)
    }
}

impl fmt::Display for TaskStatus {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
