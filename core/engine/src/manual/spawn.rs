//! Starting a worker on request.

use cohort_git::Head;
use cohort_worker::{StateName, TaskId, WorkerId};
use tokio::sync::oneshot;

use crate::{
    Budget, Card, Engine, EngineError, Gate, Mode, Page, Result, Run, RunId, RunState, Task,
    TaskStatus, Tier, Worker,
    budget::RESERVATION_USD,
    claims::Claims,
    context::Context,
    ids::random_id,
    layout::Pool,
    locks::{Guarded, Lock, RETRY, Seat, Urgency},
    store::Tx,
    text::list,
};

/// How many times [`RETRY`] a spawn waits for a seat that no worker is seen to need.
const SEAT_TRIES: u32 = 100;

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

impl Engine {
    /// Starts a worker and returns once its turn is under way, in a task of this runtime.
    ///
    /// If it was admitted and then could not start, it is returned in the state that says why.
    pub async fn spawn_worker(&self, spawn: Spawn) -> Result<Worker> {
        self.require_outside_workspace()?;
        self.recover()?;
        let with_task = self
            .store()?
            .read(|tx| tx.latest_run_with_task(&spawn.task_id))?;
        if let Some(run) =
            with_task.filter(|run| run.mode == Mode::Automatic && !run.state.has_ended())
        {
            return Err(EngineError::NotNow(format!(
                "task {} belongs to {}, which starts its own workers. Follow it with run_wait, or \
                 cancel it with run_control",
                spawn.task_id, run.id
            )));
        }
        let context = self.context(&self.run_for_spawn(&spawn).await?).await?;
        self.0.locks.attend(&context.id)?;
        let (id, limit): (WorkerId, _) = (
            random_id(),
            self.config().orchestrator.worker.max_concurrent,
        );
        let lock = self.0.locks.take(Guarded::Worker(&id)).await?;
        let seat = context.seat_unless_full(limit).await?;
        let admitted = context.store.write(|tx| {
            let worker = context.admit(tx, id.clone(), &spawn)?;
            let full = || {
                EngineError::NotNow(format!(
                    "{limit} workers are already running (worker.maxConcurrent). Wait for one to \
                     finish"
                ))
            };
            tx.insert_worker(&worker)
                .and_then(|()| seat.ok_or_else(full))
        });
        let seat = admitted
            .inspect_err(|_| self.0.locks.retire(Guarded::Worker(&id)))
            .or_else(|error| {
                if matches!(error, EngineError::Budget(_)) {
                    context
                        .store
                        .write(|tx| offer_again(tx, &context.id, &spawn.task_id))?;
                }
                Err(error)
            })?;
        let (begun, has_begun) = oneshot::channel();
        let worker = id.clone();
        tokio::spawn(async move { context.take_turn(&worker, lock, Some(seat), begun).await });
        let _ = has_begun.await;
        self.worker(&id)
    }

