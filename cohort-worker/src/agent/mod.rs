//! Markdown agent files: YAML front matter, then a system prompt.

mod definition;
mod expansion;
mod files;
mod specialist;

use std::{io, path::PathBuf};

pub use definition::{AgentDefinition, AgentMode};
pub use files::{AgentEntry, AgentFiles};
pub use specialist::{PermissionAction, Specialist};

/// The largest agent file that is read or written.
const MAX_FILE_BYTES: usize = 1 << 20;

/// The value of `generatedBy` in the files that Cohort writes.
const GENERATOR: &str = "cohort";

/// Why an agent file could not be read, written or removed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AgentFileError {
    /// The id cannot name a file in the agent folder.
    #[error(
        "{0:?} is not a valid agent id: use 1 to 64 letters, digits, `_`, `-`, inner dots or `/`"
    )]
    InvalidId(String),
    /// The id is not fit for a generated specialist.
    #[error(
        "{0:?} is not a valid specialist id: use a lowercase letter, then up to 40 lowercase \
         letters, digits or `-`"
    )]
    InvalidSpecialistId(String),
    /// The file's content is wrong.
    #[error("agent file {id}.md: {problem}")]
    Invalid {
        /// The agent's id.
        id: String,
        /// What is wrong, and how to mend it.
        problem: String,
    },
    /// A file with this id is already there.
    #[error("the agent file {} already exists: retire it or choose another id", .0.display())]
    Exists(PathBuf),
    /// As many specialists as allowed have been generated.
    #[error(
        "the cap of {0} specialists is reached: retire one, or raise max_concurrent_specialists in \
         agents.yaml"
    )]
    CapReached(usize),
    /// The file system refused.
    #[error("cannot use {}: {source}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        source: io::Error,
    },
}

impl AgentFileError {
    fn invalid(id: &str, problem: impl Into<String>) -> Self {
        Self::Invalid {
            id: id.to_owned(),
            problem: problem.into(),
        }
    }

    fn too_large(id: &str) -> Self {
        Self::invalid(id, "it is larger than 1 MiB; shorten it")
    }
}
