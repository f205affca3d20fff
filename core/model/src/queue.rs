//! The merge queue's decisions: when to start a round, and how to find a culprit.

use std::time::Duration;

/// The longest that any commit waits for others to join its round.
const LONGEST_WAIT_MS: u64 = 30_000;

/// What the queue would wait for. A round costs one run of the suite however many commits it has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expected {
    /// Nothing is coming, or a task cannot start until the round is over.
    Nothing,
    /// Agents are still at work.
    Turns,
    /// Commits are with checks or reviewers, and so known to be coming.
    Commits,
}

/// How long to put the next round off, given when each waiting commit `joined`. `None` if none has.
pub fn batch_window(joined: &[u64], expected: Expected, now: u64) -> Option<Duration> {
    let (oldest, newest) = joined.iter().min().zip(joined.iter().max())?;
    let patience = match expected {
        Expected::Nothing => 0,
        Expected::Turns => 2_000,
        Expected::Commits => 10_000,
    };
    let until = (newest + patience).min(oldest + LONGEST_WAIT_MS);
    Some(Duration::from_millis(
        until.saturating_sub(now).min(patience),
    ))
}

/// A search for a passing start of a chain of commits. It tries the whole chain first.
#[derive(Debug, Clone, Copy)]
pub struct Bisection {
    length: usize,
    passing: usize,
    failing: Option<usize>,
}

impl Bisection {
    /// A search of a chain of `length` commits on a tip that passes.
    pub fn new(length: usize) -> Self {
        Self {
            length,
            passing: 0,
            failing: None,
        }
    }

    /// How many of the first commits to check next, or `None` when the search is over.
    pub fn next_length(&self) -> Option<usize> {
        let halfway = self.failing.map(|failing| self.passing.midpoint(failing));
        Some(halfway.unwrap_or(self.length)).filter(|length| *length > self.passing)
    }

    /// Records how the first `length` commits fared together.
    pub fn record(&mut self, length: usize, passed: bool) {
        match passed {
            true => self.passing = length,
            false => self.failing = Some(length),
        }
    }

    /// How many of the first commits have passed together.
    pub fn passing(&self) -> usize {
        self.passing
    }

    /// The position of the commit that fails on top of those that passed.
    pub fn culprit(&self) -> Option<usize> {
        (self.failing == Some(self.passing + 1)).then_some(self.passing)
    }
}
