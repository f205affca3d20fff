//! Any program as an agent: the prompt goes in on stdin, and the reply comes out on stdout.

use std::{
    env,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use cohort_worker::{
    Backend, BackendError, Command, Event, EventSink, Host, Launched, Launcher, Prompt, Reply,
    Session, SessionId, SessionSpec, Tail, Turns, Usage, async_trait,
};
use tokio::io::{AsyncRead, AsyncWriteExt};

use crate::process::{self, INSTALL, read_lines};

const MAX_REPLY_BYTES: usize = 16 << 20;
const MAX_STDERR_BYTES: usize = 2000;

/// Runs a command in the session's directory for each turn.
///
/// Its stdin is the agent file's prompt, if the session has one, and then the turn's. The last
/// 16 MiB of its stdout are the reply, and exit code 0 ends the turn well. Its cost is unknown.
/// Cohort cannot see the commands that it runs, so [`SessionSpec::denied_commands`] do not bind it.
#[derive(Debug)]
pub struct CommandBackend {
    command: Vec<String>,
    turns: Turns,
}

impl CommandBackend {
    /// A backend for a program and its arguments. A relative path starts at the session's
    /// directory.
    pub fn new(command: Vec<String>) -> Self {
        let turns = Turns::default();
        Self { command, turns }
    }

    fn program(&self) -> Result<(&String, &[String]), BackendError> {
        let split = self.command.split_first();
        split.ok_or_else(|| BackendError::Unusable {
            cause: "the backend's command is empty".into(),
            fix: "Set its `command` in providers.yaml.".into(),
        })
    }

    fn launch(&self, spec: &SessionSpec, prompt: &Prompt) -> Result<Launched, BackendError> {
        let (program, args) = self.program()?;
        let command = Command {
            program: program.clone(),
            args: args.to_vec(),
            directory: spec.directory.clone(),
            env: prompt.env.clone(),
        };
        process::launch(&spec.host, &command, INSTALL)
    }
}

/// A relative path counts as runnable, because only a workspace can tell.
fn may_run(path: &Path) -> bool {
    let executable =
        |file: std::fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
    path.is_relative() || path.metadata().is_ok_and(executable)
}

async fn collect(stream: impl AsyncRead + Unpin, limit: usize, each: impl Fn(String)) -> String {
    let mut tail = Tail::new(limit);
    read_lines(stream, |bytes| {
        tail.push(bytes);
        match String::from_utf8_lossy(bytes).trim_end() {
            "" => {}
            line => each(line.to_owned()),
        }
    })
    .await;
    tail.text().trim().to_owned()
}

#[async_trait]
impl Backend for CommandBackend {
    fn own_files(&self) -> Vec<String> {
        crate::own_files::possible_paths(&self.command)
    }

    fn state_folders(&self, launcher: &dyn Launcher) -> Vec<PathBuf> {
        crate::state::of_command(&self.command, launcher)
    }

    async fn ensure_server(&self, host: &Host) -> Result<(), BackendError> {
        let (program, _) = self.program()?;
        let found = if program.contains('/') {
            may_run(Path::new(program))
        } else {
            host.launcher.var("PATH").is_none_or(|path| {
                env::split_paths(&path).any(|folder| may_run(&folder.join(program)))
            })
        };
        found
            .then_some(())
            .ok_or_else(|| process::missing(program, INSTALL))
    }

    async fn ping(&self, host: &Host) -> Result<(), BackendError> {
        self.ensure_server(host).await
    }

    async fn create_session(&self, _spec: &SessionSpec) -> Result<SessionId, BackendError> {
        Ok(SessionId::random("command"))
    }

    async fn prompt(
        &self,
        session: &Session,
        prompt: &Prompt,
        events: &dyn EventSink,
    ) -> Result<Reply, BackendError> {
        let turn = self.turns.begin(&session.id)?;
        let Launched {
            mut stdin,
            stdout,
            stderr,
            process,
        } = self.launch(&session.spec, prompt)?;
        let input = match &session.spec.agent {
            Some(agent) if !agent.prompt.is_empty() => {
                format!("{}\n\n{}", agent.prompt, prompt.text)
            }
            _ => prompt.text.clone(),
        };
        let feed = async move {
            // A program need not read its prompt, so a closed pipe is no fault.
            let _ = stdin.write_all(input.as_bytes()).await;
        };
        let finish = async {
            tokio::select! {
                exit = process.wait() => Some(exit),
                () = turn.aborted() => {
                    process.stop().await;
                    None
                }
            }
        };
        let ((), text, errors, exit) = tokio::join!(
            feed,
            collect(stdout, MAX_REPLY_BYTES, |line| events
                .emit(Event::Message(line))),
            collect(stderr, MAX_STDERR_BYTES, |line| events
                .emit(Event::Note(line))),
            finish,
        );
        let (program, _) = self.program()?;
        let exit = exit.ok_or(BackendError::Aborted)?.map_err(|error| {
            BackendError::Infrastructure(format!("lost track of `{program}`: {error}"))
        })?;
        if exit.code == Some(0) {
            return Ok(Reply { text });
        }
        let ending = process::ending(exit);
        let colon = if errors.is_empty() { "" } else { ": " };
        let problem = format!("`{program}` {ending}{colon}{errors}");
        Err(BackendError::Agent(problem))
    }

    fn turns(&self) -> Option<&Turns> {
        Some(&self.turns)
    }

    async fn usage(&self, _session: &Session) -> Result<Usage, BackendError> {
        Ok(Usage::default())
    }

    fn keeps_history(&self) -> bool {
        false
    }
}
