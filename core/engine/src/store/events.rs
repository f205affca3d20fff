//! Appending to the journal, and reading it a page at a time.

use cohort_worker::{TaskId, WorkerId};
use rusqlite::{Row, params};

use super::{Json, Tx, Word};
use crate::{Entry, Event, Result, RunId, Worker, now_ms};

/// What an event is about.
#[derive(Clone, Copy)]
pub(crate) struct About<'a> {
    pub(crate) run: &'a RunId,
    pub(crate) task: Option<&'a TaskId>,
    pub(crate) worker: Option<&'a WorkerId>,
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

impl<'a> About<'a> {
    pub(crate) fn run(run: &'a RunId) -> Self {
        Self {
            run,
            task: None,
            worker: None,
        }
    }

    pub(crate) fn task(run: &'a RunId, task: &'a TaskId) -> Self {
        Self {
            run,
            task: Some(task),
            worker: None,
        }
    }

    pub(crate) fn worker(worker: &'a Worker) -> Self {
        Self {
            run: &worker.run,
            task: Some(&worker.task),
            worker: Some(&worker.id),
        }
    }
}

impl Tx<'_> {
    pub(crate) fn log(&self, about: About, event: &Event) -> Result<()> {
        let sql = "INSERT INTO events (run, task, worker, worker_seq, chatter, at, data)
                   VALUES (?1, ?2, ?3,
                       (SELECT coalesce(max(worker_seq), 0) + 1 FROM events WHERE worker = ?3),
                       ?4, ?5, ?6)";
        let is_chatter = matches!(event, Event::ClientEvent { .. });
        let (task, worker) = (
            about.task.map(TaskId::as_str),
            about.worker.map(WorkerId::as_str),
        );
        self.execute(
            sql,
            params![
                about.run.as_str(),
                task,
                worker,
                is_chatter,
                now_ms().cast_signed(),
                Json(event)
            ],
        )
        .map(drop)
    }

    pub(crate) fn note(&self, about: About, text: impl Into<String>) -> Result<()> {
        self.log(about, &Event::Note { text: text.into() })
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
