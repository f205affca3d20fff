//! Starting programs.

use std::{
    collections::BTreeMap,
    fmt, io,
    os::{fd::AsRawFd, unix::net::UnixStream},
    path::{self, Path},
    sync::Arc,
};

use cohort_worker::{Command, Launched, Launcher, spawn::spawn};

use crate::{Confinement, Enforcement, enforcement, open_files, reaper, tree::ProcessTree};

/// Starts programs with one environment and one confinement, and leaves none of them behind.
///
/// Launching needs a Tokio runtime.
#[derive(Clone)]
pub struct SandboxLauncher {
    env: Arc<BTreeMap<String, String>>,
    confinement: Arc<Confinement>,
}

impl SandboxLauncher {
    /// `env` is everything that programs inherit, and its `PATH` is where they are looked up.
    /// The environment of this process is never read.
    ///
    /// It raises this process's limit on open files. Programs get the original limit.
    pub fn new(env: BTreeMap<String, String>, confinement: Confinement) -> Self {
        open_files::raise_limit();
        Self {
            env: Arc::new(env),
            confinement: Arc::new(confinement),
        }
    }
}

impl Launcher for SandboxLauncher {
    fn launch(&self, command: &Command) -> io::Result<Launched> {
        let (lifeline, reapers_end) = UnixStream::pair()?;
        lifeline.set_nonblocking(true)?;
        reapers_end.set_nonblocking(true)?;
        let prepare = |process: &mut tokio::process::Command| {
            let directory = path::absolute(&command.directory)?;
            let mut sandbox = self.confinement.prepare(&directory)?;
            let temporary = command.env.get("TMPDIR").or(self.env.get("TMPDIR"));
            if sandbox.blocks_new_files_in(Path::new(temporary.map_or("/tmp", String::as_str))) {
                process.env("TMPDIR", "/var/tmp");
            }
            let original_limit = open_files::raise_limit();
            // SAFETY: the closure runs just after the fork, and no step allocates or locks.
            unsafe {
                process.pre_exec(move || {
                    reaper::split(reapers_end.as_raw_fd())?;
                    sandbox.enter()?;
                    original_limit.map_or(Ok(()), open_files::set_limit)
                });
            }
            Ok(())
        };
        spawn(command, &self.env, prepare, |reaper| {
            ProcessTree::new(reaper, lifeline)
        })
    }

    fn var(&self, name: &str) -> Option<String> {
        self.env.get(name).cloned()
    }

    fn confines(&self) -> bool {
        *self.confinement != Confinement::default() && enforcement() != Enforcement::None
    }
}

impl fmt::Debug for SandboxLauncher {
    /// Leaves out the environment, which holds keys.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("SandboxLauncher");
        fields
            .field("confinement", &self.confinement)
            .finish_non_exhaustive()
    }
}
