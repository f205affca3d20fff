//! The event loop of a run: it starts whatever can start, each time anything changes.
//!
//! It keeps no state that matters. What to do next is read from the store, so a restart, a pause
//! and another process's change all take the same path.

use std::{collections::HashSet, panic::resume_unwind, sync::Arc, time::Duration};

use cohort_model::{Expected, Obstacle, RunState, TaskId, WorkerId, batch_window};
use cohort_worker::StateName;
use tokio::{task::JoinSet, time::sleep};

use crate::{
    agents::require_budget,
    error::{EngineError, Result},
    layout::Pool,
    locks::RETRY,
    pipeline::new_worker_lock,
    project::{Project, RunParts},
    store::Tx,
    system::blocking,
};

/// New tasks wait once this many for each agent permit are in the gate, and never below the
/// minimum. Work that queues for long goes stale against the tip.
const BACKLOG_PER_PERMIT: usize = 8;
const MINIMUM_BACKLOG: usize = 64;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Job {
    Worker(WorkerId),
    Queue,
    Replan,
    Prepare,
}

/// Why a ready task was not started.
#[derive(Default)]
struct Waiting {
    for_a_permit: bool,
    for_the_queue: bool,
}

struct Scheduler {
    parts: Arc<RunParts>,
    /// Each job ends with whether it changed anything.
    jobs: JoinSet<(Job, Result<bool>)>,
    running: HashSet<Job>,
    /// The first error that no job could deal with. Nothing new starts after it.
    fault: Option<EngineError>,
    /// When the last round of the queue began.
    last_round: u64,
}

/// Works until no task can move or the run stops. Gives the run's parts as they are by then.
pub(super) async fn schedule(project: &Project, parts: Arc<RunParts>) -> Result<Arc<RunParts>> {
    let (journal, mut is_news) = (parts.journal.clone(), true);
    let (jobs, running, fault) = Default::default();
    let mut this = Scheduler {
        parts,
        jobs,
        running,
        fault,
        last_round: 0,
    };
    let mut changes = journal.store.changes();
    loop {
        let released = project.locks.released();
        let look = async {
            let run = journal.run()?;
            if this.parts.are_outdated(&run) {
                this.parts = project.parts(&run.id).await?;
            }
            blocking(|| this.start_jobs(&run, is_news))
        };
        let look_again = look.await.unwrap_or_else(|error| this.fail(error));
        if this.jobs.is_empty() && look_again.is_none() {
            return this.fault.map_or(Ok(this.parts), Err);
        }
        is_news = true;
        tokio::select! {
            Some(finished) = this.jobs.join_next() => {
                let (job, outcome) = finished.unwrap_or_else(|it| resume_unwind(it.into_panic()));
                this.running.remove(&job);
                match outcome {
                    Ok(has_changed) => is_news = has_changed,
                    Err(EngineError::Halted) => {}
                    Err(error) => drop(this.fail(error)),
                }
            }
            () = changes.next() => {}
            () = released, if look_again.is_some() => {}
            () = sleep(look_again.unwrap_or_default()), if look_again.is_some() => {}
        }
    }
}

