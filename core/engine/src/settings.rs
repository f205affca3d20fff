//! A config, with the secrets that go with it.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use cohort_config::{Config, Env};

use crate::{
    secrets::{Secrets, env_files},
    system::blocking,
};

/// Copied files larger than this are data, not settings, and are not searched for secrets.
const LARGEST_SETTINGS_FILE: u64 = 64 << 10;

/// The project's config as last read, or a run's own.
pub(crate) struct Settings {
    /// Backends, routing and limits.
    pub(crate) config: Arc<Config>,
    /// Suites, set-up and reviewers. For a run, these are from the config that it started with.
    pub(crate) definitions: Arc<Config>,
    pub(crate) project: PathBuf,
    pub(crate) env: Arc<Env>,
    secrets: OnceLock<Secrets>,
}

impl Settings {
    pub(crate) fn new(
        config: Arc<Config>,
        definitions: Arc<Config>,
        project: &Path,
        env: Arc<Env>,
    ) -> Arc<Self> {
        let (project, secrets) = (project.to_owned(), OnceLock::new());
        Arc::new(Self {
            config,
            definitions,
            project,
            env,
            secrets,
        })
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        self.secrets.get_or_init(|| {
            let copied = self.definitions.orchestrator.worktree.copy.iter();
            let small = copied.map(|path| self.project.join(path)).filter(|path| {
                fs::metadata(path).is_ok_and(|file| file.len() <= LARGEST_SETTINGS_FILE)
            });
            let texts = Vec::from_iter(small.filter_map(|path| fs::read_to_string(path).ok()));
            let in_checkout = blocking(|| env_files(&self.project, &self.env));
            Secrets::new(
                [&self.config, &self.definitions],
                &self.env,
                &texts,
                &in_checkout,
            )
        })
    }
}
