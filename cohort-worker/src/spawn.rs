//! What every [`Launcher`](crate::Launcher) of processes on this machine has in common.

use std::{collections::BTreeMap, env, io, path, process::Stdio, time::Duration};

use tokio::process::Child;

use crate::{Command, Launched, Process};

/// How long a program that was asked to stop has before it is killed.
pub const GRACE: Duration = Duration::from_secs(2);

/// Starts `command` with piped streams, and with `inherited` as all that it inherits.
///
/// `prepare` has the last word before the start, and `track` makes the handle.
pub fn spawn<P: Process + 'static>(
    command: &Command,
    inherited: &BTreeMap<String, String>,
    prepare: impl FnOnce(&mut tokio::process::Command) -> io::Result<()>,
    track: impl FnOnce(Child) -> P,
) -> io::Result<Launched> {
    // Not `NotFound`, which callers read as a program that is not installed.
    if !command.directory.is_dir() {
        let (program, directory) = (&command.program, command.directory.display());
        let message = format!("cannot start `{program}`: there is no folder {directory}");
        return Err(io::Error::new(io::ErrorKind::NotADirectory, message));
    }
    let directory = path::absolute(&command.directory)?;
    let mut process = tokio::process::Command::new(&command.program);
    process.args(&command.args).current_dir(&directory);
    process.env_clear().envs(inherited);
    process.env("PWD", &directory).envs(&command.env);
    process.stdin(Stdio::piped());
    process.stdout(Stdio::piped()).stderr(Stdio::piped());
    prepare(&mut process)?;
    let path = command.env.get("PATH").or(inherited.get("PATH"));
    let mut child = process
        .spawn()
        .map_err(|error| explain(command, path.map_or("", String::as_str), &error))?;
    Ok(Launched {
        stdin: Box::new(child.stdin.take().expect("stdin is piped")),
        stdout: Box::new(child.stdout.take().expect("stdout is piped")),
        stderr: Box::new(child.stderr.take().expect("stderr is piped")),
        process: Box::new(track(child)),
    })
}

fn explain(command: &Command, path: &str, error: &io::Error) -> io::Error {
    use io::ErrorKind::{NotFound, PermissionDenied};

    let program = &command.program;
    let holds_it = |folder| command.directory.join(folder).join(program).exists();
    // One closed folder on `PATH` turns "not found" into "permission denied".
    let is_missing = matches!(error.kind(), NotFound | PermissionDenied)
        && !program.contains('/')
        && !env::split_paths(path).any(holds_it);
    if is_missing {
        io::Error::new(NotFound, format!("`{program}` is not on PATH"))
    } else {
        io::Error::new(error.kind(), format!("cannot start `{program}`: {error}"))
    }
}
