//! How to start an agent so that it follows a session's policy.

use std::{fmt, io, path::Path};

use cohort_worker::{Access, BackendError, Command, Host, Launched};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{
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
        Self { words, preset }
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

    pub(super) fn command(&self, directory: &Path, access: Access) -> Command {
        let mut command = Command {
            program: self.words.first().cloned().unwrap_or_default(),
            args: self.words.iter().skip(1).cloned().collect(),
            directory: directory.to_owned(),
            ..Command::default()
        };
        if self.flavor() == Flavor::Gemini {
            // The relaunch doubles its start-up time.
            command
                .env
                .insert("GEMINI_CLI_NO_RELAUNCH".into(), "true".into());
            // Trust loads the project's instructions, and also hooks that a reviewer must not run.
            if access == Access::Write {
                command
                    .env
                    .insert("GEMINI_CLI_TRUST_WORKSPACE".into(), "true".into());
            }
        }
        command
    }

    pub(super) fn launch(&self, host: &Host, command: &Command) -> Result<Launched, BackendError> {
        process::launch(host, command, self.install_hint())
    }

    /// The mode in which every command reaches the policy.
    pub(super) fn mode(&self, access: Access) -> Option<&'static str> {
        match (self.flavor(), access) {
            (Flavor::Claude | Flavor::Gemini, _) => Some("default"),
            // Its own sandbox has no loopback and no build caches. Cohort confines it instead.
            (Flavor::Codex, Access::Write) => Some("agent-full-access"),
            (Flavor::Codex, Access::ReadOnly) => Some("read-only"),
            (Flavor::Other, _) => None,
        }
    }

    /// The `_meta` of a request that opens a session.
    pub(super) fn session_meta(&self, access: Access) -> Option<Value> {
        let options = match access {
            // A rule to ask outranks the user's rules to allow, and yields to those that deny.
            Access::Write => json!({"settings": {
                "permissions": {"ask": ["Bash"]},
                "sandbox": {"autoAllowBashIfSandboxed": false},
            }}),
            Access::ReadOnly => json!({
                "tools": ["Read", "Grep", "Glob"],
                "strictMcpConfig": true,
                "settingSources": ["user"],
            }),
        };
        (self.flavor() == Flavor::Claude).then(|| json!({"claudeCode": {"options": options}}))
    }
}

/// Makes Gemini ask about commands that look denied, even if its user has allowed them. The file
/// must outlive the process.
pub(super) fn add_gemini_policy(
    command: &mut Command,
    host: &Host,
    policy: &Policy,
) -> io::Result<NamedTempFile> {
    let rule = |tools: &str, decision: &str| {
        format!("[[rule]]\ntoolName = {tools}\ndecision = \"{decision}\"\npriority = 900\n")
    };
    let rules: String = match policy.access() {
        Access::ReadOnly => rule(r#"["run_shell_command", "write_file", "replace"]"#, "deny"),
        Access::Write => policy
            .denying_patterns()
            .map(|pattern| {
                let words = pattern.split(|c: char| !c.is_ascii_alphanumeric());
                let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
                rule("\"run_shell_command\"", "ask_user")
                    + &format!("argsPattern = '{}.*'\n", words.join(".*"))
            })
            .collect(),
    };
    let file = NamedTempFile::with_suffix_in(".toml", &host.scratch)?;
    std::fs::write(&file, rules)?;
    let path = file.path().display().to_string();
    command.args.extend(["--admin-policy".into(), path]);
    Ok(file)
}
