//! The headline figures, in the shape that the `run_report` tool gives.

use std::collections::BTreeMap;

use cohort_model::{Records, RunId, Tier};
use cohort_review::Verdict;
use cohort_worker::StateName;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Cost, TaskReport};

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
    /// From its start until now, or until its last event if it is at rest, less its halts.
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

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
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
        records: &Records,
        reports: &[TaskReport],
        cost: Cost,
        duration_ms: u64,
    ) -> Self {
        use StateName::{Aborted, Failed, Merged, Timeout, VerificationFailed};
        let (run, tasks, mut workers) =
            (&records.run, records.status.counts, WorkerTotals::default());
        for state in records.workers.iter().map(|worker| worker.state()) {
            workers.total += 1;
            workers.merged += u32::from(state == Merged);
            workers.failed += u32::from(matches!(
                state,
                Failed | Timeout | Aborted | VerificationFailed
            ));
            *workers.by_state.entry(state.to_string()).or_default() += 1;
        }
        let standing = reports.iter().flat_map(TaskReport::standing_reviews);
        let objections = standing.filter(|review| review.opinion.verdict() != Verdict::Pass);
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
            workers,
            cost: CostTotals {
                committed_usd: records.budget.committed_usd,
                tier: records.budget.tier,
                incomplete: cost.is_incomplete(),
            },
            reviews: ReviewTotals {
                total: reports.iter().map(|task| task.reviews.len()).sum(),
                blocking: objections.count(),
            },
            duration_ms,
        }
    }
}
