//! Everything that an engine call can fail with.

use std::{io, path::PathBuf};

use cohort_worker::{BackendError, TaskId, WorkerId};

use crate::{BatchId, Budget, Gate, PlanErrors, Refusal, RunId};

/// The result of an engine call.
pub type Result<T, E = EngineError> = std::result::Result<T, E>;

/// A failed engine call. Each message names the cause and, where there is one, the next step.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EngineError {
    /// The project has no run yet.
    #[error("this project has no run yet. Start one with `cohort run` or the run_start tool")]
    NoRun,
    /// No run has this id.
    #[error("there is no run {0}. Leave the id out to use the latest run")]
    UnknownRun(RunId),
    /// The run has no task with this id.
    #[error("the run has no task {0}. `cohort status` lists its tasks")]
    UnknownTask(TaskId),
    /// No worker has this id.
    #[error("there is no worker {0}. list_workers gives the ids")]
    UnknownWorker(WorkerId),
    /// No batch has this id.
    #[error("there is no batch {0}. next_batch gives one")]
    UnknownBatch(BatchId),
    /// No suite has this name.
    #[error(
        "unknown check suite {name:?}. The suites are: {known}. Add more under checks.suites in \
         .cohort/config/orchestrator.yaml"
    )]
    UnknownSuite {
        /// The name that was asked for.
        name: String,
        /// The names that exist.
        known: String,
    },
    /// The plan is not valid.
    #[error("{0}")]
    Plan(#[from] PlanErrors),
    /// Something that the run needs is not in place.
    #[error("{0}")]
    Preflight(String),
    /// The call does not fit the current state. The message names the call that does.
    #[error("{0}")]
    NotNow(String),
    /// A human gate is closed.
    #[error(
        "{0} needs approval first; run_control cancels the run if the user refuses. \
         Call the approve tool with gate \"{name}\", or run \
         `cohort approve`",
        name = .0.as_str()
    )]
    ApprovalNeeded(Gate),
    /// A verdict or an approval came from inside a workspace.
    #[error(
        "verdicts, approvals and run control are refused inside a Cohort workspace: nobody marks \
         their own work. Make the call from the project itself"
    )]
    InsideWorkspace,
    /// The run's budget does not allow another agent.
    #[error(
        "the budget's hard cap is reached (${:.2} spent, ${:.2} reserved). Raise budget.hardCapUsd \
         or budget.maxTokens in .cohort/config/orchestrator.yaml",
        .0.committed_usd, .0.reserved_usd
    )]
    Budget(Budget),
    /// The gate refused a worker's change.
    #[error("{0}")]
    Refused(Box<Refusal>),
    /// The checked work could not be put on the user's branch.
    #[error("landing failed: {0}")]
    Landing(String),
    /// The set-up command failed in a workspace.
    #[error("worktree.setup failed. Its output ends:\n{0}")]
    Setup(String),
    /// An agent's turn passed its time limit.
    #[error("the turn passed its limit of {0} minutes (worker.timeoutMinutes)")]
    TurnTimeout(f64),
    /// An agent's turn passed its step limit.
    #[error("the turn passed its limit of {0} steps (worker.maxSteps)")]
    TooManySteps(u32),
    /// The run was paused, parked or cancelled, or the worker aborted, while this was under way.
    #[error("the run or its worker was stopped. `cohort status` says why")]
    Halted,
    /// There is no room left to write.
    #[error(
        "the disk is full. Free some space, with `cohort gc` for one, then run `cohort resume`"
    )]
    DiskFull,
    /// The state was written by a later release.
    #[error("the state in .cohort/state was written by a newer Cohort. Upgrade to open it")]
    NewerState,
    /// A file operation failed.
    #[error("cannot use {}: {source}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        source: io::Error,
    },
    /// The state database failed.
    #[error("cannot use the state in .cohort/state: {0}")]
    Store(#[from] rusqlite::Error),
    /// A worker was asked for a move that its state does not allow.
    #[error(transparent)]
    Transition(#[from] cohort_worker::IllegalTransition),
    /// The configuration is not valid.
    #[error(transparent)]
    Config(#[from] cohort_config::ConfigError),
    /// Git failed or refused.
    #[error(transparent)]
    Git(#[from] cohort_git::GitError),
    /// An agent backend failed.
    #[error(transparent)]
    Backend(#[from] BackendError),
    /// An agent file is not valid.
    #[error(transparent)]
    AgentFile(#[from] cohort_worker::AgentFileError),
    /// A check could not be started.
    #[error(transparent)]
    Check(#[from] cohort_checks::CheckError),
    /// Project memory failed or refused.
    #[error(transparent)]
    Memory(#[from] cohort_memory::MemoryError),
    /// A reviewer or a verdict is not valid, or could not be stored.
    #[error(transparent)]
    Review(#[from] cohort_review::ReviewError),
}

impl EngineError {
    pub(crate) fn is_disk_full(&self) -> bool {
        match self {
            Self::DiskFull => true,
            Self::Git(error) => error.is_disk_full(),
            Self::Backend(
                BackendError::Infrastructure(cause) | BackendError::Unusable { cause, .. },
            ) => speaks_of_a_full_disk(cause),
            Self::Io { source, .. } => matches!(
                source.kind(),
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
            ),
            Self::Store(error) => error.sqlite_error_code() == Some(rusqlite::ErrorCode::DiskFull),
            _ => false,
        }
    }
}

pub(crate) fn speaks_of_a_full_disk(output: &str) -> bool {
    ["No space left on device", "ENOSPC", "disk is full"]
        .iter()
        .any(|sign| output.contains(sign))
}

impl From<Refusal> for EngineError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(Box::new(refusal))
    }
}

/// Adds the path to an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: impl Into<PathBuf>) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: impl Into<PathBuf>) -> Result<T> {
        self.map_err(|source| EngineError::Io {
            path: path.into(),
            source,
        })
    }
}
