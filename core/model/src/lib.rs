#![doc = include_str!("../README.md")]

mod admission;
mod approval;
mod attempt;
mod budget;
mod event;
mod evidence;
mod hint;
mod ids;
mod plan;
mod queue;
mod refusal;
mod replan;
mod rules;
mod run;
mod status;
mod task;
pub mod text;
mod worker;

pub use cohort_worker::{Commit, CommitId, TaskId, TreeId, WorkerId};
pub use {
    admission::*, approval::*, attempt::*, budget::*, event::*, evidence::*, hint::*, ids::*,
    plan::*, queue::*, refusal::*, replan::*, rules::*, run::*, status::*, task::*, worker::*,
};
