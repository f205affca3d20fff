//! The front of the engine. Each call checks its caller, then hands over to a part.

mod approvals;
mod authors;
mod by_hand;
mod control;
mod maintenance;
mod queries;
mod start;
mod steering;
mod supervision;
mod undo;

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex},
};

use cohort_config::{Config, ConfigError, ConfigFile, ConfigSource, Document};
use cohort_memory::Memory;
use cohort_model::{Decision, RunId};
use serde_json::{Map, Value};

pub use {
    maintenance::{Collected, Rehearsal, Repaired},
    start::{Request, Source},
    supervision::{Supervision, log_to_stderr},
};

use crate::{
    error::{EngineError, Result},
    manual::Manual,
    project::{Parts, Project},
};

/// Schedules, checks, merges and counts for one project. Clones share everything.
///
/// Any number of engines, in any number of processes, may work on one project at once.
#[derive(Clone)]
pub struct Engine {
    project: Arc<Project>,
    /// What an interface last showed of each run, and which has not been approved since.
    shown: Arc<Mutex<HashMap<RunId, Decision>>>,
}

impl Engine {
    /// Reads the config, and does nothing else: no process starts and no file is written.
    pub fn open(parts: Parts) -> Result<Self> {
        let (project, shown) = (Arc::new(Project::open(parts)?), Arc::default());
        Ok(Self { project, shown })
    }

    /// Like [`open`](Self::open), but a config that has gone bad does not keep anyone from reading
    /// or stopping a run. The engine then has the default config, and the mistake comes with it.
    pub fn open_to_watch(parts: Parts) -> Result<(Self, Option<ConfigError>)> {
        let mistake = match Self::open(parts.clone()) {
            Err(EngineError::Config(mistake)) => mistake,
            opened => return Ok((opened?, None)),
        };
        let engine = Self::open(Parts {
            config: Some(Arc::new(NoFiles)),
            ..parts
        })?;
        match engine.project.existing_store()? {
            Some(_) => Ok((engine, Some(mistake))),
            None => Err(mistake.into()),
        }
    }

    /// The project's folder.
    pub fn project(&self) -> &Path {
        &self.project.layout.project
    }

    /// The project's config as last read. Each run has its own.
    pub fn config(&self) -> Arc<Config> {
        self.project.settings().config.clone()
    }

    /// The project's memory.
    pub fn memory(&self) -> &Memory {
        &self.project.memory
    }

    /// The commands of a caller who schedules a run by hand.
    pub fn manual(&self) -> Manual<'_> {
        Manual(&self.project)
    }

    /// The time in milliseconds since the Unix epoch, as every record holds it.
    pub fn now(&self) -> u64 {
        self.project.clock.now_ms()
    }

    /// `text` with every key that Cohort knows of replaced by its variable's name.
    pub fn hide_keys(&self, text: &str) -> String {
        self.project.settings().secrets().hide_keys(text)
    }

    /// [`hide_keys`](Self::hide_keys) for every name and text in a JSON object.
    pub fn hide_keys_in_json(&self, fields: Map<String, Value>) -> Map<String, Value> {
        self.project
            .settings()
            .secrets()
            .hide_keys_in_fields(fields)
    }

    /// Whether the caller is one of Cohort's own agents or checks, with its project or workspace.
    pub fn is_inside_workspace(&self) -> bool {
        self.project.require_outside_workspace().is_err()
    }

    /// Stops the backends' processes. Turns under way continue when their run is resumed.
    pub async fn shutdown(&self) {
        self.project.backends.shutdown().await;
    }

    /// The project, for a call that no agent or check may make.
    fn for_a_person(&self) -> Result<&Project> {
        self.project.require_outside_workspace()?;
        Ok(&self.project)
    }
}

struct NoFiles;

impl ConfigSource for NoFiles {
    fn read(&self, _: ConfigFile) -> Result<Option<Document>, ConfigError> {
        Ok(None)
    }
}
