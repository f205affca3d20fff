//! The configuration that Cohort lays over the user's own.
//!
//! A server's environment is fixed, but OpenCode reads the files that it names again for each
//! instance. So what differs between turns, the persona and the shell, is put in two files just
//! before an instance loads.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use cohort_worker::{AgentDefinition, BackendError, Host, Price};
use serde_json::{Map, Value, json};

use super::CompatibleProvider;
use crate::{
    json::{self, members, merge},
    process::variable,
};

/// The name under which OpenCode knows a session's agent file.
pub(super) const PERSONA: &str = "cohort-persona";

/// The user's `OPENCODE_CONFIG` file may hold keys, so it passes through these and not the disk.
const USER_AGENTS: &str = "COHORT_OPENCODE_AGENTS";
const USER_MCP_SERVERS: &str = "COHORT_OPENCODE_MCP";
const USER_SETTINGS: &str = "COHORT_OPENCODE_SETTINGS";

/// The variables that configure a server whose own files are in `folder`.
pub(super) fn variables(
    host: &Host,
    providers: &[CompatibleProvider],
    folder: &Path,
) -> Result<BTreeMap<String, String>, BackendError> {
    let mut content = match variable(host, "OPENCODE_CONFIG_CONTENT") {
        Some(text) => parse_users(host, &text, "OPENCODE_CONFIG_CONTENT")?,
        None => json!({}),
    };
    let shell = format!("{{file:{}}}", shell_file(folder).display());
    let ours = json!({"snapshot": false, "autoupdate": false, "share": "disabled", "shell": shell});
    merge(&mut content, ours);
    for provider in providers.iter().filter(|it| it.key(host).is_some()) {
        merge(
            &mut content,
            json!({"provider": {&provider.id: describe(provider)}}),
        );
        if let Some(Value::Array(enabled)) = content.get_mut("enabled_providers") {
            enabled.push(provider.id.clone().into());
        }
    }
    let mut settings = users_file(host)?;
    let mut take = |key| {
        spliceable(
            &settings
                .as_object_mut()
                .and_then(|all| all.remove(key))
                .unwrap_or_default(),
        )
    };
    let variables = [
        ("OPENCODE_CONFIG_CONTENT", content.to_string()),
        (
            "OPENCODE_CONFIG",
            persona_file(folder).display().to_string(),
        ),
        (USER_AGENTS, take("agent")),
        (USER_MCP_SERVERS, take("mcp")),
        (USER_SETTINGS, spliceable(&settings)),
        // Both serve OpenCode's own screen, and hold an index of every file in every workspace.
        ("OPENCODE_DISABLE_FFF", "1".into()),
        ("OPENCODE_EXPERIMENTAL_DISABLE_FILEWATCHER", "1".into()),
    ];
    Ok(variables.map(|(name, value)| (name.into(), value)).into())
}

/// Sets the persona and shell of the next instance to load, and the MCP servers that it leaves off.
pub(super) fn stage(
    folder: &Path,
    agent: Option<&AgentDefinition>,
    shell: &Path,
    disabled: &[String],
) -> io::Result<()> {
    let persona = agent.map_or(Value::Null, |agent| json!({PERSONA: persona(agent)}));
    let disabled = disabled
        .iter()
        .map(|name| (name, json!({"enabled": false})));
    // OpenCode would replace these with a variable's value or a file's content, even in a prompt.
    let [persona, disabled] = [persona, disabled.collect()].map(|it| {
        spliceable(&it)
            .replace("{env:", r"\u007benv:")
            .replace("{file:", r"\u007bfile:")
    });
    let text = format!(
        r#"{{ {{env:{USER_SETTINGS}}} "agent": {{ {{env:{USER_AGENTS}}} {persona} }}, "mcp": {{ {{env:{USER_MCP_SERVERS}}} {disabled} }}, "$schema": "https://opencode.ai/config.json" }}"#
    );
    crate::atomic::write(&persona_file(folder), &text, 0o600)?;
    crate::atomic::write(&shell_file(folder), &shell.to_string_lossy(), 0o600)
}

