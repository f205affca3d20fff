//! Adds up a session's tokens and cost from what the agent reports.

use std::{collections::HashSet, ops::Add};

use agent_client_protocol::v1::schema::UsageUpdate;
use cohort_worker::{Breakdown, Price, Usage};
use serde_json::Value;

use super::{claude::Prices, preset::Flavor, record::Record, session_log::SessionLog};
use crate::json::{items, text};

/// Anthropic's usual rates for cached input, as shares of the input price.
const CACHE_READ_RATE: f64 = 0.1;
const CACHE_WRITE_RATE: f64 = 1.25;

/// Counts one `session/prompt` request into a [`Record`].
///
/// Agents give exact tokens, and Claude its cost, only at the end. So that limits hold until then,
/// Claude's model calls are added up and priced here. For other agents the context size after one
/// call counts as the input of the next, which is a lower bound.
pub(super) struct Meter<'a> {
    prices: &'a Prices,
    log: Option<SessionLog>,
    before: Tokens,
    counted: Tokens,
    context: u64,
    context_at_last_step: u64,
    calls: HashSet<String>,
    /// The input and price of Claude's latest call, until the next context size shows its output.
    open_call: Option<(u64, Option<Price>)>,
}

#[derive(Clone, Copy, Default)]
struct Tokens {
    /// Cached input included.
    input: u64,
    output: u64,
    cache_read: u64,
    cache_write: u64,
}

impl<'a> Meter<'a> {
    pub(super) fn new(record: &mut Record, prices: &'a Prices, log: Option<SessionLog>) -> Self {
        // An estimate that a killed process left has come back in the session's earlier usage.
        record.breakdown.estimated_usd = 0.0;
        let before = Tokens {
            input: record.usage.input_tokens,
            output: record.usage.output_tokens,
            cache_read: record.breakdown.cache_read_tokens,
            cache_write: record.breakdown.cache_write_tokens,
        };
        Self {
            prices,
            log,
            before,
            counted: Tokens::default(),
            context: 0,
            context_at_last_step: 0,
            calls: HashSet::new(),
            open_call: None,
        }
    }

    pub(super) fn step(&mut self, record: &mut Record) {
        let input = std::mem::replace(&mut self.context_at_last_step, self.context);
        if self.calls.is_empty() && input > 0 {
            let cached = self.log.as_mut().and_then(SessionLog::latest_cache_read);
            let cache_read = cached.unwrap_or(0).min(input);
            self.add(
                record,
                Tokens {
                    input,
                    cache_read,
                    ..Tokens::default()
                },
                None,
            );
        }
    }

    /// Takes a message of Claude or of a sub-agent. Each of its blocks repeats it.
    pub(super) fn claude_call(&mut self, record: &mut Record, raw: &Value) {
        let message = &raw["message"];
        if !self.calls.insert(text(&message["id"]).into()) {
            return;
        }
        let count = |field: &str| message["usage"][field].as_u64().unwrap_or(0);
        let (cache_read, cache_write) = (
            count("cache_read_input_tokens"),
            count("cache_creation_input_tokens"),
        );
        let input = count("input_tokens")
            .saturating_add(cache_read)
            .saturating_add(cache_write);
        let call = Tokens {
            input,
            output: count("output_tokens"),
            cache_read,
            cache_write,
        };
        let price = self.prices.of(text(&message["model"]));
        self.add(record, call, price);
        if raw["parent_tool_use_id"].is_null() {
            self.open_call = Some((input.saturating_add(call.output), price));
        }
    }

    pub(super) fn update(&mut self, record: &mut Record, update: &UsageUpdate) {
        self.context = update.used;
        if let Some((counted, price)) = self.open_call.take() {
            let output = update.used.saturating_sub(counted);
            self.add(
                record,
                Tokens {
                    output,
                    ..Tokens::default()
                },
                price,
            );
        }
        let Some(cost) = update.cost.as_ref().filter(|cost| cost.currency == "USD") else {
            return;
        };
        record.breakdown.estimated_usd = 0.0;
        // Agents report 0 for a model whose price they do not know.
        if cost.amount > 0.0 {
            let counted = Some(record.reported_cost).filter(|it| *it <= cost.amount);
            *record.usage.cost_usd.get_or_insert(0.0) += cost.amount - counted.unwrap_or(0.0);
            record.reported_cost = cost.amount;
        }
    }

    /// The schema calls the result's figures the session's, but every agent tested sends the turn's.
    pub(super) fn finish(&mut self, record: &mut Record, flavor: Flavor, result: &Value) {
        // An agent that died has reported no cost, so the estimate stands.
        let estimate = std::mem::take(&mut record.breakdown.estimated_usd);
        if estimate > 0.0 {
            *record.usage.cost_usd.get_or_insert(0.0) += estimate;
        }
        let mut own = Tokens::reported(&result["usage"]);
        if flavor == Flavor::Gemini {
            // Its total leaves out thinking, which is billed as output.
            let thinking = result["usage"]["thoughtTokens"].as_u64().unwrap_or(0);
            own.output = own.output.saturating_add(thinking);
        }
        // Only this extension counts sub-agents.
        let models = items(&result["_meta"]["quota"]["model_usage"]).iter();
        let all = models.map(|model| Tokens::reported(&model["token_count"]));
        let at_least = Tokens {
            input: self.context,
            ..Tokens::default()
        };
        let at_least = result["usage"].is_null().then_some(at_least);
        for exact in [own, all.fold(Tokens::default(), Add::add)]
            .into_iter()
            .chain(at_least)
        {
            let output = self.counted.output.max(exact.output);
            if exact.input >= self.counted.input {
                self.counted = exact;
            }
            self.counted.output = output;
        }
        self.store(record);
    }

    fn add(&mut self, record: &mut Record, more: Tokens, price: Option<Price>) {
        self.counted = self.counted + more;
        record.breakdown.estimated_usd += price.map_or(0.0, |price| more.cost(price));
        self.store(record);
    }

    fn store(&self, record: &mut Record) {
        let total = self.before + self.counted;
        record.usage = Usage {
            input_tokens: total.input,
            output_tokens: total.output,
            ..record.usage
        };
        record.breakdown = Breakdown {
            cache_read_tokens: total.cache_read,
            cache_write_tokens: total.cache_write,
            ..record.breakdown
        };
    }
}

impl Tokens {
    fn reported(usage: &Value) -> Self {
        let count = |names: &[&str]| names.iter().find_map(|it| usage[it].as_u64()).unwrap_or(0);
        let output = count(&["outputTokens"]);
        Self {
            // The total includes cached input, which `inputTokens` may not.
            input: count(&["inputTokens"]).max(count(&["totalTokens"]).saturating_sub(output)),
            output,
            cache_read: count(&["cachedReadTokens", "cachedInputTokens"]),
            cache_write: count(&["cachedWriteTokens", "cacheWriteInputTokens"]),
        }
    }

    fn cost(self, price: Price) -> f64 {
        let input = self.input as f64
            + self.cache_read as f64 * (CACHE_READ_RATE - 1.0)
            + self.cache_write as f64 * (CACHE_WRITE_RATE - 1.0);
        (input * price.input + self.output as f64 * price.output) / 1e6
    }
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
        }
    }
}
