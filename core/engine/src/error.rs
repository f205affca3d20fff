//! Everything that an engine call can fail with.

use std::{io, path::PathBuf};

use cohort_model::{
    BatchId, Budget, Denial, ErrorKind, Gate, Hint, IllegalMove, PlanErrors, Refusal, RunId,
    TaskId, WorkerId,
};
use cohort_worker::{BackendError, StateName};
use rusqlite::{ErrorCode, ffi};

/// The result of an engine call.
pub type Result<T, E = EngineError> = std::result::Result<T, E>;

/// A failed engine call. It displays as its cause, and has a [`kind`](Self::kind) and a
/// [`hint`](Self::hint).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages document the variants")]
pub enum EngineError {
    #[error("this project has no run yet")]
    NoRun,
    #[error("there is no run {0}")]
    UnknownRun(RunId),
    #[error("the run has no task {0}")]
    UnknownTask(TaskId),
    #[error("there is no worker {0}")]
    UnknownWorker(WorkerId),
    #[error("there is no batch {0}")]
    UnknownBatch(BatchId),
    #[error("{0}")]
    Plan(#[from] PlanErrors),
    /// The request or the project's set-up is wrong.
    #[error("{0}")]
    Invalid(Denial),
    /// The request does not fit the current state.
    #[error("{0}")]
    NotNow(#[from] Denial),
    #[error("{0} needs approval first")]
    ApprovalNeeded(Gate),
    #[error(
        "verdicts, approvals and run control are refused inside a Cohort workspace: nobody marks \
         their own work. Make the call from the project itself"
    )]
    InsideWorkspace,
    #[error(
        "the budget's hard cap is reached (${:.2} spent, ${:.2} reserved). Raise budget.hardCapUsd \
         or budget.maxTokens in .cohort/config/orchestrator.yaml",
        .0.committed_usd, .0.reserved_usd
    )]
    Budget(Budget),
    #[error("{0}")]
    Refused(Box<Refusal>),
    #[error("landing failed: {0}")]
    Landing(String),
    /// The landing failed, and the run has been given the repair to do.
    #[error("landing failed: {0}")]
    LandingNeedsRepair(String),
    #[error("worktree.setup failed. Its output ends:\n{0}")]
    Setup(String),
    #[error("the turn passed its limit of {0} minutes (worker.timeoutMinutes)")]
    TurnTimeout(f64),
    #[error("the turn passed its limit of {0} steps (worker.maxSteps)")]
    TooManySteps(u32),
    #[error("the run or its worker was stopped, or given more to do")]
    Halted,
    #[error("the disk is full")]
    DiskFull,
    #[error("the project's state was written by a newer Cohort. Upgrade to open it")]
    NewerState,
    #[error("the project's state is damaged: {0}")]
    Damaged(String),
    #[error("cannot use the project's state: {0}")]
    Store(rusqlite::Error),
    #[error("cannot use {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Config(#[from] cohort_config::ConfigError),
    #[error(transparent)]
    Git(#[from] cohort_git::GitError),
    #[error(transparent)]
    Backend(#[from] BackendError),
    #[error(transparent)]
    AgentFile(#[from] cohort_worker::AgentFileError),
    #[error(transparent)]
    Check(#[from] cohort_checks::CheckError),
    #[error(transparent)]
    Memory(#[from] cohort_memory::MemoryError),
    #[error(transparent)]
    Review(#[from] cohort_review::ReviewError),
}

impl EngineError {
    /// What sort of failure this is.
    pub fn kind(&self) -> ErrorKind {
        use EngineError::*;
        match self {
            _ if self.is_disk_full() => ErrorKind::State,
            Store(_) | Damaged(_) => ErrorKind::State,
            Refused(_) | Landing(_) | LandingNeedsRepair(_) => ErrorKind::Refused,
            NotNow(_) | ApprovalNeeded(_) | Budget(_) | Halted => ErrorKind::NotNow,
            Setup(_)
            | TurnTimeout(_)
            | TooManySteps(_)
            | Io { .. }
            | Git(_)
            | Backend(_)
            | Check(_) => ErrorKind::Environment,
            _ => ErrorKind::Invalid,
        }
    }

    /// The next step, where it depends on the interface.
    pub fn hint(&self) -> Option<Hint> {
        Some(match self {
            _ if self.is_disk_full() => Hint::FreeSpace,
            Self::NoRun => Hint::StartRun,
            Self::UnknownRun(_) => Hint::UseLatestRun,
            Self::UnknownTask(_) => Hint::ListTasks,
            Self::UnknownWorker(_) => Hint::ListWorkers,
            Self::UnknownBatch(_) => Hint::NextBatch,
            Self::ApprovalNeeded(gate) => Hint::Approve(*gate),
            Self::Halted => Hint::SeeStatus,
            Self::LandingNeedsRepair(_) => Hint::Resume,
            Self::Damaged(_) => Hint::RepairState,
            Self::Invalid(denial) | Self::NotNow(denial) => return denial.hint.clone(),
            Self::Refused(refusal) => return refusal.hint(),
            _ => return None,
        })
    }

    pub(crate) fn is_disk_full(&self) -> bool {
        match self {
            Self::DiskFull => true,
            Self::Git(error) => error.is_disk_full(),
            Self::Backend(
                BackendError::Infrastructure(cause) | BackendError::Unusable { cause, .. },
            ) => speaks_of_a_full_disk(cause),
            Self::Io { source, .. }
            | Self::Review(cohort_review::ReviewError::Io { cause: source, .. }) => matches!(
                source.kind(),
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
            ),
            _ => false,
        }
    }
}

pub(crate) fn speaks_of_a_full_disk(output: &str) -> bool {
    let signs = ["No space left on device", "ENOSPC", "disk is full"];
    signs.iter().any(|sign| output.contains(sign))
}

/// The request or the project's set-up is wrong.
pub(crate) fn invalid(cause: impl Into<String>) -> EngineError {
    EngineError::Invalid(Denial::new(cause, None))
}

/// The request does not fit the current state.
pub(crate) fn not_now(cause: impl Into<String>, hint: impl Into<Option<Hint>>) -> EngineError {
    Denial::new(cause, hint).into()
}

impl From<Refusal> for EngineError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(Box::new(refusal))
    }
}

impl From<IllegalMove> for EngineError {
    fn from(error: IllegalMove) -> Self {
        match error.0 {
            // Whoever was moving the worker had not heard of the abort yet.
            StateName::Aborted => Self::Halted,
            _ => not_now(error.to_string(), Hint::ListWorkers),
        }
    }
}

impl From<rusqlite::Error> for EngineError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error().map(|it| (it.code, it.extended_code)) {
            Some((ErrorCode::DiskFull, _) | (_, ffi::SQLITE_IOERR_SHMSIZE)) => Self::DiskFull,
            Some((ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt, _)) => {
                Self::Damaged(error.to_string())
            }
            None if matches!(error, rusqlite::Error::FromSqlConversionFailure(..)) => {
                Self::Damaged(error.to_string())
            }
            _ => Self::Store(error),
        }
    }
}

/// Adds the path to an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: impl Into<PathBuf>) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: impl Into<PathBuf>) -> Result<T> {
        let path = path.into();
        self.map_err(|source| EngineError::Io { path, source })
    }
}
