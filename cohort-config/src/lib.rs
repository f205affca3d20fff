#![doc = include_str!("../README.md")]

mod config;
mod detect;
mod error;
mod files;
mod interpolate;
mod layers;
mod routing;
mod schema;
mod source;
mod suggest;
pub mod yaml;

pub use config::Config;
pub use error::ConfigError;
pub use files::{
    Agents, BackendKind, BackendSpec, Budget, CheckSpec, Checks, ConfigFile, Confinement, Cost,
    HumanGates, Limit, Memory, ModelSpec, Models, Orchestrator, Provider, Providers, Replan,
    Review, Target, Usage, Worker, Worktree,
};
pub use interpolate::Env;
pub use layers::Setting;
pub use routing::{Candidate, Job, ModelChoice, Route, best_free_model};
pub use source::{ConfigSource, DirectorySource, Document};
pub use suggest::closest;
