//! An attempt's way from its first turn to the merge queue, in every mode.

use std::sync::Arc;

use cohort_git::{Repo, Signing};
use cohort_model::{
    AppealKind, AttemptState, Base, Card, Ending, Mode, Move, PathSet, Refusal, Rules, Stage, Step,
    Task, TaskState, TaskStatus, TurnKind, Worker, WorkerId,
};
use cohort_worker::{BackendError, Failure, StateName};

use crate::{
    agents::Assignment,
    error::{EngineError, Result},
    executor::{Executor, TurnJob},
    gate::Gate,
    ids::new_id,
    journal::Journal,
    locks::{Locks, Permit, WorkerLock},
    prompts::Prompts,
    queue::{Queue, carry},
    store::{About, Store, Tx},
    workspaces::keep_work,
};

/// An agent that keeps asking for files has to ask a person.
const MOST_GRANTS: u32 = 5;

pub(crate) struct Pipeline {
    pub(crate) journal: Journal,
    pub(crate) rules: Arc<Rules>,
    pub(crate) max_repairs: u32,
    pub(crate) repo: Repo,
    pub(crate) prompts: Arc<Prompts>,
    pub(crate) executor: Arc<dyn Executor>,
    pub(crate) gate: Arc<Gate>,
    pub(crate) queue: Arc<Queue>,
}

impl Pipeline {
    /// Takes a worker as far as its mode's policy goes without the queue, a person or the caller.
    pub(crate) async fn drive(&self, lock: WorkerLock, mut permit: Option<Permit>) -> Result<()> {
        loop {
            match self.step(&lock, permit.take()).await {
                Ok(true) => {}
                Ok(false) => return Ok(()),
                Err(error) => return self.stand_down(&lock, &error).await,
            }
        }
    }

    /// Says whether another step follows.
    async fn step(&self, lock: &WorkerLock, permit: Option<Permit>) -> Result<bool> {
        let worker = self.journal.worker(&lock.id)?;
        let step = worker.attempt.next_step(worker.mode, self.max_repairs);
        tracing::debug!(worker = %worker.id, task = %worker.task, state = %worker.state(), "next step");
        match step {
            Step::Turn => self.turn(lock, permit).await?,
            Step::Appeal => return self.hear_appeal(lock).await,
            Step::Verify => drop(self.gate.verify(lock).await?),
            Step::Review => return self.review(&worker).await,
            Step::Apply(_) => {
                self.executor.save(&lock.id).await?;
                // A note may have come meanwhile.
                self.journal.store.write(|tx| {
                    match tx
                        .worker(&lock.id)?
                        .attempt
                        .next_step(worker.mode, self.max_repairs)
                    {
                        Step::Apply(what) => tx.move_attempt(&lock.id, what).map(drop),
                        _ => Ok(()),
                    }
                })?;
            }
            Step::Wait => {
                // The files stay where they are, and verifying them meets any error again.
                let _ = self.executor.save(&lock.id).await;
                return Ok(false);
            }
            Step::Release => return self.release(lock).await.map(|()| false),
        }
        Ok(true)
    }

    async fn turn(&self, lock: &WorkerLock, permit: Option<Permit>) -> Result<()> {
        let worker = self
            .journal
            .apply(&lock.id, Move::Reach(Stage::Provisioning))?;
        let task = self
            .journal
            .store
            .read(|tx| tx.task(&worker.run, &worker.task))?;
        let card = worker.card.clone().unwrap_or(task.card);
        let worker = self.catch_up(worker, &card).await?;
        let skips = |tx: &Tx| match tx.worker(&lock.id)?.attempt.state.turn() {
            Some(turn) if turn.kind == TurnKind::Skipped => {
                tx.move_attempt(&lock.id, Move::Skip).map(|_| true)
            }
            _ => Ok(false),
        };
        if task.kept.is_some() && self.journal.store.write(skips)? {
            return Ok(());
        }
        let job = TurnJob {
            assignment: Assignment::worker(&card, &self.rules.plan.specialists),
            briefing: self.prompts.briefing(&card, &worker)?,
            message: self.prompts.this_turn(&worker, task.attempts),
            number: task.attempts + task.free_turns + 1,
            worker,
        };
        let Err(error) = self.executor.turn(job, permit).await else {
            return Ok(());
        };
        let worker = self.journal.worker(&lock.id)?;
        let (ending, cause) = match &error {
            _ if worker.state() != StateName::Running => return Err(error),
            EngineError::Backend(BackendError::Agent(problem))
                if worker.mode == Mode::Automatic =>
            {
                let refusal = Refusal::AgentFailed(self.journal.hide(problem));
                self.journal.apply(&lock.id, Move::Refuse(refusal))?;
                return self.executor.save(&lock.id).await.map(drop);
            }
            EngineError::Backend(BackendError::Agent(problem)) => (Ending::Failed, problem.clone()),
            EngineError::TurnTimeout(_) => (Ending::Timeout, error.to_string()),
            EngineError::TooManySteps(_) => (Ending::Failed, error.to_string()),
            _ => return Err(error),
        };
        // A worker that ends here has its files saved first, for a retry to start from.
        self.executor.save(&lock.id).await?;
        let failure = Failure::logic(self.journal.hide(&cause));
        self.journal.store.write(|tx| {
            let what = match tx.worker(&lock.id)?.attempt.is_recalled {
                true => Move::Refuse(Refusal::AgentFailed(failure.message)),
                false => Move::Exhaust(ending, failure),
            };
            tx.move_attempt(&lock.id, what).map(drop)
        })
    }

