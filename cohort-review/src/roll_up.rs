//! What a task's reviews come to. Order decides which is the latest, since clocks can go back.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Review, ReviewerId, Verdict};

/// Every reviewer's latest verdict, whatever commit it was on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RollUp {
    /// The worst of the latest verdicts, or `None` with no review.
    pub worst: Option<Verdict>,
    /// Each reviewer's latest verdict.
    pub by_reviewer: BTreeMap<ReviewerId, Verdict>,
    /// Whether any is a `revise` or a `block`.
    pub blocking: bool,
}

impl RollUp {
    /// Rolls up one task's reviews, given oldest first.
    pub fn of(reviews: &[Review]) -> Self {
        let by_reviewer: BTreeMap<_, _> = latest(reviews)
            .into_iter()
            .map(|(id, review)| (id.clone(), review.opinion.verdict()))
            .collect();
        let worst = by_reviewer.values().copied().max();
        Self {
            worst,
            by_reviewer,
            blocking: worst > Some(Verdict::Pass),
        }
    }
}

/// What stands between one commit and landing.
///
/// An objection stands until the same reviewer passes. A pass holds only for the commit it names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Clearance {
    /// Each reviewer's latest review if it is a `revise` or a `block`, required or not.
    pub objections: Vec<Review>,
    /// The required reviewers who neither object nor have passed this commit in their latest
    /// review.
    pub missing: Vec<ReviewerId>,
}

impl Clearance {
    /// Weighs `commit` against one task's reviews, given oldest first.
    pub fn of(reviews: &[Review], required: &[ReviewerId], commit: &str) -> Self {
        let latest = latest(reviews);
        let objects = |review: &Review| review.opinion.verdict() != Verdict::Pass;
        let answers =
            |review: &&Review| objects(review) || review.commit.as_deref() == Some(commit);
        let mut seen = BTreeSet::new();
        let missing = required
            .iter()
            .filter(|id| seen.insert(*id) && !latest.get(id).is_some_and(answers));
        Self {
            missing: missing.cloned().collect(),
            objections: latest
                .into_values()
                .filter(|review| objects(review))
                .cloned()
                .collect(),
        }
    }

    /// Whether the commit may land, as far as reviews go.
    pub fn is_clear(&self) -> bool {
        self.objections.is_empty() && self.missing.is_empty()
    }
}

fn latest(reviews: &[Review]) -> BTreeMap<&ReviewerId, &Review> {
    let mut latest = BTreeMap::new();
    for review in reviews {
        latest.insert(&review.reviewer_id, review);
    }
    latest
}
