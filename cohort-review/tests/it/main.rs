//! The crate as a caller sees it.

use cohort_review::{Finding, Opinion, Review, Severity, Verdict};
use proptest::test_runner::{Config, RngSeed};

mod opinion;
mod reply;
mod reviewer;
mod roll_up;
mod store;

fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

fn finding(note: &str) -> Finding {
    Finding {
        severity: Severity::Major,
        file: None,
        line: None,
        note: note.into(),
    }
}

fn review(reviewer: &str, verdict: Verdict, commit: Option<&str>) -> Review {
    Review {
        task_id: "task-1".parse().unwrap(),
        reviewer_id: reviewer.parse().unwrap(),
        opinion: Opinion::new(verdict, vec![finding("Off by one.")], None).unwrap(),
        commit: commit.map(Into::into),
        at: 7,
    }
}