    /// Moves work that fell behind onto the newest tip, with conflict markers where it must.
    async fn catch_up(&self, worker: Worker, card: &Card) -> Result<Worker> {
        let (attempt, run) = (&worker.attempt, self.journal.run()?);
        let tip = run.tip.clone();
        let is_behind = attempt.state.turn().is_some_and(|turn| turn.is_behind);
        let Some(mut work) = attempt.commit.clone().filter(|_| is_behind) else {
            return Ok(worker);
        };
        let mut conflicts = attempt.base.conflicts.clone();
        if tip != attempt.base.commit {
            let merge = carry(&self.repo, &run, &tip, &attempt.base.commit, &work).await?;
            work = self
                .repo
                .commit(&merge.tree, &[&tip.id], &card.subject(), Signing::Never)
                .await?;
            conflicts.extend(merge.conflicts);
        }
        keep_work(&self.repo, &worker, &work).await?;
        let base = Base {
            commit: tip,
            parent: None,
            conflicts,
        };
        self.journal.store.write(|tx| {
            tx.update_worker(&worker.id, |it| {
                it.mark_workspace(cohort_model::Files::Unprepared)
            })?;
            tx.move_attempt(&worker.id, Move::Rebase(base, work))
        })
    }

    /// Gives an agent the files that it asks for if it may have them. Otherwise holds its task.
    async fn hear_appeal(&self, lock: &WorkerLock) -> Result<bool> {
        self.executor.save(&lock.id).await?;
        self.journal.store.write(|tx| {
            let Worker {
                run, task, attempt, ..
            } = tx.worker(&lock.id)?;
            let is_current = attempt.state == AttemptState::Completed && !attempt.is_recalled;
            let Some(appeal) = attempt.appeal.filter(|_| is_current) else {
                return Ok(true);
            };
            let mut task = tx.task(&run, &task)?;
            let is_due = appeal.status == AppealKind::NeedsFiles
                && (attempt.is_granted
                    || attempt.free_turns < MOST_GRANTS
                        && may_have(&task, &appeal.files, &tx.board(&run)?));
            if !is_due {
                return tx
                    .move_task(&run, &mut task, TaskState::Held(appeal.to_string()))
                    .map(|()| false);
            }
            if !task.card.file_ownership.is_empty() {
                task.grant(&appeal.files);
                tx.put_task(&run, &task)?;
                let files = cohort_model::text::list(&appeal.files);
                tx.note(
                    &run,
                    Some(&task.card.id),
                    format!("it may now change {files}: {}", appeal.note),
                )?;
            }
            tx.move_attempt(&lock.id, Move::Redirect(Some(appeal.files)))
                .map(|_| true)
        })
    }

    /// Has a verified commit reviewed, then queues it, holds it or sends it back for a repair.
    async fn review(&self, worker: &Worker) -> Result<bool> {
        let unheard = match self.gate.review(worker).await {
            Err(error) if self.journal.parks_on(&error)? => return Err(EngineError::Halted),
            // The work is sound so far, and a reviewer that fails is no reason to do it again.
            outcome => outcome
                .err()
                .map(|error| self.journal.hide(&error.to_string())),
        };
        let commit = Some(worker.attempt.head().id.as_str());
        self.journal.store.write(|tx| {
            if tx.worker(&worker.id)?.attempt.is_recalled {
                return Ok(true);
            }
            let Err(refusal) = self.queue.submit(tx, &worker.id, None)? else {
                return Ok(false);
            };
            let is_fresh = matches!(&refusal, Refusal::Objections(reviews)
                if reviews.iter().any(|review| review.commit.as_deref() == commit));
            let reason = match (&refusal, unheard) {
                (Refusal::ChangesTests(_) | Refusal::Unconfirmed(_), _)
                | (Refusal::Unreviewed(_), None) => refusal.to_string(),
                (Refusal::Unreviewed(_) | Refusal::Objections(_), Some(problem)) if !is_fresh => {
                    format!("held without a verdict: {problem}")
                }
                _ => {
                    return tx
                        .move_attempt(&worker.id, Move::Refuse(refusal))
                        .map(|_| true);
                }
            };
            let mut task = tx.task(&worker.run, &worker.task)?;
            tx.move_task(&worker.run, &mut task, TaskState::Held(reason))
                .map(|()| false)
        })
    }

    /// Saves an ended worker's files and frees its workspace. A manual worker that failed keeps its
    /// files where its caller can look at them, until it is discarded.
    async fn release(&self, lock: &WorkerLock) -> Result<()> {
        let worker = self.executor.save(&lock.id).await?;
        let has_failed = matches!(worker.attempt.state, AttemptState::Ended(..));
        match worker.mode == Mode::Manual && has_failed && worker.attempt.commit.is_some() {
            true => Ok(()),
            false => self.executor.release(&worker),
        }
    }

