//! The errors of reviews and their store.

use std::{error::Error, io, path::PathBuf};

use cohort_worker::{AgentFileError, InvalidId};

use crate::{ReviewerId, Verdict, built_in_reviewers};

/// Why a review could not be read, made or stored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReviewError {
    /// The text is not a [`ReviewerId`].
    #[error(
        "{0:?} is not a valid reviewer id: use a lowercase letter, then up to 40 lowercase \
         letters, digits or `-`"
    )]
    InvalidReviewerId(String),
    /// The text cannot name a run's folder.
    #[error("run {0}")]
    InvalidRun(InvalidId),
    /// No agent file and no built-in reviewer has this id.
    #[error(
        "there is no reviewer `{0}`: write .opencode/agent/{0}.md, or use one of {ids}",
        ids = built_in_reviewers().map(|(id, _)| id).collect::<Vec<_>>().join(", ")
    )]
    UnknownReviewer(ReviewerId),
    /// The reviewer's agent file cannot be used.
    #[error(transparent)]
    AgentFile(#[from] AgentFileError),
    /// An objection came with nothing to act on.
    #[error("a `{0}` verdict needs at least one finding that says what to change")]
    NoFindings(Verdict),
    /// A part of an opinion is too small or too large.
    #[error("{field} must {rule}")]
    OutOfRange {
        /// The part, such as `findings[0].note`.
        field: String,
        /// The limit that it breaks.
        rule: String,
    },
    /// A reviewer's reply does not end with a JSON object.
    #[error("the reply must end with one valid JSON object, with no text after it")]
    NoJson,
    /// The object at the end of a reply is not an opinion.
    #[error("the JSON at the end of the reply is not a verdict: {0}")]
    NotAVerdict(serde_json::Error),
    /// A stored review cannot be read. It is not skipped, as it may be an objection.
    #[error("the review in {} is damaged ({cause}): repair or delete the file", path.display())]
    Damaged {
        /// The review's file.
        path: PathBuf,
        /// Why the file is not a review.
        cause: serde_json::Error,
    },
    /// The file system refused.
    #[error("cannot use {}: {cause}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A custom [`VerdictStore`](crate::VerdictStore) failed.
    #[error("the verdict store failed: {0}")]
    Store(Box<dyn Error + Send + Sync>),
}
