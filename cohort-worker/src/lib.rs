#![doc = include_str!("../README.md")]

#[cfg(feature = "acp")]
mod acp;
mod agent;
mod atomic;
mod backend;
pub mod clock;
#[cfg(feature = "command")]
mod command;
mod commit;
pub mod conformance;
mod error;
mod event;
mod ids;
mod launch;
mod local;
#[cfg(feature = "opencode")]
mod opencode;
#[cfg(any(feature = "acp", feature = "command", feature = "opencode"))]
mod output;
#[cfg(any(feature = "acp", feature = "command", feature = "opencode"))]
mod own_files;
mod scripted;
mod session;
pub mod spawn;
mod state;
mod tail;
mod turns;

#[cfg(feature = "acp")]
pub use acp::{AcpBackend, AcpPreset};
pub use agent::{
    AgentDefinition, AgentEntry, AgentFileError, AgentFiles, AgentMode, PermissionAction,
    Specialist,
};
pub use async_trait::async_trait;
pub use backend::{Backend, ModelInfo, Price};
#[cfg(feature = "command")]
pub use command::CommandBackend;
pub use commit::{Commit, CommitId, InvalidObjectId, TreeId};
pub use error::BackendError;
pub use event::{Event, EventSink, Usage};
pub use ids::{InvalidId, SessionId, TaskId, WorkerId};
pub use launch::{Access, Command, Exit, Host, Launched, Launcher, Process};
pub use local::LocalLauncher;
#[cfg(feature = "opencode")]
pub use opencode::{
    CompatibleModel, CompatibleProvider, ModelLimits, OpenCodeBackend, OpenCodeOptions,
};
pub use scripted::{ScriptedBackend, Turn};
pub use session::{Prompt, Reply, Role, Session, SessionSpec, SessionStatus};
pub use state::{Failure, FailureKind, IllegalTransition, StateName, WorkerState};
pub use tail::Tail;
pub use turns::{RunningTurn, Turns};
