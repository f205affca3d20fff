//! Workers, and how each one's card follows it.

use cohort_worker::{FailureKind, StateName, WorkerId};
use rusqlite::params;

use super::{About, Json, Page, Tx, Word};
use crate::{
    EngineError, Event, Mode, Result, RunId, State, TaskStatus, Worker, now_ms,
    record::{Kept, QueuePlace},
};

impl Tx<'_> {
    pub(crate) fn worker(&self, id: &WorkerId) -> Result<Worker> {
        self.record("SELECT data FROM workers WHERE id = ?1", [id.as_str()])?
            .ok_or_else(|| EngineError::UnknownWorker(id.clone()))
    }

    /// Oldest first.
    pub(crate) fn workers(
        &self,
        run: &RunId,
        state: Option<StateName>,
        page: Page,
    ) -> Result<Vec<Worker>> {
        match state {
            Some(state) => self.records(
                "SELECT data FROM workers WHERE run = ?1 AND state = ?2
                 ORDER BY seq LIMIT ?3 OFFSET ?4",
                (run.as_str(), state.to_string(), page.limit, page.offset),
            ),
            None => self.records(
                "SELECT data FROM workers WHERE run = ?1 ORDER BY seq LIMIT ?2 OFFSET ?3",
                (run.as_str(), page.limit, page.offset),
            ),
        }
    }

    pub(crate) fn worker_counts(&self, run: &RunId) -> Result<Vec<(StateName, u32)>> {
        let sql = "SELECT name, n FROM counts WHERE run = ?1 AND kind = 'worker' AND n > 0";
        self.rows(sql, [run.as_str()], |row| {
            Ok((row.get::<_, Word<_>>(0)?.0, row.get(1)?))
        })
    }

    /// The workers of any run that are in a step which some process has to be driving.
    pub(crate) fn busy_workers(&self) -> Result<Vec<WorkerId>> {
        self.rows(
            "SELECT id FROM workers INDEXED BY busy_workers WHERE busy",
            [],
            |row| row.get(0).map(|Word(id)| id),
        )
    }

    /// The workers of live tasks that are neither held nor in the merge queue.
    pub(crate) fn moving_workers(&self, run: &RunId) -> Result<Vec<(WorkerId, StateName)>> {
        let sql = "SELECT workers.id, state FROM tasks INDEXED BY live_tasks
                   CROSS JOIN workers ON workers.id = tasks.data ->> 'worker'
                   WHERE tasks.run = ?1 AND live AND status != 'blocked' AND NOT queued";
        self.rows(sql, [run.as_str()], |row| {
            Ok((row.get::<_, Word<_>>(0)?.0, row.get::<_, Word<_>>(1)?.0))
        })
    }

    /// When each worker in the merge queue joined it.
    pub(crate) fn queue_times(&self, run: &RunId) -> Result<Vec<u64>> {
        let sql = "SELECT data ->> '$.queue.waiting.since' FROM workers INDEXED BY queued_workers
                   WHERE run = ?1 AND queued";
        self.rows(sql, [run.as_str()], |row| row.get(0).map(i64::unsigned_abs))
    }

    pub(crate) fn queued_workers(&self, run: &RunId) -> Result<Vec<Worker>> {
        let sql = "SELECT data FROM workers INDEXED BY queued_workers WHERE run = ?1 AND queued
                   ORDER BY data ->> '$.queue.waiting.since', seq";
        self.records(sql, [run.as_str()])
    }

    pub(crate) fn reservations(&self, run: &RunId) -> Result<u32> {
        let sql =
            "SELECT count(*) FROM workers INDEXED BY reserving_workers WHERE run = ?1 AND reserved";
        Ok(self.value(sql, [run.as_str()])?.unwrap_or(0))
    }

    /// Stores a new worker and makes it its task's current one.
    pub(crate) fn insert_worker(&self, worker: &Worker) -> Result<()> {
        let sql = "INSERT INTO workers (id, run, state, busy, queued, reserved, data)
                   VALUES (?1, ?2, '', 0, 0, 0, '')";
        self.execute(sql, [worker.id.as_str(), worker.run.as_str()])?;
        self.put_worker(worker)?;
        self.log(
            About::worker(worker),
            &Event::State {
                from: None,
                to: worker.state.name(),
                reason: None,
            },
        )?;
        let mut task = self.task(&worker.run, &worker.task)?;
        (task.worker, task.judge_change) = (Some(worker.id.clone()), None);
        self.set_status(&worker.run, &mut task, TaskStatus::Assigned, None)
    }

    fn put_worker(&self, worker: &Worker) -> Result<()> {
        let state = worker.state.name();
        let sql = "UPDATE workers SET state = ?2, busy = ?3, queued = ?4, reserved = ?5, data = ?6
                   WHERE id = ?1";
        self.execute(
            sql,
            params![
                worker.id.as_str(),
                state.to_string(),
                state.is_busy(),
                worker.is_queued(),
                worker.has_reservation,
                Json(worker)
            ],
        )
        .map(drop)
    }

    /// Changes anything about a worker but its state.
    pub(crate) fn update_worker(
        &self,
        id: &WorkerId,
        change: impl FnOnce(&mut Worker),
    ) -> Result<Worker> {
        let mut worker = self.worker(id)?;
        change(&mut worker);
        self.put_worker(&worker)?;
        Ok(worker)
    }

    /// Moves a worker to `next`. One that was aborted meanwhile stays so, and the caller is halted.
    pub(crate) fn advance(&self, id: &WorkerId, next: State) -> Result<Worker> {
        let mut worker = self.worker(id)?;
        let (from, to) = (worker.state.name(), next.name());
        worker.state.advance(next).map_err(|error| match from {
            StateName::Aborted => EngineError::Halted,
            _ => error.into(),
        })?;
        worker.updated_at = now_ms();
        worker.has_reservation &= to.is_working();
        // A place in the queue is for one verified commit, so it does not outlast that state.
        worker.queue = QueuePlace::Outside;
        self.put_worker(&worker)?;
        let reason = worker
            .state
            .failure()
            .map(|failure| failure.message.clone());
        self.log(
            About::worker(&worker),
            &Event::State {
                from: Some(from),
                to,
                reason,
            },
        )?;
        self.follow(&worker)?;
        Ok(worker)
    }

    /// Brings a task in line with its current worker.
    pub(crate) fn follow(&self, worker: &Worker) -> Result<()> {
        let current = self
            .find_task(&worker.run, &worker.task)?
            .filter(|task| task.worker.as_ref() == Some(&worker.id));
        let Some(mut task) = current else {
            return Ok(());
        };
        let (status, reason) = match &worker.state {
            State::Merged(commit) => {
                task.commit = Some(commit.clone());
                (TaskStatus::Done, None)
            }
            State::Failed(failure) | State::Timeout(failure) | State::Aborted(failure) => {
                let is_given_up = matches!(worker.state, State::Aborted(_));
                task.wants_replan = worker.mode == Mode::Automatic
                    && failure.classification == FailureKind::Logic
                    && !is_given_up;
                task.kept = kept(worker);
                (TaskStatus::Failed, Some(failure.message.clone()))
            }
            State::Discarded => {
                task.kept = None;
                (
                    TaskStatus::Failed,
                    Some("its worker was discarded".to_owned()),
                )
            }
            State::Running if worker.mode == Mode::Automatic => (TaskStatus::Running, None),
            _ => return Ok(()),
        };
        self.set_status(&worker.run, &mut task, status, reason)
    }
}

/// What a retry of an ended worker's task starts from.
fn kept(worker: &Worker) -> Option<Kept> {
    let failure = worker
        .state
        .failure()
        .map(|failure| failure.message.clone());
    Some(Kept {
        start: worker.start.clone(),
        work: worker.work.clone()?,
        feedback: worker.feedback.clone().or(failure).unwrap_or_default(),
    })
}
