//! The journal of a run.

use cohort_checks::SuiteResult;
use cohort_review::Review;
use cohort_worker::{Role, StateName, TaskId, WorkerId};
use serde::{Deserialize, Serialize};

use crate::{Approver, CommitId, Gate, Proof, RunState, TaskStatus, TestChange};

/// An event, with its place in the journal.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// Its position. In a worker's log, positions count that worker's events from 1.
    pub seq: u64,
    /// When it happened.
    pub ts: u64,
    /// The task that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<TaskId>,
    /// The worker that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker_id: Option<WorkerId>,
    /// What happened.
    #[serde(flatten)]
    pub event: Event,
}

/// Something that happened in a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub enum Event {
    /// The run changed state.
    Run {
        /// The state that it entered.
        to: RunState,
    },
    /// A task changed status.
    Task {
        /// The status that it has now.
        status: TaskStatus,
        /// Why, if it is failed or blocked.
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    /// A worker changed state.
    State {
        /// The state that it left.
        #[serde(skip_serializing_if = "Option::is_none")]
        from: Option<StateName>,
        /// The state that it entered.
        to: StateName,
        /// What went wrong, if something did.
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    /// An agent's turn began, or went on after a stop.
    Turn {
        /// The agent's job.
        role: Role,
        /// The reviewer or specialist, if any.
        agent: Option<String>,
        /// Counts from 1.
        attempt: u32,
        /// Whether it costs no attempt.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_free: bool,
        /// The backend's name.
        backend: String,
        /// The model, if known.
        model: Option<String>,
    },
    /// An agent said or did something.
    ClientEvent {
        /// The agent's job.
        role: Role,
        /// What sort of thing.
        kind: AgentEventKind,
        /// The text, cut to 2,000 bytes.
        summary: String,
        /// When the agent reported it.
        client_ts: u64,
    },
    /// Time was spent on something, from `started_at` until this event.
    Span {
        /// What the time was spent on.
        activity: Activity,
        /// When it began.
        started_at: u64,
    },
    /// Checks ran on a commit.
    Checks {
        /// Why they ran.
        phase: CheckPhase,
        /// What they ran on.
        commit: CommitId,
        /// The checks that count.
        result: SuiteResult,
        /// Checks that failed and do not count, because they were red before.
        already_red: Vec<String>,
    },
    /// A worker's commit was verified, or not.
    Verify {
        /// The outcome.
        passed: bool,
        /// The exit code of the first check that failed, or 0.
        exit_code: Option<i32>,
        /// Whether that check ran out of time.
        timed_out: bool,
    },
    /// A commit changes the protected tests.
    #[serde(rename = "judges")]
    TestChange(TestChange),
    /// A commit's new tests were measured.
    Proof {
        /// What they showed.
        proof: Proof,
    },
    /// A reviewer gave a verdict.
    Review {
        /// The verdict and its commit.
        review: Review,
    },
    /// The merge queue took or refused a worker's commit.
    Merge {
        /// Whether it took it.
        merged: bool,
        /// The commit on the integration branch.
        #[serde(skip_serializing_if = "Option::is_none")]
        merge_sha: Option<CommitId>,
        /// The files that conflict.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        conflict_files: Vec<String>,
        /// Why it was refused.
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<String>,
    },
    /// A gate was opened.
    Approval {
        /// The gate that was opened.
        gate: Gate,
        /// The plan id or commit that was approved.
        subject: String,
        /// How the approval was given.
        by: Approver,
    },
    /// Part of the plan was replaced.
    Replan {
        /// Counts from 1.
        iteration: u32,
        /// Why the old tasks failed.
        reason: String,
        /// The tasks that gave rise to it.
        affected_task_ids: Vec<TaskId>,
        /// The tasks that it added or rewrote.
        new_task_ids: Vec<TaskId>,
    },
    /// The user's branch moved.
    Landed {
        /// The branch. `None` is a detached HEAD.
        branch: Option<String>,
        /// Where it stands now.
        commit: CommitId,
    },
    /// A person gave a note to a task's agent, or to the planner.
    Told {
        /// The note.
        text: String,
    },
    /// Something that a person should know.
    Note {
        /// The message.
        text: String,
    },
}

/// The sorts of thing that an agent reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentEventKind {
    /// It said something.
    Message,
    /// It used a tool.
    Tool,
    /// Something went wrong.
    Error,
    /// Its turn ended.
    Idle,
    /// Anything else.
    Other,
}

/// What time can be spent on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Activity {
    /// The planner's turn.
    Plan,
    /// The set-up command.
    Setup,
    /// A worker's turn.
    Agent,
    /// Checks.
    Check,
    /// A reviewer's turn.
    Review,
}

/// Why checks ran.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckPhase {
    /// On the base, before any work.
    Preflight,
    /// On a worker's commit.
    Verify,
    /// On a worker's commit with the base's tests and scripts put back.
    BaseTests,
    /// On the base with a worker's tests and scripts.
    NewTests,
    /// On a candidate of the merge queue.
    Integration,
    /// On what is about to land, with no build output of another tree.
    Regression,
}
