//! The agent backend trait, worker states and agent files of Cohort.

mod agent;
mod atomic;
mod backend;
mod error;
mod event;
mod ids;
mod launch;
mod session;
mod state;

pub use agent::{
    AgentDefinition, AgentEntry, AgentFileError, AgentFiles, AgentMode, PermissionAction,
    Specialist,
};
pub use async_trait::async_trait;
pub use backend::{Backend, ModelInfo, Price};
pub use error::BackendError;
pub use event::{Event, EventSink, Usage};
pub use ids::{InvalidId, SessionId, TaskId, WorkerId};
pub use launch::{Access, Command, Exit, Host, Launched, Launcher, Process};
pub use session::{Prompt, Reply, Role, Session, SessionSpec, SessionStatus};
pub use state::{Failure, FailureKind, IllegalTransition, StateName, WorkerState};
