//! What a run has spent, and what that allows.

use std::fmt;

use cohort_config::Budget as Caps;
use cohort_worker::{Breakdown, Role, TaskId, Usage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a manual worker counts as until its cost is known or its turn ends.
pub const RESERVATION_USD: f64 = 0.5;
const NANOS_PER_USD: f64 = 1e9;
/// A cached token costs providers about a tenth of another, and counts so toward the token limit.
const CACHE_READS_PER_TOKEN: u64 = 10;

/// What one session used of one model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Charge {
    /// The task that it was for. A planner has none.
    pub task: Option<TaskId>,
    /// The agent's job.
    pub role: Role,
    /// The backend.
    pub backend: String,
    /// The model, if known.
    pub model: Option<String>,
    /// The tokens and the cost, as reported or from configured prices.
    pub usage: Usage,
    /// How much of that was cached, or is an estimate.
    #[serde(default)]
    pub breakdown: Breakdown,
    /// Whether a subscription covers it, so that its cost is only a list price.
    #[serde(default)]
    pub is_subscription: bool,
}

/// A sum of charges. It displays as `$1.20`, `unknown`, `$1.20 + unknown` or
/// `$1.20 (list price)`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Spend {
    /// Whole units, so that sums are exact in any order.
    nano_usd: u64,
    /// The part of the cost that a subscription covers.
    covered_nano_usd: u64,
    /// The tokens that have a list price, and that a subscription covers.
    covered_tokens: u64,
    /// What cache reads take off the tokens that count toward the limit.
    cache_discount: u64,
    /// All tokens.
    pub tokens: u64,
    /// The tokens that have no price.
    pub unpriced_tokens: u64,
    /// How many charges have no price.
    pub unpriced_charges: u64,
}

/// How close a run is to its caps.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Budget {
    /// The cap that has been reached, if any.
    pub tier: Tier,
    /// The known cost so far.
    pub committed_usd: f64,
    /// Set aside for workers whose cost is not known yet.
    pub reserved_usd: f64,
}

/// Which cap a run has reached.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    /// Neither.
    #[default]
    Ok,
    /// The soft cap: new turns use the small model, where one is configured.
    Soft,
    /// The hard cap: no agent starts.
    Hard,
}

impl Spend {
    /// One charge as a sum.
    pub fn of(charge: &Charge) -> Self {
        let (tokens, cost) = (charge.usage.tokens(), charge.usage.cost_usd);
        let nano_usd = (cost.unwrap_or(0.0) * NANOS_PER_USD).round() as u64;
        let cached = charge
            .breakdown
            .cache_read_tokens
            .min(charge.usage.input_tokens);
        let (is_unpriced, is_covered) = (cost.is_none(), cost.is_some() && charge.is_subscription);
        let only_if = |applies, amount| if applies { amount } else { 0 };
        Self {
            nano_usd,
            covered_nano_usd: only_if(is_covered, nano_usd),
            covered_tokens: only_if(is_covered, tokens),
            cache_discount: only_if(
                is_covered || is_unpriced,
                cached - cached / CACHE_READS_PER_TOKEN,
            ),
            tokens,
            unpriced_tokens: only_if(is_unpriced, tokens),
            unpriced_charges: is_unpriced.into(),
        }
    }

    /// What counts toward the dollar caps: the known cost that no subscription covers.
    pub fn billed_usd(&self) -> f64 {
        self.nano_usd.saturating_sub(self.covered_nano_usd) as f64 / NANOS_PER_USD
    }

    /// What counts toward the token limit: the work that the dollar caps do not see.
    pub fn limited_tokens(&self) -> u64 {
        let tokens = self.unpriced_tokens.saturating_add(self.covered_tokens);
        tokens.saturating_sub(self.cache_discount)
    }

    /// Whether a subscription covers some work that has a list price.
    pub fn has_list_prices(&self) -> bool {
        self.covered_tokens > 0 || self.covered_nano_usd > 0
    }

    /// The part of the cost that is known.
    pub fn known_usd(&self) -> f64 {
        self.nano_usd as f64 / NANOS_PER_USD
    }

    /// The known cost, or `None` where that would read as $0 for work that has no price.
    pub fn cost_usd(&self) -> Option<f64> {
        (self.nano_usd > 0 || self.unpriced_charges == 0).then(|| self.known_usd())
    }

    /// Whether some work had no price, so that the true cost may be higher.
    pub fn is_incomplete(&self) -> bool {
        self.unpriced_charges > 0
    }

    /// This sum, with one of its parts exchanged for another.
    pub fn replacing(self, old: Self, new: Self) -> Self {
        let field = |get: fn(&Self) -> u64| {
            get(&self)
                .saturating_sub(get(&old))
                .saturating_add(get(&new))
        };
        Self {
            nano_usd: field(|spend| spend.nano_usd),
            covered_nano_usd: field(|spend| spend.covered_nano_usd),
            covered_tokens: field(|spend| spend.covered_tokens),
            cache_discount: field(|spend| spend.cache_discount),
            tokens: field(|spend| spend.tokens),
            unpriced_tokens: field(|spend| spend.unpriced_tokens),
            unpriced_charges: field(|spend| spend.unpriced_charges),
        }
    }

    /// Why no agent may go on, if none may.
    pub fn exhaustion(&self, caps: &Caps) -> Option<String> {
        let (what, key) = if self.billed_usd() >= caps.hard_cap_usd {
            (
                format!("{self} of ${:.2} spent", caps.hard_cap_usd),
                "hardCapUsd",
            )
        } else if self.limited_tokens() >= caps.max_tokens {
            let kind = if self.has_list_prices() {
                "on a subscription or without a price"
            } else {
                "without a price"
            };
            (
                format!(
                    "{} of {} tokens {kind} used",
                    self.limited_tokens(),
                    caps.max_tokens
                ),
                "maxTokens",
            )
        } else {
            return None;
        };
        Some(format!(
            "budget hard cap reached: {what}. Raise budget.{key} in \
             .cohort/config/orchestrator.yaml to go on"
        ))
    }
}

impl<'a> std::iter::Sum<&'a Charge> for Spend {
    fn sum<I: Iterator<Item = &'a Charge>>(charges: I) -> Self {
        charges.fold(Self::default(), |sum, charge| {
            sum.replacing(Self::default(), Self::of(charge))
        })
    }
}

impl fmt::Display for Spend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(cost) = self.cost_usd() else {
            return formatter.pad("unknown");
        };
        let digits = if cost > 0.0 && cost < 0.01 { 4 } else { 2 };
        let rest = if self.is_incomplete() {
            " + unknown"
        } else {
            ""
        };
        let covered = match self.covered_nano_usd {
            0 => String::new(),
            all if all == self.nano_usd => " (list price)".to_owned(),
            _ => format!(" (${:.2} billed)", self.billed_usd()),
        };
        formatter.pad(&format!("${cost:.digits$}{covered}{rest}"))
    }
}

impl Budget {
    /// How close `spend` is to `caps`, with this many turns whose cost is not known yet.
    pub fn new(spend: &Spend, reservations: u32, caps: &Caps) -> Self {
        let (committed_usd, reserved_usd) = (
            spend.billed_usd(),
            f64::from(reservations) * RESERVATION_USD,
        );
        let tier = match committed_usd + reserved_usd {
            total if total >= caps.hard_cap_usd || spend.exhaustion(caps).is_some() => Tier::Hard,
            total if total >= caps.soft_cap_usd => Tier::Soft,
            _ => Tier::Ok,
        };
        Self {
            tier,
            committed_usd,
            reserved_usd,
        }
    }
}
