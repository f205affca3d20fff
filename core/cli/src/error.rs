//! How a command fails, and the exit codes.

use std::{fmt, io, process::ExitCode};

use cohort_engine::{EngineError, Outcome};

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
    /// Something that the person gave or set up is wrong. The message names the fix.
    pub(crate) fn rejected(message: impl fmt::Display) -> Self {
        Self {
            exit: Exit::Rejected,
            message: message.to_string(),
        }
    }

    /// This error, unless it only says that the output's reader has gone.
    pub(crate) fn unless_reader_left(self) -> Result<()> {
        if self.exit == Exit::Done {
            Ok(())
        } else {
            Err(self)
        }
    }

    /// The request was fine, and could not be carried out.
    pub(crate) fn failed(message: impl fmt::Display) -> Self {
        Self {
            exit: Exit::Failed,
            message: message.to_string(),
        }
    }
}

impl fmt::Display for CliError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl From<EngineError> for CliError {
    fn from(error: EngineError) -> Self {
        match error {
            EngineError::Landing(_)
            | EngineError::Refused(_)
            | EngineError::DiskFull
            | EngineError::Store(_) => Self::failed(error),
            _ => Self::rejected(error),
        }
    }
}

impl From<io::Error> for CliError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            // Whoever closed the pipe has read all that they wanted.
            io::ErrorKind::BrokenPipe => Self {
                exit: Exit::Done,
                message: String::new(),
            },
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
