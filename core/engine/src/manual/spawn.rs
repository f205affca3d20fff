//! Starting a worker on request.

use cohort_git::Head;
use cohort_model::{
    Card, Gate, Hint, Mode, Obstacle, RunId, RunState, Task, TaskId, TaskState, Worker,
};
use cohort_worker::StateName;

use super::{
    Manual, close_if_idle,
    plans::{insert_run, is_idle},
};
use crate::{
    error::{EngineError, Result, not_now},
    layout::Pool,
    locks::{Guarded, Permit, RETRY, Urgency},
    pipeline::new_worker_lock,
    project::RunParts,
    store::Tx,
};

/// How many times [`RETRY`] a spawn waits for a permit that no worker is seen to need.
const PERMIT_TRIES: u32 = 100;

/// A request for a worker. Where the task is on the board, its card fills in the rest.
#[derive(Debug, Clone)]
pub struct Spawn {
    /// The task. It need not be in any plan.
    pub task_id: TaskId,
    /// The agent's instructions.
    pub prompt: String,
    /// The key under `routing` that picks its model.
    pub task_type: Option<String>,
    /// A model, in place of the routed one.
    pub model: Option<String>,
    /// A specialist.
    pub agent_id: Option<String>,
    /// The branch that a new run starts from, or that the open run started from.
    pub base_branch: Option<String>,
}

impl Manual<'_> {
    /// Starts a worker and returns once its turn is under way, in a task of this runtime.
    ///
    /// If it was admitted and then could not start, it is returned in the state that says why.
    pub async fn spawn_worker(self, spawn: Spawn) -> Result<Worker> {
        self.0.require_outside_workspace()?;
        let parts = self.parts(&self.run_for(&spawn).await?).await?;
        let (journal, limit) = (
            parts.journal.clone(),
            parts.config.orchestrator.worker.max_concurrent,
        );
        parts.locks.attend(journal.id())?;
        journal.store.fill_reserve();
        let (lock, permit) = (
            new_worker_lock(&journal.store, &parts.locks)?,
            permit(&parts, limit).await?,
        );
        let (id, prompt) = (lock.id.clone(), journal.secrets().hide_keys(&spawn.prompt));
        let admitted = journal.store.write(|tx| {
            let task = tx.find_task(journal.id(), &spawn.task_id)?;
            let task = task
                .unwrap_or_else(|| Task::new(Card::new(spawn.task_id.clone(), &prompt), tx.now));
            let old = task.card.clone();
            let card = Card {
                prompt,
                task_type: spawn.task_type.or(old.task_type.clone()),
                model: spawn.model.or(old.model.clone()),
                agent_id: spawn.agent_id.or(old.agent_id.clone()),
                ..old.clone()
            };
            if let Err(obstacle) = tx.admit(journal.id(), task, &id)? {
                if matches!(obstacle, Obstacle::Budget(_)) {
                    offer_again(tx, journal.id(), &old.id)?;
                }
                return Ok(Err(refusal(&old.id, obstacle)));
            }
            let full = format!("{limit} workers are already running (worker.maxConcurrent)");
            let permit = permit.ok_or(not_now(full, Hint::AwaitWorker))?;
            tx.update_worker(&id, |worker| {
                worker.card = Some(card).filter(|it| *it != old)
            })?;
            Ok(Ok(permit))
        });
        let permit = admitted
            .flatten()
            .inspect_err(|_| parts.locks.retire(Guarded::Worker(&id)))?;
        let mut changes = journal.store.changes();
        let mut turn = tokio::spawn(async move { parts.pipeline.drive(lock, Some(permit)).await });
        while journal.worker(&id)?.state() < StateName::Running {
            tokio::select! {
                _ = &mut turn => break,
                () = changes.next() => {}
            }
        }
        journal.worker(&id)
    }

    async fn run_for(self, spawn: &Spawn) -> Result<RunId> {
        let (repo, task) = (self.0.repo().await?, &spawn.task_id);
        let (open, store) = (self.open_run()?, self.0.store()?);
        let with_task = store.read(|tx| tx.latest_run_with_task(task))?;
        if let Some(run) =
            with_task.filter(|it| it.mode == Mode::Automatic && !it.state.has_ended())
        {
            let cause = format!(
                "task {task} belongs to {}, which starts its own workers",
                run.id
            );
            return Err(not_now(cause, Hint::FollowRun));
        }
        let own_branch = open.as_ref().map(|run| run.integration_branch());
        let asked = spawn
            .base_branch
            .as_ref()
            .filter(|name| Some(*name) != own_branch.as_ref());
        if let Some(run) = &open
            && !store.read(|tx| is_idle(tx, run))?
        {
            let Some(name) = asked.filter(|name| run.base_branch.as_ref() != Some(name)) else {
                return Ok(run.id.clone());
            };
            let base = run.base_branch.as_deref().unwrap_or("a detached HEAD");
            store.write(|tx| offer_again(tx, &run.id, task))?;
            let cause =
                format!("baseBranch {name} is not this run's base, which is {base}. Leave it out");
            return Err(not_now(cause, None));
        }
        let head = match asked {
            Some(name) => {
                let missing =
                    format!("baseBranch {name} is not a branch. Leave it out to start from HEAD");
                let commit = repo.branch(name).await?.ok_or(not_now(missing, None))?;
                Head {
                    branch: Some(name.clone()),
                    commit,
                }
            }
            None => repo.head().await?,
        };
        if open.is_none() {
            repo.inspect().await?;
        }
        let config = &self.0.reload()?.config;
        store.write(|tx| match tx.open_manual_run()? {
            Some(run) if !is_idle(tx, &run)? => Ok(run.id),
            // With nothing under way, the run moves up to where the user is now.
            Some(run) if !close_if_idle(tx, &run, false)? => {
                tx.set_config(&run.id, config, true)?;
                if (&run.base_branch, &run.tip) != (&head.branch, &head.commit) {
                    let Head { branch, commit } = head;
                    tx.update_run(&run.id, |it| {
                        (it.base_branch, it.base, it.tip) = (branch, commit.clone(), commit)
                    })?;
                }
                Ok(run.id)
            }
            _ => Ok(insert_run(tx, head, config, None)?.id),
        })
    }
}

