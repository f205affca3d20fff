//! The SQLite store that every process of a project shares.
//!
//! A change and its event are written in one transaction.

mod approvals;
mod board;
mod events;
mod evidence;
mod ledger;
mod migrations;
mod prompts;
mod runs;
mod steering;
mod tasks;
mod tenancies;
mod watch;
mod workers;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use cohort_model::{Event, Evidence, Task, Worker};
use rusqlite::{
    Connection, OptionalExtension, Params, TransactionBehavior,
    types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef},
};
use serde::{Serialize, de::DeserializeOwned};

pub(crate) use events::About;
pub use events::EventFilter;
pub(crate) use runs::Inputs;
pub(crate) use tenancies::Tenancy;
pub use watch::Changes;

use crate::{
    clock::Clock,
    error::{At, EngineError, Result},
    layout::Layout,
    settings::Settings,
    system::{blocking, lock},
};

const DATABASE: &str = "cohort.db";
/// Disk space that is set aside, so that a run can be parked and looked at when the disk is full.
const RESERVE_BYTES: u64 = 2 << 20;

pub(crate) struct Store {
    pub(crate) clock: Arc<dyn Clock>,
    reserve: Option<PathBuf>,
    connection: Mutex<Connection>,
    signal: watch::Signal,
}

/// The store within one transaction. Only Cohort's own code runs there.
pub(crate) struct Tx<'a> {
    connection: &'a Connection,
    pub(crate) now: u64,
}

impl Store {
    /// The project's database file, wherever it is now, if there is one.
    pub(crate) fn find(layout: &Layout) -> Option<PathBuf> {
        let places = [&layout.state, &layout.in_checkout];
        places
            .map(|it| it.join(DATABASE))
            .into_iter()
            .find(|it| it.exists())
    }

    /// The caller keeps other processes from opening the same store meanwhile.
    pub(crate) fn open(
        layout: &Layout,
        settings: &Settings,
        clock: &Arc<dyn Clock>,
    ) -> Result<Arc<Self>> {
        let (path, reserve) = (layout.state.join(DATABASE), layout.state.join("reserve"));
        if Self::find(layout).is_some_and(|found| found != path) {
            migrations::move_state(&layout.in_checkout, &layout.state)?;
        }
        let open = || {
            Self::connect(
                Connection::open(&path)?,
                Some(&reserve),
                Some(settings),
                clock,
            )
        };
        open().or_else(|error| match error {
            EngineError::DiskFull if halve(&reserve) => open(),
            _ => Err(error),
        })
    }

    pub(crate) fn in_memory(clock: &Arc<dyn Clock>) -> Result<Arc<Self>> {
        Self::connect(Connection::open_in_memory()?, None, None, clock)
    }

    fn connect(
        mut connection: Connection,
        reserve: Option<&Path>,
        settings: Option<&Settings>,
        clock: &Arc<dyn Clock>,
    ) -> Result<Arc<Self>> {
        connection.busy_timeout(Duration::from_secs(60))?;
        connection.set_prepared_statement_cache_capacity(96);
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")?;
        migrations::migrate(&mut connection, settings)?;
        Ok(Arc::new(Self {
            clock: clock.clone(),
            reserve: reserve.map(Path::to_owned),
            connection: Mutex::new(connection),
            signal: watch::Signal::default(),
        }))
    }

    /// Moves the project's database into a new folder beside it, and gives that folder.
    pub(crate) fn set_aside(layout: &Layout, now: u64) -> Result<PathBuf> {
        let folder = layout.state.join(format!("damaged-{now}"));
        fs::create_dir(&folder).at(&folder)?;
        for name in ["-wal", "-shm", ""].map(|ending| format!("{DATABASE}{ending}")) {
            if layout.state.join(&name).exists() {
                fs::rename(layout.state.join(&name), folder.join(&name)).at(&folder)?;
            }
        }
        Ok(folder)
    }

    /// Fails if any part of the database is damaged.
    pub(crate) fn check(&self) -> Result<()> {
        match self.read(|tx| tx.value::<String>("PRAGMA quick_check(1)", []))? {
            Some(problem) if problem != "ok" => Err(EngineError::Damaged(problem)),
            _ => self.read(|tx| {
                tx.parse_all::<Task>("tasks")?;
                tx.parse_all::<Worker>("workers")?;
                tx.parse_all::<Evidence>("evidence")?;
                tx.parse_all::<Event>("events")?;
                tx.runs(Page::ALL)?
                    .iter()
                    .try_for_each(|run| tx.inputs(&run.id).map(drop))
            }),
        }
    }

    /// Gives the space of deleted rows back to the system.
    pub(crate) fn compact(&self) -> Result<()> {
        Ok(blocking(|| lock(&self.connection).execute_batch("VACUUM"))?)
    }

    /// Sets disk space aside before agents start, as far as there is any.
    pub(crate) fn fill_reserve(&self) {
        let is_short = |path: &&PathBuf| path.metadata().map_or(0, |it| it.len()) < RESERVE_BYTES;
        if let Some(path) = self.reserve.as_ref().filter(is_short) {
            let _ = blocking(|| fs::write(path, vec![1; RESERVE_BYTES as usize]));
        }
    }

    pub(crate) fn free_reserve(&self) {
        self.reserve.as_deref().map(halve);
    }

    pub(crate) fn read<T>(&self, query: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        Ok(self.transact(TransactionBehavior::Deferred, query)?.0)
    }

    /// Commits `change` if it succeeds, and wakes whoever waits for changes.
    pub(crate) fn write<T>(&self, change: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let (outcome, changed) = self.transact(TransactionBehavior::Immediate, change)?;
        if changed {
            self.signal.raise();
        }
        Ok(outcome)
    }

    /// For frequent changes that no scheduler acts on, such as an agent's output.
    pub(crate) fn write_quietly<T>(&self, change: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        Ok(self.transact(TransactionBehavior::Immediate, change)?.0)
    }

    fn transact<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Tx) -> Result<T>,
    ) -> Result<(T, bool)> {
        let outcome = blocking(|| {
            let mut connection = lock(&self.connection);
            let (before, now) = (connection.total_changes(), self.clock.now_ms());
            let transaction = connection.transaction_with_behavior(behavior)?;
            let outcome = work(&Tx {
                connection: &transaction,
                now,
            })?;
            transaction.commit()?;
            Ok((outcome, connection.total_changes() != before))
        });
        if let Err(EngineError::DiskFull) = outcome {
            self.free_reserve();
        }
        outcome
    }
}

/// Frees half of the reserve, since whatever filled the disk may take that too.
fn halve(reserve: &Path) -> bool {
    let file = fs::File::options().write(true).open(reserve);
    file.and_then(|file| file.set_len(file.metadata()?.len() / 2))
        .is_ok()
}

impl Tx<'_> {
    fn parse_all<T: DeserializeOwned>(&self, table: &str) -> Result<()> {
        let sql = format!("SELECT data FROM {table}");
        self.rows(&sql, [], |row| row.get::<_, Json<T>>(0).map(drop))
            .map(drop)
    }

    fn execute(&self, sql: &str, params: impl Params) -> Result<()> {
        self.connection.prepare_cached(sql)?.execute(params)?;
        Ok(())
    }

    /// The first column of the first row.
    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        Ok(statement.query_row(params, |row| row.get(0)).optional()?)
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        convert: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        Ok(statement
            .query_map(params, convert)?
            .collect::<Result<_, _>>()?)
    }

    fn record<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.value(sql, params)?.map(|Json(record)| record))
    }

    fn words<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.rows(sql, params, |row| row.get(0).map(|Word(word)| word))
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
