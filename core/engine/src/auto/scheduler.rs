//! The event loop of a run: it starts whatever can start, each time anything changes.
//!
//! It keeps no state that matters. What to do next is read from the store, so a restart, a pause
//! and another process's change all take the same path.

use std::{collections::HashSet, ops::ControlFlow, time::Duration};

use cohort_worker::{TaskId, WorkerId};
use tokio::{
    task::{JoinError, JoinSet},
    time::sleep,
};

use super::gathering::wait_before_round;
use crate::{
    EngineError, Result, RunState, Worker,
    claims::Claims,
    context::Context,
    ids::random_id,
    layout::Pool,
    locks::{Guarded, Lock, RETRY, Seat},
    store::Tx,
};

/// New tasks wait once this many per agent seat are in the gate, and never below the minimum.
/// Work that queues for long goes stale against the tip.
const BACKLOG_PER_SEAT: usize = 8;
const MINIMUM_BACKLOG: usize = 64;

pub(super) enum Stop {
    /// Every task is done, failed or blocked.
    NothingLeft,
    /// The run stopped being active.
    Interrupted,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Job {
    Worker(WorkerId),
    Queue,
    Replan,
    Spare,
}

/// Why a ready task was not started.
#[derive(Default)]
struct Waiting {
    for_a_seat: bool,
    for_the_queue: bool,
}

struct Scheduler {
    context: Context,
    jobs: JoinSet<(Job, Result<()>)>,
    running: HashSet<Job>,
    /// The first error that no job could deal with. Nothing new starts after it.
    fault: Option<EngineError>,
}

impl Context {
    pub(super) async fn schedule(&self) -> Result<Stop> {
        let mut scheduler = Scheduler {
            context: self.clone(),
            jobs: JoinSet::new(),
            running: HashSet::new(),
            fault: None,
        };
        let mut changes = self.store.changes();
        loop {
            let released = self.locks().released();
            let look_again = match scheduler.start_jobs() {
                Ok(look_again) => look_again,
                Err(error) => scheduler.fail(error),
            };
            if scheduler.jobs.is_empty() && look_again.is_none() {
                return match scheduler.fault {
                    Some(fault) => Err(fault),
                    None if self.run()?.state.is_active() => Ok(Stop::NothingLeft),
                    None => Ok(Stop::Interrupted),
                };
            }
            tokio::select! {
                Some(finished) = scheduler.jobs.join_next() => {
                    let (job, outcome) = finished.unwrap_or_else(pass_on_panic);
                    scheduler.finish(&job, outcome).await;
                }
                () = changes.next() => {}
                () = released, if look_again.is_some() => {}
                () = sleep(look_again.unwrap_or_default()), if look_again.is_some() => {}
            }
        }
    }
}

impl Scheduler {
    fn spawn<Work: Future<Output = Result<()>> + Send + 'static>(
        &mut self,
        job: Job,
        work: impl FnOnce(Context) -> Work,
    ) {
        if self.running.insert(job.clone()) {
            let work = work(self.context.clone());
            self.jobs.spawn(async move { (job, work.await) });
        }
    }

    fn has_workers(&self) -> bool {
        self.running.iter().any(|job| matches!(job, Job::Worker(_)))
    }

    async fn finish(&mut self, job: &Job, outcome: Result<()>) {
        self.running.remove(job);
        let outcome = match outcome {
            // A new plan may bring contracts and specialists.
            Ok(()) if *job == Job::Replan => self
                .context
                .engine
                .context(&self.context.id)
                .await
                .map(|context| self.context = context),
            other => other,
        };
        match outcome {
            Ok(()) | Err(EngineError::Halted) => {}
            Err(error) => drop(self.fail(error)),
        }
    }

    /// Parks the run, so that agents are not left working toward a queue that cannot move.
    fn fail(&mut self, error: EngineError) -> Option<Duration> {
        if !self.context.parks_on(&error).unwrap_or(false) {
            let _ = self.context.park(&error.to_string());
        }
        self.fault.get_or_insert(error);
        None
    }