fn persona(agent: &AgentDefinition) -> Value {
    let mut other = agent.other.clone();
    for own in ["name", "color", "hidden", "disable", "tools"] {
        other.remove(own);
    }
    let (top_p, variant) = (other.remove("top_p"), other.remove("variant"));
    // As in OpenCode's own agent files, any further key is an option for the provider.
    let mut options = other.remove("options").unwrap_or_default();
    merge(&mut options, other.into());
    without_nulls(json!({
        "mode": "primary",
        "prompt": Some(&agent.prompt).filter(|prompt| !prompt.is_empty()),
        "temperature": agent.temperature,
        "steps": agent.steps,
        "top_p": top_p,
        "variant": variant,
        "options": options,
    }))
}

fn describe(provider: &CompatibleProvider) -> Value {
    let models = provider.models.iter().map(|(name, model)| {
        // OpenCode takes cached tokens with no price for free.
        let cost = |Price { input, output }| {
            let cache_read = model.cache_read_price.unwrap_or(input);
            json!({"input": input, "output": output, "cache_read": cache_read, "cache_write": input})
        };
        let model = json!({
            // Without this, OpenCode drops an agent's temperature.
            "temperature": true,
            "cost": model.price.map(cost),
            "limit": model.limits.map(|it| json!({"context": it.context, "output": it.output})),
        });
        (name.clone(), without_nulls(model))
    });
    json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": {
            "baseURL": provider.base_url,
            "apiKey": format!("{{env:{}}}", provider.api_key_env),
        },
        "models": models.collect::<Map<_, _>>(),
    })
}

/// The file that the user's `OPENCODE_CONFIG` names, made independent of the folder that it is in.
fn users_file(host: &Host) -> Result<Value, BackendError> {
    let path = variable(host, "OPENCODE_CONFIG").and_then(|path| std::path::absolute(path).ok());
    let Some((text, path)) = path.and_then(|path| Some((fs::read_to_string(&path).ok()?, path)))
    else {
        return Ok(Value::Null);
    };
    let anchor = |name: &str| match name.starts_with("~/") {
        true => name.to_owned(),
        false => path.with_file_name("").join(name).display().to_string(),
    };
    let text = substitute(&text, "{file:", |name| format!("{{file:{}}}", anchor(name)));
    let mut config = parse_users(host, &text, &path.display().to_string())?;
    if let Some(Value::Array(plugins)) = config.get_mut("plugin") {
        for plugin in plugins {
            if let Some(name) = plugin.as_str().filter(|name| name.starts_with('.')) {
                *plugin = anchor(name).into();
            }
        }
    }
    Ok(config)
}

fn parse_users(host: &Host, text: &str, source: &str) -> Result<Value, BackendError> {
    let text = substitute(text, "{env:", |name| {
        variable(host, name).unwrap_or_default()
    });
    match json::parse(&text) {
        Some(config @ Value::Object(_)) => Ok(config),
        Some(Value::Null) => Ok(json!({})),
        _ => Err(BackendError::Unusable {
            cause: format!("{source} is not a JSON object"),
            fix: "Correct it; `opencode debug config` shows the details.".into(),
        }),
    }
}

/// Replaces each placeholder that starts with `opening` and ends with `}`.
fn substitute(text: &str, opening: &str, value: impl Fn(&str) -> String) -> String {
    let mut pieces = text.split(opening);
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |done, piece| match piece.split_once('}') {
        Some((name, rest)) => done + &value(name) + rest,
        None => done + opening + piece,
    })
}

/// An object's members, each with a comma after it, to go between another object's braces.
fn spliceable(object: &Value) -> String {
    let each = members(object).map(|(key, value)| format!("{}: {value},", json!(key)));
    each.collect()
}

fn without_nulls(mut object: Value) -> Value {
    if let Value::Object(members) = &mut object {
        members.retain(|_, value| !value.is_null());
    }
    object
}

fn persona_file(folder: &Path) -> PathBuf {
    folder.join("persona.json")
}

fn shell_file(folder: &Path) -> PathBuf {
    folder.join("shell.txt")
}
