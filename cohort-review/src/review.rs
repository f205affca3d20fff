//! An opinion on record.

use cohort_worker::TaskId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Opinion, ReviewerId};

/// One reviewer's opinion of one task's commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    /// The task that was reviewed.
    #[schemars(with = "String")]
    pub task_id: TaskId,
    /// The reviewer who gave the opinion.
    pub reviewer_id: ReviewerId,
    /// The verdict and its findings.
    #[serde(flatten)]
    pub opinion: Opinion,
    /// The commit that was reviewed, unless the task had no work yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// When, in milliseconds since 1970.
    pub at: u64,
}
