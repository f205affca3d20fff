//! Why a backend call failed, sorted by what Cohort should do about it.

use std::time::SystemTime;

/// A failed backend call. The variant decides whether Cohort retries, parks or repairs.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BackendError {
    /// Nothing will work until a person acts: a missing program, login or model. Not retried.
    #[error("{cause}. {fix}")]
    Unusable {
        /// What is wrong.
        cause: String,
        /// What to do about it, as a sentence.
        fix: String,
    },
    /// A passing fault, such as a dead server. Retried with backoff, at no cost in attempts.
    #[error("{0}")]
    Infrastructure(String),
    /// The provider is down or does not answer. Retried with backoff, and then the run is parked,
    /// at no cost in attempts.
    #[error("{0}")]
    Outage(String),
    /// A rate limit or a quota that ends at a known time. A short wait is sat out. For a long one
    /// the run is parked until then, at no cost in attempts.
    #[error("{cause}")]
    Limited {
        /// What the provider said.
        cause: String,
        /// When to try again.
        until: SystemTime,
    },
    /// The provider's quota is used up. The run is parked, at no cost in attempts.
    #[error("the provider's quota is exhausted: {0}")]
    Quota(String),
    /// The agent ran and its turn went wrong. This costs an attempt.
    #[error("{0}")]
    Agent(String),
    /// The turn was ended by [`Backend::abort`](crate::Backend::abort).
    #[error("the turn was aborted")]
    Aborted,
    /// The session cannot be continued. Cohort opens a new one on the same files.
    #[error("the agent no longer knows this session")]
    UnknownSession,
}
