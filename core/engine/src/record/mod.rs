//! What is stored about runs, tasks and workers. Every view is drawn from these records.

mod event;
mod run;
mod task;
mod worker;

pub use event::{Activity, AgentEventKind, CheckPhase, Entry, Event};
pub use run::{Approver, Gate, Landed, Mode, Run, RunOptions, RunState};
pub use task::{Task, TaskCounts, TaskStatus};
pub use worker::{State, Worker};
pub(crate) use {
    task::Kept,
    worker::{Desk, DeskState, QueuePlace, TurnProgress},
};
