//! The five files: their keys, their rules and their defaults.

mod agents;
mod memory;
mod models;
mod orchestrator;
mod providers;

use serde::de::DeserializeOwned;

use crate::error::Fault;
use crate::layers::Layers;
use crate::schema::as_written;
pub use agents::Agents;
pub use memory::Memory;
pub use models::{Models, Target};
pub use orchestrator::{
    Budget, CheckSpec, Checks, Confinement, HumanGates, Orchestrator, Replan, Review, Usage,
    Worker, Worktree,
};
pub use providers::{BackendKind, BackendSpec, Cost, Limit, ModelSpec, Provider, Providers};

/// One of the five config files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ConfigFile {
    /// Budget, gates, workers, workspaces and checks.
    Orchestrator,
    /// Which model and backend does which job.
    Models,
    /// Specialists and denied commands.
    Agents,
    /// Memory sections and bundle size.
    Memory,
    /// Model providers and agent backends.
    Providers,
}

impl ConfigFile {
    /// Every config file.
    pub const ALL: [Self; 5] = [
        Self::Orchestrator,
        Self::Models,
        Self::Agents,
        Self::Memory,
        Self::Providers,
    ];

    /// The file's name without its extension.
    pub fn name(self) -> &'static str {
        match self {
            Self::Orchestrator => "orchestrator",
            Self::Models => "models",
            Self::Agents => "agents",
            Self::Memory => "memory",
            Self::Providers => "providers",
        }
    }

    /// The shipped defaults, as commented YAML.
    pub fn defaults(self) -> &'static str {
        match self {
            Self::Orchestrator => include_str!("../../defaults/orchestrator.yaml"),
            Self::Models => include_str!("../../defaults/models.yaml"),
            Self::Agents => include_str!("../../defaults/agents.yaml"),
            Self::Memory => include_str!("../../defaults/memory.yaml"),
            Self::Providers => include_str!("../../defaults/providers.yaml"),
        }
    }

    /// The JSON schema of what a user may write in the file.
    pub fn schema(self) -> serde_json::Value {
        match self {
            Self::Orchestrator => as_written::<Orchestrator>(),
            Self::Models => as_written::<Models>(),
            Self::Agents => as_written::<Agents>(),
            Self::Memory => as_written::<Memory>(),
            Self::Providers => as_written::<Providers>(),
        }
    }
}

/// What a file holds. Messages quote values from the layers, never from `self`, which is expanded.
pub(crate) trait Contents: DeserializeOwned {
    const FILE: ConfigFile;

    /// Rules on the text as typed, before variables are expanded.
    fn check_raw(_layers: &Layers) -> Result<(), Fault> {
        Ok(())
    }

    /// Checks the rules that types cannot express, and settles values that depend on others.
    fn settle(&mut self, layers: &mut Layers) -> Result<(), Fault>;

    fn notes(&self, _layers: &Layers) -> Vec<String> {
        Vec::new()
    }
}

fn require_positive(is_positive: bool, keys: &[&str]) -> Result<(), Fault> {
    if is_positive {
        Ok(())
    } else {
        Err(Fault::at(keys, "must be more than 0"))
    }
}

/// The shape of reviewer ids and memory sections, which become file names.
fn require_slugs(names: &[String], keys: &[&str]) -> Result<(), Fault> {
    let is_slug = |name: &String| {
        name.len() <= 41
            && name.starts_with(|c: char| c.is_ascii_lowercase())
            && name
                .chars()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
    };
    match names.iter().position(|name| !is_slug(name)) {
        Some(index) => Err(Fault::at(
            keys,
            "must be lower-case letters, digits and hyphens, start with a letter, and be at most \
             41 long",
        )
        .then(crate::error::Step::Index(index))),
        None => Ok(()),
    }
}

/// Notes on those of `keys` that are accepted for compatibility and were given a value.
fn without_effect(layers: &Layers, keys: &[(&[&str], &str)]) -> Vec<String> {
    keys.iter()
        .filter(|(keys, _)| !layers.is_default(keys))
        .map(|(keys, reason)| layers.note(keys, &format!("has no effect: {reason}")))
        .collect()
}
