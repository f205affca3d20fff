//! The engine of one project, and the parts that it is made from.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
};

use cohort_checks::{CheckRunner, ShellRunner};
use cohort_config::{
    Config, ConfigError, ConfigFile, ConfigSource, DirectorySource, Document, Env,
};
use cohort_git::Repo;
use cohort_memory::{FileStore, Memory, MemoryStore};
use cohort_review::{FileVerdictStore, VerdictStore};
use cohort_worker::Backend;
use tokio::sync::OnceCell;

use crate::{
    EngineError, Result,
    agents::Roster,
    confinement::Sandboxes,
    error::At,
    layout::Layout,
    locks::{Guarded, Locks},
    secrets::Secrets,
    store::Store,
};

/// Copied files larger than this are data, not settings, and are not searched for secrets.
const LARGEST_SETTINGS_FILE: u64 = 64 << 10;

/// Gives the backend with this name, or `None` if there is none. It must start nothing.
pub type BackendFactory = Arc<dyn Fn(&str, &Config) -> Option<Arc<dyn Backend>> + Send + Sync>;

/// What an [`Engine`] is made from. Each `None` stands for the built-in part.
#[derive(Clone)]
pub struct Parts {
    /// The project's folder. See [`find_project`](crate::find_project).
    pub project: PathBuf,
    /// The whole environment. The engine never reads the process's own.
    pub env: Env,
    /// The agent backends.
    pub backends: BackendFactory,
    /// Picks out the variables of a host agent's own session, which agents and checks do not get.
    pub is_host_variable: fn(&str) -> bool,
    /// Where the five config files come from.
    pub config: Option<Arc<dyn ConfigSource>>,
    /// Where project memory is kept.
    pub memory: Option<Arc<dyn MemoryStore>>,
    /// What runs a check.
    pub checks: Option<Arc<dyn CheckRunner>>,
    /// Where verdicts are kept.
    pub verdicts: Option<Arc<dyn VerdictStore>>,
}

impl Parts {
    /// The built-in parts around `backends`.
    pub fn new(project: impl Into<PathBuf>, env: Env, backends: BackendFactory) -> Self {
        Self {
            project: project.into(),
            env,
            backends,
            is_host_variable: |_| false,
            config: None,
            memory: None,
            checks: None,
            verdicts: None,
        }
    }
}

/// Schedules, checks, merges and counts for one project. Clones share everything.
///
/// Any number of engines, in any number of processes, may work on one project at once.
#[derive(Clone)]
pub struct Engine(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) layout: Layout,
    pub(crate) env: Env,
    pub(crate) is_host_variable: fn(&str) -> bool,
    pub(crate) locks: Locks,
    pub(crate) roster: Roster,
    pub(crate) runner: Arc<dyn CheckRunner>,
    pub(crate) verdicts: Arc<dyn VerdictStore>,
    pub(crate) sandboxes: OnceLock<Sandboxes>,
    /// The port that each workspace was last given.
    pub(crate) ports: Mutex<HashMap<PathBuf, u16>>,
    source: Arc<dyn ConfigSource>,
    settings: Mutex<Arc<Settings>>,
    memory: Memory,
    store: Mutex<Option<Arc<Store>>>,
    repo: OnceCell<Repo>,
}

struct Settings {
    config: Arc<Config>,
    secrets: OnceLock<Arc<Secrets>>,
}

impl Engine {
    /// Reads the config, and does nothing else: no process starts and no file is written.
    pub fn open(parts: Parts) -> Result<Self> {
        let project = parts.project.canonicalize().at(&parts.project)?;
        let source = parts
            .config
            .unwrap_or_else(|| Arc::new(DirectorySource::new(project.join(".cohort/config"))));
        let settings = Settings::load(&project, &*source, &parts.env)?;
        let memory_store = parts
            .memory
            .unwrap_or_else(|| Arc::new(FileStore::new(project.join(".cohort/memory"))));
        let layout = Layout::new(
            project,
            settings.config.orchestrator.worktree.base_dir.as_deref(),
        );
        Ok(Self(Arc::new(Shared {
            env: parts.env,
            is_host_variable: parts.is_host_variable,
            locks: Locks::new(layout.state.join("locks")),
            roster: Roster::new(parts.backends),
            runner: parts.checks.unwrap_or_else(|| Arc::new(ShellRunner)),
            verdicts: parts
                .verdicts
                .unwrap_or_else(|| Arc::new(FileVerdictStore::new(layout.state.join("reviews")))),
            sandboxes: OnceLock::new(),
            ports: Mutex::default(),
            source,
            memory: Memory::new(memory_store, &settings.config.memory.sections)?,
            settings: Mutex::new(settings),
            store: Mutex::default(),
            repo: OnceCell::new(),
            layout,
        })))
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
        match engine.existing_store()? {
            Some(_) => Ok((engine, Some(mistake))),
            None => Err(mistake.into()),
        }
    }

