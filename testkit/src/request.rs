//! A model call, with the provider's protocol taken off.

use serde_json::Value;

/// What an agent asked of the model.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Request {
    /// The system prompt, its parts joined by newlines.
    pub system: String,
    /// Every user message so far, oldest first, with any context that the agent added.
    pub user_messages: Vec<String>,
    /// The last user message, which began this turn.
    pub latest_user: String,
    /// The output of the tools called in this turn, oldest first.
    pub tool_results: Vec<String>,
    /// How many responses the model has given in this turn: 0 in the first call.
    pub step: usize,
    /// The model's name, without a provider.
    pub model: String,
    /// The agent's session, where a header names it.
    pub session: Option<String>,
    /// The API key that came with the call.
    pub api_key: Option<String>,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    /// The path of the URL.
    pub path: String,
    /// The body as it was sent.
    pub body: Value,
    answering: bool,
}

impl Request {
    /// Whether the system prompt or any user message contains `text`.
    pub fn mentions(&self, text: &str) -> bool {
        self.system.contains(text) || self.user_messages.iter().any(|it| it.contains(text))
    }

    /// Whether the tool `name` is on offer.
    pub fn offers(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool == name)
    }

    pub(crate) fn for_model(model: String) -> Self {
        Self {
            model,
            ..Self::default()
        }
    }

    pub(crate) fn push_system(&mut self, text: &str) {
        self.system.extend([text, "\n"]);
    }

    pub(crate) fn push_user(&mut self, text: String) {
        self.latest_user.clone_from(&text);
        self.user_messages.push(text);
        self.tool_results.clear();
        self.step = 0;
        self.answering = false;
    }

    /// Some protocols spread one response over several items, which count as one step.
    pub(crate) fn push_response(&mut self) {
        self.step += usize::from(!self.answering);
        self.answering = true;
    }

    pub(crate) fn push_tool_result(&mut self, text: String) {
        self.tool_results.push(text);
        self.answering = false;
    }
}
