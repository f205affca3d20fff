//! Workers, and how each one's card follows it.

use cohort_model::{
    Admission, Event, Move, Obstacle, RunId, Task, TaskState, TurnKind, Worker, WorkerId,
};
use cohort_worker::StateName;

use super::{About, Json, Page, Tx, Word};
use crate::error::{EngineError, Result};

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
        self.words(
            "SELECT id FROM workers INDEXED BY busy_workers WHERE busy",
            [],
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
        let sql = "SELECT data ->> '$.attempt.state.verified.waiting.since' FROM workers INDEXED BY queued_workers
                   WHERE run = ?1 AND queued";
        self.rows(sql, [run.as_str()], |row| row.get(0).map(i64::unsigned_abs))
    }

    /// The workers in the merge queue, in the order in which they joined it.
    pub(crate) fn queued_workers(&self, run: &RunId) -> Result<Vec<WorkerId>> {
        let sql = "SELECT id FROM workers INDEXED BY queued_workers WHERE run = ?1 AND queued
                   ORDER BY data ->> '$.attempt.state.verified.waiting.since', seq";
        self.words(sql, [run.as_str()])
    }

    /// Gives `task` a new worker, if the rule for admission allows one.
    pub(crate) fn admit(
        &self,
        run: &RunId,
        mut task: Task,
        id: &WorkerId,
    ) -> Result<Result<Worker, Obstacle>> {
        let worker = task.worker.as_ref().map(|id| self.worker(id)).transpose()?;
        let admission = Admission {
            run: &self.run(run)?,
            task: &task,
            worker: worker.as_ref(),
            unmet: &self.unmet_dependencies(run, &task)?,
            has_dependents: self.has_dependents(run, &task.card.id)?,
            claims: &self.claims(run)?,
            budget: self.budget(run)?,
        };
        let worker = match admission.check() {
            Ok(admitted) => Worker::new(id.clone(), &admitted, self.now),
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let sql = "INSERT INTO workers (id, run, state, busy, queued, reserved, data)
                   VALUES (?1, ?2, '', 0, 0, 0, '')";
        self.execute(sql, [id.as_str(), run.as_str()])?;
        self.put_worker(&worker)?;
        self.log_state(&worker, None)?;
        (task.worker, task.first_turn) = (Some(id.clone()), TurnKind::Charged);
        self.move_task(run, &mut task, TaskState::Assigned)?;
        Ok(Ok(worker))
    }

    /// Changes anything about a worker but its attempt's state.
    pub(crate) fn update_worker(
        &self,
        id: &WorkerId,
        change: impl FnOnce(&mut Worker),
    ) -> Result<Worker> {
        let mut worker = self.worker(id)?;
        change(&mut worker);
        self.put_worker(&worker).map(|()| worker)
    }

    /// Moves a worker's attempt, and brings its task in line.
    pub(crate) fn move_attempt(&self, id: &WorkerId, what: Move) -> Result<Worker> {
        let mut worker = self.worker(id)?;
        let (from, turns, free) = (
            worker.state(),
            worker.attempt.turns,
            worker.attempt.free_turns,
        );
        worker.attempt.apply(what)?;
        let has_moved = worker.state() != from;
        if has_moved {
            worker.updated_at = self.now;
            self.log_state(&worker, Some(from))?;
        }
        self.put_worker(&worker)?;
        let before = self.task(&worker.run, &worker.task)?;
        let mut task = before.clone();
        if worker.attempt.turns > turns {
            match worker.attempt.free_turns > free {
                true => task.free_turns += 1,
                false => task.attempts += 1,
            }
            (task.summary, task.proof) = (String::new(), None);
        }
        let is_current = task.worker.as_ref() == Some(id);
        match is_current.then(|| task.follow(&worker)).flatten() {
            Some(state) if has_moved => self.move_task(&worker.run, &mut task, state)?,
            _ if task != before => self.put_task(&worker.run, &task)?,
            _ => {}
        }
        Ok(worker)
    }

    fn log_state(&self, worker: &Worker, from: Option<StateName>) -> Result<()> {
        let reason = worker.attempt.state.failure().map(|it| it.message.clone());
        let to = worker.state();
        self.log(&About::worker(worker), &Event::State { from, to, reason })
    }

    fn put_worker(&self, worker: &Worker) -> Result<()> {
        let (state, is_queued) = (worker.state(), worker.attempt.is_queued());
        let is_reserved = worker.attempt.state.turn().is_some_and(|it| it.is_reserved);
        let sql = "UPDATE workers SET state = ?2, busy = ?3, queued = ?4, reserved = ?5, data = ?6
                   WHERE id = ?1";
        let (id, name) = (worker.id.as_str(), state.to_string());
        self.execute(
            sql,
            (
                id,
                name,
                state.is_busy(),
                is_queued,
                is_reserved,
                Json(worker),
            ),
        )
    }
}
