#![doc = include_str!("../README.md")]

mod admission;
mod appeal;
mod approval;
mod attempt;
mod budget;
mod event;
mod evidence;
mod hint;
mod ids;
mod notes;
mod plan;
mod proof;
mod queue;
mod refusal;
mod replan;
mod rules;
mod run;
mod run_state;
mod status;
mod task;
mod test_runs;
pub mod text;
mod turn;
mod worker;

pub use cohort_worker::{Commit, CommitId, TaskId, TreeId, WorkerId};
pub use {
    admission::*, appeal::*, approval::*, attempt::*, budget::*, event::*, evidence::*, hint::*,
    ids::*, notes::*, plan::*, proof::*, queue::*, refusal::*, replan::*, rules::*, run::*,
    run_state::*, status::*, task::*, test_runs::*, turn::*, worker::*,
};
