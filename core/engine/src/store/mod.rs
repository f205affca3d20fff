//! The SQLite store that every process of a project shares.
//!
//! A change and its event are written in one transaction.

mod board;
mod events;
mod ledger;
mod runs;
mod slots;
mod tasks;
mod watch;
mod workers;

use std::{
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use rusqlite::{
    Connection, OptionalExtension, Params, TransactionBehavior,
    types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef},
};
use serde::{Serialize, de::DeserializeOwned};

pub(crate) use events::About;
pub use events::EventFilter;
pub(crate) use slots::Slot;
pub use watch::Changes;

use crate::{EngineError, Result};

/// Each entry takes the format one version further. Released entries never change.
const MIGRATIONS: [&str; 1] = [include_str!("schema.sql")];

pub(crate) struct Store {
    connection: Mutex<Connection>,
    signal: watch::Signal,
}

/// The store within one transaction.
pub(crate) struct Tx<'a>(&'a Connection);

impl Store {
    /// The caller keeps other processes from opening the same file meanwhile.
    pub(crate) fn open(path: &Path) -> Result<Arc<Self>> {
        let mut connection = Connection::open(path)?;
        connection.busy_timeout(Duration::from_secs(60))?;
        connection.set_prepared_statement_cache_capacity(96);
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")?;
        let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        let pending = MIGRATIONS
            .get(version as usize..)
            .ok_or(EngineError::NewerState)?;
        for (migration, reached) in pending.iter().zip(version + 1..) {
            let transaction = connection.transaction()?;
            transaction.execute_batch(migration)?;
            transaction.pragma_update(None, "user_version", reached)?;
            transaction.commit()?;
        }
        Ok(Arc::new(Self {
            connection: Mutex::new(connection),
            signal: watch::Signal::default(),
        }))
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        // A panic rolls its transaction back, so the connection stays sound.
        self.connection
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn read<T>(&self, query: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let mut connection = self.connection();
        let transaction = connection.transaction()?;
        query(&Tx(&transaction))
    }

    /// Commits `change` if it succeeds, and wakes whoever waits for changes.
    pub(crate) fn write<T>(&self, change: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let (outcome, changed) = self.transact(change)?;
        if changed {
            self.signal.raise();
        }
        Ok(outcome)
    }

    /// For frequent changes that no scheduler acts on, such as an agent's output.
    pub(crate) fn write_quietly<T>(&self, change: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        Ok(self.transact(change)?.0)
    }

    fn transact<T>(&self, change: impl FnOnce(&Tx) -> Result<T>) -> Result<(T, bool)> {
        let mut connection = self.connection();
        let before = connection.total_changes();
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let outcome = change(&Tx(&transaction))?;
        transaction.commit()?;
        Ok((outcome, connection.total_changes() != before))
    }
}

impl Tx<'_> {
    fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.0.prepare_cached(sql)?.execute(params)?)
    }

    /// The first column of the first row.
    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self
            .0
            .prepare_cached(sql)?
            .query_row(params, |row| row.get(0))
            .optional()?)
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        convert: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self
            .0
            .prepare_cached(sql)?
            .query_map(params, convert)?
            .collect::<Result<_, _>>()?)
    }

    fn record<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.value(sql, params)?.map(|Json(record)| record))
    }

    fn records<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.rows(sql, params, |row| row.get(0).map(|Json(record)| record))
    }
}

/// A stretch of a list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Page {
    /// How many items to pass over.
    pub offset: u32,
    /// How many to give at most.
    pub limit: u32,
}

impl Page {
    /// The whole list.
    pub const ALL: Self = Self::first(u32::MAX);

    /// The first `limit` items.
    pub const fn first(limit: u32) -> Self {
        Self { offset: 0, limit }
    }
}

/// A value stored as JSON.
struct Json<T>(T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        let text = serde_json::to_string(&self.0)
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
        Ok(text.into())
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?)
            .map(Self)
            .map_err(FromSqlError::other)
    }
}

/// An id or a plain enum, stored as bare text.
struct Word<T>(T);

impl<T: DeserializeOwned> FromSql for Word<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_value(value.as_str()?.into())
            .map(Self)
            .map_err(FromSqlError::other)
    }
}