    /// Gives how soon to look again even if nothing is heard of.
    fn start_jobs(&mut self) -> Result<Option<Duration>> {
        let context = self.context.clone();
        let run = context.run()?;
        if self.fault.is_some() || run.state.stops_everything() {
            return Ok(None);
        }
        let mut waiting = Waiting::default();
        if run.state == RunState::Running {
            waiting = self.admit_tasks()?;
            self.continue_workers()?;
            let may_replan =
                run.replans < context.engine.config().orchestrator.replan.max_iterations;
            if may_replan
                && !self.running.contains(&Job::Replan)
                && !context
                    .store
                    .read(|tx| tx.tasks_to_replan(&context.id))?
                    .is_empty()
            {
                self.spawn(Job::Replan, |context| async move { context.replan().await });
            }
            self.prepare_spare()?;
        }
        let mut look_again = waiting.for_a_seat.then_some(RETRY * 2);
        if !self.running.contains(&Job::Queue) {
            let is_fed = self.has_workers();
            match context
                .store
                .read(|tx| wait_before_round(tx, &context.id, is_fed, waiting.for_the_queue))?
            {
                Some(Duration::ZERO) => {
                    self.spawn(
                        Job::Queue,
                        |context| async move { context.merge_round().await },
                    )
                }
                Some(wait) => look_again = Some(look_again.map_or(wait, |other| other.min(wait))),
                None => {}
            }
        }
        Ok(look_again)
    }

    /// Picks up workers that came back from the queue, a hold, a pause or a crash.
    fn continue_workers(&mut self) -> Result<()> {
        for (id, _) in self
            .context
            .store
            .read(|tx| tx.moving_workers(&self.context.id))?
        {
            self.spawn(Job::Worker(id.clone()), |context| async move {
                let lock = context.locks().take(Guarded::Worker(&id)).await?;
                context
                    .store
                    .write(|tx| crate::recovery::interrupt(tx, &id))?;
                context.drive(&id, lock, None).await
            });
        }
        Ok(())
    }

    fn admit_tasks(&mut self) -> Result<Waiting> {
        let context = self.context.clone();
        let limit = context.engine.config().orchestrator.worker.max_concurrent;
        loop {
            let (next, mut waiting) = context.store.read(|tx| next_task(tx, &context, limit))?;
            let Some(task) = next else { return Ok(waiting) };
            if let Err(error) = context.require_budget() {
                return context.parks_on(&error).map(|_| Waiting::default());
            }
            let Some(seat) = context.locks().try_seat(Pool::Agents, limit)? else {
                waiting.for_a_seat = true;
                return Ok(waiting);
            };
            let id: WorkerId = random_id();
            // Locked before it exists, or another process could take it for a dead one's.
            let Some(lock) = context.locks().try_take(Guarded::Worker(&id))? else {
                continue;
            };
            let is_admitted = context.store.write(|tx| {
                let (run, task) = (tx.run(&context.id)?, tx.task(&context.id, &task)?);
                let can_start = run.state == RunState::Running
                    && task.status == crate::TaskStatus::Pending
                    && tx.unmet_dependencies(&run.id, &task)?.is_empty();
                if can_start {
                    tx.insert_worker(&Worker::new(id.clone(), &run, &task))?;
                }
                Ok(can_start)
            })?;
            if !is_admitted {
                return Ok(waiting);
            }
            self.start_worker(id, lock, seat);
        }
    }

    fn start_worker(&mut self, id: WorkerId, lock: Lock, seat: Seat) {
        self.spawn(Job::Worker(id.clone()), |context| async move {
            context.drive(&id, lock, Some(seat)).await
        });
    }

    fn prepare_spare(&mut self) -> Result<()> {
        let context = &self.context;
        if !self.has_workers()
            || self.running.contains(&Job::Spare)
            || !context.store.read(|tx| tx.has_pending_tasks(&context.id))?
        {
            return Ok(());
        }
        // Not while a task is getting its own workspace: that one is needed first.
        let moving = context.store.read(|tx| tx.moving_workers(&context.id))?;
        if moving
            .iter()
            .all(|(_, state)| *state >= cohort_worker::StateName::WorktreeReady)
            && let Some(slot) = context.pick_spare()?
        {
            self.spawn(Job::Spare, |context| async move {
                context.prepare_spare(slot).await
            });
        }
        Ok(())
    }
}

fn pass_on_panic<T>(error: JoinError) -> T {
    std::panic::resume_unwind(error.into_panic())
}

/// The ready task with the longest remaining path whose files are free.
fn next_task(tx: &Tx, context: &Context, seats: usize) -> Result<(Option<TaskId>, Waiting)> {
    let (mut next, mut waiting) = (None, Waiting::default());
    let claims = Claims::of(tx, &context.id)?;
    let is_backed_up = claims.moving >= MINIMUM_BACKLOG.max(seats.saturating_mul(BACKLOG_PER_SEAT));
    tx.visit_ready_tasks(&context.id, |id, ownership| {
        if !is_backed_up && claims.rival(&id, &ownership).is_none() {
            next = Some(id);
            return ControlFlow::Break(());
        }
        waiting.for_the_queue = true;
        if is_backed_up {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })?;
    Ok((next, waiting))
}
