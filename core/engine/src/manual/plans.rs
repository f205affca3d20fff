//! The open manual run, and the plans and replans that its caller makes.

use std::collections::HashSet;

use cohort_config::Config;
use cohort_git::Head;
use cohort_model::{Card, Event, Hint, Mode, Plan, Run, RunMove, TaskId, text};

use super::Manual;
use crate::{
    error::{Result, not_now},
    store::{About, EventFilter, Tx},
};

/// What became of a replan.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Replanned {
    /// Its number, counting from 1.
    pub iteration: u32,
    /// How many more the run may have.
    pub cap_remaining: u32,
    /// Whether it was past `replan.maxIterations`. Then nothing was stored, and a person decides.
    pub escalate: bool,
    /// The tasks that it added.
    pub new_task_ids: Vec<TaskId>,
}

impl Manual<'_> {
    pub(super) fn open_run(self) -> Result<Option<Run>> {
        let store = self.0.recovered_store()?;
        store.map_or(Ok(None), |store| store.read(|tx| tx.open_manual_run()))
    }

    /// A task's card in the open manual run, if that has one.
    pub fn card(self, id: &TaskId) -> Result<Option<Card>> {
        let Some(run) = self.open_run()? else {
            return Ok(None);
        };
        Ok(self
            .0
            .store()?
            .read(|tx| tx.find_task(&run.id, id))?
            .map(|task| task.card))
    }

    /// Puts a plan on the board of the manual run that it continues, or else of a fresh run.
    pub async fn submit_plan(self, plan: Plan) -> Result<Run> {
        self.0.require_outside_workspace()?;
        let config = &self.0.reload()?.config;
        let head = match self.0.repo().await {
            Ok(repo) => repo.head().await?,
            // Mistakes that need no board to find are reported even where there is no repository.
            Err(error) => return self.0.vet(&plan, &Plan::default()).and(Err(error)),
        };
        let (run, plan) = self.0.store()?.write(|tx| {
            let id = match tx.open_manual_run()? {
                Some(run)
                    if is_continued_by(tx, &run, &plan)? || self.is_in_use(tx, &run, &plan)? =>
                {
                    tx.set_config(&run.id, config, false)?.id
                }
                earlier => insert_run(tx, head, config, earlier)?.id,
            };
            let plan = self.0.vet(&plan, &tx.plan(&id)?)?;
            tx.add_plan(&id, &plan)?;
            Ok((tx.move_run(&id, RunMove::Resume)?, plan))
        })?;
        self.0
            .memory_writer(&self.0.journal(&run.id)?)
            .plan(&plan)?;
        Ok(run)
    }

    /// Whether a living server has tasks of `run` in hand, which a fresh run would hide from it.
    fn is_in_use(self, tx: &Tx, run: &Run, plan: &Plan) -> Result<bool> {
        // The ids of workers that were spawned with no plan are not taken, as far as a plan goes.
        for card in plan.tasks.iter().filter(|_| run.plan_id.is_none()) {
            if tx.find_task(&run.id, &card.id)?.is_some() {
                return Ok(false);
            }
        }
        Ok(!tx.live_tasks(&run.id)?.is_empty() && self.0.locks.is_attended(&run.id)?)
    }

    /// Adds tasks in answer to a failure, up to `replan.maxIterations` times in a run.
    pub fn record_replan(
        self,
        reason: &str,
        affected: Vec<TaskId>,
        tasks: Vec<Card>,
    ) -> Result<Replanned> {
        self.0.require_outside_workspace()?;
        let unplanned = || not_now("no plan has been submitted", Hint::SubmitPlan);
        let journal = self
            .0
            .journal(&self.open_run()?.ok_or_else(unplanned)?.id)?;
        self.refresh(journal.id())?;
        let (id, cap) = (
            journal.id(),
            self.0.settings().config.orchestrator.replan.max_iterations,
        );
        let new_task_ids = Vec::from_iter(tasks.iter().map(|card| card.id.clone()));
        let (iteration, event) = journal.store.write(|tx| {
            let iteration = tx.run(id)?.replans + 1;
            if iteration > cap {
                return Ok((iteration, None));
            }
            if !tasks.is_empty() {
                tx.extend_board(
                    id,
                    &self.0.vet(
                        &Plan {
                            tasks,
                            ..Plan::default()
                        },
                        &tx.plan(id)?,
                    )?,
                )?;
            }
            let event = Event::Replan {
                iteration,
                reason: text::head(&journal.secrets().hide_keys(reason), 4_000),
                affected_task_ids: affected,
                new_task_ids: new_task_ids.clone(),
            };
            tx.log(&About::run(id), &event)?;
            tx.update_run(id, |run| run.replans = iteration)?;
            Ok((iteration, Some(event)))
        })?;
        let memory = self.0.memory_writer(&journal);
        event
            .iter()
            .try_for_each(|event| memory.replan(event).and_then(|()| memory.board()))?;
        Ok(Replanned {
            iteration,
            cap_remaining: cap.saturating_sub(iteration),
            escalate: event.is_none(),
            new_task_ids: event.map_or(Vec::new(), |_| new_task_ids),
        })
    }
}

