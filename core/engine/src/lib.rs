#![doc = include_str!("../README.md")]

mod agents;
mod approvals;
mod auto;
mod budget;
mod claims;
mod confinement;
mod context;
mod control;
mod diffs;
mod engine;
mod error;
mod gate;
mod ids;
mod landing;
mod layout;
mod locks;
mod manual;
mod plan;
mod preflight;
mod queries;
mod queue;
mod record;
mod recovery;
mod remember;
mod report;
mod secrets;
mod status;
mod store;
mod text;
mod workspaces;

pub use agents::Casting;
pub use approvals::Decision;
pub use auto::{Request, Source};
pub use budget::{Budget, Charge, Spend, Tier};
pub use engine::{BackendFactory, Engine, Parts};
pub use error::{EngineError, Result};
pub use gate::{JudgeChange, Refusal};
pub use ids::{BatchId, RunId, now_ms};
pub use layout::find_project;
pub use manual::{
    Batch, BatchStatus, Collection, Finalized, Integration, Member, MergeOutcome, Replanned,
    Selection, Spawn, SuitePlace, TaskMerge, Verification,
};
pub use plan::{
    Card, Contract, DanglingDependency, Domain, MAX_TASKS, OrgChart, OrgKind, OrgNode, PathSet,
    PatternError, Plan, PlanErrors, RedBase, Specialist,
};
pub use preflight::Rehearsal;
pub use record::{
    Activity, AgentEventKind, Approver, CheckPhase, Entry, Event, Gate, Landed, Mode, Run,
    RunOptions, RunState, State, Task, TaskCounts, TaskStatus, Worker,
};
pub use report::{
    Approval, Attempt, CheckRun, Cost, Costs, Elapsed, ModelCost, Phase, Replan, Report, Stretch,
    Summary, TaskReport, TimeSpent, Times, printable,
};
pub use status::{Outcome, Proposal, Status, TaskLine};
pub use store::{Changes, EventFilter, Page};
pub use workspaces::Collected;
