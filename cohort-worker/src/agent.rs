//! Markdown agent files.

/// A persona for an agent, as an agent file defines it.
#[derive(Debug, Clone, PartialEq)]
pub struct AgentDefinition {
    /// The file's name without `.md`.
    pub id: String,
    /// The system prompt.
    pub prompt: String,
    /// The model that the file asks for.
    pub model: Option<String>,
}
