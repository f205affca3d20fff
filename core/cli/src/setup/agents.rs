//! The agent programs that Cohort knows by name.

use std::{iter, path::PathBuf};

use cohort_backends::AcpBackend;
use cohort_config::Config;

/// A built-in backend's program.
pub(super) struct Agent {
    pub(super) backend: &'static str,
    pub(super) program: String,
    pub(super) install: &'static str,
    pub(super) login: &'static str,
}

impl Agent {
    /// All of them, OpenCode first.
    pub(super) fn all(config: &Config) -> Vec<Self> {
        let opencode = Self {
            backend: "opencode",
            program: config.providers.opencode_binary_path.clone(),
            install: "Install it with `npm install -g opencode-ai`.",
            login: "Log in with `opencode auth login`.",
        };
        let presets = AcpBackend::PRESETS.iter().map(|preset| Self {
            backend: preset.name,
            program: preset.program.to_owned(),
            install: preset.install,
            login: preset.login,
        });
        iter::once(opencode).chain(presets).collect()
    }

    /// Where its program is, if it is installed.
    pub(super) fn path(&self) -> Option<PathBuf> {
        which::which(&self.program).ok()
    }
}
