//! Starting programs.

use std::{
    collections::BTreeMap,
    env, fmt, io,
    os::{fd::AsRawFd, unix::net::UnixStream},
    path::{self, Path},
    process::Stdio,
    sync::Arc,
};

use cohort_worker::{Command, Launched, Launcher};
use tokio::{net::unix::pipe, process::Child};

use crate::{Confinement, ProcessTree, keeper};

/// Starts programs with one environment and one confinement, and leaves none of them behind.
///
/// Launching needs a Tokio runtime.
#[derive(Clone)]
pub struct Supervisor {
    env: Arc<BTreeMap<String, String>>,
    confinement: Arc<Confinement>,
}

impl Supervisor {
    /// `env` is everything that programs inherit, and its `PATH` is where they are looked up.
    /// The environment of this process is never read.
    pub fn new(env: BTreeMap<String, String>, confinement: Confinement) -> Self {
        Self {
            env: Arc::new(env),
            confinement: Arc::new(confinement),
        }
    }

    /// Starts `command` with nothing on its input, and its output and errors on one pipe in the
    /// order written.
    pub fn launch_merged(&self, command: &Command) -> io::Result<(pipe::Receiver, ProcessTree)> {
        let (reader, writer) = io::pipe()?;
        let output = pipe::Receiver::from_owned_fd(reader.into())?;
        let streams = [Stdio::null(), writer.try_clone()?.into(), writer.into()];
        let (keeper, lifeline) = self.spawn(command, streams)?;
        Ok((output, ProcessTree::new(keeper, lifeline)))
    }

    fn spawn(&self, command: &Command, streams: [Stdio; 3]) -> io::Result<(Child, UnixStream)> {
        // Not `NotFound`, which callers read as a program that is not installed.
        if !command.directory.is_dir() {
            let (program, directory) = (&command.program, command.directory.display());
            let message = format!("cannot start `{program}`: there is no folder {directory}");
            return Err(io::Error::new(io::ErrorKind::NotADirectory, message));
        }
        let directory = path::absolute(&command.directory)?;
        let mut cage = self.confinement.prepare(&directory)?;
        let (lifeline, keepers_end) = UnixStream::pair()?;
        lifeline.set_nonblocking(true)?;
        keepers_end.set_nonblocking(true)?;

        let [stdin, stdout, stderr] = streams;
        let mut process = tokio::process::Command::new(&command.program);
        process.args(&command.args).current_dir(&directory);
        process.stdin(stdin).stdout(stdout).stderr(stderr);
        process
            .env_clear()
            .envs(&*self.env)
            .env("PWD", &directory)
            .envs(&command.env);
        let temporary = self.variable(command, "TMPDIR").unwrap_or("/tmp");
        if cage.blocks_new_files_in(Path::new(temporary)) {
            process.env("TMPDIR", "/var/tmp");
        }
        // SAFETY: the closure runs just after the fork, and neither step allocates or locks.
        unsafe {
            process.pre_exec(move || {
                keeper::split(keepers_end.as_raw_fd())?;
                cage.enter()
            });
        }
        let keeper = process
            .spawn()
            .map_err(|error| self.explain(command, &error))?;
        Ok((keeper, lifeline))
    }

    fn variable<'a>(&'a self, command: &'a Command, name: &str) -> Option<&'a str> {
        command
            .env
            .get(name)
            .or_else(|| self.env.get(name))
            .map(String::as_str)
    }

    fn explain(&self, command: &Command, error: &io::Error) -> io::Error {
        let program = &command.program;
        // One closed folder on `PATH` turns "not found" into "permission denied".
        let mut folders = env::split_paths(self.variable(command, "PATH").unwrap_or_default());
        let missing = matches!(
            error.kind(),
            io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied
        ) && !program.contains('/')
            && !folders.any(|folder| command.directory.join(folder).join(program).exists());
        if missing {
            io::Error::new(
                io::ErrorKind::NotFound,
                format!("`{program}` is not on PATH"),
            )
        } else {
            io::Error::new(error.kind(), format!("cannot start `{program}`: {error}"))
        }
    }
}

impl Launcher for Supervisor {
    fn launch(&self, command: &Command) -> io::Result<Launched> {
        let (mut keeper, lifeline) = self.spawn(command, [(); 3].map(|()| Stdio::piped()))?;
        Ok(Launched {
            stdin: Box::new(keeper.stdin.take().expect("stdin is piped")),
            stdout: Box::new(keeper.stdout.take().expect("stdout is piped")),
            stderr: Box::new(keeper.stderr.take().expect("stderr is piped")),
            process: Box::new(ProcessTree::new(keeper, lifeline)),
        })
    }

    fn var(&self, name: &str) -> Option<String> {
        self.env.get(name).cloned()
    }
}

impl fmt::Debug for Supervisor {
    /// Leaves out the environment, which holds keys.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Supervisor");
        fields
            .field("confinement", &self.confinement)
            .finish_non_exhaustive()
    }
}
