//! One agent's work on one task.

use cohort_config::CheckSpec;
use cohort_git::{Commit, CommitId};
use cohort_worker::{SessionId, TaskId, WorkerId, WorkerState};
use serde::{Deserialize, Serialize};

use crate::{Card, Mode, Refusal, Run, RunId, Task, now_ms};

/// A worker's state, with git's commit ids in it.
pub type State = WorkerState<CommitId>;

/// The record of a worker.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Worker {
    /// Its id.
    pub id: WorkerId,
    /// Its run.
    pub run: RunId,
    /// Its task.
    pub task: TaskId,
    /// Who moves it from step to step.
    pub mode: Mode,
    /// Where it stands.
    pub state: State,
    /// The backend of its session.
    pub backend: Option<String>,
    /// The model of its latest turn, if known.
    pub model: Option<String>,
    /// Its conversation.
    pub session: Option<SessionId>,
    /// The integration tip that its work builds on.
    pub start: Commit,
    /// Its work so far, as one commit on `start`.
    pub work: Option<Commit>,
    /// How many turns it has finished.
    pub turns: u32,
    /// When it was made.
    pub created_at: u64,
    /// When its state last changed.
    pub updated_at: u64,
    /// The card as `spawn_worker` amended it.
    pub(crate) card: Option<Card>,
    pub(crate) desk: Option<Desk>,
    /// The turn that has begun and not finished, across crashes and pauses.
    pub(crate) turn: Option<TurnProgress>,
    /// Why its last result was refused, for its next turn.
    pub(crate) feedback: Option<String>,
    /// Whether its next turn should start from the newest tip.
    pub(crate) is_behind: bool,
    /// Files in which moving to the newest tip left conflict markers.
    pub(crate) conflicts: Vec<String>,
    pub(crate) verify_command: Option<CheckSpec>,
    /// The names of the checks that its newest verified commit passed.
    pub(crate) passed_checks: Vec<String>,
    pub(crate) queue: QueuePlace,
    /// Whether it counts against the budget before its cost is known.
    pub(crate) has_reservation: bool,
}

/// The agent workspace that a worker's session is tied to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Desk {
    pub(crate) slot: u32,
    pub(crate) state: DeskState,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DeskState {
    /// The worker's files are not in it.
    Unprepared,
    /// It may hold the only copy of some work.
    Unsaved,
    /// It held exactly the worker's `work` when last seen.
    Saved,
}

/// What a turn has used of its limits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TurnProgress {
    pub(crate) elapsed_ms: u64,
    pub(crate) steps: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum QueuePlace {
    Outside,
    Waiting {
        since: u64,
        further_suite: Option<String>,
    },
    Refused(Refusal),
}

impl Worker {
    pub(crate) fn new(id: WorkerId, run: &Run, task: &Task) -> Self {
        let kept = task.kept.as_ref();
        Self {
            id,
            run: run.id.clone(),
            task: task.card.id.clone(),
            mode: run.mode,
            state: State::Created,
            backend: None,
            model: None,
            session: None,
            start: kept.map_or(&run.tip, |kept| &kept.start).clone(),
            work: kept.map(|kept| kept.work.clone()),
            turns: 0,
            created_at: now_ms(),
            updated_at: now_ms(),
            card: None,
            desk: None,
            turn: None,
            feedback: kept.map(|kept| kept.feedback.clone()),
            is_behind: kept.is_some(),
            conflicts: Vec::new(),
            verify_command: None,
            passed_checks: Vec::new(),
            queue: QueuePlace::Outside,
            has_reservation: false,
        }
    }

    /// The name under which git finds its newest commit, as in `git show NAME`.
    pub fn ref_name(&self) -> String {
        format!("cohort/{}", self.work_ref())
    }

    /// Whether it is waiting in the merge queue.
    pub fn is_queued(&self) -> bool {
        matches!(self.queue, QueuePlace::Waiting { .. })
    }

    pub(crate) fn work_ref(&self) -> String {
        format!("work/{}/{}", self.run, self.id)
    }

    /// Where its earlier commits are kept.
    pub(crate) fn attempts_ref(&self) -> String {
        format!("attempts/{}/{}", self.run, self.id)
    }

    pub(crate) fn mark_desk(&mut self, state: DeskState) {
        if let Some(desk) = &mut self.desk {
            desk.state = state;
        }
    }
}
