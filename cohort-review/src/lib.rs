#![doc = include_str!("../README.md")]

mod error;
mod objection;
mod opinion;
mod reply;
mod review;
mod reviewer;
mod roll_up;
mod store;

pub use cohort_worker::{AgentDefinition, TaskId};
pub use error::ReviewError;
pub use opinion::{Finding, Opinion, Severity, Verdict};
pub use reply::{REPLY_FORMAT, trailing_json};
pub use review::Review;
pub use reviewer::{ReviewerId, built_in_reviewers, reviewer};
pub use roll_up::{Clearance, RollUp};
pub use store::{FileVerdictStore, VerdictStore};
