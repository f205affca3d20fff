//! Waking up when the store changes, in this process or another.

use std::{
    sync::{Arc, Mutex, Weak},
    thread,
    time::Duration,
};

use tokio::sync::watch;

use super::Store;
use crate::system::lock;

/// SQLite cannot announce another process's commit, so one thread asks this often.
const POLL: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct Signal {
    sender: watch::Sender<()>,
    is_polling: Mutex<bool>,
}

/// Tells when a project's state has changed.
pub struct Changes(watch::Receiver<()>);

impl Changes {
    /// Resolves once something has changed since this was made or last resolved.
    ///
    /// Output from agents that this same process supervises does not count.
    pub async fn next(&mut self) {
        if self.0.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

impl Signal {
    pub(super) fn raise(&self) {
        self.sender.send_replace(());
    }
}

impl Store {
    pub(crate) fn changes(self: &Arc<Self>) -> Changes {
        let mut is_polling = lock(&self.signal.is_polling);
        if !std::mem::replace(&mut *is_polling, true) {
            let (store, seen) = (Arc::downgrade(self), self.version());
            thread::spawn(move || poll(&store, seen));
        }
        Changes(self.signal.sender.subscribe())
    }

    fn version(&self) -> Option<i64> {
        self.read(|tx| tx.value("PRAGMA data_version", [])).ok()?
    }
}

/// Runs for as long as anyone listens.
fn poll(store: &Weak<Store>, mut seen: Option<i64>) {
    loop {
        thread::sleep(POLL);
        let Some(store) = store.upgrade() else { return };
        let version = store.version();
        if std::mem::replace(&mut seen, version) != version {
            store.signal.raise();
        }
        let mut is_polling = lock(&store.signal.is_polling);
        if store.signal.sender.receiver_count() == 0 {
            *is_polling = false;
            return;
        }
    }
}
