//! Plans and replans that the caller makes.

use cohort_worker::TaskId;

use super::open_run;
use crate::{
    Card, Engine, Event, Mode, Plan, Result, Run, RunState,
    auto::adopt,
    store::{About, Tx},
    text,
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

impl Engine {
    /// Puts a plan on the board of the manual run that it continues, or else of a fresh run.
    pub async fn submit_plan(&self, plan: Plan) -> Result<Run> {
        self.require_outside_workspace()?;
        let config = self.reload_config()?;
        // Mistakes that need no board to find are reported even where there is no repository.
        let head = self.repo().await.cloned();
        let head = match head {
            Ok(repo) => repo.head().await?,
            Err(error) => return self.checked(plan, &Plan::default()).and(Err(error)),
        };
        let (run, plan) = self.store()?.write(|tx| {
            let run = match tx.latest_manual_run()? {
                Some(run)
                    if is_continued_by(tx, &run, &plan)? || self.is_in_use(tx, &run, &plan)? =>
                {
                    run
                }
                earlier => {
                    let mut run =
                        Run::new(tx.next_run_id()?, Mode::Manual, RunState::Running, head);
                    run.notes.extend(
                        earlier
                            .filter(Run::has_unlanded_work)
                            .as_ref()
                            .map(left_behind),
                    );
                    tx.insert_run(&run, &config.snapshot())?;
                    run
                }
            };
            let plan = self.checked(plan, &tx.plan(&run.id)?)?;
            let is_gated = self.awaits_plan_approval(&adopt(tx, &run.id, &plan)?);
            let run = tx.update_run(&run.id, |run| {
                run.state = if is_gated {
                    RunState::AwaitingPlanApproval
                } else {
                    RunState::Running
                }
            })?;
            Ok((run, plan))
        })?;
        self.remember_plan(&run.id, &plan)?;
        Ok(run)
    }

    /// Whether a living server has tasks of `run` in hand, which a fresh run would hide from it.
    fn is_in_use(&self, tx: &Tx, run: &Run, plan: &Plan) -> Result<bool> {
        // The ids of workers that were spawned with no plan are not taken, as far as a plan goes.
        if run.plan_id.is_none() {
            for card in &plan.tasks {
                if tx.find_task(&run.id, &card.id)?.is_some() {
                    return Ok(false);
                }
            }
        }
        Ok(!tx.live_claims(&run.id)?.is_empty() && self.0.locks.is_attended(&run.id)?)
    }

    /// Adds tasks in answer to a failure, up to `replan.maxIterations` times in a run.
    pub fn record_replan(
        &self,
        reason: &str,
        affected: Vec<TaskId>,
        new_tasks: Vec<Card>,
    ) -> Result<Replanned> {
        self.require_outside_workspace()?;
        let cap = self.config().orchestrator.replan.max_iterations;
        let reason = text::head(&self.hide_keys(reason), 4_000);
        let new_task_ids: Vec<_> = new_tasks.iter().map(|card| card.id.clone()).collect();
        let (run, event) = self.store()?.write(|tx| {
            let run = open_run(tx)?;
            if run.replans >= cap {
                return Ok((run, None));
            }
            if !new_tasks.is_empty() {
                tx.extend_board(
                    &run.id,
                    &self.checked(
                        Plan {
                            tasks: new_tasks,
                            ..Plan::default()
                        },
                        &tx.plan(&run.id)?,
                    )?,
                )?;
            }
            let event = Event::Replan {
                iteration: run.replans + 1,
                reason,
                affected_task_ids: affected,
                new_task_ids: new_task_ids.clone(),
            };
            tx.log(About::run(&run.id), &event)?;
            tx.update_run(&run.id, |run| run.replans += 1)?;
            Ok((run, Some(event)))
        })?;
        let iteration = run.replans + 1;
        let Some(event) = event else {
            return Ok(Replanned {
                iteration,
                cap_remaining: 0,
                escalate: true,
                new_task_ids: Vec::new(),
            });
        };
        self.remember_replan(&event)?;
        self.remember_board(&run.id)?;
        Ok(Replanned {
            iteration,
            cap_remaining: cap - iteration,
            escalate: false,
            new_task_ids,
        })
    }
}

fn left_behind(earlier: &Run) -> String {
    format!(
        "this is a fresh run, without the work on {}, which Cohort has not landed. To land that, \
         call approve with runId {}",
        earlier.integration_branch(),
        earlier.id
    )
}

/// A plan continues a run if it builds on that run's tasks, or has the same unfinished objective.
fn is_continued_by(tx: &Tx, run: &Run, plan: &Plan) -> Result<bool> {
    let own: std::collections::HashSet<_> = plan.tasks.iter().map(|card| &card.id).collect();
    for dependency in plan
        .tasks
        .iter()
        .flat_map(|card| &card.depends_on)
        .filter(|id| !own.contains(id))
    {
        if tx.find_task(&run.id, dependency)?.is_some() {
            return Ok(true);
        }
    }
    let counts = tx.task_counts(&run.id)?;
    let is_finished = counts.done == counts.total && !run.has_unlanded_work();
    Ok(!is_finished
        && run.plan_id.is_some()
        && tx.run_inputs(&run.id)?.1.objective == plan.objective)
}
