#![doc = include_str!("../README.md")]

mod agent;
mod backend;
pub mod clock;
mod commit;
pub mod conformance;
mod error;
mod event;
mod ids;
mod launch;
mod local;
mod scripted;
mod session;
pub mod spawn;
mod state;
mod tail;
pub mod text;
mod turns;

pub use agent::{
    AgentDefinition, AgentEntry, AgentFileError, AgentFiles, AgentMode, PermissionAction,
    Specialist,
};
pub use async_trait::async_trait;
pub use backend::{Account, Backend, ModelInfo, Price};
pub use commit::{Commit, CommitId, InvalidObjectId, TreeId};
pub use error::BackendError;
pub use event::{Breakdown, Event, EventSink, Usage};
pub use ids::{InvalidId, SessionId, TaskId, WorkerId};
pub use launch::{Access, Command, Exit, Host, Launched, Launcher, Process};
pub use local::LocalLauncher;
pub use scripted::{ScriptedBackend, Turn};
pub use session::{Prompt, Reply, Role, Session, SessionSpec, SessionStatus};
pub use state::{Failure, FailureKind, StateName};
pub use tail::Tail;
pub use turns::{RunningTurn, Turns};
