//! Time limits that count only the time in which this process was running.
//!
//! A process that was stopped, or whose machine slept, would otherwise wake to find all its limits
//! over. While anything is being timed, one thread wakes ten times a second, and a long gap between
//! two of its beats is left out. Tokio's paused test clock works here as it does there.

use std::{
    sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

const BEAT: Duration = Duration::from_millis(100);

/// The most that one freeze can count.
const LONGEST_GAP: Duration = Duration::from_millis(250);

/// Each stopwatch holds a clone, so the count says whether the thread is still needed.
static HEARTBEAT: LazyLock<Arc<Heartbeat>> = LazyLock::new(Arc::default);

/// Waits until this process has run for `duration`.
pub async fn sleep(duration: Duration) {
    let stopwatch = Stopwatch::start();
    let mut left = duration;
    while !left.is_zero() {
        tokio::time::sleep(left).await;
        left = duration.saturating_sub(stopwatch.elapsed());
    }
}

/// The output of `future`, or `None` once this process has run for `limit` without it.
pub async fn timeout<T>(limit: Duration, future: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        output = future => Some(output),
        () = sleep(limit) => None,
    }
}

/// Measures how long this process has run.
#[derive(Debug, Clone)]
pub struct Stopwatch {
    heartbeat: Arc<Heartbeat>,
    started: tokio::time::Instant,
    frozen_before: Duration,
}

impl Stopwatch {
    /// Starts at zero.
    pub fn start() -> Self {
        let heartbeat = Arc::clone(&HEARTBEAT);
        Self {
            frozen_before: heartbeat.start(),
            started: tokio::time::Instant::now(),
            heartbeat,
        }
    }

    /// The time since the start, less what this process spent frozen.
    pub fn elapsed(&self) -> Duration {
        // Read first, so that a freeze between the two readings is never counted.
        let passed = self.started.elapsed();
        passed.saturating_sub(self.heartbeat.lock().beat() - self.frozen_before)
    }
}

#[derive(Debug, Default)]
struct Heartbeat(Mutex<Beats>);

#[derive(Debug, Default)]
struct Beats {
    /// `None` while no thread beats. A gap means nothing then.
    last: Option<Instant>,
    frozen: Duration,
}

impl Heartbeat {
    fn lock(&self) -> MutexGuard<'_, Beats> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes sure that the thread runs, and gives the frozen time so far.
    fn start(&self) -> Duration {
        let mut beats = self.lock();
        if beats.last.is_none() {
            let thread = thread::Builder::new().name("heartbeat".into());
            beats.last = thread.spawn(beat_while_needed).ok().map(|_| Instant::now());
        }
        beats.beat()
    }
}

impl Beats {
    /// Notes that the process is running now, and gives the frozen time so far.
    fn beat(&mut self) -> Duration {
        if let Some(last) = &mut self.last {
            let now = Instant::now();
            self.frozen += (now - *last).saturating_sub(LONGEST_GAP);
            *last = now;
        }
        self.frozen
    }
}

fn beat_while_needed() {
    loop {
        thread::sleep(BEAT);
        let mut beats = HEARTBEAT.lock();
        beats.beat();
        if Arc::strong_count(&HEARTBEAT) == 1 {
            beats.last = None;
            return;
        }
    }
}
