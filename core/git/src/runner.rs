//! The one place where git is started.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use cohort_worker::clock::{Stopwatch, timeout};
use rustix::process::{Resource, getrlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdout, Command};
use tokio::sync::Semaphore;
use tokio::time::sleep;

use crate::error::{At, GitError, Result};
use crate::parse;

pub(crate) type Env = BTreeMap<String, String>;

const LOCK_PATIENCE: Duration = Duration::from_secs(3);

/// Each running git takes up to eight descriptors, so under a low limit on open files they queue
/// and leave most of those to the agents.
static RUNNING: LazyLock<Semaphore> = LazyLock::new(|| {
    let limit = getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX);
    Semaphore::new((limit / 32).clamp(2, 256) as usize)
});

/// The only `GIT_*` variables passed on. The others choose a repository or change git's output.
const PASSED_PREFIXES: &[&str] = &[
    "GIT_ALLOW_PROTOCOL",
    "GIT_ATTR_NOSYSTEM",
    "GIT_AUTHOR_",
    "GIT_CEILING_",
    "GIT_COMMITTER_",
    "GIT_CONFIG_",
    "GIT_DISCOVERY_",
    "GIT_EXEC_PATH",
    "GIT_LFS_",
    "GIT_PROXY_",
    "GIT_SSH",
    "GIT_SSL_",
];

const VARIABLES: &[(&str, &str)] = &[
    ("GCM_INTERACTIVE", "never"),
    ("GIT_ASKPASS", ""),
    ("GIT_LITERAL_PATHSPECS", "1"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("LC_ALL", "C"),
    ("SSH_ASKPASS_REQUIRE", "never"),
];

const SETTINGS: &[&str] = &[
    "color.ui=false",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.quotePath=false",
    "core.safecrlf=false",
    "gc.auto=0",
    "i18n.commitEncoding=UTF-8",
    "maintenance.auto=false",
    "submodule.recurse=false",
];

/// One git command.
pub(crate) struct Git<'a> {
    env: &'a Env,
    directory: PathBuf,
    settings: Vec<&'a str>,
    variables: Vec<(&'static str, OsString)>,
    args: Vec<OsString>,
    input: Option<Vec<u8>>,
    inherited: Option<RawFd>,
    time_limit: Option<Duration>,
}

/// How a command ended.
pub(crate) struct Output<T = Vec<u8>> {
    command: String,
    pub(crate) code: Option<i32>,
    pub(crate) stdout: T,
    pub(crate) stderr: String,
}

impl<T> Output<T> {
    pub(crate) fn success(self) -> Result<T> {
        if self.code == Some(0) {
            Ok(self.stdout)
        } else {
            Err(self.error())
        }
    }

    pub(crate) fn error(self) -> GitError {
        if self.met_a_lock() {
            let line = self.stderr.lines().find(|line| line.contains("lock"));
            return GitError::Locked {
                message: line.unwrap_or_default().into(),
            };
        }
        let message = match self.stderr.trim() {
            "" => self.code.map_or("killed by a signal".into(), |code| {
                format!("exit code {code}")
            }),
            said => said[said.ceil_char_boundary(said.len().saturating_sub(4000))..].into(),
        };
        GitError::Failed {
            command: self.command,
            message,
        }
    }

    fn met_a_lock(&self) -> bool {
        self.code != Some(0)
            && [".lock': File exists", "cannot lock references"]
                .iter()
                .any(|sign| self.stderr.contains(sign))
    }
}

impl<'a> Git<'a> {
    /// `words` is split at spaces, so anything from outside goes through [`Self::arg`].
    pub(crate) fn new(env: &'a Env, directory: &Path, words: &'static str) -> Self {
        Self {
            env,
            directory: directory.into(),
            settings: Vec::new(),
            variables: Vec::new(),
            args: words.split(' ').map(OsString::from).collect(),
            input: None,
            inherited: None,
            time_limit: None,
        }
    }

    pub(crate) fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args
            .extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    pub(crate) fn settings(mut self, settings: &[&'a str]) -> Self {
        self.settings.extend(settings);
        self
    }

    pub(crate) fn variable(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name, value.as_ref().into()));
        self
    }

    /// Uses an index of Cohort's own: whole, in one file, and trusting nothing that it can check.
    pub(crate) fn index(self, file: &Path) -> Self {
        self.variable("GIT_INDEX_FILE", file).settings(&[
            "core.checkStat=default",
            "core.ignoreStat=false",
            "core.sparseCheckout=false",
            "core.splitIndex=false",
            "core.trustCtime=true",
            "core.untrackedCache=false",
            "index.skipHash=false",
            "index.sparse=false",
        ])
    }

    /// Also reads, and never writes, the objects in another store.
    pub(crate) fn borrowing(self, objects: &Path) -> Self {
        let quoted = parse::quoted(&objects.to_string_lossy());
        self.variable("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted)
    }

    pub(crate) fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self
    }

    /// Shares a file lock with git, which then holds it even if this process dies.
    pub(crate) fn holding(mut self, lock: &'a File) -> Self {
        self.inherited = Some(lock.as_raw_fd());
        self
    }

    pub(crate) fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = Some(limit);
        self
    }

    /// Standard output of a command that must succeed.
    pub(crate) async fn run(self) -> Result<Vec<u8>> {
        self.output().await?.success()
    }

    pub(crate) async fn line(self) -> Result<String> {
        Ok(parse::text(self.run().await?.trim_ascii_end()))
    }

    /// Runs to the end, whatever the exit code, trying again for a while if git meets a lock.
    pub(crate) async fn output(self) -> Result<Output> {
        let (mut waited, mut pause) = (None, Duration::from_millis(10));
        loop {
            let output = self.stream(|stdout| read_up_to(stdout, u64::MAX)).await?;
            if !output.met_a_lock()
                || waited.get_or_insert_with(Stopwatch::start).elapsed() >= LOCK_PATIENCE
            {
                return Ok(output);
            }
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(250));
        }
    }

    /// Runs once, with `read` consuming standard output as it comes.
    pub(crate) async fn stream<T, F>(
        &self,
        read: impl FnOnce(ChildStdout) -> F,
    ) -> Result<Output<T>>
    where
        F: Future<Output = io::Result<T>>,
    {
        let _permit = RUNNING.acquire().await;
        let command = self.args[0].to_string_lossy().into_owned();
        let mut child = match self.command().spawn() {
            Err(error) if error.kind() == io::ErrorKind::NotFound && self.directory.is_dir() => {
                return Err(GitError::GitMissing);
            }
            spawned => spawned.at(&self.directory)?,
        };
        let (group, stdin) = (child.id(), child.stdin.take());
        let stdout = child.stdout.take().expect("stdout is piped");
        let feed = async {
            if let (Some(mut stdin), Some(input)) = (stdin, &self.input) {
                // If git stops reading, its exit code says why.
                let _ = stdin.write_all(input).await;
            }
        };
        let reading = read(stdout);
        let finish = async { tokio::join!(feed, reading, child.wait_with_output()) };
        let finished = match self.time_limit {
            Some(limit) => timeout(limit, finish).await,
            None => Some(finish.await),
        };
        let Some(((), stdout, ended)) = finished else {
            if let Some(group) = group {
                kill_group(group);
            }
            return Err(GitError::TimedOut {
                command,
                seconds: self.time_limit.unwrap_or_default().as_secs(),
            });
        };
        let ended = ended.at(&self.directory)?;
        let stdout = stdout.at(&self.directory)?;
        Ok(Output {
            command,
            code: ended.status.code(),
            stdout,
            stderr: parse::text(&ended.stderr),
        })
    }

    pub(crate) fn command(&self) -> Command {
        let passed = |name: &str| match name {
            "GPG_TTY" => false,
            _ => {
                !name.starts_with("GIT_")
                    || PASSED_PREFIXES
                        .iter()
                        .any(|prefix| name.starts_with(prefix))
            }
        };
        let mut command = Command::new("git");
        command
            .current_dir(&self.directory)
            .env_clear()
            .envs(self.env.iter().filter(|(name, _)| passed(name)))
            .envs(VARIABLES.iter().copied())
            .envs(self.variables.iter().cloned())
            .args(
                SETTINGS
                    .iter()
                    .chain(&self.settings)
                    .flat_map(|setting| ["-c", setting]),
            )
            .args(&self.args)
            .stdin(if self.input.is_some() {
                Stdio::piped()
            } else {
                Stdio::null()
            })
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        detach(&mut command, self.inherited);
        command
    }
}

