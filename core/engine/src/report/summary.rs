//! The headline figures, in the shape that the `run_report` tool gives.

use std::collections::BTreeMap;

use cohort_worker::StateName;
use schemars::JsonSchema;
use serde::Serialize;

use super::Cost;
use crate::{Budget, Run, RunId, TaskCounts, Tier};

/// A run in figures.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// The run.
    #[schemars(with = "String")]
    pub run_id: RunId,
    /// What it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objective: Option<String>,
    tasks: TaskTotals,
    workers: WorkerTotals,
    cost: CostTotals,
    reviews: ReviewTotals,
    /// From its start until now, or until its last event if it is at rest.
    pub duration_ms: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
struct TaskTotals {
    total: usize,
    done: usize,
    failed: usize,
    /// Not started, or under way.
    pending: usize,
    blocked: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct WorkerTotals {
    total: u32,
    merged: u32,
    /// Failed, timed out, aborted, or refused by verification.
    failed: u32,
    by_state: BTreeMap<String, u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct CostTotals {
    /// The part of the cost that is known.
    committed_usd: f64,
    tier: Tier,
    /// Whether some work had no price, so that the true cost may be higher.
    incomplete: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
struct ReviewTotals {
    total: usize,
    /// Verdicts of `revise` or `block` that their reviewer has not withdrawn.
    blocking: usize,
}

impl Summary {
    pub(super) fn new(
        run: &Run,
        tasks: TaskCounts,
        workers: Vec<(StateName, u32)>,
        (budget, cost): (Budget, Cost),
        (verdicts, objections): (usize, usize),
        duration_ms: u64,
    ) -> Self {
        use StateName::{Aborted, Failed, Merged, Timeout, VerificationFailed};
        let count = |states: &[StateName]| {
            let among = workers.iter().filter(|(state, _)| states.contains(state));
            among.map(|(_, count)| count).sum()
        };
        Self {
            run_id: run.id.clone(),
            objective: run.objective.clone(),
            tasks: TaskTotals {
                total: tasks.total,
                done: tasks.done,
                failed: tasks.failed,
                pending: tasks.pending + tasks.active,
                blocked: tasks.blocked,
            },
            workers: WorkerTotals {
                total: workers.iter().map(|(_, count)| count).sum(),
                merged: count(&[Merged]),
                failed: count(&[Failed, Timeout, Aborted, VerificationFailed]),
                by_state: workers
                    .iter()
                    .map(|(state, count)| (state.to_string(), *count))
                    .collect(),
            },
            cost: CostTotals {
                committed_usd: budget.committed_usd,
                tier: budget.tier,
                incomplete: cost.is_incomplete(),
            },
            reviews: ReviewTotals {
                total: verdicts,
                blocking: objections,
            },
            duration_ms,
        }
    }
}
