//! Starting programs.

use std::{
    collections::BTreeMap,
    fmt, io,
    os::{fd::AsRawFd, unix::net::UnixStream},
    path::{self, Path, PathBuf},
    process,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use cohort_worker::{Command, Launched, Launcher, spawn::spawn};

use crate::{
    Confinement, Enforcement, confine, enforcement, family::Family, open_files, reaper, system,
    tree::ProcessTree,
};

/// Starts programs with one environment and one confinement, and leaves none of them behind.
///
/// Launching needs a Tokio runtime.
#[derive(Clone)]
pub struct SandboxLauncher {
    env: Arc<BTreeMap<String, String>>,
    confinement: Arc<Confinement>,
    workspaces: Option<PathBuf>,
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
            workspaces: None,
        }
    }

    /// Takes each folder in `parent` as a workspace. A program that starts in one can write to that
    /// one alone. A program that starts elsewhere is a server for them all, and can write to each.
    ///
    /// `parent` must exist, inside a folder that is read-only.
    #[must_use]
    pub fn with_workspaces(mut self, parent: &Path) -> Self {
        self.workspaces = Some(parent.canonicalize().unwrap_or_else(|_| parent.to_owned()));
        self
    }

    fn workspace_of(&self, directory: &Path) -> Option<PathBuf> {
        let (parent, directory) = (self.workspaces.as_deref()?, directory.canonicalize().ok()?);
        let workspace = directory.ancestors().find(|it| it.parent() == Some(parent));
        workspace.map(Path::to_owned)
    }
}

/// A variable for one tree alone. Its name is unique, so a Cohort inside the tree passes it on.
fn new_mark() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let count = COUNT.fetch_add(1, Ordering::Relaxed);
    format!("COHORT_TREE_{}_{count}", process::id())
}

impl Launcher for SandboxLauncher {
    fn launch(&self, command: &Command) -> io::Result<Launched> {
        let (lifeline, reapers_end) = UnixStream::pair()?;
        lifeline.set_nonblocking(true)?;
        reapers_end.set_nonblocking(true)?;
        let mark_name = (!system::can_adopt_orphans()).then(new_mark);
        let mark = mark_name.as_ref().map(|name| format!("{name}=1"));
        let mut family = Family::new(mark.as_deref());
        let prepare = |process: &mut tokio::process::Command| {
            let directory = path::absolute(&command.directory)?;
            let mut confinement = Confinement::clone(&self.confinement);
            let own = self.workspace_of(&directory).or(self.workspaces.clone());
            confinement.writable.extend(own);
            let mut sandbox = confinement.prepare(&directory)?;
            process.envs(mark_name.map(|name| (name, "1")));
            let temporary = command.env.get("TMPDIR").or(self.env.get("TMPDIR"));
            if sandbox.blocks_new_files_in(Path::new(temporary.map_or("/tmp", String::as_str))) {
                process.env("TMPDIR", "/var/tmp");
            }
            let original_limit = open_files::raise_limit();
            // SAFETY: the closure runs just after the fork, and no step allocates or locks.
            unsafe {
                process.pre_exec(move || {
                    reaper::split(reapers_end.as_raw_fd(), &mut family)?;
                    sandbox.enter()?;
                    original_limit.map_or(Ok(()), open_files::set_limit)
                });
            }
            Ok(())
        };
        spawn(command, &self.env, prepare, |reaper| {
            ProcessTree::new(reaper, lifeline, mark)
        })
    }

    fn var(&self, name: &str) -> Option<String> {
        self.env.get(name).cloned()
    }

    fn confines(&self) -> bool {
        *self.confinement != Confinement::default() && enforcement() != Enforcement::None
    }

    fn wrapper(&self, directory: &Path) -> Vec<String> {
        let workspace = self.workspace_of(directory).filter(|_| self.confines());
        workspace.map_or(Vec::new(), |it| confine::wrapper(&it))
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
