//! Adds up a session's tokens and cost from what the agent reports.

use agent_client_protocol::v1::schema::{PromptResponse, UsageUpdate};
use cohort_worker::Usage;
use serde_json::Value;

use super::record::Record;

/// Counts one `session/prompt` request into a [`Record`].
///
/// Agents give exact tokens only at the end. Until then, the context size after one model call
/// counts as the input of the next, which is a lower bound that lets a token limit hold mid-turn.
pub(super) struct Meter {
    before: Usage,
    estimate: u64,
    context: u64,
    context_at_last_step: u64,
}

impl Meter {
    pub(super) fn new(record: &Record) -> Self {
        Self {
            before: record.usage,
            estimate: 0,
            context: 0,
            context_at_last_step: 0,
        }
    }

    pub(super) fn step(&mut self, record: &mut Record) {
        self.estimate = self.estimate.saturating_add(self.context_at_last_step);
        self.context_at_last_step = self.context;
        self.raise(record, self.estimate, 0);
    }

    pub(super) fn update(&mut self, record: &mut Record, update: &UsageUpdate) {
        self.context = update.used;
        // Agents report 0 for a model whose price they do not know.
        let cost = update.cost.as_ref();
        if let Some(cost) = cost.filter(|cost| cost.currency == "USD" && cost.amount > 0.0) {
            let counted = if cost.amount < record.reported_cost {
                0.0
            } else {
                record.reported_cost
            };
            record.usage.cost_usd =
                Some(record.usage.cost_usd.unwrap_or(0.0) + (cost.amount - counted));
            record.reported_cost = cost.amount;
        }
    }

    /// The schema calls these figures the session's, but every agent tested sends the turn's.
    pub(super) fn finish(&self, record: &mut Record, response: Option<&PromptResponse>) {
        let Some(usage) = response.and_then(|response| response.usage.as_ref()) else {
            return self.raise(record, self.estimate.max(self.context), 0);
        };
        // The total includes cached input, which `input_tokens` may not.
        let input = usage.total_tokens.saturating_sub(usage.output_tokens);
        self.raise(record, input.max(usage.input_tokens), usage.output_tokens);

        // Only this extension counts sub-agents.
        let meta = response.and_then(|response| response.meta.as_ref()?.get("quota"));
        let models = meta.and_then(|quota| quota["model_usage"].as_array());
        let sum = |field: &str| {
            let count = |model: &Value| model["token_count"][field].as_u64();
            models
                .into_iter()
                .flatten()
                .filter_map(count)
                .fold(0, u64::saturating_add)
        };
        let output = sum("outputTokens");
        self.raise(record, sum("totalTokens").saturating_sub(output), output);
    }

    fn raise(&self, record: &mut Record, input: u64, output: u64) {
        let total = Usage {
            input_tokens: self.before.input_tokens.saturating_add(input),
            output_tokens: self.before.output_tokens.saturating_add(output),
            cost_usd: None,
        };
        record.usage = record.usage.at_least(total);
    }
}
