//! Making an automatic run, and giving it its plan.

use std::collections::BTreeSet;

use cohort_config::Config;
use cohort_git::Head;
use cohort_model::{
    Card, Hint, Landed, Mode, Plan, Run, RunMove, RunOptions, TaskState, digest, text::list,
};
use serde_json::json;

use super::Engine;
use crate::{
    error::{Result, invalid, not_now},
    store::{Page, Tx},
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
    /// The instructions of one task, which need no planner and no approval.
    Task(String),
    /// The plan that [`Manual::submit_plan`](crate::Manual::submit_plan) took.
    Submitted,
}

/// A request for an automatic run.
#[derive(Debug, Clone)]
pub struct Request {
    /// What to do.
    pub source: Source,
    /// How to treat the approvals.
    pub options: RunOptions,
    /// Give the unfinished run of an identical request, if there is one, and start no second.
    pub may_be_a_repeat: bool,
}

impl Request {
    /// A request with both approvals as configured.
    pub fn new(source: Source) -> Self {
        let (options, may_be_a_repeat) = Default::default();
        Self {
            source,
            options,
            may_be_a_repeat,
        }
    }
}

impl Engine {
    /// Records a run and returns at once. [`supervise`](Self::supervise) then carries it out.
    pub async fn start(&self, request: Request) -> Result<Run> {
        let (project, options) = (self.for_a_person()?, request.options);
        let config = &project.reload()?.config;
        let skips_plan_gate = matches!(request.source, Source::Task(_));
        let plan = match request.source {
            Source::Submitted => {
                return project.store()?.write(|tx| {
                    let run = take_over(tx, options)?;
                    tx.set_config(&run.id, config, !run.passed_preflight && run.is_revisable())
                });
            }
            Source::Plan(plan) => project.vet(&plan, &Plan::default())?,
            Source::Objective(text) | Source::Task(text)
                if text.trim().is_empty() || text.len() > MAX_OBJECTIVE_BYTES =>
            {
                return Err(invalid(
                    "the objective must say what to achieve, in at most 1 MiB",
                ));
            }
            Source::Objective(text) => {
                self.require_visible(&text).await?;
                Plan {
                    objective: Some(self.hide_keys(&text)),
                    ..Plan::default()
                }
            }
            Source::Task(text) => {
                self.require_visible(&text).await?;
                let card = Card::titled("task".parse().expect("it is a well-formed id"), text);
                project.vet(
                    &Plan {
                        tasks: vec![card],
                        ..Plan::default()
                    },
                    &Plan::default(),
                )?
            }
        };
        let head = project.repo().await?.head().await?;
        let fingerprint = digest(json!([&plan, options]).to_string());
        project.store()?.write(|tx| {
            // With no approval to wait for, a quick run may have landed before its caller tries again.
            let is_fresh =
                |it: &Landed| it.commit == head.commit.id && tx.now < it.at + REPEAT_WINDOW_MS;
            if request.may_be_a_repeat
                && let Some(earlier) = tx.latest_run_for_request(&fingerprint)?
                && (!earlier.state.has_ended() || earlier.landed.as_ref().is_some_and(is_fresh))
            {
                return Ok(earlier);
            }
            new_run(tx, head, config, &plan, |run| {
                (run.options, run.request, run.skips_plan_gate) =
                    (options, Some(fingerprint), skips_plan_gate);
                run.objective = plan
                    .tasks
                    .first()
                    .filter(|_| skips_plan_gate)
                    .map(Card::subject);
            })
        })
    }

    /// Refuses an objective that names a file which no agent would see, before any is paid.
    async fn require_visible(&self, objective: &str) -> Result<()> {
        let repo = self.project.repo().await?;
        let words = objective.split(|c: char| c.is_whitespace() || "\"'`()[]<>,;:@".contains(c));
        let words = words.map(|word| {
            word.trim_start_matches("./")
                .trim_end_matches(['.', '!', '?'])
        });
        let words = words.filter(|word| word.contains(['.', '/']) && !word.contains(".."));
        let files =
            words.filter(|word| !word.starts_with('/') && self.project().join(word).is_file());
        let mut named = Vec::from_iter(BTreeSet::from_iter(
            files.map(|word| format!("{}{word}", repo.prefix())),
        ));
        if named.is_empty() {
            return Ok(());
        }
        let (tree, uncommitted) = (repo.head().await?.commit.tree, repo.uncommitted().await?);
        let tracked = repo.tracked(&tree, &named).await?;
        let is_uncommitted = |path: &String| {
            uncommitted
                .iter()
                .any(|it| it == path || it.ends_with('/') && path.starts_with(it))
        };
        named.retain(|path| !tracked.contains(path) && is_uncommitted(path));
        match named.is_empty() {
            true => Ok(()),
            false => Err(invalid(format!(
                "the objective names {}, which is not committed, so no agent would see it. Commit \
                 it, or give its text as the objective (`cohort run --file`)",
                list(named)
            ))),
        }
    }
}

/// Records an automatic run on `head`, as `adjust` leaves it.
pub(super) fn new_run(
    tx: &Tx,
    head: Head,
    config: &Config,
    plan: &Plan,
    adjust: impl FnOnce(&mut Run),
) -> Result<Run> {
    let (id, orchestrator) = (tx.next_run_id()?, &config.orchestrator);
    let mut run = Run::new(
        id,
        Mode::Automatic,
        head.branch,
        head.commit,
        orchestrator,
        tx.now,
    );
    adjust(&mut run);
    if !plan.tasks.is_empty() {
        run.apply(RunMove::Settle(cohort_model::RunState::Preflight))?;
    }
    tx.insert_run(&run, config)?;
    tx.add_plan(&run.id, plan)
}

/// Turns the manual run into an automatic one.
fn take_over(tx: &Tx, options: RunOptions) -> Result<Run> {
    let was_taken_over =
        |run: &Run| run.mode == Mode::Automatic && run.request.is_none() && !run.state.has_ended();
    if let Some(taken) = tx.runs(Page::first(1))?.pop().filter(was_taken_over) {
        return Ok(taken);
    }
    let submitted = tx.open_manual_run()?.filter(|run| run.plan_id.is_some());
    let id = submitted
        .ok_or(not_now("no plan has been submitted", Hint::SubmitPlan))?
        .id;
    for mut task in tx.live_tasks(&id)? {
        if let Some(worker) = &task.worker
            && !tx.worker(worker)?.state().has_ended()
        {
            return Err(not_now(
                format!("worker {worker} is still open"),
                Hint::FinalizeWorker,
            ));
        }
        tx.move_task(&id, &mut task, TaskState::Pending)?;
    }
    tx.update_run(&id, |run| run.options = options)?;
    tx.move_run(&id, RunMove::TakeOver)
}
