//! Starts an agent's program and reads its output in bounded memory.

use std::io::ErrorKind;

use cohort_worker::{BackendError, Command, Exit, Host, Launched};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

/// A longer line is passed on in pieces.
const MAX_LINE_BYTES: u64 = 64 << 10;

/// The fix for a missing program that Cohort does not know by name.
pub(crate) const INSTALL: &str =
    "Install it, or correct the backend's `command` in providers.yaml.";

/// Starts `command`. `install` is the fix if its program is missing.
pub(crate) fn launch(
    host: &Host,
    command: &Command,
    install: &str,
) -> Result<Launched, BackendError> {
    let program = &command.program;
    host.launcher
        .launch(command)
        .map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::PermissionDenied if command.directory.is_dir() => {
                missing(program, install)
            }
            _ => BackendError::Infrastructure(format!("cannot start `{program}`: {error}")),
        })
}

pub(crate) fn missing(program: &str, install: &str) -> BackendError {
    BackendError::Unusable {
        cause: format!("the program `{program}` was not found or is not executable"),
        fix: install.into(),
    }
}

/// How a program ended, as words to follow its name.
pub(crate) fn ending(exit: Exit) -> String {
    match exit.code {
        Some(code) => format!("exited with code {code}"),
        None => "was ended by a signal".into(),
    }
}

/// A variable that the agent will inherit, unless it is empty.
pub(crate) fn variable(host: &Host, name: &str) -> Option<String> {
    host.launcher.var(name).filter(|value| !value.is_empty())
}

/// `word` as one argument in a shell script.
pub(crate) fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Calls `each` with every line and its line break, until the stream ends or fails.
pub(crate) async fn read_lines(stream: impl AsyncRead + Unpin, mut each: impl FnMut(&[u8])) {
    let mut reader = BufReader::new(stream);
    let mut line = Vec::new();
    loop {
        let mut piece = (&mut reader).take(MAX_LINE_BYTES);
        let Ok(1..) = piece.read_until(b'\n', &mut line).await else {
            return;
        };
        each(&line);
        line.clear();
        // A flood of short lines must not keep an abort or a timer waiting.
        tokio::task::consume_budget().await;
    }
}
