//! How a command fails, and the exit codes.

use std::{fmt, io, process::ExitCode};

use cohort_engine::{EngineError, ErrorKind, Outcome};
use cohort_report::Audience;

/// The result of a command.
pub(crate) type Result<T = Exit, E = CliError> = std::result::Result<T, E>;

/// The exit codes. Scripts rely on them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    /// The command did its job.
    Done = 0,
    /// A task, a landing or the command itself failed.
    Failed = 1,
    /// Bad usage, config, plan or preflight.
    Rejected = 2,
    /// The run waits for a person.
    Waiting = 3,
}

/// A failed command: what to tell the person, and the code to exit with.
#[derive(Debug)]
pub(crate) struct CliError {
    pub(crate) exit: Exit,
    message: String,
}

impl CliError {
    fn new(exit: Exit, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self { exit, message }
    }

    /// Something that the person gave or set up is wrong. The message names the fix.
    pub(crate) fn rejected(message: impl fmt::Display) -> Self {
        Self::new(Exit::Rejected, message)
    }

    /// The request was fine, and could not be carried out.
    pub(crate) fn failed(message: impl fmt::Display) -> Self {
        Self::new(Exit::Failed, message)
    }

    /// This error with a further line.
    pub(crate) fn followed_by(self, line: impl fmt::Display) -> Self {
        Self::new(self.exit, format!("{self}\n{line}"))
    }

    /// This error, unless it only says that the output's reader has gone.
    pub(crate) fn unless_reader_left(self) -> Result<()> {
        (self.exit == Exit::Done).then_some(()).ok_or(self)
    }
}

impl fmt::Display for CliError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl From<EngineError> for CliError {
    fn from(error: EngineError) -> Self {
        let message = Audience::Terminal.explain(&error, error.hint());
        match error.kind() {
            ErrorKind::Refused | ErrorKind::State => Self::failed(message),
            _ => Self::rejected(message),
        }
    }
}

impl From<io::Error> for CliError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            // Whoever closed the pipe has read all that they wanted.
            io::ErrorKind::BrokenPipe => Self::new(Exit::Done, ""),
            _ => Self::failed(error),
        }
    }
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Done => Self::Done,
            Outcome::Failed => Self::Failed,
            Outcome::Rejected => Self::Rejected,
            Outcome::Waiting => Self::Waiting,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
