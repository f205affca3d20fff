//! Choosing an agent for a job, and holding its turns to the run's limits.

mod conversation;
mod monitor;
mod registry;

pub use registry::{BackendFactory, ResolvedAgent};
pub(crate) use {
    conversation::{Conversation, require_budget},
    registry::{Assignment, BackendRegistry},
};
