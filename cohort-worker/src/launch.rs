//! How a backend starts processes, so that Cohort can supervise and confine them.

use std::{
    collections::BTreeMap,
    fmt, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncWrite};

/// Where a backend's processes run. Cohort has one host for each kind of [`Access`].
#[derive(Clone)]
pub struct Host {
    /// What agents on this host may do. A server is never shared between two kinds.
    pub access: Access,
    /// Starts processes under this host's confinement.
    pub launcher: Arc<dyn Launcher>,
    /// An existing folder outside the project for the backend's own files. It outlives the
    /// process, other processes use it too, and agents can read it, so it is no place for a key.
    /// When no worker is open, `cohort gc` empties it but for `*.lock` files and locked folders.
    pub scratch: PathBuf,
}

impl fmt::Debug for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Host({:?})", self.access)
    }
}

/// What an agent may do in its directory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Access {
    /// Edit files and run commands.
    Write,
    /// Only read and search. Cohort throws away anything that such an agent writes.
    ReadOnly,
}

/// Starts supervised processes: they and all their descendants end when Cohort does.
pub trait Launcher: Send + Sync {
    /// Starts `command` with its three standard streams piped.
    ///
    /// A missing program gives [`io::ErrorKind::NotFound`].
    fn launch(&self, command: &Command) -> io::Result<Launched>;

    /// The value of a variable in the environment that launched processes inherit.
    fn var(&self, name: &str) -> Option<String>;

    /// Whether launched processes can write only where Cohort allows. If not, a backend leaves
    /// its agent's own sandbox on.
    fn confines(&self) -> bool {
        false
    }

    /// Words to put before a command that a shared server runs for the agent in `directory`, to
    /// keep that command out of the other agents' directories. There may be none.
    ///
    /// A program that is launched in an agent's directory needs none. One that is launched
    /// elsewhere, such as in [`Host::scratch`], can write to the directories of all.
    fn wrapper(&self, _directory: &Path) -> Vec<String> {
        Vec::new()
    }
}

/// A program to start.
#[derive(Clone, Default)]
pub struct Command {
    /// A path, or a name to find on `PATH`.
    pub program: String,
    /// Passed as they are, with no shell.
    pub args: Vec<String>,
    /// The working directory, which must exist.
    pub directory: PathBuf,
    /// Variables to set on top of the inherited environment.
    pub env: BTreeMap<String, String>,
}

/// A started program and its streams.
pub struct Launched {
    /// Its standard input. Dropping it closes the stream.
    pub stdin: Box<dyn AsyncWrite + Send + Unpin>,
    /// Its standard output.
    pub stdout: Box<dyn AsyncRead + Send + Unpin>,
    /// Its standard error.
    pub stderr: Box<dyn AsyncRead + Send + Unpin>,
    /// Its handle. Dropping it ends the program and its descendants.
    pub process: Box<dyn Process>,
}

/// A running program with all its descendants.
#[async_trait]
pub trait Process: Send + Sync {
    /// Waits until the program has exited and its descendants are gone. Safe to cancel and repeat.
    async fn wait(&self) -> io::Result<Exit>;

    /// Asks the program and its descendants to end, kills those that do not, and waits for that.
    async fn stop(&self);

    /// Kills only the descendants whose environment has `name` set to `value`. A server that
    /// sessions share uses this to clear away what one turn left running.
    async fn stop_marked(&self, name: &str, value: &str);
}

/// How a program ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Exit {
    /// Its exit code, or `None` if a signal ended it.
    pub code: Option<i32>,
}