/// A permit, unless `limit` workers are at work. A worker is seen to be done a moment before it
/// lets go of its permit, so that moment is waited out.
async fn permit(parts: &RunParts, limit: usize) -> Result<Option<Permit>> {
    let working = |tx: &Tx| {
        let is_working = |id| Ok(usize::from(tx.worker(id)?.state().is_working()));
        tx.busy_workers()?
            .iter()
            .map(is_working)
            .sum::<Result<usize>>()
    };
    for _ in 0..PERMIT_TRIES {
        let permit = parts.locks.permit(Pool::Agents, limit, Urgency::Normal);
        if let Ok(permit) = tokio::time::timeout(RETRY, permit).await {
            return permit.map(Some);
        }
        if parts.journal.store.read(working)? >= limit {
            break;
        }
    }
    Ok(None)
}

fn refusal(task: &TaskId, obstacle: Obstacle) -> EngineError {
    let hint = match obstacle {
        Obstacle::NotRunning(RunState::AwaitingPlanApproval) => {
            return EngineError::ApprovalNeeded(Gate::Plan);
        }
        Obstacle::Budget(budget) => return EngineError::Budget(budget),
        Obstacle::NotRunning(_) => Some(Hint::Resume),
        Obstacle::Taken(_) => Some(Hint::AwaitWorker),
        Obstacle::Dependencies(_) | Obstacle::Rival(_) => Some(Hint::Integrate),
        Obstacle::Over(_) => None,
    };
    not_now(format!("task {task} cannot start: {obstacle}"), hint)
}

/// Takes back a card that was handed out and could not be started.
fn offer_again(tx: &Tx, run: &RunId, id: &TaskId) -> Result<()> {
    let task = tx.find_task(run, id)?;
    let unstarted = task.filter(|it| it.state == TaskState::Assigned && it.worker.is_none());
    unstarted.map_or(Ok(()), |mut task| {
        tx.move_task(run, &mut task, TaskState::Pending)
    })
}