/// Starts a manual run in place of `earlier`.
pub(super) fn insert_run(
    tx: &Tx,
    head: Head,
    config: &Config,
    earlier: Option<Run>,
) -> Result<Run> {
    let mut run = Run::new(
        tx.next_run_id()?,
        Mode::Manual,
        head.branch,
        head.commit,
        &config.orchestrator,
        tx.now,
    );
    run.notes
        .extend(earlier.filter(Run::has_unlanded_work).map(|earlier| {
            format!(
                "this is a fresh run, without the work on {}, which Cohort has not landed. To land \
             that, call approve with runId {}",
                earlier.integration_branch(),
                earlier.id
            )
        }));
    tx.insert_run(&run, config).map(|()| run)
}

/// Whether a manual run has nothing under way, nothing to start and nothing to land.
pub(super) fn is_idle(tx: &Tx, run: &Run) -> Result<bool> {
    let counts = tx.task_counts(&run.id)?;
    Ok(!run.has_unlanded_work() && counts.pending + counts.active == 0)
}

/// After this long with nothing to do, a manual run ends.
const IDLE_LIMIT_MS: u64 = 8 * 60 * 60 * 1000;

/// Ends a manual run that has long been idle, so that later work has a ledger of its own. `at_once`
/// skips the wait if every task is done.
pub(crate) fn close_if_idle(tx: &Tx, run: &Run, at_once: bool) -> Result<bool> {
    let (last, counts) = (
        tx.events(&run.id, &EventFilter::All, None, 1)?.pop(),
        tx.task_counts(&run.id)?,
    );
    let is_quiet = at_once && counts.done == counts.total
        || last.is_none_or(|entry| entry.ts + IDLE_LIMIT_MS <= tx.now);
    // A blocked task is part of a plan that its caller has yet to finish.
    let is_over = is_quiet && is_idle(tx, run)? && counts.blocked == 0;
    Ok(is_over && tx.move_run(&run.id, RunMove::Close)?.state != run.state)
}

/// A plan continues a run if it builds on that run's tasks, or has the same unfinished objective.
fn is_continued_by(tx: &Tx, run: &Run, plan: &Plan) -> Result<bool> {
    let own: HashSet<_> = plan.tasks.iter().map(|card| &card.id).collect();
    for needed in plan.tasks.iter().flat_map(|card| &card.depends_on) {
        if !own.contains(needed) && tx.find_task(&run.id, needed)?.is_some() {
            return Ok(true);
        }
    }
    let counts = tx.task_counts(&run.id)?;
    let is_finished = counts.done == counts.total && !run.has_unlanded_work();
    Ok(!is_finished
        && run.plan_id.is_some()
        && tx.inputs(&run.id)?.plan.objective == plan.objective)
}
