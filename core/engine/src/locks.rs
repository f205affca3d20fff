//! File locks: who supervises what, and how many may work at once, across all processes.
//!
//! The system frees a lock when its process dies, so none can go stale.

use std::{
    fs::{self, File, TryLockError},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use cohort_worker::WorkerId;
use tokio::sync::{Mutex, Notify, futures::Notified};

use crate::{Result, RunId, error::At, layout::Pool};

/// How soon a waiter notices that another process has let go.
pub(crate) const RETRY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub(crate) enum Guarded<'a> {
    Supervisor(&'a RunId),
    Attendance(&'a RunId),
    Queue(&'a RunId),
    Worker(&'a WorkerId),
    Seat(Pool, u32),
    AgentWorkspace(u32),
    Landing,
    Memory,
    Migration,
}

pub(crate) struct Locks {
    folder: PathBuf,
    released: Arc<Notify>,
    lines: [Line; 3],
    attended: std::sync::Mutex<Option<File>>,
}

/// This process's waiters for one pool's seats, first come first served within an urgency.
#[derive(Default)]
struct Line {
    turns: [Mutex<()>; 2],
    urgent: AtomicUsize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Urgency {
    Normal,
    First,
}

pub(crate) struct Lock {
    file: File,
    released: Arc<Notify>,
}

/// The right to run one agent, check or reader.
pub(crate) struct Seat {
    pub(crate) index: u32,
    pub(crate) lock: Lock,
}

impl Locks {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            released: Arc::default(),
            lines: Default::default(),
            attended: Default::default(),
        }
    }

    fn path(&self, what: Guarded) -> PathBuf {
        self.folder.join(match what {
            Guarded::Supervisor(run) => format!("supervisor-{run}"),
            Guarded::Attendance(run) => format!("attended-{run}"),
            Guarded::Queue(run) => format!("queue-{run}"),
            Guarded::Worker(worker) => format!("worker-{worker}"),
            Guarded::Seat(pool, index) => format!("seat-{}-{index}", pool.name()),
            Guarded::AgentWorkspace(index) => format!("workspace-{index}"),
            Guarded::Landing => "landing".to_owned(),
            Guarded::Memory => "memory".to_owned(),
            Guarded::Migration => "migration".to_owned(),
        })
    }

    fn open(&self, what: Guarded) -> Result<File> {
        let path = self.path(what);
        File::options()
            .create(true)
            .append(true)
            .open(&path)
            .at(path)
    }

    pub(crate) fn try_take(&self, what: Guarded) -> Result<Option<Lock>> {
        let file = self.open(what)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock {
                file,
                released: self.released.clone(),
            })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).at(self.path(what)),
        }
    }

    /// Blocks the thread, so it suits only locks that are held for moments.
    pub(crate) fn take_blocking(&self, what: Guarded) -> Result<Lock> {
        let file = self.open(what)?;
        file.lock().at(self.path(what))?;
        Ok(Lock {
            file,
            released: self.released.clone(),
        })
    }

    pub(crate) async fn take(&self, what: Guarded<'_>) -> Result<Lock> {
        self.keep_trying(|| self.try_take(what)).await
    }

    pub(crate) fn is_held(&self, what: Guarded) -> bool {
        File::open(self.path(what)).is_ok_and(|file| {
            let held = file.try_lock_shared().is_err();
            let _ = file.unlock();
            held
        })
    }

    /// Shows that this process works on a manual run, until it ends or turns to another.
    pub(crate) fn attend(&self, run: &RunId) -> Result<()> {
        let what = Guarded::Attendance(run);
        let file = self.open(what)?;
        file.lock_shared().at(self.path(what))?;
        *crate::engine::lock(&self.attended) = Some(file);
        Ok(())
    }

    pub(crate) fn is_attended(&self, run: &RunId) -> Result<bool> {
        Ok(self.try_take(Guarded::Attendance(run))?.is_none())
    }

    /// Deletes the file of a lock that nobody will contend for again.
    pub(crate) fn retire(&self, what: Guarded) {
        let _ = fs::remove_file(self.path(what));
    }

    /// Resolves when this process next lets go of any lock.
    pub(crate) fn released(&self) -> Notified<'_> {
        self.released.notified()
    }

    /// The lowest free seat, so that the warmest workspace is used. Urgent waiters go first.
    pub(crate) fn try_seat(&self, pool: Pool, limit: usize) -> Result<Option<Seat>> {
        if self.lines[pool as usize].urgent.load(Ordering::SeqCst) > 0 {
            return Ok(None);
        }
        self.free_seat(pool, limit)
    }

    pub(crate) async fn seat(&self, pool: Pool, limit: usize, urgency: Urgency) -> Result<Seat> {
        let line = &self.lines[pool as usize];
        let _claim = (urgency == Urgency::First).then(|| UrgentClaim::new(line, &self.released));
        let _turn = line.turns[urgency as usize].lock().await;
        self.keep_trying(|| match urgency {
            Urgency::Normal => self.try_seat(pool, limit),
            Urgency::First => self.free_seat(pool, limit),
        })
        .await
    }

    fn free_seat(&self, pool: Pool, limit: usize) -> Result<Option<Seat>> {
        for index in (0..).take(limit) {
            if let Some(lock) = self.try_take(Guarded::Seat(pool, index))? {
                return Ok(Some(Seat { index, lock }));
            }
        }
        Ok(None)
    }

    async fn keep_trying<T>(&self, attempt: impl Fn() -> Result<Option<T>>) -> Result<T> {
        loop {
            let released = self.released();
            if let Some(taken) = attempt()? {
                return Ok(taken);
            }
            let _ = tokio::time::timeout(RETRY, released).await;
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing alone would not do: a child between fork and exec shares the descriptor.
        let _ = self.file.unlock();
        self.released.notify_waiters();
    }
}

struct UrgentClaim<'a>(&'a Line, &'a Notify);

impl<'a> UrgentClaim<'a> {
    fn new(line: &'a Line, released: &'a Notify) -> Self {
        line.urgent.fetch_add(1, Ordering::SeqCst);
        Self(line, released)
    }
}

impl Drop for UrgentClaim<'_> {
    fn drop(&mut self) {
        self.0.urgent.fetch_sub(1, Ordering::SeqCst);
        self.1.notify_waiters();
    }
}
