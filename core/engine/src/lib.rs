#![doc = include_str!("../README.md")]

mod agents;
mod checker;
mod clock;
mod delivery;
mod ecosystems;
mod engine;
mod error;
mod examiner;
mod executor;
mod gate;
mod ids;
mod journal;
mod layout;
mod locks;
mod logging;
mod manual;
mod memory;
mod pipeline;
mod planner;
mod preflight;
mod project;
mod prompts;
mod queue;
mod refused;
mod secrets;
mod settings;
mod store;
mod supervisor;
mod system;
mod verdicts;
mod workspaces;

pub use agents::{BackendFactory, ResolvedAgent};
pub use clock::Clock;
pub use cohort_model::*;
pub use engine::{
    Collected, Engine, Rehearsal, Repaired, Request, Source, Supervision, log_to_stderr,
};
pub use error::{EngineError, Result};
pub use layout::find_project;
pub use manual::{
    BatchStatus, Collection, Finalized, Integration, Manual, Member, MergeOutcome, Replanned,
    Selection, Spawn, SuitePlace, TaskMerge, Verification,
};
pub use project::Parts;
pub use store::{Changes, EventFilter, Page};
pub use supervisor::SUPERVISE_FLAG;
