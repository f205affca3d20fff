//! Making a run, and giving it its plan.

use cohort_git::CommitId;
use serde_json::json;

use crate::{
    Engine, EngineError, Landed, Mode, Page, Plan, Result, Run, RunId, RunOptions, RunState,
    TaskStatus, gate::Rules, ids::digest, now_ms, store::Tx,
};

const MAX_OBJECTIVE_BYTES: usize = 1 << 20;
/// For this long after a run has landed, an identical request is taken for a repeat.
const REPEAT_WINDOW_MS: u64 = 120_000;

/// What to start a run from.
#[derive(Debug, Clone)]
pub enum Source {
    /// A plan, as from a plan file.
    Plan(Box<Plan>),
    /// An objective, for the planner to turn into a plan.
    Objective(String),
    /// The plan that [`Engine::submit_plan`] took.
    Submitted,
}

/// A request for an automatic run.
#[derive(Debug, Clone)]
pub struct Request {
    /// What to do.
    pub source: Source,
    /// How to treat the gates.
    pub options: RunOptions,
    /// Give the unfinished run of an identical request, if there is one, and start no second.
    pub may_be_a_repeat: bool,
}

impl Request {
    /// A request with both gates as configured.
    pub fn new(source: Source) -> Self {
        Self {
            source,
            options: RunOptions::default(),
            may_be_a_repeat: false,
        }
    }
}

impl Engine {
    /// Records a run and returns at once. [`supervise`](Self::supervise) then carries it out.
    pub async fn start(&self, request: Request) -> Result<Run> {
        self.require_outside_workspace()?;
        let config = self.reload_config()?;
        let plan = match request.source {
            Source::Submitted => return self.take_over(request.options),
            Source::Plan(plan) => self.checked(*plan, &Plan::default())?,
            Source::Objective(objective)
                if objective.trim().is_empty() || objective.len() > MAX_OBJECTIVE_BYTES =>
            {
                return Err(EngineError::Preflight(
                    "the objective must say what to achieve, in at most 1 MiB".to_owned(),
                ));
            }
            Source::Objective(objective) => Plan {
                objective: Some(self.hide_keys(&objective)),
                ..Plan::default()
            },
        };
        let head = self.repo().await?.head().await?;
        let fingerprint = digest(json!([&plan, request.options]).to_string());
        self.store()?.write(|tx| {
            if request.may_be_a_repeat
                && let Some(earlier) = tx.latest_run_for_request(&fingerprint)?
                && answers_a_repeat(&earlier, &head.commit.id)
            {
                return Ok(earlier);
            }
            let state = if plan.tasks.is_empty() {
                RunState::Planning
            } else {
                RunState::Preflight
            };
            let run = Run {
                options: request.options,
                request: Some(fingerprint),
                ..Run::new(tx.next_run_id()?, Mode::Automatic, state, head)
            };
            tx.insert_run(&run, &config.snapshot())?;
            adopt(tx, &run.id, &plan)
        })
    }

    /// Puts an edited plan in place of the one that waits for approval. It goes through preflight
    /// again.
    pub fn replace_plan(&self, id: &RunId, plan: Plan) -> Result<Run> {
        self.require_outside_workspace()?;
        let plan = self.checked(plan, &Plan::default())?;
        self.store()?.write(|tx| {
            let run = tx.run(id)?;
            if run.mode != Mode::Automatic
                || run.branch_at.is_some()
                || !matches!(
                    run.state,
                    RunState::AwaitingPlanApproval | RunState::Rejected(_)
                )
            {
                return Err(EngineError::NotNow(format!(
                    "the plan can be replaced only before work starts, and the run is {}",
                    run.state.name()
                )));
            }
            tx.clear_board(id)?;
            adopt(
                tx,
                id,
                &Plan {
                    objective: plan.objective.clone().or(run.objective),
                    ..plan
                },
            )?;
            tx.update_run(id, |run| {
                (run.state, run.passed_preflight) = (RunState::Preflight, false)
            })
        })
    }

    /// `plan` with keys hidden, if it is a valid addition to `board`.
    pub(crate) fn checked(&self, plan: Plan, board: &Plan) -> Result<Plan> {
        let rules = Rules::new((*self.config()).clone(), Plan::default())?;
        plan.validate(board, &rules.project_suites())?;
        let secrets = self.secrets();
        Ok(plan.map_text(|text| secrets.hide_keys(text))?)
    }

    /// Turns the manual run into an automatic one.
    fn take_over(&self, options: RunOptions) -> Result<Run> {
        self.store()?.write(|tx| {
            let latest = tx.runs(Page::first(1))?.pop();
            let was_taken_over = |run: &Run| run.mode == Mode::Automatic && run.request.is_none();
            if let Some(taken) = latest.filter(|run| was_taken_over(run) && !run.state.has_ended())
            {
                return Ok(taken);
            }
            let submitted = tx.latest_manual_run()?.filter(|run| run.plan_id.is_some());
            let run = submitted.ok_or_else(|| {
                EngineError::NotNow(
                    "no plan has been submitted. Give run_start a plan or an objective".to_owned(),
                )
            })?;
            for mut task in tx.live_tasks(&run.id)? {
                if let Some(worker) = &task.worker
                    && !tx.worker(worker)?.state.name().has_ended()
                {
                    return Err(EngineError::NotNow(format!(
                        "worker {worker} is still open. Merge or discard it with finalize_worker \
                         first"
                    )));
                }
                tx.set_status(&run.id, &mut task, TaskStatus::Pending, None)?;
            }
            tx.update_run(&run.id, |run| {
                (run.mode, run.state, run.options) = (Mode::Automatic, RunState::Preflight, options)
            })
        })
    }
}

/// With both gates open, a quick run may have landed before its caller tries again.
fn answers_a_repeat(earlier: &Run, head: &CommitId) -> bool {
    let is_fresh =
        |landed: &Landed| landed.commit == *head && now_ms() < landed.at + REPEAT_WINDOW_MS;
    !earlier.state.has_ended() || earlier.landed.as_ref().is_some_and(is_fresh)
}

/// Adds a checked plan to a run. Any approval of the run's plan so far no longer covers it.
pub(crate) fn adopt(tx: &Tx, id: &RunId, plan: &Plan) -> Result<Run> {
    tx.extend_board(id, plan)?;
    tx.update_run(id, |run| {
        run.objective = run.objective.take().or_else(|| {
            plan.objective
                .as_deref()
                .map(|objective| crate::text::head(objective, 2_000))
        });
        if !plan.tasks.is_empty() {
            run.plan_id =
                Some(digest(json!([&run.id, &run.plan_id, plan]).to_string())[..8].to_owned());
        }
    })
}