    async fn run_for_spawn(&self, spawn: &Spawn) -> Result<RunId> {
        let (repo, store) = (self.repo().await?, self.store()?);
        let open = store.read(|tx| tx.latest_manual_run())?;
        let is_idle = |tx: &Tx, run: &Run| {
            Ok::<_, EngineError>(
                !run.has_unlanded_work()
                    && !tx.has_pending_tasks(&run.id)?
                    && tx.live_claims(&run.id)?.is_empty(),
            )
        };
        let asked = spawn.base_branch.as_ref().filter(|name| {
            open.as_ref()
                .is_none_or(|run| **name != run.integration_branch())
        });
        if let Some(run) = &open
            && !store.read(|tx| is_idle(tx, run))?
        {
            if let Some(name) = asked.filter(|name| run.base_branch.as_ref() != Some(name)) {
                let base = run.base_branch.as_deref().unwrap_or("a detached HEAD");
                store.write(|tx| offer_again(tx, &run.id, &spawn.task_id))?;
                return Err(EngineError::NotNow(format!(
                    "baseBranch {name} is not this run's base, which is {base}. Leave it out"
                )));
            }
            return Ok(run.id.clone());
        }
        let head = match asked {
            Some(name) => {
                let commit = repo.branch(name).await?.ok_or_else(|| {
                    EngineError::NotNow(format!(
                        "baseBranch {name} is not a branch. Leave it out to start from HEAD"
                    ))
                })?;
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
        let snapshot = self.reload_config()?.snapshot();
        store.write(|tx| match tx.latest_manual_run()? {
            // With nothing under way, the run moves up to where the user is now. It keeps its
            // ledger.
            Some(run) if is_idle(tx, &run)? => {
                tx.set_run_config(&run.id, &snapshot)?;
                let moved = tx.update_run(&run.id, |run| {
                    if (&run.base_branch, &run.tip) != (&head.branch, &head.commit) {
                        (run.base_branch, run.base, run.tip) =
                            (head.branch, head.commit.clone(), head.commit);
                    }
                });
                Ok(moved?.id)
            }
            Some(run) => Ok(run.id),
            None => {
                let run = Run::new(tx.next_run_id()?, Mode::Manual, RunState::Running, head);
                tx.insert_run(&run, &snapshot).map(|()| run.id)
            }
        })
    }
}

impl Context {
    /// A seat, unless `limit` workers are at work. A worker is seen to be done a moment before it
    /// lets go of its seat, so that moment is waited out.
    async fn seat_unless_full(&self, limit: usize) -> Result<Option<Seat>> {
        let working = |tx: &Tx| {
            tx.busy_workers()?.iter().try_fold(0, |count, id| {
                Ok(count + usize::from(tx.worker(id)?.state.name().is_working()))
            })
        };
        for _ in 0..SEAT_TRIES {
            let seat = self.locks().seat(Pool::Agents, limit, Urgency::Normal);
            if let Ok(seat) = tokio::time::timeout(RETRY, seat).await {
                return seat.map(Some);
            }
            if self.store.read(working)? >= limit {
                break;
            }
        }
        Ok(None)
    }

    /// The worker to start, if the gates, the board and the budget allow one.
    fn admit(&self, tx: &Tx, id: WorkerId, spawn: &Spawn) -> Result<Worker> {
        let (run, config) = (tx.run(&self.id)?, self.engine.config());
        let refuse = |why: String| {
            Err(EngineError::NotNow(format!(
                "task {} cannot start: {why}",
                spawn.task_id
            )))
        };
        match run.state {
            RunState::AwaitingPlanApproval => return Err(EngineError::ApprovalNeeded(Gate::Plan)),
            RunState::Running if run.mode == Mode::Manual => {}
            _ => {
                return refuse(format!(
                    "the run is {}. Call run_control to resume it",
                    run.state.name()
                ));
            }
        }
        let budget = Budget::of(tx, &self.id, &config)?;
        if budget.tier == Tier::Hard
            || budget.committed_usd + budget.reserved_usd + RESERVATION_USD
                > config.orchestrator.budget.hard_cap_usd
        {
            return Err(EngineError::Budget(budget));
        }
        let prompt = self.engine.hide_keys(&spawn.prompt);
        let task = tx
            .find_task(&self.id, &spawn.task_id)?
            .unwrap_or_else(|| Task::new(Card::new(spawn.task_id.clone(), prompt.clone())));
        if let Some(other) = task.worker.as_ref().map(|id| tx.worker(id)).transpose()?
            && (other.state.name().is_busy() || other.is_queued())
        {
            return refuse(format!(
                "worker {} is already on it. Wait for that one, or end it with abort_worker or \
                 finalize_worker",
                other.id
            ));
        }
        if task.status == TaskStatus::Done && !tx.descendants(&self.id, &task.card.id)?.is_empty() {
            return refuse("it is done. Use a new task id".to_owned());
        }
        let unmet = tx.unmet_dependencies(&self.id, &task)?;
        if !unmet.is_empty() {
            return refuse(format!(
                "it is waiting on deps: {}. Integrate those first",
                list(unmet)
            ));
        }
        if let Some(rival) =
            Claims::of(tx, &self.id)?.rival(&task.card.id, &task.card.file_ownership)
        {
            return refuse(format!(
                "file-ownership conflict with {rival}. Integrate or discard that task first"
            ));
        }
        let card = Card {
            prompt,
            task_type: spawn.task_type.clone().or(task.card.task_type.clone()),
            model: spawn.model.clone().or(task.card.model.clone()),
            agent_id: spawn.agent_id.clone().or(task.card.agent_id.clone()),
            ..task.card.clone()
        };
        // A caller who spawns anew expects a clean start, and brings its own instructions.
        let task = Task { kept: None, ..task };
        tx.put_task(&self.id, &task)?;
        Ok(Worker {
            card: Some(card).filter(|card| *card != task.card),
            has_reservation: true,
            ..Worker::new(id, &run, &task)
        })
    }

    /// Runs one turn to its end. `begun` is dropped once the turn is under way, or has failed to
    /// be.
    async fn take_turn(
        &self,
        id: &WorkerId,
        _supervising: Lock,
        seat: Option<Seat>,
        begun: oneshot::Sender<()>,
    ) -> Result<()> {
        let mut begun = Some(begun);
        let turn = async {
            let turn = self.begin_turn(id, seat).await?;
            begun.take();
            self.finish_turn(turn).await?;
            self.save(id).await
        };
        match turn.await {
            Ok(_) => Ok(()),
            // The turn is over and its files are in place. Verifying it meets the error again.
            Err(_) if self.worker(id)?.state == crate::State::Completed => Ok(()),
            Err(error) => self.stand_down(id, &error).await,
        }
    }

    /// Continues every turn that a crash or a pause cut short, and waits for them.
    pub(crate) async fn continue_orphans(&self) -> Result<()> {
        self.engine.recover()?;
        let orphans = self
            .store
            .read(|tx| tx.workers(&self.id, Some(StateName::Orphaned), Page::ALL))?;
        let turns = orphans.iter().map(|orphan| async {
            let lock = self.locks().take(Guarded::Worker(&orphan.id)).await?;
            let is_wanted = self.store.read(|tx| {
                Ok(tx.worker(&orphan.id)?.state == crate::State::Orphaned
                    && tx.task(&self.id, &orphan.task)?.worker.as_ref() == Some(&orphan.id))
            })?;
            if is_wanted {
                self.take_turn(&orphan.id, lock, None, oneshot::channel().0)
                    .await
            } else {
                Ok(())
            }
        });
        futures::future::join_all(turns.collect::<Vec<_>>())
            .await
            .into_iter()
            .collect()
    }
}

/// Takes back a card that was handed out and could not be started.
fn offer_again(tx: &Tx, run: &RunId, id: &TaskId) -> Result<()> {
    let unstarted = tx
        .find_task(run, id)?
        .filter(|task| task.status == TaskStatus::Assigned && task.worker.is_none());
    unstarted.map_or(Ok(()), |mut task| {
        tx.set_status(run, &mut task, TaskStatus::Pending, None)
    })
}
