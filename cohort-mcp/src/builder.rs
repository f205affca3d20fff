//! Putting Cohort together from its parts.

use std::{env, path::PathBuf, process::ExitCode, sync::Arc};

use cohort_backends::{is_claude_print_mode, is_host_variable};
use cohort_checks::CheckRunner;
use cohort_config::{ConfigSource, Env};
use cohort_engine::{BackendFactory, Clock, Engine, EngineError, Parts, Supervision, find_project};
use cohort_memory::MemoryStore;
use cohort_review::VerdictStore;
use cohort_worker::Backend;

use crate::{Cohort, backend_factory::Backends, program};

const PROJECT_VARIABLE: &str = "AGENTIC_PROJECT_DIR";

/// Chooses Cohort's parts. Each part that is not given is the built-in one.
#[derive(Clone, Default)]
#[must_use]
pub struct Builder {
    project: Option<PathBuf>,
    env: Option<Env>,
    backends: Backends,
    config: Option<Arc<dyn ConfigSource>>,
    memory: Option<Arc<dyn MemoryStore>>,
    checks: Option<Arc<dyn CheckRunner>>,
    verdicts: Option<Arc<dyn VerdictStore>>,
    clock: Option<Arc<dyn Clock>>,
}

impl Builder {
    /// The project's folder. By default it is `AGENTIC_PROJECT_DIR`, or else is
    /// [found](find_project) from the current folder.
    pub fn project(mut self, folder: impl Into<PathBuf>) -> Self {
        self.project = Some(folder.into());
        self
    }

    /// The whole environment for config, git, agents and checks, in place of the process's own.
    pub fn env<K: Into<String>, V: Into<String>>(
        mut self,
        variables: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        let variables = variables.into_iter();
        self.env = Some(
            variables
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        );
        self
    }

    /// The default backend: it answers to the name in `worker.backend`, whatever that is.
    pub fn backend(mut self, backend: impl Backend + 'static) -> Self {
        self.backends.default = Some(Arc::new(backend));
        self
    }

    /// A backend that cards and routes choose by `name`. It replaces any other of that name.
    pub fn named_backend(
        mut self,
        name: impl Into<String>,
        backend: impl Backend + 'static,
    ) -> Self {
        self.backends.named.insert(name.into(), Arc::new(backend));
        self
    }

    /// Where the five config files come from, in place of `.cohort/config/`.
    pub fn config_source(mut self, source: impl ConfigSource + 'static) -> Self {
        self.config = Some(Arc::new(source));
        self
    }

    /// Where project memory is kept, in place of `.cohort/memory/`.
    pub fn memory_store(mut self, store: impl MemoryStore + 'static) -> Self {
        self.memory = Some(Arc::new(store));
        self
    }

    /// What runs each check, in place of a local shell.
    pub fn check_runner(mut self, runner: impl CheckRunner + 'static) -> Self {
        self.checks = Some(Arc::new(runner));
        self
    }

    /// Where verdicts are kept, in place of `.git/cohort/reviews/`.
    pub fn verdict_store(mut self, store: impl VerdictStore + 'static) -> Self {
        self.verdicts = Some(Arc::new(store));
        self
    }

    /// What tells the time and waits, in place of the system's clock.
    pub fn clock(mut self, clock: impl Clock + 'static) -> Self {
        self.clock = Some(Arc::new(clock));
        self
    }

    /// Reads the config, and gives a server to embed. It supervises runs in this process.
    pub fn build(self) -> Result<Cohort, EngineError> {
        self.server(Supervision::InProcess)
    }

    /// Runs the whole `cohort-mcp` program. Return it from a `main` that has no async runtime.
    ///
    /// It reads the process's arguments. To supervise a run after the host has gone, it starts the
    /// running binary again with an argument of its own, so `main` must reach this call then too.
    pub fn serve_stdio(self) -> ExitCode {
        program::block_on(program::main(self))
    }

    /// Runs the whole `cohort` program. Return it from a `main` that has no async runtime.
    pub fn run_cli(self) -> ExitCode {
        program::block_on(cohort_cli::main(Arc::new(move || self.clone().parts())))
    }

    pub(crate) fn server(mut self, supervision: Supervision) -> Result<Cohort, EngineError> {
        let is_in_print_mode = is_claude_print_mode(self.env.get_or_insert_with(process_env));
        Ok(Cohort {
            engine: self.open()?,
            supervision,
            is_in_print_mode,
        })
    }

    pub(crate) fn open(self) -> Result<Engine, EngineError> {
        Engine::open(self.parts()?)
    }

    fn parts(self) -> Result<Parts, EngineError> {
        let env = self.env.unwrap_or_else(process_env);
        let named = env
            .get(PROJECT_VARIABLE)
            .filter(|folder| !folder.is_empty());
        let project = match self.project.or_else(|| named.map(PathBuf::from)) {
            Some(folder) => std::path::absolute(&folder).map_err(|source| (folder, source)),
            None => env::current_dir()
                .map(|here| find_project(&here))
                .map_err(|source| (".".into(), source)),
        };
        let project = project.map_err(|(path, source)| EngineError::Io { path, source })?;
        let (backends, folder) = (self.backends, project.clone());
        let factory: BackendFactory =
            Arc::new(move |name, config| backends.get(name, config, &folder));
        Ok(Parts {
            is_host_variable,
            config: self.config,
            memory: self.memory,
            checks: self.checks,
            verdicts: self.verdicts,
            clock: self.clock,
            ..Parts::new(project, env, factory)
        })
    }
}

fn process_env() -> Env {
    env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}
