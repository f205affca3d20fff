//! Plans that the host schedules by hand.

use cohort_engine::{Card, EngineError, Plan, PlanErrors, RunId, RunState};
use cohort_report::text::first_line;
use cohort_worker::TaskId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Call, Effect, Tool};
use crate::{
    arguments::Text,
    error::{Result, ToolError},
};

/// Put a plan on the board, to schedule by hand with next_batch or to hand over with run_start.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("required" = ["objective", "tasks"]))]
pub(super) struct PlanSubmit(Plan);

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Submitted {
    plan_id: String,
    task_count: usize,
    valid: bool,
    #[serde(flatten)]
    problems: PlanErrors,
    #[schemars(with = "String")]
    run_id: RunId,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    next: &'static str,
}

impl Tool for PlanSubmit {
    const NAME: &'static str = "plan_submit";
    const EFFECT: Effect = Effect::Records;
    type Reply = Submitted;

    async fn run(self, call: &Call) -> Result<Submitted> {
        let (task_count, plan) = (self.0.tasks.len(), self.0);
        if plan.objective.as_deref().and_then(first_line).is_none() {
            let problem = "`objective` is missing or empty";
            return Err(ToolError::invalid(Self::NAME, problem));
        }
        let run = match call.engine().manual().submit_plan(plan).await {
            Err(error @ EngineError::Plan(_)) => {
                return Err(ToolError::from(error).with(json!({"taskCount": task_count})));
            }
            submitted => submitted?,
        };
        Ok(Submitted {
            next: match run.state {
                RunState::AwaitingPlanApproval => {
                    "Show the plan to the user and call approve with gate \"plan\", then \
                     next_batch. Or call run_start, and Cohort does the scheduling."
                }
                _ => "Call next_batch. Or call run_start, and Cohort does the scheduling.",
            },
            plan_id: run.plan_id.unwrap_or_default(),
            task_count,
            valid: true,
            problems: PlanErrors::default(),
            run_id: run.id,
            notes: run.notes,
        })
    }
}

/// Record a change of plan after a failure, and add its tasks. Past the cap it stores nothing and
/// says to escalate to the user.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ReplanRecord {
    reason: Text<64>,
    #[schemars(with = "Vec<String>", length(min = 1))]
    affected_task_ids: Vec<TaskId>,
    #[serde(default)]
    new_tasks: Vec<Card>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Replanned {
    iteration: u32,
    cap_remaining: u32,
    escalate: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Vec<String>>")]
    new_task_ids: Option<Vec<TaskId>>,
}

impl Tool for ReplanRecord {
    const NAME: &'static str = "replan_record";
    const EFFECT: Effect = Effect::Records;
    type Reply = Replanned;

    async fn run(self, call: &Call) -> Result<Replanned> {
        if self.affected_task_ids.is_empty() {
            return Err(ToolError::invalid(
                Self::NAME,
                "`affectedTaskIds` must name a task",
            ));
        }
        let replan = call.engine().manual().record_replan(
            &self.reason,
            self.affected_task_ids,
            self.new_tasks,
        )?;
        Ok(Replanned {
            iteration: replan.iteration,
            cap_remaining: replan.cap_remaining,
            escalate: replan.escalate,
            new_task_ids: (!replan.escalate).then_some(replan.new_task_ids),
        })
    }
}
