//! How to start an agent so that it follows a session's policy.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use cohort_worker::{Access, BackendError, Command, Host, Launched};

use super::{
    claude::ProjectProvider,
    policy::Policy,
    preset::{AcpPreset, Flavor, PRESETS},
};
use crate::{
    own_files::{agent_settings, possible_paths},
    process,
};

/// An agent's command line, and what Cohort knows of that agent.
#[derive(Debug)]
pub(super) struct Program {
    pub(super) words: Vec<String>,
    preset: Option<&'static AcpPreset>,
    pub(super) project: Option<PathBuf>,
}

impl fmt::Display for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "`{}`",
            self.words.first().map_or("", String::as_str)
        )
    }
}

impl Program {
    /// Any agent may be one of the presets under another name, so all their files count.
    pub(super) fn own_files(&self) -> Vec<String> {
        [possible_paths(&self.words), agent_settings()].concat()
    }

    pub(super) fn new(words: Vec<String>) -> Self {
        let preset = PRESETS.iter().find(|preset| preset.is_run_by(&words));
        Self {
            words,
            preset,
            project: None,
        }
    }

    pub(super) fn flavor(&self) -> Flavor {
        self.preset.map_or(Flavor::Other, |preset| preset.flavor)
    }

    pub(super) fn install_hint(&self) -> &'static str {
        self.preset
            .map_or(process::INSTALL, |preset| preset.install)
    }

    pub(super) fn login_hint(&self) -> &'static str {
        let other = "Run the agent yourself to log in, or set its API key.";
        self.preset.map_or(other, |preset| preset.login)
    }

    /// The agent's own name for `model`.
    pub(super) fn model_name<'a>(&self, model: &'a str) -> &'a str {
        let bare = self
            .preset
            .and_then(|preset| model.strip_prefix(preset.provider));
        bare.unwrap_or(model)
    }

    pub(super) fn command(&self, directory: &Path) -> Command {
        let mut command = Command {
            program: self.words.first().cloned().unwrap_or_default(),
            args: self.words.iter().skip(1).cloned().collect(),
            directory: directory.to_owned(),
            ..Command::default()
        };
        if self.flavor() == Flavor::Claude {
            self.claude_provider().configure(&mut command);
        }
        command
    }

    pub(super) fn launch(&self, host: &Host, command: &Command) -> Result<Launched, BackendError> {
        process::launch(host, command, self.install_hint())
    }

    /// The mode in which every command reaches the policy.
    pub(super) fn mode(&self, policy: &Policy) -> Option<&'static str> {
        match (self.flavor(), policy.access()) {
            (Flavor::Claude | Flavor::Gemini, _) => Some("default"),
            // Its own sandbox has no loopback and no build caches, so Cohort's is the better one.
            (Flavor::Codex, Access::Write) if policy.is_confined() => Some("agent-full-access"),
            (Flavor::Codex, Access::Write) => Some("workspace-write"),
            (Flavor::Codex, Access::ReadOnly) => Some("read-only"),
            (Flavor::Other, _) => None,
        }
    }

    pub(super) fn claude_provider(&self) -> ProjectProvider {
        self.project
            .as_deref()
            .map(ProjectProvider::read)
            .unwrap_or_default()
    }
}
