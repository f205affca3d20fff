//! Batches of tasks, and suites run on request.

use std::num::NonZeroUsize;

use cohort_checks::SuiteResult;
use cohort_engine::{BatchId, Budget, Refusal, SuitePlace, Task, TaskMerge, TaskStatus};
use cohort_worker::{StateName, TaskId, WorkerId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Call, Effect, Tool};
use crate::{
    arguments::{Name, given},
    bounds::{PAGE_BYTES, size},
    error::{Result, ToolError, reason},
};

/// Every task that is handed out has to be in the reply.
const MAX_BATCH: usize = 64;

/// Hand out the submitted plan's tasks that are ready and whose files are free. It spawns nothing.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct NextBatch {
    /// Default: worker.maxConcurrent. A batch has 64 tasks at most.
    max_workers: Option<NonZeroUsize>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Selected {
    #[schemars(with = "Option<String>")]
    batch_id: Option<BatchId>,
    tasks: Vec<Map<String, Value>>,
    blocked: Vec<Blocked>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    budget: Option<Budget>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Blocked {
    #[schemars(with = "String")]
    task_id: TaskId,
    reason: String,
}

impl Tool for NextBatch {
    const NAME: &'static str = "next_batch";
    const EFFECT: Effect = Effect::Records;
    type Reply = Selected;

    async fn run(self, call: &Call) -> Result<Selected> {
        let configured = call.engine().config().orchestrator.worker.max_concurrent;
        let limit = self
            .max_workers
            .map_or(configured, NonZeroUsize::get)
            .min(MAX_BATCH);
        let selection = call.engine().manual().next_batch(Some(limit))?;
        let blocked = selection.blocked.into_iter();
        let mut reply = Selected {
            batch_id: selection.batch,
            tasks: selection.tasks.iter().map(card).collect(),
            blocked: blocked
                .map(|(task_id, reason)| Blocked { task_id, reason })
                .collect(),
            reason: selection.exhausted.map(|_| "budget hard cap"),
            budget: selection.exhausted,
            note: None,
        };
        // A host would pass a clipped prompt on as if it were whole, so long cards lose theirs.
        for index in (0..reply.tasks.len()).rev() {
            if size(&reply) > PAGE_BYTES {
                reply.tasks[index]
                    .retain(|key, _| ["id", "title", "status"].contains(&key.as_str()));
                reply.note = Some(
                    "Some cards are too long to show. Call spawn_worker with just their taskId, \
                     and it uses the whole card.",
                );
            }
        }
        Ok(reply)
    }
}

fn card(task: &Task) -> Map<String, Value> {
    let record = json!({
        "status": task.status(),
        "createdAt": task.created_at,
        "updatedAt": task.updated_at,
        "meta": {"batchId": task.batch},
    });
    [json!(task.card), record]
        .iter()
        .filter_map(Value::as_object)
        .flat_map(Map::clone)
        .collect()
}

/// Where each task of a batch stands. `allTerminal` means that each has had a worker and none is
/// busy.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct BatchStatus {
    #[schemars(with = "String")]
    batch_id: BatchId,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Progress {
    #[schemars(with = "String")]
    batch_id: BatchId,
    status: cohort_engine::BatchStatus,
    tasks: Vec<Member>,
    all_terminal: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    integration_branch: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Member {
    #[schemars(with = "String")]
    task_id: TaskId,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    worker_id: Option<WorkerId>,
    task_state: TaskStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    worker_state: Option<StateName>,
}

impl Member {
    fn is_at_rest(&self) -> bool {
        match self.worker_state {
            Some(state) => !state.is_busy(),
            None => self.task_state != TaskStatus::Assigned,
        }
    }
}

impl Tool for BatchStatus {
    const NAME: &'static str = "batch_status";
    const EFFECT: Effect = Effect::Reads;
    type Reply = Progress;

    async fn run(self, call: &Call) -> Result<Progress> {
        let (batch, status, members) = call.engine().manual().batch(&self.batch_id)?;
        let member = |(task, worker): cohort_engine::Member| Member {
            task_state: task.status(),
            task_id: task.card.id,
            worker_state: worker.as_ref().map(|worker| worker.state()),
            worker_id: worker.map(|worker| worker.id),
        };
        let tasks: Vec<_> = members.into_iter().map(member).collect();
        let run = call.engine().run(Some(&batch.run))?;
        Ok(Progress {
            batch_id: batch.id,
            status,
            all_terminal: tasks.iter().all(Member::is_at_rest),
            integration_branch: tasks
                .iter()
                .any(|task| task.task_state == TaskStatus::Done)
                .then(|| run.integration_branch()),
            tasks,
        })
    }
}

/// Merge a batch's verified workers onto the integration branch, which moves only if the checks
/// pass. To land it, call approve.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct IntegrateBatch {
    #[schemars(with = "String")]
    batch_id: BatchId,
    /// Default: checks.usage.regression.
    regression_suite: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Integrated {
    #[serde(skip_serializing_if = "Option::is_none")]
    integration_branch: Option<String>,
    merges: Vec<Merge>,
    #[schemars(with = "Vec<String>")]
    not_verified: Vec<TaskId>,
    regression_check: Option<SuiteResult>,
    note: &'static str,
    all_merged: bool,
    all_passed: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Merge {
    #[schemars(with = "String")]
    task_id: TaskId,
    source_branch: String,
    outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    merge_sha: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    conflict_files: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Merged,
    Conflict,
    Skipped,
}

impl From<TaskMerge> for Merge {
    fn from(TaskMerge { worker, outcome }: TaskMerge) -> Self {
        let refusal = outcome.as_ref().err();
        Self {
            source_branch: worker.ref_name(),
            task_id: worker.task,
            outcome: match refusal {
                None => Outcome::Merged,
                Some(Refusal::Conflict(_)) => Outcome::Conflict,
                Some(_) => Outcome::Skipped,
            },
            merge_sha: outcome.as_ref().ok().map(ToString::to_string),
            conflict_files: refusal
                .map(Refusal::conflict_files)
                .unwrap_or_default()
                .to_vec(),
            reason: refusal.map(reason),
        }
    }
}

impl Tool for IntegrateBatch {
    const NAME: &'static str = "integrate_batch";
    const EFFECT: Effect = Effect::Runs;
    type Reply = Integrated;

    async fn run(self, call: &Call) -> Result<Integrated> {
        let (manual, suite) = (call.engine().manual(), self.regression_suite.as_deref());
        let it = manual.integrate_batch(&self.batch_id, suite).await?;
        let (merges, all_merged, regression) = (it.merges, it.all_merged, it.regression);
        Ok(Integrated {
            integration_branch: (all_merged || merges.iter().any(|merge| merge.outcome.is_ok()))
                .then_some(it.branch),
            note: if all_merged {
                "The batch is on the integration branch. Call next_batch, or approve with gate \
                 \"landing\" to land it."
            } else if merges.iter().any(|merge| merge.outcome.is_err()) {
                "Some work was refused and is not on the integration branch. Each `reason` says \
                 why."
            } else {
                "Some tasks have no verified worker. Call verify_worker for them, then \
                 integrate_batch again."
            },
            merges: merges.into_iter().map(Merge::from).collect(),
            not_verified: it.not_verified,
            all_merged,
            all_passed: all_merged && regression.as_ref().is_none_or(|suite| suite.passed),
            regression_check: regression,
        })
    }
}

/// Run a named check suite in the project, or on a worker's files. It counts toward no gate.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct RunCheckSuite {
    suite_name: Name,
    #[schemars(with = "Option<String>")]
    worker_id: Option<WorkerId>,
    /// A folder in the project. Not with `workerId`.
    path: Option<String>,
}

impl Tool for RunCheckSuite {
    const NAME: &'static str = "run_check_suite";
    const EFFECT: Effect = Effect::Runs;
    type Reply = SuiteResult;

    async fn run(self, call: &Call) -> Result<SuiteResult> {
        let place = match (self.worker_id, given(self.path)) {
            (Some(_), Some(_)) => return Err(ToolError::new("give workerId or path, not both")),
            (Some(worker), None) => SuitePlace::Worker(worker),
            (None, path) => SuitePlace::Project(path.unwrap_or_default().into()),
        };
        let manual = call.engine().manual();
        Ok(manual.run_suite(&self.suite_name, &place).await?)
    }
}