/// Lets another git process finish, such as the one that an interrupted landing started.
pub(crate) async fn wait_for_lock(lock: &Path) -> Result<()> {
    let waited = Stopwatch::start();
    while lock.exists() {
        if waited.elapsed() >= LOCK_PATIENCE {
            return Err(GitError::Locked {
                message: lock.display().to_string(),
            });
        }
        sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}

pub(crate) async fn read_up_to(stdout: ChildStdout, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stdout.take(limit).read_to_end(&mut bytes).await?;
    Ok(bytes)
}

/// A session, not only a process group: with no terminal, ssh and gpg fail instead of prompting.
#[expect(unsafe_code, reason = "only `pre_exec` can start a session")]
fn detach(command: &mut Command, inherited: Option<RawFd>) {
    // SAFETY: setsid and fcntl are async-signal-safe, and the closure does not allocate.
    unsafe {
        command.pre_exec(move || {
            if libc::setsid() == -1
                || inherited.is_some_and(|fd| libc::fcntl(fd, libc::F_SETFD, 0) == -1)
            {
                return Err(io::Error::last_os_error());
            }
            Ok(())
        });
    }
}

#[expect(unsafe_code, reason = "the standard library cannot signal a group")]
fn kill_group(leader: u32) {
    // SAFETY: killpg takes no pointers, and the group is that of a child started here.
    unsafe { libc::killpg(leader.cast_signed(), libc::SIGKILL) };
}
