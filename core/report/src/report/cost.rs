//! What a run has cost, by task and by model.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
};

use cohort_model::{Charge, Records, Spend, TaskId, Tier};
use serde::{Serialize, Serializer};

/// A sum that reads as unknown, in text and in JSON, where work had no price.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cost(pub Spend);

/// A run's costs, and its caps.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Costs {
    /// Workers, reviewers and the planner together.
    pub total: Cost,
    /// The cap that has been reached, if any.
    pub tier: Tier,
    /// Where new turns move to the small model.
    pub soft_cap_usd: f64,
    /// Where agents stop.
    pub hard_cap_usd: f64,
    /// Where work that has no price stops.
    pub max_tokens: u64,
    /// The dearest first.
    pub by_model: Vec<ModelCost>,
}

/// What one model was used for in one role.
#[derive(Debug, Clone, Serialize)]
pub struct ModelCost {
    /// The backend's name.
    pub backend: String,
    /// The model, if known.
    pub model: Option<String>,
    /// `worker`, `reviewer` or `planner`.
    pub role: &'static str,
    /// What that cost.
    pub cost: Cost,
}

impl ModelCost {
    /// The heads of the columns that [`cells`](Self::cells) fills.
    pub const COLUMNS: [&str; 5] = ["Model", "Backend", "Role", "Tokens", "Cost"];

    /// Its row of the table of costs.
    pub fn cells(&self) -> [String; 5] {
        let tokens = (self.cost.0.tokens > 0).then(|| self.cost.0.tokens.to_string());
        let [model, tokens] =
            [self.model.clone(), tokens].map(|it| it.unwrap_or("not reported".to_owned()));
        [
            model,
            self.backend.clone(),
            self.role.to_owned(),
            tokens,
            self.cost.to_string(),
        ]
    }
}

impl Cost {
    /// Work that has left no charge yet has an unknown cost, not none.
    pub(super) fn of(spend: Option<Spend>, has_worked: bool) -> Self {
        let mut uncharged = Spend::default();
        uncharged.unpriced_charges = has_worked.into();
        Self(spend.unwrap_or(uncharged))
    }

    /// Whether some work had no price, so that the true cost may be higher.
    pub fn is_incomplete(&self) -> bool {
        self.0.is_incomplete()
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Serialize for Cost {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::json!({
            "usd": self.0.cost_usd(),
            "incomplete": self.is_incomplete(),
            "tokens": self.0.tokens,
        })
        .serialize(serializer)
    }
}

impl Costs {
    pub(super) fn new(records: &Records, has_worked: bool) -> Self {
        let (charges, caps) = (&records.charges, &records.run.caps);
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for charge in charges {
            let key = (&charge.backend, &charge.model, charge.role.as_str());
            groups.entry(key).or_default().push(charge);
        }
        let mut by_model: Vec<_> = groups
            .into_iter()
            .map(|((backend, model, role), charges)| ModelCost {
                backend: backend.clone(),
                model: model.clone(),
                role,
                cost: Cost(charges.into_iter().sum()),
            })
            .collect();
        by_model.sort_by(|a, b| b.cost.0.known_usd().total_cmp(&a.cost.0.known_usd()));
        let total = (!charges.is_empty()).then(|| charges.iter().sum());
        Self {
            total: Cost::of(total, has_worked),
            tier: records.budget.tier,
            soft_cap_usd: caps.soft_cap_usd,
            hard_cap_usd: caps.hard_cap_usd,
            max_tokens: caps.max_tokens,
            by_model,
        }
    }
}

pub(super) fn by_task(charges: &[Charge]) -> HashMap<&TaskId, Spend> {
    let mut sums = HashMap::<_, Spend>::new();
    for charge in charges {
        if let Some(task) = &charge.task {
            let sum = sums.entry(task).or_default();
            *sum = sum.replacing(Spend::default(), Spend::of(charge));
        }
    }
    sums
}