    /// Saves a worker's files after `error` ended its step, and records whether it can go on later.
    pub(crate) async fn stand_down(&self, lock: &WorkerLock, error: &EngineError) -> Result<()> {
        let (id, message) = (&lock.id, self.journal.hide(&error.to_string()));
        tracing::info!(worker = %id, "stopped: {message}");
        let is_halted = matches!(error, EngineError::Halted);
        let goes_on = match self.journal.worker(id)?.mode {
            Mode::Automatic => self.journal.parks_on(error)?,
            Mode::Manual => {
                is_halted
                    || error.is_disk_full()
                    || matches!(
                        error,
                        EngineError::Backend(
                            BackendError::Quota(_)
                                | BackendError::Limited { .. }
                                | BackendError::Outage(_)
                        )
                    )
            }
        };
        let is_saved = self.executor.save(id).await.is_ok();
        let worker = self.journal.store.write(|tx| {
            let worker = tx.worker(id)?;
            let ending = match error {
                EngineError::Budget(_) => Ending::Aborted,
                _ => Ending::Failed,
            };
            match () {
                () if worker.state().has_ended() => Ok(worker),
                () if goes_on && is_halted => interrupt(tx, id),
                () if goes_on => {
                    tx.log(
                        &About::worker(&worker),
                        &cohort_model::Event::Note { text: message },
                    )?;
                    interrupt(tx, id)
                }
                () if is_unannounced(&worker) => fail_to_start(tx, id, &message),
                () => tx.move_attempt(id, Move::End(ending, Failure::infra(message))),
            }
        })?;
        match is_saved && worker.state().has_ended() {
            true => self.release(lock).await,
            false => Ok(()),
        }
    }
}

/// Whether `task` may have `files` with no person's word: nobody chose to keep it from them, and no
/// other unfinished task on the `board` owns them.
fn may_have(task: &Task, files: &[String], board: &[Task]) -> bool {
    let paths = |patterns: &[String]| PathSet::new(patterns).unwrap_or_default();
    let (wanted, mut others) = (paths(files), board.iter());
    let is_rival = |other: &Task| {
        other.card.id != task.card.id
            && other.status() != TaskStatus::Done
            && paths(&other.card.file_ownership).overlaps(&wanted)
    };
    task.card.file_ownership.is_empty() || task.is_planned && !others.any(is_rival)
}

/// Marks the work of dead supervisors as interrupted. It only writes records, and starts nothing.
pub(crate) fn recover(store: &Store, locks: &Locks, workers: &[WorkerId]) -> Result<()> {
    for id in workers {
        if let Some(_supervising) = locks.try_worker(id)? {
            store.write(|tx| interrupt(tx, id))?;
        }
    }
    Ok(())
}

/// One worker. If its supervisor has died, it is first marked as interrupted.
pub(crate) fn current_worker(
    store: Option<&Store>,
    locks: &Locks,
    id: &WorkerId,
) -> Result<Worker> {
    let store = store.ok_or_else(|| EngineError::UnknownWorker(id.clone()))?;
    let worker = store.read(|tx| tx.worker(id))?;
    if !worker.state().is_busy() {
        return Ok(worker);
    }
    recover(store, locks, &[worker.id])?;
    store.read(|tx| tx.worker(id))
}

/// Locks an unused id. A worker is locked before it exists, so that no other process takes it for
/// a dead one's.
pub(crate) fn new_worker_lock(store: &Store, locks: &Locks) -> Result<WorkerLock> {
    new_id(|id| {
        let lock = locks.try_worker(&id)?;
        match store.read(|tx| tx.worker(&id)) {
            Err(EngineError::UnknownWorker(_)) => Ok(lock),
            found => found.map(|_| None),
        }
    })
}

/// Takes a worker back to the state from which its step can be done again.
pub(crate) fn interrupt(tx: &Tx, id: &WorkerId) -> Result<Worker> {
    match tx.worker(id)? {
        worker if !worker.state().is_busy() => Ok(worker),
        worker if is_unannounced(&worker) => {
            tx.free_workspace(id)?;
            fail_to_start(tx, id, "Cohort was stopped before this worker had started")
        }
        _ => tx.move_attempt(id, Move::Interrupt),
    }
}

/// Whether a manual worker's caller has yet to learn its id, so that nobody would come back for it.
fn is_unannounced(worker: &Worker) -> bool {
    worker.mode == Mode::Manual && worker.state().is_working() && !worker.attempt.has_begun()
}

/// Fails a manual worker that never got a prompt, and offers its card again.
fn fail_to_start(tx: &Tx, id: &WorkerId, reason: &str) -> Result<Worker> {
    let worker = tx.move_attempt(id, Move::End(Ending::Failed, Failure::infra(reason)))?;
    let mut task = tx.task(&worker.run, &worker.task)?;
    tx.move_task(&worker.run, &mut task, TaskState::Pending)
        .map(|()| worker)
}
