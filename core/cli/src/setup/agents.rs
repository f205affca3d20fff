//! The agent programs that Cohort knows by name.

use std::{iter, path::PathBuf};

use cohort_backends::{AcpBackend, OpenCodeBackend};
use cohort_config::Config;

/// A built-in backend's program.
pub(super) struct Agent {
    pub(super) backend: &'static str,
    pub(super) program: String,
    pub(super) install: &'static str,
    pub(super) login: &'static str,
    pub(super) oldest_version: &'static str,
}

impl Agent {
    /// All of them, OpenCode first.
    pub(super) fn all(config: &Config) -> Vec<Self> {
        let opencode = Self {
            backend: "opencode",
            program: config.providers.opencode_binary_path.clone(),
            install: "Install it with `npm install -g opencode-ai`.",
            login: "Log in with `opencode auth login`.",
            oldest_version: OpenCodeBackend::OLDEST_VERSION,
        };
        let presets = AcpBackend::PRESETS.iter().map(|preset| Self {
            backend: preset.name,
            program: preset.program.to_owned(),
            install: preset.install,
            login: preset.login,
            oldest_version: preset.oldest_version,
        });
        iter::once(opencode).chain(presets).collect()
    }

    pub(super) fn is_too_old(&self, version: &str) -> bool {
        let numbers = |version: &str| {
            let parts = version.trim_start_matches('v').split(['.', '-', '+']);
            Vec::from_iter(parts.map_while(|part| part.parse::<u64>().ok()))
        };
        numbers(version) < numbers(self.oldest_version)
    }

    /// Where its program is, if it is installed.
    pub(super) fn path(&self) -> Option<PathBuf> {
        which::which(&self.program).ok()
    }
}
