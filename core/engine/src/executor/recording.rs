//! Reading each test's result while a check runs.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use cohort_checks::{Check, CheckError, CheckRunner, Execution, Place, TestResults, async_trait};
use cohort_config::Env;
use cohort_runners::{Recorder, Selection};
use cohort_worker::{Command, Launched, Launcher};

use crate::system::{blocking, lock};

/// A runner that keeps the test results of its latest try.
pub(super) struct Recording<'a> {
    pub(super) runner: &'a dyn CheckRunner,
    pub(super) hooks: PathBuf,
    /// The workspace's own root, above the project's folder.
    pub(super) root: &'a Path,
    pub(super) junit: Option<&'a str>,
    pub(super) selection: Option<&'a Selection>,
    pub(super) inherited: &'a Env,
    pub(super) results: Mutex<TestResults>,
}

/// Adds the hooks' variables as a process starts. They name paths on this machine, so they stay
/// out of [`Place::env`], which a custom runner may pass into a container.
struct Hooked {
    launcher: Arc<dyn Launcher>,
    env: Env,
}

#[async_trait]
impl CheckRunner for Recording<'_> {
    async fn run(&self, check: &Check, place: &Place) -> Result<Execution, CheckError> {
        let start = || {
            Recorder::new(
                &self.hooks,
                self.root,
                &place.directory,
                self.junit,
                self.selection,
            )
        };
        let recorder = blocking(start).map_err(|cause| CheckError::Process {
            check: check.name.clone(),
            cause,
        })?;
        let inherited = self
            .inherited
            .keys()
            .filter_map(|name| Some((name.clone(), place.launcher.var(name)?)));
        let env = recorder.env(&inherited.chain(place.env.clone()).collect());
        let launcher = Arc::new(Hooked {
            launcher: place.launcher.clone(),
            env,
        });
        let execution = self
            .runner
            .run(
                check,
                &Place {
                    launcher,
                    ..place.clone()
                },
            )
            .await?;
        *lock(&self.results) = blocking(|| recorder.finish());
        Ok(execution)
    }
}

impl Launcher for Hooked {
    fn launch(&self, command: &Command) -> io::Result<Launched> {
        let mut command = command.clone();
        command.env.extend(self.env.clone());
        self.launcher.launch(&command)
    }

    fn var(&self, name: &str) -> Option<String> {
        self.launcher.var(name)
    }

    fn confines(&self) -> bool {
        self.launcher.confines()
    }
}