    /// The project's folder.
    pub fn project(&self) -> &Path {
        &self.0.layout.project
    }

    /// The config as last read: when the engine was opened, or a run last started or resumed.
    pub fn config(&self) -> Arc<Config> {
        lock(&self.0.settings).config.clone()
    }

    /// The project's memory.
    pub fn memory(&self) -> &Memory {
        &self.0.memory
    }

    /// `text` with every key that Cohort knows of replaced by its variable's name.
    pub fn hide_keys(&self, text: &str) -> String {
        self.secrets().hide_keys(text)
    }

    /// Stops the backends' processes. Turns under way continue when their run is resumed.
    pub async fn shutdown(&self) {
        self.0.roster.shutdown().await;
    }

    pub(crate) fn reload_config(&self) -> Result<Arc<Config>> {
        *lock(&self.0.settings) = Settings::load(self.project(), &*self.0.source, &self.0.env)?;
        Ok(self.config())
    }

    pub(crate) fn secrets(&self) -> Arc<Secrets> {
        let settings = lock(&self.0.settings).clone();
        let gather = || {
            let copied = settings
                .config
                .orchestrator
                .worktree
                .copy
                .iter()
                .map(|path| self.project().join(path));
            let small = copied.filter(|path| {
                fs::metadata(path).is_ok_and(|file| file.len() <= LARGEST_SETTINGS_FILE)
            });
            let texts: Vec<_> = small
                .filter_map(|path| fs::read_to_string(path).ok())
                .collect();
            Arc::new(Secrets::new(&settings.config, &self.0.env, &texts))
        };
        settings.secrets.get_or_init(gather).clone()
    }

    pub(crate) fn store(&self) -> Result<Arc<Store>> {
        let mut store = lock(&self.0.store);
        if let Some(store) = &*store {
            return Ok(store.clone());
        }
        let open = || {
            self.0.layout.create_state()?;
            let _alone = self.0.locks.take_blocking(Guarded::Migration)?;
            Store::open(&self.0.layout.database())
        };
        // To a confined agent the state is read-only, and the better message says why.
        let opened = open().or_else(|error| self.require_outside_workspace().and(Err(error)))?;
        Ok(store.insert(opened).clone())
    }

    /// The store, unless opening it would be what creates it.
    pub(crate) fn existing_store(&self) -> Result<Option<Arc<Store>>> {
        self.0
            .layout
            .database()
            .exists()
            .then(|| self.store())
            .transpose()
    }

    pub(crate) async fn repo(&self) -> Result<&Repo> {
        Ok(self
            .0
            .repo
            .get_or_try_init(|| Repo::discover(self.project(), self.0.env.clone()))
            .await?)
    }

    /// Whether the caller is one of Cohort's own agents or checks, with its project or workspace.
    pub fn is_inside_workspace(&self) -> bool {
        let supervised = self.0.env.get(crate::confinement::PROJECT_VARIABLE);
        supervised.is_some_and(|project| Path::new(project) == self.project())
            || self.0.layout.is_a_workspace()
    }

    pub(crate) fn require_outside_workspace(&self) -> Result<()> {
        if self.is_inside_workspace() {
            return Err(EngineError::InsideWorkspace);
        }
        Ok(())
    }
}

struct NoFiles;

impl ConfigSource for NoFiles {
    fn read(&self, _: ConfigFile) -> Result<Option<Document>, ConfigError> {
        Ok(None)
    }
}

impl Settings {
    fn load(project: &Path, source: &dyn ConfigSource, env: &Env) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            config: Arc::new(Config::load(project, source, env)?),
            secrets: OnceLock::new(),
        }))
    }
}

/// No critical section here can leave its data half changed, so poison means nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
