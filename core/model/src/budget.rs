//! What a run has spent, and what that allows.

use std::fmt;

use cohort_config::Budget as Caps;
use cohort_worker::{Role, TaskId, Usage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a manual worker counts as until its cost is known or its turn ends.
pub const RESERVATION_USD: f64 = 0.5;
const NANOS_PER_USD: f64 = 1e9;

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
}

/// A sum of charges. It displays as `$1.20`, `unknown` or `$1.20 + unknown`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spend {
    /// Whole units, so that sums are exact in any order.
    nano_usd: u64,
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
        let tokens = charge.usage.tokens();
        match charge.usage.cost_usd {
            Some(cost) => Self {
                nano_usd: (cost * NANOS_PER_USD).round() as u64,
                tokens,
                ..Self::default()
            },
            None => Self {
                nano_usd: 0,
                tokens,
                unpriced_tokens: tokens,
                unpriced_charges: 1,
            },
        }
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
            tokens: field(|spend| spend.tokens),
            unpriced_tokens: field(|spend| spend.unpriced_tokens),
            unpriced_charges: field(|spend| spend.unpriced_charges),
        }
    }

    /// Why no agent may go on, if none may.
    pub fn exhaustion(&self, caps: &Caps) -> Option<String> {
        let (what, key) = if self.known_usd() >= caps.hard_cap_usd {
            (
                format!("{self} of ${:.2} spent", caps.hard_cap_usd),
                "hardCapUsd",
            )
        } else if self.unpriced_tokens >= caps.max_tokens {
            (
                format!(
                    "{} of {} tokens without a price used",
                    self.unpriced_tokens, caps.max_tokens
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
        formatter.pad(&format!("${cost:.digits$}{rest}"))
    }
}

impl Budget {
    /// How close `spend` is to `caps`, with this many turns whose cost is not known yet.
    pub fn new(spend: &Spend, reservations: u32, caps: &Caps) -> Self {
        let (committed_usd, reserved_usd) =
            (spend.known_usd(), f64::from(reservations) * RESERVATION_USD);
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
