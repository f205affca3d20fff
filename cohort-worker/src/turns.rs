//! The bookkeeping behind `abort` and `session_status`, which every backend needs.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use tokio::sync::watch;

use crate::{BackendError, SessionId, SessionStatus};

/// Knows which sessions are in a turn, and passes an abort on to the turn.
#[derive(Debug, Default)]
pub struct Turns(Mutex<HashMap<SessionId, watch::Sender<bool>>>);

/// Keeps its session busy until it is dropped.
#[derive(Debug)]
pub struct RunningTurn<'a> {
    turns: &'a Turns,
    session: SessionId,
    aborted: watch::Receiver<bool>,
}

impl Turns {
    /// Starts a turn. Call it before the first `await` in `prompt`, so that no abort is lost.
    pub fn begin(&self, session: &SessionId) -> Result<RunningTurn<'_>, BackendError> {
        let mut running = lock(&self.0);
        if running.contains_key(session) {
            let problem = format!("session {session} is already in a turn");
            return Err(BackendError::Infrastructure(problem));
        }
        let (sender, aborted) = watch::channel(false);
        running.insert(session.clone(), sender);
        Ok(RunningTurn {
            turns: self,
            session: session.clone(),
            aborted,
        })
    }

    /// Wakes [`RunningTurn::aborted`] if the session is in a turn. It does not wait.
    pub fn abort(&self, session: &SessionId) {
        if let Some(turn) = lock(&self.0).get(session) {
            turn.send_replace(true);
        }
    }

    /// Aborts every running turn.
    pub fn abort_all(&self) {
        for turn in lock(&self.0).values() {
            turn.send_replace(true);
        }
    }

    /// Whether the session is in a turn.
    pub fn status(&self, session: &SessionId) -> SessionStatus {
        if lock(&self.0).contains_key(session) {
            SessionStatus::Busy
        } else {
            SessionStatus::Idle
        }
    }
}

impl RunningTurn<'_> {
    /// Completes once the turn has been asked to end.
    pub async fn aborted(&self) {
        // The sender lives as long as `self`, so the wait cannot fail.
        let _ = self.aborted.clone().wait_for(|aborted| *aborted).await;
    }
}

impl Drop for RunningTurn<'_> {
    fn drop(&mut self) {
        lock(&self.turns.0).remove(&self.session);
    }
}

/// Locks data that stays valid if another holder panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
