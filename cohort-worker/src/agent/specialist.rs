//! The text of a generated agent file.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{AgentDefinition, AgentFileError, AgentMode, GENERATOR};
use crate::text;

/// What to put in a generated agent file.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Specialist {
    /// A lowercase letter, then up to 40 lowercase letters, digits or `-`.
    pub id: String,
    /// A job title, such as "Database specialist".
    pub role: String,
    /// When to use this agent.
    pub description: String,
    /// The body of the file.
    pub system_prompt: String,
    /// Where OpenCode offers it to a person.
    pub mode: AgentMode,
    /// The model to pin, as `provider/model`.
    pub model: Option<String>,
    /// The sampling temperature.
    pub temperature: Option<f64>,
    /// The most model calls that one turn may make.
    pub steps: Option<u32>,
    /// Tools or command patterns with their actions. The last match wins.
    pub permission: Vec<(String, PermissionAction)>,
}

/// What happens when an agent uses a tool or runs a command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PermissionAction {
    /// It goes ahead.
    Allow,
    /// It needs a person's consent.
    Ask,
    /// It is refused.
    Deny,
}

impl Specialist {
    pub(super) fn render(&self, denied: &[String]) -> Result<String, AgentFileError> {
        if !is_slug(&self.id) {
            return Err(AgentFileError::InvalidSpecialistId(text::head(
                &self.id, 80,
            )));
        }
        let own = self
            .permission
            .iter()
            .filter(|(key, _)| !denied.iter().any(|pattern| text::matches(pattern, key)))
            .map(|(key, action)| (key, *action));
        let floor = denied.iter().map(|key| (key, PermissionAction::Deny));
        let permission: Map<_, _> = own
            .chain(floor)
            .map(|(key, action)| (key.clone(), json!(action)))
            .collect();
        let keys: Map<String, Value> = [
            ("description", json!(self.description)),
            ("role", json!(self.role)),
            ("mode", json!(self.mode)),
            ("generatedBy", json!(GENERATOR)),
            ("model", json!(self.model)),
            ("temperature", json!(self.temperature)),
            ("permission", permission.into()),
            ("steps", json!(self.steps)),
        ]
        .into_iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key.to_owned(), value))
        .collect();
        let front_matter = serde_yaml::to_string(&keys)
            .map_err(|error| AgentFileError::invalid(&self.id, error.to_string()))?;
        let text = format!("---\n{front_matter}---\n\n{}\n", self.system_prompt.trim());
        // A file that cannot be read back could be neither used nor retired.
        AgentDefinition::parse(&self.id, &text)?;
        Ok(text)
    }
}

fn is_slug(id: &str) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    id.len() <= 41 && id.starts_with(|c: char| c.is_ascii_lowercase()) && id.chars().all(allowed)
}
