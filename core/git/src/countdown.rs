//! Time limits that leave out the time for which this process was stopped.

use std::time::Duration;

use tokio::time::{Instant, sleep};

/// A longer gap between two looks at the clock means that the process was not running.
const LONGEST_GAP: Duration = Duration::from_secs(1);

pub(crate) struct Countdown {
    left: Duration,
    last_look: Instant,
}

impl Countdown {
    pub(crate) fn new(limit: Duration) -> Self {
        Self {
            left: limit,
            last_look: Instant::now(),
        }
    }

    /// Callers ask several times a second.
    pub(crate) fn is_over(&mut self) -> bool {
        let gap = self.last_look.elapsed();
        self.last_look += gap;
        self.left = self.left.saturating_sub(gap.min(LONGEST_GAP));
        self.left.is_zero()
    }

    pub(crate) async fn run_out(mut self) {
        while !self.is_over() {
            sleep(self.left.min(LONGEST_GAP / 4)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_stop_counts_as_one_gap() {
        let mut countdown = Countdown::new(3 * LONGEST_GAP);
        let looks = [(); 3].map(|()| {
            countdown.last_look -= 10 * LONGEST_GAP;
            countdown.is_over()
        });
        assert_eq!(looks, [false, false, true]);
    }
}
