//! The shell that OpenCode runs one turn's commands with.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use cohort_worker::SessionId;
use tempfile::TempDir;

use super::server::Server;
use crate::{atomic, process::quote, process::variable};

/// Everything that a turn starts inherits this variable, by which it is found afterwards.
pub(super) const MARK_VARIABLE: &str = "COHORT_OPENCODE_TURN";

/// A script that sets the turn's variables, hides the server's, and becomes the user's shell. The
/// server can write to every workspace, and this shell only to its own.
pub(super) struct Shell {
    pub(super) path: PathBuf,
    pub(super) mark: String,
    _folder: TempDir,
}

impl Shell {
    pub(super) fn new(
        server: &Server,
        directory: &Path,
        env: &BTreeMap<String, String>,
    ) -> io::Result<Self> {
        let mark = SessionId::random("turn").to_string();
        let real = real_shell(server);
        let hidden = server.private_variables.iter();
        let unset: String = hidden.map(|name| format!(" -u {}", quote(name))).collect();
        let set = env.iter().map(|(name, value)| format!("{name}={value}"));
        let set: Vec<_> = set.map(|assignment| quote(&assignment)).collect();
        let wrapper = server.host.launcher.wrapper(directory);
        let words = wrapper.iter().chain([&real]).map(|word| quote(word));
        let (set, program) = (set.join(" "), Vec::from_iter(words).join(" "));
        let script = format!(
            "#!/bin/sh\nexec env{unset} -- {set} {MARK_VARIABLE}={mark} {program} \"$@\"\n"
        );
        let folder = TempDir::new_in(server.folder())?;
        // OpenCode tells the model the file's name, as the dialect to write.
        let name = Path::new(&real).file_name().unwrap_or_default();
        let path = folder.path().join(name);
        atomic::write(&path, &script, 0o700)?;
        Ok(Self {
            path,
            mark,
            _folder: folder,
        })
    }
}

fn real_shell(server: &Server) -> String {
    let is_posix = |path: &String| {
        let path = Path::new(path);
        let names = ["bash", "zsh", "ksh", "dash", "sh"];
        names.iter().any(|name| path.ends_with(name)) && path.is_file()
    };
    let mut choices = variable(&server.host, "SHELL")
        .into_iter()
        .chain(["/bin/bash".into()]);
    choices.find(is_posix).unwrap_or_else(|| "/bin/sh".into())
}
