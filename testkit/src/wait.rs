//! Waiting on a condition rather than for a time.

use std::time::{Duration, Instant};

/// Long enough for an agent to start on a machine under heavy load.
const PATIENCE: Duration = Duration::from_secs(180);
const INTERVAL: Duration = Duration::from_millis(25);

/// Blocks until `condition` holds. Panics after three minutes, naming `what`.
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        std::thread::sleep(pause(start, what));
    }
}

/// [`wait_until`] for async tests.
pub async fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        tokio::time::sleep(pause(start, what)).await;
    }
}

fn pause(start: Instant, what: &str) -> Duration {
    assert!(start.elapsed() < PATIENCE, "gave up waiting for: {what}");
    INTERVAL
}
