//! Reading and writing single tasks.

use std::ops::ControlFlow;

use cohort_model::{Claims, Event, RunId, Task, TaskCounts, TaskId, TaskState, TaskStatus};
use rusqlite::{Row, params};

use super::{About, Json, Page, Tx, Word};
use crate::error::{EngineError, Result};

impl Tx<'_> {
    pub(crate) fn find_task(&self, run: &RunId, id: &TaskId) -> Result<Option<Task>> {
        self.record(
            "SELECT data FROM tasks WHERE run = ?1 AND id = ?2",
            [run.as_str(), id.as_str()],
        )
    }

    pub(crate) fn task(&self, run: &RunId, id: &TaskId) -> Result<Task> {
        self.find_task(run, id)?
            .ok_or_else(|| EngineError::UnknownTask(id.clone()))
    }

    /// In the plan's order.
    pub(crate) fn tasks(&self, run: &RunId, page: Page) -> Result<Vec<Task>> {
        let sql = "SELECT data FROM tasks WHERE seq IN
                   (SELECT seq FROM tasks WHERE run = ?1 ORDER BY seq LIMIT ?2 OFFSET ?3)
                   ORDER BY seq";
        self.records(sql, (run.as_str(), page.limit, page.offset))
    }

    pub(crate) fn tasks_with_status(
        &self,
        run: &RunId,
        status: TaskStatus,
        page: Page,
    ) -> Result<Vec<Task>> {
        let sql = "SELECT data FROM tasks WHERE run = ?1 AND status = ?2
                   ORDER BY unmet, rank DESC, seq LIMIT ?3 OFFSET ?4";
        self.records(
            sql,
            (run.as_str(), status.to_string(), page.limit, page.offset),
        )
    }

    /// Assigned, running and held tasks.
    pub(crate) fn live_tasks(&self, run: &RunId) -> Result<Vec<Task>> {
        self.records(
            "SELECT data FROM tasks INDEXED BY live_tasks WHERE run = ?1 AND live ORDER BY seq",
            [run.as_str()],
        )
    }

    /// The files of the live tasks.
    pub(crate) fn claims(&self, run: &RunId) -> Result<Claims> {
        let sql = "SELECT id, ownership, status = 'blocked' FROM tasks INDEXED BY live_tasks
                   WHERE run = ?1 AND live";
        let mut claims = Claims::default();
        for row in self.rows(sql, [run.as_str()], |row| row.try_into())? {
            let (Word(id), Json(ownership), is_held): (_, Json<Vec<_>>, _) = row;
            claims.add(id, &ownership, is_held);
        }
        Ok(claims)
    }

    pub(crate) fn tasks_to_replan(&self, run: &RunId) -> Result<Vec<Task>> {
        let sql = "SELECT data FROM tasks INDEXED BY tasks_to_replan
                   WHERE run = ?1 AND wants_replan ORDER BY seq";
        self.records(sql, [run.as_str()])
    }

    pub(crate) fn has_tasks_to_replan(&self, run: &RunId) -> Result<bool> {
        let sql = "SELECT true FROM tasks INDEXED BY tasks_to_replan WHERE run = ?1 AND wants_replan LIMIT 1";
        Ok(self.value(sql, [run.as_str()])? == Some(true))
    }

    /// Shows `visit` each task that has not started, in the order of their ids.
    pub(crate) fn visit_waiting_tasks(
        &self,
        run: &RunId,
        mut visit: impl FnMut(Task) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let sql = "SELECT data FROM tasks
                   WHERE run = ?1 AND +status IN ('pending', 'blocked') AND NOT live ORDER BY id";
        self.visit(sql, run, |row| visit(row.get::<_, Json<_>>(0)?.0))
    }

    /// The pending task with the longest remaining path whose dependencies are done and whose files
    /// are free, and whether another such task was passed over for its files.
    pub(crate) fn next_ready_task(
        &self,
        run: &RunId,
        claims: &Claims,
    ) -> Result<(Option<TaskId>, bool)> {
        let sql = "SELECT id, ownership FROM tasks
                   WHERE run = ?1 AND status = 'pending' AND unmet = 0 ORDER BY rank DESC, seq";
        let (mut next, mut has_skipped) = (None, false);
        self.visit(sql, run, |row| {
            let (Word(id), Json(ownership)): (_, Json<Vec<_>>) = row.try_into()?;
            if claims.rival(&id, &ownership).is_some() {
                has_skipped = true;
                return Ok(ControlFlow::Continue(()));
            }
            next = Some(id);
            Ok(ControlFlow::Break(()))
        })?;
        Ok((next, has_skipped))
    }

    /// Whether more than `count` pending tasks have all their dependencies done.
    pub(crate) fn has_more_ready_tasks(&self, run: &RunId, count: usize) -> Result<bool> {
        let sql = "SELECT true FROM tasks WHERE run = ?1 AND status = 'pending' AND unmet = 0
                   LIMIT 1 OFFSET ?2";
        Ok(self.value(sql, (run.as_str(), count as u32))? == Some(true))
    }

    fn visit(
        &self,
        sql: &str,
        run: &RunId,
        mut visit: impl FnMut(&Row) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query([run.as_str()])?;
        while let Some(row) = rows.next()?
            && visit(row)?.is_continue()
        {}
        Ok(())
    }

    pub(crate) fn task_counts(&self, run: &RunId) -> Result<TaskCounts> {
        let sql = "SELECT name, n FROM counts WHERE run = ?1 AND kind = 'task'";
        let groups = self.rows(sql, [run.as_str()], |row| {
            Ok((row.get(0)?, row.get::<_, u32>(1)? as usize))
        })?;
        let mut counts = TaskCounts::default();
        for (Word(status), count) in groups {
            counts.total += count * usize::from(TaskStatus::is_on_board(status));
            *match status {
                TaskStatus::Pending => &mut counts.pending,
                TaskStatus::Assigned | TaskStatus::Running => &mut counts.active,
                TaskStatus::Done => &mut counts.done,
                TaskStatus::Failed => &mut counts.failed,
                TaskStatus::Blocked => &mut counts.blocked,
                TaskStatus::Replaced => &mut counts.replaced,
                TaskStatus::Dropped => &mut counts.dropped,
            } += count;
        }
        Ok(counts)
    }

    pub(crate) fn put_task(&self, run: &RunId, task: &Task) -> Result<()> {
        let sql = "INSERT INTO tasks (run, id, status, live, wants_replan, ownership, data)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE
                   SET status = ?3, live = ?4, wants_replan = ?5, ownership = ?6, data = ?7";
        let values = params![
            run.as_str(),
            task.card.id.as_str(),
            task.status().to_string(),
            task.is_live(),
            matches!(task.state, TaskState::Replannable(_)),
            Json(&task.card.file_ownership),
            Json(task)
        ];
        self.execute(sql, values)
    }

    pub(crate) fn update_task(
        &self,
        run: &RunId,
        id: &TaskId,
        change: impl FnOnce(&mut Task),
    ) -> Result<()> {
        let mut task = self.task(run, id)?;
        change(&mut task);
        self.put_task(run, &task)
    }

    /// Moves a task and logs that, leaving other tasks as they are.
    pub(crate) fn put_state(&self, run: &RunId, task: &mut Task, state: TaskState) -> Result<()> {
        let shown = |task: &Task| Event::Task {
            status: task.status(),
            reason: task.reason().map(str::to_owned),
        };
        let before = shown(task);
        if task.state != state {
            task.move_to(state)?;
        }
        if shown(task) != before {
            task.updated_at = self.now;
            self.log(&About::task(run, &task.card.id), &shown(task))?;
        }
        self.put_task(run, task)
    }
}
