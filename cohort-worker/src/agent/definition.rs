//! Reads the text of an agent file.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::{
    AgentFileError, GENERATOR, MAX_FILE_BYTES, PermissionAction, expansion::parse_bounded,
};

const MAX_FRONT_MATTER_BYTES: usize = 32 << 10;
/// The YAML parser's time grows with the square of their nesting, which it checks only afterwards.
const MAX_BRACKETS: usize = 1_000;

/// A persona for an agent, as an agent file defines it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct AgentDefinition {
    /// The file's name without `.md`.
    pub id: String,
    /// The system prompt.
    pub prompt: String,
    /// The model that the file asks for.
    pub model: Option<String>,
    /// When to use this agent.
    pub description: Option<String>,
    /// A job title, such as "Database specialist".
    pub role: Option<String>,
    /// Where OpenCode offers it to a person.
    pub mode: Option<AgentMode>,
    /// The sampling temperature.
    pub temperature: Option<f64>,
    /// The most model calls that one turn may make.
    pub steps: Option<u32>,
    /// Rules in the file's order, of which the last match wins. A key is a tool or a command
    /// pattern. A value is `allow`, `ask` or `deny`, or a map from patterns to those.
    pub permission: Map<String, Value>,
    /// Whether [`AgentFiles::generate`](crate::AgentFiles::generate) wrote the file.
    pub generated: bool,
    /// The remaining keys of the front matter, such as `top_p`, for the backend to use.
    pub other: Map<String, Value>,
}

/// Where OpenCode offers an agent to a person.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentMode {
    /// As a helper of another agent.
    #[default]
    Subagent,
    /// As the agent of a conversation.
    Primary,
    /// As either.
    All,
}

impl AgentDefinition {
    /// Reads a file of up to 1 MiB, whose front matter is optional and has up to 32 KiB.
    pub fn parse(id: &str, text: &str) -> Result<Self, AgentFileError> {
        if text.len() > MAX_FILE_BYTES {
            return Err(AgentFileError::too_large(id));
        }
        let text = text
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        Self::read(id, &text).map_err(|problem| AgentFileError::invalid(id, problem))
    }

    fn read(id: &str, text: &str) -> Result<Self, String> {
        let (front_matter, body) = split(text)?;
        let mut keys = read_front_matter(front_matter)?;
        keys.retain(|_, value| !value.is_null());
        let older_steps = take(&mut keys, "maxSteps")?;
        let steps: Option<std::num::NonZeroU32> = take(&mut keys, "steps")?.or(older_steps);
        let prompt_key: Option<String> = take(&mut keys, "prompt")?;
        Ok(Self {
            id: id.to_owned(),
            prompt: match body.trim() {
                "" => prompt_key.unwrap_or_default(),
                body => body.to_owned(),
            },
            model: take(&mut keys, "model")?,
            description: take(&mut keys, "description")?,
            role: take(&mut keys, "role")?,
            mode: take(&mut keys, "mode")?,
            temperature: take(&mut keys, "temperature")?,
            steps: steps.map(u32::from),
            permission: read_permission(keys.shift_remove("permission"))?,
            generated: keys
                .shift_remove("generatedBy")
                .is_some_and(|by| by == GENERATOR),
            other: keys,
        })
    }
}

/// Splits off the front matter with its opening line, so that errors give the file's line numbers.
fn split(text: &str) -> Result<(&str, &str), String> {
    let start = text.len() - text.trim_start().len();
    let mut lines = text[start..].split_inclusive('\n');
    let is_fence = |line: &str| line.trim_end() == "---";
    let Some(opening) = lines.next().filter(|line| is_fence(line)) else {
        return Ok(("", text));
    };
    let mut end = start + opening.len();
    for line in lines {
        if is_fence(line) {
            return Ok((&text[..end], &text[end + line.len()..]));
        }
        end += line.len();
    }
    Err("its front matter never ends; close it with a line of `---`".into())
}

fn read_front_matter(yaml: &str) -> Result<Map<String, Value>, String> {
    if yaml.len() > MAX_FRONT_MATTER_BYTES {
        return Err("its front matter is larger than 32 KiB; move long text below it".into());
    }
    if yaml.matches(['[', '{']).count() > MAX_BRACKETS {
        return Err(
            "its front matter has more than 1,000 brackets; move long text below it".into(),
        );
    }
    let not_yaml = |error: serde_yaml::Error| format!("its front matter is not YAML: {error}");
    let mut value = parse_bounded(yaml)
        .or_else(|error| parse_bounded(&quote_prose(yaml)).map_err(|_| error))
        .map_err(not_yaml)?;
    value.apply_merge().map_err(not_yaml)?;
    match serde_json::to_value(value) {
        Ok(Value::Object(keys)) => Ok(keys),
        Ok(Value::Null) => Ok(Map::new()),
        _ => Err("its front matter must be lines of `key: value`".into()),
    }
}

/// Quotes prose such as `description: Use when: x`, which YAML refuses and OpenCode accepts.
fn quote_prose(yaml: &str) -> String {
    let quoted = yaml.lines().map(|line| match line.split_once(": ") {
        Some((key @ ("description" | "role"), prose))
            if !prose.trim_start().starts_with(['"', '\'', '|', '>'])
                && (prose.contains(": ") || prose.ends_with(':')) =>
        {
            format!("{key}: {}\n", Value::from(prose.trim()))
        }
        _ => format!("{line}\n"),
    });
    quoted.collect()
}

fn take<T: DeserializeOwned>(
    keys: &mut Map<String, Value>,
    key: &str,
) -> Result<Option<T>, String> {
    keys.shift_remove(key)
        .map(|value| serde_json::from_value(value).map_err(|error| format!("`{key}`: {error}")))
        .transpose()
}

fn read_permission(value: Option<Value>) -> Result<Map<String, Value>, String> {
    let mut rules = match value {
        None => Map::new(),
        Some(Value::Object(rules)) => rules,
        Some(action) => Map::from_iter([("*".to_owned(), action)]),
    };
    rules.retain(|_, rule| !rule.is_null());
    let is_action = |value: &Value| PermissionAction::deserialize(value).is_ok();
    let wrong = rules.iter().find(|(_, rule)| match rule {
        Value::Object(patterns) => !patterns.values().all(is_action),
        action => !is_action(action),
    });
    match wrong {
        Some((key, _)) => Err(format!(
            "`permission.{key}` must be allow, ask or deny, or a map from patterns to those"
        )),
        None => Ok(rules),
    }
}
