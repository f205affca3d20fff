//! Starting and steering a run that Cohort schedules.

use cohort_engine::{Plan, Request, Run, RunId, RunOptions, Source};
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
    next: String,
}

impl Position {
    /// Has `run` carried on, and says where it stood.
    async fn supervising(call: &Call, run: Run) -> Result<Self> {
        let next = call.next(&run)?;
        call.supervise(&run).await?;
        Ok(Self {
            state: run.state.name(),
            next,
            run_id: run.id,
        })
    }
}

impl Tool for RunStart {
    const NAME: &'static str = "run_start";
    const EFFECT: Effect = Effect::Runs;
    type Reply = Position;

    async fn run(self, call: &Call) -> Result<Position> {
        let source = match (self.plan, self.objective) {
            (Some(mut plan), objective) => {
                plan.objective = plan.objective.or(given(objective));
                Source::Plan(plan.into())
            }
            (None, Some(objective)) => Source::Objective(objective),
            (None, None) => Source::Submitted,
        };
        let options = RunOptions {
            yes: false,
            no_land: self.no_land,
        };
        let request = Request {
            source,
            options,
            may_be_a_repeat: true,
        };
        Position::supervising(call, call.engine().start(request).await?).await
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
        Position::supervising(call, run).await
    }
}
