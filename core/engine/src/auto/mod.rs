//! Automatic runs, in which Cohort is the scheduler.

mod conclusion;
mod gathering;
mod pipeline;
mod planner;
mod replan;
mod scheduler;
mod start;
mod supervise;

pub(crate) use start::adopt;
pub use start::{Request, Source};
