//! What went wrong, and what to do next. Each interface words the next step for its own user.

use crate::{Gate, TaskId};

/// What sort of failure an error is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request, plan or config is wrong, or names something that does not exist.
    Invalid,
    /// The request does not fit the current state.
    NotNow,
    /// The work did not pass, or could not land.
    Refused,
    /// Git, an agent program, a check's process or a file failed.
    Environment,
    /// The state cannot be read or written.
    State,
}

/// The next step after an error.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hint {
    /// Start a run.
    StartRun,
    /// Leave the run's id out.
    UseLatestRun,
    /// List the run's tasks.
    ListTasks,
    /// List the run's workers.
    ListWorkers,
    /// Look at what the run needs.
    SeeStatus,
    /// Let the run go on.
    Resume,
    /// Follow the automatic run, which does this itself, or cancel it.
    FollowRun,
    /// Approve at this gate, or cancel the run.
    Approve(Gate),
    /// Have a person approve this task, or the testing reviewer pass it.
    ApproveInPerson(TaskId),
    /// Tell this task's agent what to change.
    Tell(TaskId),
    /// Tell the planner instead.
    TellPlanner,
    /// Open this task's files first.
    OpenTask(TaskId),
    /// Look again at what waits for approval.
    LookAgain,
    /// Make room on the disk, then resume.
    FreeSpace,
    /// Set the damaged state aside.
    RepairState,
    /// Submit a plan, or give the run a plan or an objective.
    SubmitPlan,
    /// Ask for a batch.
    NextBatch,
    /// Start a worker.
    SpawnWorker,
    /// Wait for a worker, or abort it.
    AwaitWorker,
    /// Verify the worker.
    VerifyWorker,
    /// Give the verification a command, or define a suite.
    GiveChecks,
    /// Record the missing verdict.
    RecordVerdict,
    /// Merge or discard the worker.
    FinalizeWorker,
    /// Integrate the work that comes first.
    Integrate,
}

/// A request that a rule does not allow.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Denial {
    /// Why not.
    pub cause: String,
    /// What to do instead.
    pub hint: Option<Hint>,
}

impl Denial {
    /// A denial for `cause`, with a hint or `None`.
    pub fn new(cause: impl Into<String>, hint: impl Into<Option<Hint>>) -> Self {
        let (cause, hint) = (cause.into(), hint.into());
        Self { cause, hint }
    }
}
