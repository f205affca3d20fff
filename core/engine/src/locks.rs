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

use cohort_model::{RunId, WorkerId};
use tokio::sync::{Mutex, Notify, futures::Notified};

use crate::{
    error::{At, Result},
    layout::Pool,
    system::{blocking, children, lock, name_of},
};

/// How soon a waiter notices that another process has let go.
pub(crate) const RETRY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub(crate) enum Guarded<'a> {
    Supervisor(&'a RunId),
    Attendance(&'a RunId),
    Queue(&'a RunId),
    Worker(&'a WorkerId),
    Permit(Pool, u32),
    AgentWorkspace(u32),
    Landing,
    Memory,
    Migration,
}

pub(crate) struct Locks {
    folder: PathBuf,
    released: Arc<Notify>,
    queues: [WaitQueue; 3],
    attended: std::sync::Mutex<Option<File>>,
}

/// This process's waiters for one pool's permits, first come first served within an urgency.
#[derive(Default)]
struct WaitQueue {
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

/// Proof that this process alone moves a worker.
pub(crate) struct WorkerLock {
    pub(crate) id: WorkerId,
    _lock: Lock,
}

/// Proof that this process alone moves a run's integration branch.
pub(crate) struct QueueLock {
    _lock: Lock,
}

/// The right to run one agent, check or reader.
pub(crate) struct Permit {
    pub(crate) index: u32,
    _lock: Lock,
}

pub(crate) fn is_locked(path: &std::path::Path) -> bool {
    File::open(path).is_ok_and(|file| {
        let held = file.try_lock_shared().is_err();
        let _ = file.unlock();
        held
    })
}

impl Locks {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            released: Arc::default(),
            queues: Default::default(),
            attended: Default::default(),
        }
    }

    fn path(&self, what: Guarded) -> PathBuf {
        self.folder.join(match what {
            Guarded::Supervisor(run) => format!("supervisor-{run}"),
            Guarded::Attendance(run) => format!("attended-{run}"),
            Guarded::Queue(run) => format!("queue-{run}"),
            Guarded::Worker(worker) => format!("worker-{worker}"),
            Guarded::Permit(pool, index) => format!("permit-{}-{index}", pool.name()),
            Guarded::AgentWorkspace(index) => format!("workspace-{index}"),
            Guarded::Landing => "landing".to_owned(),
            Guarded::Memory => "memory".to_owned(),
            Guarded::Migration => "migration".to_owned(),
        })
    }

    fn open(&self, what: Guarded) -> Result<File> {
        let path = self.path(what);
        let file = File::options().create(true).append(true).open(&path);
        file.at(path)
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
        blocking(|| file.lock()).at(self.path(what))?;
        Ok(Lock {
            file,
            released: self.released.clone(),
        })
    }

    pub(crate) async fn take(&self, what: Guarded<'_>) -> Result<Lock> {
        self.keep_trying(|| self.try_take(what)).await
    }

    pub(crate) fn try_worker(&self, id: &WorkerId) -> Result<Option<WorkerLock>> {
        let (lock, id) = (self.try_take(Guarded::Worker(id))?, id.clone());
        Ok(lock.map(|_lock| WorkerLock { id, _lock }))
    }

    pub(crate) async fn worker(&self, id: &WorkerId) -> Result<WorkerLock> {
        self.keep_trying(|| self.try_worker(id)).await
    }

    pub(crate) async fn queue(&self, run: &RunId) -> Result<QueueLock> {
        let lock = self.take(Guarded::Queue(run)).await;
        lock.map(|_lock| QueueLock { _lock })
    }

    pub(crate) fn is_held(&self, what: Guarded) -> bool {
        is_locked(&self.path(what))
    }

    /// Whether any process supervises a run, drives a worker, or runs an agent or a check.
    pub(crate) fn is_anything_at_work(&self) -> bool {
        let kinds = ["supervisor-", "worker-", "permit-"];
        children(&self.folder)
            .filter(|path| kinds.iter().any(|kind| name_of(path).starts_with(kind)))
            .any(|path| is_locked(&path))
    }

    /// Shows that this process works on a manual run, until it ends or turns to another.
    pub(crate) fn attend(&self, run: &RunId) -> Result<()> {
        let what = Guarded::Attendance(run);
        let file = self.open(what)?;
        file.lock_shared().at(self.path(what))?;
        *lock(&self.attended) = Some(file);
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

    /// The lowest free permit, so that the warmest workspace is used. Urgent waiters go first.
    pub(crate) fn try_permit(&self, pool: Pool, limit: usize) -> Result<Option<Permit>> {
        if self.queues[pool as usize].urgent.load(Ordering::SeqCst) > 0 {
            return Ok(None);
        }
        self.free_permit(pool, limit)
    }

    pub(crate) async fn permit(
        &self,
        pool: Pool,
        limit: usize,
        urgency: Urgency,
    ) -> Result<Permit> {
        let queue = &self.queues[pool as usize];
        let _claim = (urgency == Urgency::First).then(|| UrgentClaim::new(queue, &self.released));
        let _turn = queue.turns[urgency as usize].lock().await;
        self.keep_trying(|| match urgency {
            Urgency::Normal => self.try_permit(pool, limit),
            Urgency::First => self.free_permit(pool, limit),
        })
        .await
    }

    fn free_permit(&self, pool: Pool, limit: usize) -> Result<Option<Permit>> {
        for index in (0..).take(limit) {
            if let Some(_lock) = self.try_take(Guarded::Permit(pool, index))? {
                return Ok(Some(Permit { index, _lock }));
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

struct UrgentClaim<'a>(&'a WaitQueue, &'a Notify);

impl<'a> UrgentClaim<'a> {
    fn new(queue: &'a WaitQueue, released: &'a Notify) -> Self {
        queue.urgent.fetch_add(1, Ordering::SeqCst);
        Self(queue, released)
    }
}

impl Drop for UrgentClaim<'_> {
    fn drop(&mut self) {
        self.0.urgent.fetch_sub(1, Ordering::SeqCst);
        self.1.notify_waiters();
    }
}
