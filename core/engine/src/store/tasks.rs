//! Reading and writing single tasks.

use std::ops::ControlFlow;

use cohort_worker::TaskId;
use rusqlite::params;

use super::{About, Json, Page, Tx, Word};
use crate::{EngineError, Event, Result, RunId, Task, TaskCounts, TaskStatus, now_ms};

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

    /// The id and ownership of each live task, and whether it is held.
    pub(crate) fn live_claims(&self, run: &RunId) -> Result<Vec<(TaskId, Vec<String>, bool)>> {
        let sql = "SELECT id, ownership, status = 'blocked' FROM tasks INDEXED BY live_tasks
                   WHERE run = ?1 AND live";
        self.rows(sql, [run.as_str()], |row| {
            Ok((
                row.get::<_, Word<_>>(0)?.0,
                row.get::<_, Json<_>>(1)?.0,
                row.get(2)?,
            ))
        })
    }

    /// Shows `visit` each task that has not started, in the order of their ids.
    pub(crate) fn visit_waiting_tasks(
        &self,
        run: &RunId,
        mut visit: impl FnMut(Task) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let sql = "SELECT data FROM tasks
                   WHERE run = ?1 AND +status IN ('pending', 'blocked') AND NOT live ORDER BY id";
        let mut statement = self.0.prepare_cached(sql)?;
        let mut rows = statement.query([run.as_str()])?;
        while let Some(row) = rows.next()? {
            if visit(row.get::<_, Json<_>>(0)?.0)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    pub(crate) fn tasks_to_replan(&self, run: &RunId) -> Result<Vec<Task>> {
        self.records(
            "SELECT data FROM tasks INDEXED BY tasks_to_replan WHERE run = ?1 AND wants_replan
             ORDER BY seq",
            [run.as_str()],
        )
    }

    pub(crate) fn has_pending_tasks(&self, run: &RunId) -> Result<bool> {
        Ok(self
            .value::<u8>(
                "SELECT 1 FROM tasks WHERE run = ?1 AND status = 'pending'",
                [run.as_str()],
            )?
            .is_some())
    }

    /// Shows `visit` the id and ownership of each pending task whose dependencies are done,
    /// longest remaining path first.
    pub(crate) fn visit_ready_tasks(
        &self,
        run: &RunId,
        mut visit: impl FnMut(TaskId, Vec<String>) -> ControlFlow<()>,
    ) -> Result<()> {
        let sql = "SELECT id, ownership FROM tasks
                   WHERE run = ?1 AND status = 'pending' AND unmet = 0 ORDER BY rank DESC, seq";
        let mut statement = self.0.prepare_cached(sql)?;
        let mut rows = statement.query([run.as_str()])?;
        while let Some(row) = rows.next()? {
            let (Word(id), Json(ownership)) = (row.get(0)?, row.get(1)?);
            if visit(id, ownership).is_break() {
                break;
            }
        }
        Ok(())
    }

    pub(crate) fn task_counts(&self, run: &RunId) -> Result<TaskCounts> {
        let sql = "SELECT name, n FROM counts WHERE run = ?1 AND kind = 'task'";
        let groups = self.rows(sql, [run.as_str()], |row| {
            Ok((row.get(0)?, row.get::<_, u32>(1)? as usize))
        })?;
        let mut counts = TaskCounts::default();
        for (Word(status), count) in groups {
            counts.total += count;
            *match status {
                TaskStatus::Pending => &mut counts.pending,
                TaskStatus::Assigned | TaskStatus::Running => &mut counts.active,
                TaskStatus::Done => &mut counts.done,
                TaskStatus::Failed => &mut counts.failed,
                TaskStatus::Blocked => &mut counts.blocked,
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
            task.status.to_string(),
            task.is_live(),
            task.wants_replan,
            Json(&task.card.file_ownership),
            Json(task)
        ];
        self.execute(sql, values).map(drop)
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

    /// Stores and logs a new status, leaving other tasks as they are.
    pub(super) fn put_status(
        &self,
        run: &RunId,
        task: &mut Task,
        status: TaskStatus,
        reason: Option<String>,
    ) -> Result<()> {
        if (task.status, &task.reason) != (status, &reason) {
            (task.status, task.reason, task.updated_at) = (status, reason.clone(), now_ms());
            self.log(
                About::task(run, &task.card.id),
                &Event::Task { status, reason },
            )?;
        }
        task.held &= status == TaskStatus::Blocked;
        task.wants_replan &= status == TaskStatus::Failed;
        self.put_task(run, task)
    }
}
