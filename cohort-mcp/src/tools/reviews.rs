//! Verdicts from reviewers that the host runs.

use std::collections::BTreeMap;

use cohort_engine::{RunId, RunState};
use cohort_review::{Finding, Opinion, Review, ReviewerId, RollUp, Verdict};
use cohort_worker::TaskId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, Effect, Tool};
use crate::{
    arguments::{given, needed},
    bounds::{PAGE_BYTES, first_fitting, next_offset},
    error::Result,
};

/// Record a reviewer's verdict on a task's current commit, or get a task's verdicts. A revise or
/// a block stops the merge until the same reviewer passes.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ReviewVerdict {
    action: Action,
    #[schemars(with = "String")]
    task_id: TaskId,
    /// Any name. For get, it filters `verdicts`.
    reviewer_id: Option<ReviewerId>,
    /// For record.
    verdict: Option<Verdict>,
    /// At least one, unless the verdict is a pass.
    #[serde(default)]
    findings: Vec<Finding>,
    summary: Option<String>,
    /// For record: the commit that was read. The verdict is refused if there is a newer one.
    commit: Option<String>,
    /// For get. Default: the task's latest run.
    #[schemars(with = "Option<String>")]
    run_id: Option<RunId>,
    /// For get: the `nextOffset` of the page before.
    #[serde(default)]
    offset: u32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Record,
    Get,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Reviewed {
    #[serde(flatten)]
    recorded: Option<Recorded>,
    #[serde(flatten)]
    history: Option<History>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Recorded {
    #[schemars(with = "String")]
    task_id: TaskId,
    reviewer_id: ReviewerId,
    verdict: Verdict,
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    commit: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct History {
    verdicts: Vec<Review>,
    summary: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Summary {
    #[schemars(with = "String")]
    task_id: TaskId,
    worst: String,
    #[schemars(with = "BTreeMap<String, Verdict>")]
    by_reviewer: BTreeMap<ReviewerId, Verdict>,
    blocking: bool,
}

impl Tool for ReviewVerdict {
    const NAME: &'static str = "review_verdict";
    const EFFECT: Effect = Effect::Records;
    type Reply = Reviewed;

    async fn run(self, call: &Call) -> Result<Reviewed> {
        Ok(match self.action {
            Action::Record => Reviewed {
                recorded: Some(self.record(call).await?),
                history: None,
            },
            Action::Get => Reviewed {
                recorded: None,
                history: Some(self.get(call)?),
            },
        })
    }
}

impl ReviewVerdict {
    async fn record(self, call: &Call) -> Result<Recorded> {
        let engine = call.engine();
        let reviewer = needed(self.reviewer_id, "record", "reviewerId")?;
        let opinion = Opinion::new(
            needed(self.verdict, "record", "verdict")?,
            self.findings,
            self.summary,
        )?;
        let held = engine
            .run(None)
            .ok()
            .filter(|run| run.state == RunState::Held);
        let commit = given(self.commit);
        let (review, path) = engine
            .manual()
            .record_verdict(&self.task_id, reviewer, opinion, commit.as_deref())
            .await?;
        // A verdict can release the task that a run stopped for.
        if let Some(run) = held {
            call.supervise(&engine.run(Some(&run.id))?).await?;
        }
        Ok(Recorded {
            task_id: review.task_id,
            reviewer_id: review.reviewer_id,
            verdict: review.opinion.verdict(),
            path,
            commit: review.commit,
        })
    }

    fn get(self, call: &Call) -> Result<History> {
        let mut reviews = call
            .engine()
            .manual()
            .reviews(self.run_id.as_ref(), &self.task_id)?;
        let (roll_up, wanted) = (RollUp::of(&reviews), self.reviewer_id.as_ref());
        reviews.retain(|review| wanted.is_none_or(|id| *id == review.reviewer_id));
        let total = reviews.len();
        let verdicts = first_fitting(
            reviews.into_iter().rev().skip(self.offset as usize),
            PAGE_BYTES,
        );
        Ok(History {
            next_offset: next_offset(self.offset, verdicts.len(), total),
            verdicts,
            summary: Summary {
                task_id: self.task_id,
                worst: roll_up.worst.map_or("none".to_owned(), |it| it.to_string()),
                by_reviewer: roll_up.by_reviewer,
                blocking: roll_up.blocking,
            },
        })
    }
}
