//! Claude Code's set-up: its provider, its tools and its prices.

use std::{collections::BTreeMap, path::Path};

use cohort_worker::{Access, Command, Price};
use serde_json::{Value, json};

use super::policy::Policy;
use crate::json::{self, items, members, text};

/// The starts of the variables that choose a provider and log in to it.
#[rustfmt::skip]
const PROVIDER_VARIABLES: &[&str] = &[
    "ANTHROPIC_", "AWS_", "CLAUDE_CODE_SKIP_", "CLAUDE_CODE_USE_", "CLOUD_ML_", "GOOGLE_", "VERTEX_",
];
const CREDENTIAL_HELPERS: [&str; 3] = ["apiKeyHelper", "awsAuthRefresh", "awsCredentialExport"];
/// For a model whose price Claude Code does not state.
const GUESSED_PRICE: Price = Price {
    input: 5.0,
    output: 25.0,
};

/// The provider that the settings in the user's checkout name. Read-only agents load no project
/// settings, which can hold hooks, and no workspace has the untracked local ones.
#[derive(Default)]
pub(super) struct ProjectProvider {
    env: BTreeMap<String, String>,
    helpers: serde_json::Map<String, Value>,
}

impl ProjectProvider {
    pub(super) fn read(project: &Path) -> Self {
        let settings = json::merged(
            project,
            &[".claude/settings.json", ".claude/settings.local.json"],
        );
        let env = members(&settings["env"])
            .filter(|(name, _)| PROVIDER_VARIABLES.iter().any(|it| name.starts_with(it)))
            .map(|(name, value)| {
                (
                    name.clone(),
                    value.as_str().map_or(value.to_string(), Into::into),
                )
            });
        let helpers =
            members(&settings).filter(|(key, _)| CREDENTIAL_HELPERS.contains(&key.as_str()));
        Self {
            env: env.collect(),
            helpers: helpers
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect(),
        }
    }

    pub(super) fn has_helper(&self) -> bool {
        !self.helpers.is_empty()
    }

    pub(super) fn configure(self, command: &mut Command) {
        command.env.extend(self.env);
        // A turn could otherwise end while a command that it waits for still runs.
        command
            .env
            .insert("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS".into(), "1".into());
    }

    /// The `_meta` of a request that opens a session.
    pub(super) fn session_meta(self, policy: &Policy) -> Value {
        let servers = policy
            .mcp_servers()
            .iter()
            .map(|name| json!({"serverName": name}));
        let mut options = match policy.access() {
            // A rule to ask outranks the user's rules to allow, and yields to those that deny.
            Access::Write => json!({"settings": {
                "permissions": {"ask": ["Bash", "mcp__*"]},
                "sandbox": {"autoAllowBashIfSandboxed": false},
                "allowedMcpServers": Value::from_iter(servers),
            }}),
            Access::ReadOnly => json!({
                "tools": ["Read", "Grep", "Glob"],
                "settingSources": ["user"],
            }),
        };
        if !policy.is_confined() {
            options["settings"]["sandbox"]["allowUnsandboxedCommands"] = false.into();
        }
        options["strictMcpConfig"] = policy.mcp_servers().is_empty().into();
        json::merge(&mut options, json!({"settings": self.helpers}));
        // Only the raw messages give each model call's tokens while the turn runs.
        json!({"claudeCode": {"options": options, "emitRawSDKMessages": [{"type": "assistant"}]}})
    }
}

/// List prices by model family, as Claude Code's choice of models describes them.
#[derive(Debug, Clone, Default)]
pub(super) struct Prices(Vec<(String, Price)>);

impl Prices {
    /// Reads descriptions such as `Sonnet · $2/$10 per Mtok`.
    pub(super) fn from_option(models: &Value) -> Self {
        let price = |model: &Value| {
            let (_, rest) = text(&model["description"]).split_once('$')?;
            let (input, output) = rest.split_once(" per Mtok")?.0.split_once("/$")?;
            let price = Price {
                input: input.parse().ok()?,
                output: output.parse().ok()?,
            };
            Some((text(&model["value"]).to_owned(), price))
        };
        Self(items(&models["options"]).iter().filter_map(price).collect())
    }

    /// `None` for another vendor's model behind a gateway.
    pub(super) fn of(&self, model: &str) -> Option<Price> {
        let listed = self.0.iter().find(|(family, _)| model.contains(family));
        let guess = model.contains("claude").then_some(GUESSED_PRICE);
        listed.map(|(_, price)| *price).or(guess)
    }
}
