//! The MCP hosts, and what each needs in its settings to start the server.

use std::{
    collections::BTreeSet,
    env,
    path::{Path, PathBuf},
};

use cohort_config::Config;
use serde_json::{Value, json};

use super::{
    files::Draft,
    syntax::{Settings, Syntax},
};
use crate::error::{CliError, Result};

const SERVER: &str = "cohort";
const PROGRAM: &str = "cohort-mcp";

/// Far above the default wait of `run_wait`, and enough for a check suite in a manual run.
const TIMEOUT_SECONDS: u32 = 600;

/// What agents log in with, and git signs with.
pub(super) const CREDENTIALS: [&str; 9] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
    "SSH_AUTH_SOCK",
];

/// Where agents and tools find their set-up. Without its base URL, a key would go to the wrong
/// place.
const LOCATIONS: [&str; 16] = [
    "AGENTIC_CONFIG_DIR",
    "ANTHROPIC_BASE_URL",
    "CARGO_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GOOGLE_GEMINI_BASE_URL",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "OPENAI_BASE_URL",
    "OPENCODE_CONFIG",
    "RUSTUP_HOME",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
];

/// What agents reach Bedrock and Vertex with.
const CLOUDS: [&str; 19] = [
    "ANTHROPIC_BEDROCK_BASE_URL",
    "ANTHROPIC_MODEL",
    "ANTHROPIC_VERTEX_BASE_URL",
    "ANTHROPIC_VERTEX_PROJECT_ID",
    "AWS_ACCESS_KEY_ID",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_CONFIG_FILE",
    "AWS_DEFAULT_REGION",
    "AWS_PROFILE",
    "AWS_REGION",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLOUD_ML_REGION",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_CLOUD_LOCATION",
    "GOOGLE_CLOUD_PROJECT",
    "GOOGLE_GENAI_USE_VERTEXAI",
];

/// A program in which a person works, and which can call Cohort's tools.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(crate) enum Host {
    Claude,
    Opencode,
    Codex,
    Cursor,
    Gemini,
}

/// How a host should start the server.
pub(super) struct Launch {
    pub(super) program: String,
    /// The names of the variables that the project's config reads.
    pub(super) variables: BTreeSet<String>,
}

impl Launch {
    pub(super) fn new(config: &Config) -> Self {
        let providers = config.providers.providers.values();
        let keys = providers.map(|provider| provider.api_key_env.clone());
        let expanded = config.secrets().into_iter().map(|(name, _)| name);
        // The TypeScript version installs a program of the same name.
        let is_ours = |path: PathBuf| !path.iter().any(|part| part == "node_modules");
        let is_on_path = which::which(PROGRAM).is_ok_and(|it| it.canonicalize().is_ok_and(is_ours));
        let beside_us = env::current_exe().map(|cohort| cohort.with_file_name(PROGRAM));
        Self {
            program: match beside_us {
                Ok(path) if !is_on_path && path.is_file() => path.display().to_string(),
                _ => PROGRAM.to_owned(),
            },
            variables: keys.chain(expanded).collect(),
        }
    }

    /// Whether the settings work on another machine too.
    pub(super) fn is_portable(&self) -> bool {
        self.program == PROGRAM
    }

    fn secrets(&self) -> BTreeSet<&str> {
        let own = self.variables.iter().map(String::as_str);
        own.chain(CREDENTIALS).collect()
    }
}

