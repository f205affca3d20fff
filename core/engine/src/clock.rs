//! The engine's time, which a test or an embedder can replace.

use std::time::Duration;

use cohort_worker::async_trait;

/// Dates the records, and waits out the pause before a retry.
#[async_trait]
pub trait Clock: Send + Sync {
    /// Milliseconds since the Unix epoch.
    fn now_ms(&self) -> u64 {
        jiff::Timestamp::now().as_millisecond().unsigned_abs()
    }

    /// Resolves once `duration` has passed.
    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

pub(crate) struct SystemClock;

impl Clock for SystemClock {}
