//! Starting and steering a run that Cohort schedules.

use cohort_engine::{Card, Plan, Request, Run, RunId, RunOptions, Source};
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
    /// Make the objective one task, with no planner and no plan to approve.
    #[serde(default)]
    no_plan: bool,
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
            (None, Some(objective)) if self.no_plan => Source::Task(objective),
            _ if self.no_plan => {
                return Err(ToolError::new("noPlan takes an objective, and no plan"));
            }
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

/// Steer a run. pause, resume and cancel apply to all of it, and retry to its failed tasks. tell
/// gives `text` to a task's agent in any state (a hint, an answer, a change to work that is done),
/// or to the planner with no taskId. add makes the task taskId from `text`. drop takes a task out
/// with its dependents, even if done.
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
    /// For tell, add and drop.
    #[schemars(with = "Option<String>")]
    task_id: Option<TaskId>,
    /// The note for tell, or the prompt for add.
    #[serde(alias = "prompt")]
    text: Option<String>,
    /// For add: the tasks whose work it starts from.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    depends_on: Vec<TaskId>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Pause,
    Resume,
    Cancel,
    Retry,
    Tell,
    Add,
    Drop,
}

impl Tool for RunControl {
    const NAME: &'static str = "run_control";
    const EFFECT: Effect = Effect::Runs;
    type Reply = Position;

    async fn run(self, call: &Call) -> Result<Position> {
        use Action::*;
        let tasks = Vec::from_iter(self.task_ids.into_iter().chain(self.task_id));
        let (engine, text) = (call.engine(), given(self.text));
        if self.action != Add && !self.depends_on.is_empty() {
            return Err(ToolError::new("dependsOn is for add"));
        }
        let id = engine.run(self.run_id.as_ref())?.id;
        let run = match (self.action, tasks.as_slice(), text) {
            (Pause, [], None) => engine.pause(&id)?,
            (Resume, [], None) => engine.resume(&id, RunOptions::default()).await?,
            (Cancel, [], None) => engine.cancel(&id).await?,
            (Retry, _, None) => engine.retry(&id, &tasks).await?,
            (Tell, [] | [_], Some(text)) => engine.tell(&id, tasks.first(), &text).await?,
            (Add, [task], Some(text)) => {
                let card = Card {
                    depends_on: self.depends_on,
                    ..Card::titled(task.clone(), text)
                };
                engine.add_task(&id, card).await?
            }
            (Drop, [task], None) => engine.drop_task(&id, task).await?.0,
            (action, ..) => {
                return Err(ToolError::new(match action {
                    Tell => "tell takes text, and at most one taskId",
                    Add => "add takes one taskId, and the prompt as text",
                    Drop => "drop takes one taskId, and no text",
                    Retry => "retry takes no text. To give a hint, use tell",
                    Pause | Resume | Cancel => {
                        "taskIds is for retry, and this action applies to the whole run. To stop \
                         one task, use drop or call abort_worker"
                    }
                }));
            }
        };
        Position::supervising(call, run).await
    }
}
