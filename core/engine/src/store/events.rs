//! Appending to the journal, and reading it a page at a time.

use cohort_model::{Entry, Event, RunId, TaskId, Worker, WorkerId};
use rusqlite::Row;

use super::{Json, Tx, Word};
use crate::error::Result;

/// What an event or a job is about.
#[derive(Debug, Clone)]
pub(crate) struct About {
    pub(crate) run: RunId,
    pub(crate) task: Option<TaskId>,
    pub(crate) worker: Option<WorkerId>,
}

/// Which of a run's events to read.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum EventFilter {
    /// Everything.
    #[default]
    All,
    /// Everything but agents' output.
    Steps,
    /// Everything about one task.
    Task(TaskId),
}

impl About {
    pub(crate) fn run(run: &RunId) -> Self {
        let (run, task, worker) = (run.clone(), None, None);
        Self { run, task, worker }
    }

    pub(crate) fn task(run: &RunId, task: &TaskId) -> Self {
        let task = Some(task.clone());
        Self {
            task,
            ..Self::run(run)
        }
    }

    pub(crate) fn worker(worker: &Worker) -> Self {
        let about = Self::task(&worker.run, &worker.task);
        let worker = Some(worker.id.clone());
        Self { worker, ..about }
    }
}

impl Tx<'_> {
    pub(crate) fn log(&self, about: &About, event: &Event) -> Result<()> {
        let sql = "INSERT INTO events (run, task, worker, worker_seq, chatter, at, data)
                   VALUES (?1, ?2, ?3,
                       (SELECT coalesce(max(worker_seq), 0) + 1 FROM events WHERE worker = ?3),
                       ?4, ?5, ?6)";
        let is_chatter = matches!(event, Event::ClientEvent { .. });
        let task = about.task.as_ref().map(TaskId::as_str);
        let worker = about.worker.as_ref().map(WorkerId::as_str);
        let (run, at) = (about.run.as_str(), self.now.cast_signed());
        self.execute(sql, (run, task, worker, is_chatter, at, Json(event)))
    }

    /// Deletes what a run's agents said and did, and gives how many events that was.
    pub(crate) fn prune_events(&self, run: &RunId) -> Result<usize> {
        self.execute(
            "DELETE FROM events WHERE run = ?1 AND chatter",
            [run.as_str()],
        )?;
        Ok(self.connection.changes() as usize)
    }

    /// Up to `limit` events after position `after`, or the last `limit` if that is `None`.
    pub(crate) fn events(
        &self,
        run: &RunId,
        filter: &EventFilter,
        after: Option<u64>,
        limit: u32,
    ) -> Result<Vec<Entry>> {
        let (condition, task) = match filter {
            EventFilter::All => ("?4 IS NULL", None),
            EventFilter::Steps => ("?4 IS NULL AND NOT chatter", None),
            EventFilter::Task(task) => ("task = ?4", Some(task.as_str())),
        };
        let order = if after.is_some() { "ASC" } else { "DESC" };
        let sql = format!(
            "SELECT seq, at, task, worker, data FROM events
             WHERE run = ?1 AND seq > ?2 AND {condition} ORDER BY seq {order} LIMIT ?3"
        );
        let mut entries = self.rows(
            &sql,
            (run.as_str(), position(after.unwrap_or(0)), limit, task),
            entry,
        )?;
        entries.sort_by_key(|entry| entry.seq);
        Ok(entries)
    }

    pub(crate) fn worker_events(
        &self,
        worker: &WorkerId,
        after: u64,
        limit: u32,
    ) -> Result<Vec<Entry>> {
        let sql = "SELECT worker_seq, at, task, worker, data FROM events
                   WHERE worker = ?1 AND worker_seq > ?2 ORDER BY worker_seq LIMIT ?3";
        self.rows(sql, (worker.as_str(), position(after), limit), entry)
    }
}

fn position(seq: u64) -> i64 {
    seq.try_into().unwrap_or(i64::MAX)
}

fn entry(row: &Row) -> rusqlite::Result<Entry> {
    Ok(Entry {
        seq: row.get::<_, i64>(0)?.unsigned_abs(),
        ts: row.get::<_, i64>(1)?.unsigned_abs(),
        task_id: row.get::<_, Option<Word<_>>>(2)?.map(|Word(id)| id),
        worker_id: row.get::<_, Option<Word<_>>>(3)?.map(|Word(id)| id),
        event: row.get::<_, Json<_>>(4)?.0,
    })
}
