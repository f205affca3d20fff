//! Time limits, and waiting on a condition rather than for a time.

use std::{
    cell::Cell,
    env,
    io::{self, Write},
    process,
    sync::{
        OnceLock,
        mpsc::{RecvTimeoutError, Sender, channel},
    },
    thread,
    time::{Duration, Instant},
};

const INTERVAL: Duration = Duration::from_millis(10);
/// How many times [`patience`] a whole test may take.
const WAITS_PER_TEST: u32 = 3;

static PATIENCE: OnceLock<Duration> = OnceLock::new();

/// The limit on one command, call or wait: `COHORT_TEST_PATIENCE` seconds. The default of four
/// minutes lets an agent start on a machine under heavy load.
pub fn patience() -> Duration {
    *PATIENCE.get_or_init(|| {
        let seconds = env::var("COHORT_TEST_PATIENCE").map_or(Ok(240), |text| text.parse());
        Duration::from_secs(seconds.expect("COHORT_TEST_PATIENCE is a number of seconds"))
    })
}

/// Replaces [`patience`], for benchmarks and other long jobs. Call it before anything else here.
pub fn set_patience(limit: Duration) {
    PATIENCE.set(limit).expect("no wait has begun");
}

/// Blocks until `condition` holds. Panics after [`patience`], naming `what`.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        thread::sleep(pause(start, what));
    }
}

/// [`wait_until`] for async tests.
pub async fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        tokio::time::sleep(pause(start, what)).await;
    }
}

/// Awaits `work`. Panics after [`patience`], naming `what`.
pub async fn in_time<T>(what: &str, work: impl Future<Output = T>) -> T {
    let outcome = tokio::time::timeout(patience(), work).await;
    outcome.unwrap_or_else(|_| panic!("gave up waiting for: {what}"))
}

#[track_caller]
fn pause(start: Instant, what: &str) -> Duration {
    assert!(start.elapsed() < patience(), "gave up waiting for: {what}");
    INTERVAL
}

/// The limit on a whole test, for a wait that has none of its own, such as a deadlock. Every
/// [`Sandbox`](crate::Sandbox) holds one.
///
/// A stuck thread cannot be stopped, so this names the test and ends the process, unless it is
/// dropped within three times [`patience`].
#[must_use = "dropping it lifts the limit"]
pub struct TimeLimit {
    _alive: Sender<()>,
}

impl TimeLimit {
    /// Starts the limit for the test that runs on this thread.
    pub fn start() -> Self {
        let (alive, dropped) = channel();
        let (test, limit) = (thread::current(), patience() * WAITS_PER_TEST);
        thread::spawn(move || {
            if dropped.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                let name = test.name().unwrap_or("a test");
                // The harness would capture `eprintln!` and never show it.
                let _ = writeln!(io::stderr(), "error: {name} has not ended after {limit:?}");
                process::exit(101);
            }
        });
        Self { _alive: alive }
    }
}

/// A scratch folder for a test that needs no sandbox. It also starts the test's [`TimeLimit`].
pub fn scratch() -> tempfile::TempDir {
    thread_local!(static LIMIT: Cell<Option<TimeLimit>> = const { Cell::new(None) });
    LIMIT.set(Some(TimeLimit::start()));
    tempfile::tempdir().expect("a scratch folder")
}
