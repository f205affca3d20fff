//! A worker: one agent's session and workspace, in which it makes attempts at one task.

use cohort_config::CheckSpec;
use cohort_worker::{SessionId, StateName};
use serde::{Deserialize, Serialize};

use crate::{
    Admitted, Attempt, AttemptState, Base, Card, Mode, RunId, Stage, TaskId, Turn, WorkerId,
};

/// The record of a worker.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Worker {
    /// Unique in the project.
    pub id: WorkerId,
    /// The run that started it.
    pub run: RunId,
    /// The task that it works on.
    pub task: TaskId,
    /// Who moves it from step to step.
    pub mode: Mode,
    /// Its current try.
    pub attempt: Attempt,
    /// The backend's name and the conversation there.
    pub session: Option<(String, SessionId)>,
    /// The workspace that the session is tied to.
    pub workspace: Option<WorkspaceUse>,
    /// The task's card, where the caller amended it for this worker.
    pub card: Option<Card>,
    /// The caller's command, in place of the verify suite.
    pub verify_command: Option<CheckSpec>,
    /// When it was admitted.
    pub created_at: u64,
    /// When its state last changed.
    pub updated_at: u64,
}

/// A worker's place in the pool of agent workspaces.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkspaceUse {
    /// Which workspace.
    pub index: u32,
    /// How its files relate to the attempt's commit.
    pub files: Files,
}

/// What a worker's workspace holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Files {
    /// Not the worker's files.
    Unprepared,
    /// Perhaps the only copy of some work.
    Unsaved,
    /// Exactly the attempt's commit, when last seen.
    Saved,
}

impl Worker {
    /// A worker for an admitted task. It starts from the task's kept work, if there is any.
    pub fn new(id: WorkerId, admitted: &Admitted, now: u64) -> Self {
        let (run, task) = admitted.parts();
        // A caller who spawns anew expects a clean start, and brings its own instructions.
        let kept = task.kept.as_ref().filter(|_| run.mode == Mode::Automatic);
        let turn = Turn {
            feedback: kept
                .map(|kept| kept.feedback.clone())
                .filter(|it| !it.is_empty()),
            granted: Vec::new(),
            is_behind: kept.is_some(),
            used: None,
            kind: task.first_turn,
            is_reserved: run.mode == Mode::Manual,
        };
        let base = Base {
            commit: kept.map_or(&run.tip, |kept| &kept.start).clone(),
            parent: None,
            conflicts: kept.map(|kept| kept.conflicts.clone()).unwrap_or_default(),
        };
        Self {
            id,
            run: run.id.clone(),
            task: task.card.id.clone(),
            mode: run.mode,
            attempt: Attempt {
                base,
                commit: kept.map(|kept| kept.work.clone()),
                state: AttemptState::Working(Stage::Created, turn),
                turns: 0,
                was_unproven: false,
                free_turns: 0,
                is_recalled: false,
                appeal: None,
                is_granted: false,
            },
            session: None,
            workspace: None,
            card: None,
            verify_command: None,
            created_at: now,
            updated_at: now,
        }
    }

    /// The name of its attempt's state.
    pub fn state(&self) -> StateName {
        self.attempt.state.name()
    }

    /// The name under which git finds its newest commit, as in `git show NAME`.
    pub fn ref_name(&self) -> String {
        format!("cohort/{}", self.kept_under("work"))
    }

    /// Where in `refs/cohort/` its commits of one `kind` are kept.
    pub fn kept_under(&self, kind: &str) -> String {
        format!("{kind}/{}/{}", self.run, self.id)
    }

    /// Records what its workspace holds, if it has one.
    pub fn mark_workspace(&mut self, files: Files) {
        self.workspace = self.workspace.map(|used| WorkspaceUse { files, ..used });
    }
}