impl Host {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Opencode => "opencode",
            Self::Codex => "codex",
            Self::Cursor => "cursor",
            Self::Gemini => "gemini",
        }
    }

    pub(super) fn skill_path(self) -> &'static str {
        match self {
            Self::Claude => ".claude/skills/cohort/SKILL.md",
            Self::Cursor => ".cursor/skills/cohort/SKILL.md",
            Self::Opencode | Self::Codex | Self::Gemini => ".agents/skills/cohort/SKILL.md",
        }
    }

    /// What the person still has to do in the host.
    pub(super) fn next_step(self) -> &'static str {
        match self {
            Self::Claude => "Restart Claude Code here, and accept the cohort server when it asks.",
            Self::Opencode => "Restart OpenCode here.",
            Self::Codex => "Restart Codex here, and trust this project when it asks.",
            Self::Cursor => "Turn the cohort server on in Cursor's MCP settings.",
            Self::Gemini => "Restart Gemini CLI here, and trust this folder when it asks.",
        }
    }

    /// The files that it reads. The first is the one to create.
    fn settings_paths(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &[".mcp.json"],
            Self::Opencode => &[
                "opencode.json",
                "opencode.jsonc",
                ".opencode/opencode.json",
                ".opencode/opencode.jsonc",
            ],
            Self::Codex => &[".codex/config.toml"],
            Self::Cursor => &[".cursor/mcp.json"],
            Self::Gemini => &[".gemini/settings.json"],
        }
    }

    fn syntax(self) -> Syntax {
        match self {
            Self::Codex => Syntax::Toml,
            _ => Syntax::Json,
        }
    }

    fn servers_key(self) -> &'static str {
        match self {
            Self::Opencode => "mcp",
            Self::Codex => "mcp_servers",
            Self::Claude | Self::Cursor | Self::Gemini => "mcpServers",
        }
    }

    /// Whether the text of a settings file has an entry for Cohort.
    pub(super) fn is_registered_in(self, text: &str) -> bool {
        let has_entry = |settings: Settings| {
            let servers = settings.get(self.servers_key());
            servers.is_some_and(|servers| servers.get(SERVER).is_some())
        };
        self.syntax().read(text).is_ok_and(has_entry)
    }

    /// The host's settings file with the server in it.
    pub(super) fn register(self, project: &Path, launch: &Launch) -> Result<Draft> {
        let paths = self.settings_paths().iter();
        let files: Result<Vec<_>> = paths.map(|path| Draft::read(project, path)).collect();
        let mut file = files?
            .into_iter()
            .min_by_key(|file| (!self.is_registered_in(&file.text), file.is_new()))
            .expect("every host has a settings file");
        file.text = self.with_server(&file.text, launch).map_err(|cause| {
            CliError::rejected(format_args!(
                "cannot add the server to {}: {cause}. Correct the file, then run \
                 `cohort init --host {}`",
                file.name,
                self.name()
            ))
        })?;
        Ok(file)
    }

    fn with_server(self, text: &str, launch: &Launch) -> Result<String, String> {
        let mut settings = self.syntax().read(text)?;
        let entry = table(table(&mut settings, self.servers_key())?, SERVER)?;
        let is_remote = entry.contains_key("url") || entry.contains_key("httpUrl");
        if !is_remote {
            self.set_command(entry, &launch.program);
            self.complete(entry, launch)?;
        }
        self.syntax().rewrite(text, &settings)
    }

    /// Sets a command where there is none, or the TypeScript version's. Any other is the user's.
    fn set_command(self, entry: &mut Settings, program: &str) {
        let words = ["command", "args"]
            .into_iter()
            .flat_map(|key| match entry.get(key) {
                Some(Value::Array(words)) => words.clone(),
                word => Vec::from_iter(word.cloned()),
            });
        let words = Vec::from_iter(words);
        let Some(arguments) = arguments_if_replaceable(&words) else {
            return;
        };
        if self == Self::Opencode {
            entry.entry("type").or_insert(json!("local"));
            let command = [&[json!(program)], arguments].concat();
            entry.insert("command".into(), command.into());
        } else {
            entry.insert("command".into(), program.into());
            if let Some(old) = entry.get_mut("args") {
                *old = arguments.into();
            }
        }
    }

    /// Adds what the host would otherwise withhold or cut short.
    fn complete(self, entry: &mut Settings, launch: &Launch) -> Result<(), String> {
        match self {
            Self::Claude => {}
            Self::Opencode => {
                let timeout = json!(TIMEOUT_SECONDS * 1000);
                entry.entry("timeout").or_insert(timeout);
            }
            Self::Codex => {
                let timeout = json!(TIMEOUT_SECONDS);
                entry.entry("tool_timeout_sec").or_insert(timeout);
                let names = entry.entry("env_vars").or_insert(json!([]));
                let names = names.as_array_mut().ok_or("`env_vars` is not a list")?;
                for name in launch.secrets().into_iter().chain(LOCATIONS).chain(CLOUDS) {
                    if !names.iter().any(|it| it == name || it["name"] == name) {
                        names.push(name.into());
                    }
                }
            }
            Self::Cursor => {
                // The editor does not start its servers in the project.
                let project = table(entry, "env")?.entry("AGENTIC_PROJECT_DIR");
                project.or_insert(json!("${workspaceFolder}"));
            }
            Self::Gemini => {
                let timeout = json!(TIMEOUT_SECONDS * 1000);
                entry.entry("timeout").or_insert(timeout);
                let env = table(entry, "env")?;
                for name in launch.secrets() {
                    env.entry(name).or_insert(json!(format!("${name}")));
                }
            }
        }
        Ok(())
    }
}

/// The server's own arguments, if `command` is empty or runs the TypeScript version through npx.
fn arguments_if_replaceable(command: &[Value]) -> Option<&[Value]> {
    let Some(program) = command.first() else {
        return Some(&[]);
    };
    let is_package =
        |word: &Value| word.as_str().and_then(|it| it.split('@').next()) == Some(PROGRAM);
    let package = command.iter().position(is_package)?;
    Path::new(program.as_str()?)
        .ends_with("npx")
        .then(|| &command[package + 1..])
}

fn table<'a>(parent: &'a mut Settings, key: &str) -> Result<&'a mut Settings, String> {
    let value = parent.entry(key).or_insert(Value::Null);
    if value.is_null() {
        *value = json!({});
    }
    value
        .as_object_mut()
        .ok_or_else(|| format!("`{key}` does not hold keys and values"))
}