impl Scheduler {
    fn spawn<Work: Future<Output = Result<bool>> + Send + 'static>(
        &mut self,
        job: Job,
        work: impl FnOnce(Arc<RunParts>) -> Work,
    ) {
        if self.running.insert(job.clone()) {
            let work = work(self.parts.clone());
            self.jobs.spawn(async move { (job, work.await) });
        }
    }

    /// Parks the run, so that agents are not left working toward a queue that cannot move.
    fn fail(&mut self, error: EngineError) -> Option<Duration> {
        let journal = &self.parts.journal;
        if !journal.parks_on(&error).unwrap_or(false) {
            let _ = journal.settle(RunState::Parked(journal.hide(&error.to_string())));
        }
        self.fault.get_or_insert(error);
        None
    }

    /// Gives how soon to look again even if nothing is heard of.
    fn start_jobs(&mut self, run: &cohort_model::Run, is_news: bool) -> Result<Option<Duration>> {
        if self.fault.is_some() || run.state.stops_everything() {
            return Ok(None);
        }
        let (parts, is_running) = (self.parts.clone(), run.state == RunState::Running);
        let waiting = if is_running {
            self.admit_tasks()?
        } else {
            Waiting::default()
        };
        let (moving, counts, has_failures) = parts.journal.store.read(|tx| {
            let has_failures = tx.has_tasks_to_replan(&run.id)?;
            Ok((
                tx.moving_workers(&run.id)?,
                tx.task_counts(&run.id)?,
                has_failures,
            ))
        })?;
        // These come back from the queue, a hold, a pause or a crash.
        for id in moving.iter().filter(|_| is_running).map(|it| it.0.clone()) {
            self.spawn(Job::Worker(id.clone()), |parts| async move {
                let lock = parts.locks.worker(&id).await?;
                parts.pipeline.drive(lock, None).await.map(|()| true)
            });
        }
        if is_running
            && has_failures
            && !run.skips_plan_gate
            && run.replans < parts.config.orchestrator.replan.max_iterations
        {
            self.spawn(Job::Replan, |parts| async move {
                parts.planner.replan().await.map(|()| true)
            });
        }
        if is_running && run.has_notes_for_planner() {
            self.spawn(Job::Replan, |parts| async move {
                parts.planner.extend().await.map(|()| true)
            });
        }
        let has_workers = self.running.iter().any(|job| matches!(job, Job::Worker(_)));
        // A task that is getting its own workspace needs the disk first.
        let is_provisioning = moving
            .iter()
            .any(|(_, state)| *state < StateName::WorktreeReady);
        if is_running && is_news && has_workers && counts.pending > 0 && !is_provisioning {
            self.spawn(Job::Prepare, |parts| async move {
                parts.executor.prepare().await
            });
        }
        let look_again = waiting.for_a_permit.then_some(RETRY * 2);
        if self.running.contains(&Job::Queue) {
            return Ok(look_again);
        }
        if run.needs_rebuild() {
            if run.passed_preflight {
                self.spawn(Job::Queue, |parts| async move {
                    parts.queue.rebuild().await.map(|()| true)
                });
            }
            return Ok(look_again);
        }
        let (window, now) = parts.journal.store.read(|tx| {
            let joined = tx.queue_times(&run.id)?;
            let expected = match () {
                // Commits that a culprit held up do not wait for its repair to join them again.
                () if joined.iter().any(|at| *at <= self.last_round) => Expected::Nothing,
                () if !has_workers || waiting.for_the_queue => Expected::Nothing,
                () if tx.queue_would_release_a_task(&run.id)? => Expected::Nothing,
                () if moving.iter().all(|(_, state)| state.is_working()) => Expected::Turns,
                () => Expected::Commits,
            };
            Ok((batch_window(&joined, expected, tx.now), tx.now))
        })?;
        if window == Some(Duration::ZERO) {
            self.last_round = now;
            self.spawn(Job::Queue, |parts| async move {
                parts.queue.round(false).await.map(|()| true)
            });
            return Ok(look_again);
        }
        Ok(look_again.into_iter().chain(window).min())
    }

    fn admit_tasks(&mut self) -> Result<Waiting> {
        let parts = self.parts.clone();
        let (journal, limit) = (
            &parts.journal,
            parts.config.orchestrator.worker.max_concurrent,
        );
        loop {
            let (next, for_the_queue) = journal.store.read(|tx| next_task(tx, &parts, limit))?;
            let waiting = |for_a_permit| {
                Ok(Waiting {
                    for_a_permit,
                    for_the_queue,
                })
            };
            let Some(task) = next else {
                return waiting(false);
            };
            if let Err(error) = require_budget(journal) {
                return journal.parks_on(&error).map(|_| Waiting::default());
            }
            let Some(permit) = parts.locks.try_permit(Pool::Agents, limit)? else {
                return waiting(true);
            };
            let lock = new_worker_lock(&journal.store, &parts.locks)?;
            let admit = |tx: &Tx| tx.admit(journal.id(), tx.task(journal.id(), &task)?, &lock.id);
            match journal.store.write(admit)? {
                Ok(worker) => self.spawn(Job::Worker(worker.id), |parts| async move {
                    parts
                        .pipeline
                        .drive(lock, Some(permit))
                        .await
                        .map(|()| true)
                }),
                Err(Obstacle::Budget(budget)) => {
                    return journal
                        .parks_on(&EngineError::Budget(budget))
                        .and(waiting(false));
                }
                Err(_) => return waiting(false),
            }
        }
    }
}

/// The task to start next, and whether a ready one has to wait for the queue.
fn next_task(tx: &Tx, parts: &RunParts, permits: usize) -> Result<(Option<TaskId>, bool)> {
    let (id, backlog) = (
        parts.journal.id(),
        MINIMUM_BACKLOG.max(permits.saturating_mul(BACKLOG_PER_PERMIT)),
    );
    let run = tx.run(id)?;
    match tx.claims(id)? {
        _ if parts.are_outdated(&run) || run.needs_rebuild() => Ok((None, false)),
        claims if claims.moving >= backlog => Ok((None, tx.has_more_ready_tasks(id, 0)?)),
        claims => tx.next_ready_task(id, &claims),
    }
}
