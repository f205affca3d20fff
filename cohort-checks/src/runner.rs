//! The extension point: how one try of a check is run.

use std::{collections::BTreeMap, error::Error, fmt, io, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use cohort_worker::{Launcher, Tail};

use crate::Check;

/// How much of the end of a check's output is kept.
pub const EXCERPT_BYTES: usize = 4000;

/// Runs a check's command. Retries, timing and the verdict are up to
/// [`run_check`](crate::run_check).
#[async_trait]
pub trait CheckRunner: Send + Sync {
    /// Runs the command once, for no longer than its timeout as [`clock`](crate::clock) counts it.
    ///
    /// Nothing that it started may be left running when the future completes or is dropped.
    /// A command that fails is an `Ok`.
    async fn run(&self, check: &Check, place: &Place) -> Result<Execution, CheckError>;
}

/// Where a check runs.
#[derive(Clone)]
pub struct Place {
    /// The working directory.
    pub directory: PathBuf,
    /// Variables to set on top of the launcher's.
    pub env: BTreeMap<String, String>,
    /// Starts supervised, confined processes.
    pub launcher: Arc<dyn Launcher>,
}

impl fmt::Debug for Place {
    /// Leaves out the variables, which may hold keys.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Place")
            .field("directory", &self.directory)
            .finish_non_exhaustive()
    }
}

/// One try of a check.
#[derive(Debug, Clone)]
pub struct Execution {
    /// How the command ended.
    pub ending: Ending,
    /// The end of what it printed, usually [`EXCERPT_BYTES`] of it.
    pub output: Tail,
}

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// It exited with this code.
    Exited(i32),
    /// A signal ended it.
    Signalled,
    /// It was stopped at its timeout.
    TimedOut,
}

/// A check could not be run, which says nothing about the work that it was to judge.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckError {
    /// The system could not start or follow the command.
    #[error("check `{check}` could not be run: {cause}")]
    Process {
        /// The check's name.
        check: String,
        /// What the system said.
        cause: io::Error,
    },
    /// A custom [`CheckRunner`] failed, say because its container engine is not running.
    #[error("the check runner failed: {0}")]
    Runner(Box<dyn Error + Send + Sync>),
}
