//! Starting and steering a run that Cohort schedules.

use cohort_engine::{Mode, Plan, Request, Run, RunId, RunOptions, RunState, Source};
use cohort_worker::TaskId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, Effect, Tool};
use crate::{
    arguments::given,
    error::{Result, ToolError},
};

/// Have Cohort schedule, check, review and merge a plan. Give a plan, or an objective for its
/// planner, or neither to take over the plan of plan_submit. Returns at once; then call run_wait.
/// The run outlives this session, and repeating the call starts no second one.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct RunStart {
    plan: Option<Plan>,
    /// What to achieve.
    objective: Option<String>,
    /// Stop on the integration branch, and leave the user's branch alone.
    #[serde(default)]
    no_land: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Position {
    #[schemars(with = "String")]
    run_id: RunId,
    state: &'static str,
    next: &'static str,
}

impl From<Run> for Position {
    fn from(run: Run) -> Self {
        Self {
            state: run.state.name(),
            next: next_step(&run),
            run_id: run.id,
        }
    }
}

/// What the host should do about a run.
pub(super) fn next_step(run: &Run) -> &'static str {
    match run.state {
        RunState::Running if run.mode == Mode::Manual => {
            "You schedule this run: go on with next_batch and the worker tools, or call run_start \
             to hand it over."
        }
        RunState::Planning | RunState::Preflight | RunState::Running => "Call run_wait.",
        RunState::AwaitingPlanApproval => {
            "Show the user the plan from run_wait. If they agree, call approve with gate \"plan\"."
        }
        RunState::AwaitingLandingApproval => {
            "Show the user the changes from run_wait. If they agree, call approve with gate \
             \"landing\"."
        }
        RunState::Held => {
            "A task needs the user in person. Call approve with gate \"task\" to have them asked, \
             or have them run `cohort approve` at a terminal."
        }
        RunState::Paused => "To go on, call run_control with action \"resume\".",
        RunState::Rejected(_) | RunState::Parked(_) => {
            "Mend what run_wait gives as the reason, then call run_control with action \"resume\"."
        }
        RunState::Failed(_) => {
            "Tell the user what failed. run_control can retry failed tasks; approve with gate \
             \"landing\" lands those that are done."
        }
        RunState::Finished => {
            "The work is on the integration branch. To land it, call approve with gate \"landing\"."
        }
        RunState::Landed => "The work has landed. run_report has the details.",
        RunState::Cancelled => {
            "Nothing more will be merged. The work so far is kept under refs/cohort/."
        }
    }
}

impl Tool for RunStart {
    const NAME: &'static str = "run_start";
    const EFFECT: Effect = Effect::Runs;
    type Reply = Position;

    async fn run(self, call: &Call) -> Result<Position> {
        let source = match (self.plan, self.objective) {
            (Some(plan), objective) => Source::Plan(
                Plan {
                    objective: plan.objective.or(given(objective)),
                    ..plan
                }
                .into(),
            ),
            (None, Some(objective)) => Source::Objective(objective),
            (None, None) => Source::Submitted,
        };
        let options = RunOptions {
            yes: false,
            no_land: self.no_land,
        };
        let run = call
            .engine()
            .start(Request {
                source,
                options,
                may_be_a_repeat: true,
            })
            .await?;
        call.server.supervision.start(call.engine(), &run).await?;
        Ok(run.into())
    }
}

/// Pause, resume or cancel a run, or retry its failed tasks from what was kept of them.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct RunControl {
    action: Action,
    /// Default: the latest run.
    #[schemars(with = "Option<String>")]
    run_id: Option<RunId>,
    /// For retry. Default: every failed task.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    task_ids: Vec<TaskId>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Pause,
    Resume,
    Cancel,
    Retry,
}

impl Tool for RunControl {
    const NAME: &'static str = "run_control";
    const EFFECT: Effect = Effect::Runs;
    type Reply = Position;

    async fn run(self, call: &Call) -> Result<Position> {
        if self.action != Action::Retry && !self.task_ids.is_empty() {
            return Err(ToolError::new(
                "taskIds is for retry; the other actions apply to the whole run. To stop one task, \
                 call abort_worker",
            ));
        }
        let engine = call.engine();
        let id = engine.run(self.run_id.as_ref())?.id;
        let run = match self.action {
            Action::Pause => engine.pause(&id)?,
            Action::Resume => engine.resume(&id, RunOptions::default())?,
            Action::Cancel => engine.cancel(&id).await?,
            Action::Retry => engine.retry(&id, &self.task_ids)?,
        };
        call.server.supervision.start(engine, &run).await?;
        Ok(run.into())
    }
}
