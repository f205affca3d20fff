use cohort_review::{Clearance, Review, ReviewerId, RollUp, Verdict};
use proptest::{collection::vec, option, prelude::*, sample::select};

use crate::{review, seeded};

const REVIEWERS: &[&str] = &["a", "b", "c"];

fn history() -> impl Strategy<Value = Vec<Review>> {
    let verdicts = &[
        Verdict::Pass,
        Verdict::Pass,
        Verdict::Pass,
        Verdict::Revise,
        Verdict::Block,
    ];
    let parts = (
        select(REVIEWERS),
        select(verdicts),
        option::of(select(&["old", "new"])),
        any::<u64>(),
    );
    vec(
        parts.prop_map(|(id, verdict, commit, at)| Review {
            at,
            ..review(id, verdict, commit)
        }),
        0..8,
    )
}

fn required() -> impl Strategy<Value = Vec<ReviewerId>> {
    vec(select(REVIEWERS).prop_map(|id| id.parse().unwrap()), 0..4)
}

fn last<'a>(history: &'a [Review], id: &str) -> Option<&'a Review> {
    history
        .iter()
        .rfind(|review| review.reviewer_id.as_str() == id)
}

#[test]
fn a_pass_with_no_commit_lifts_an_objection_but_clears_nothing() {
    let history = [
        review("a", Verdict::Block, Some("new")),
        review("a", Verdict::Pass, None),
    ];
    let id = &history[0].reviewer_id;
    let clearance = Clearance::of(&history, &[id.clone(), id.clone()], "new");
    assert_eq!(
        clearance,
        Clearance {
            objections: vec![],
            missing: vec![id.clone()]
        }
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn each_reviewers_last_word_counts(history in history()) {
        let words: Vec<_> = REVIEWERS.iter().filter_map(|id| last(&history, id)).collect();
        let said = |verdict: &Verdict| words.iter().any(|word| word.opinion.verdict() == *verdict);
        prop_assert_eq!(RollUp::of(&history), RollUp {
            worst: [Verdict::Block, Verdict::Revise, Verdict::Pass].into_iter().find(said),
            by_reviewer: words.iter().map(|word| (word.reviewer_id.clone(), word.opinion.verdict())).collect(),
            blocking: said(&Verdict::Block) || said(&Verdict::Revise),
        });
    }

    #[test]
    fn clear_means_no_objection_and_every_required_pass_on_this_commit(history in history(), required in required()) {
        let clearance = Clearance::of(&history, &required, "new");
        let saw_it = |id: &ReviewerId| last(&history, id.as_str()).is_some_and(|word| word.commit.as_deref() == Some("new"));
        prop_assert_eq!(clearance.is_clear(), !RollUp::of(&history).blocking && required.iter().all(saw_it));
        prop_assert!(clearance.objections.iter().all(|word| !clearance.missing.contains(&word.reviewer_id)));
    }

    #[test]
    fn only_its_author_can_lift_an_objection(history in history(), required in required()) {
        let objection = review("z", Verdict::Revise, Some("old"));
        let mut history = [vec![objection.clone()], history].concat();
        prop_assert!(Clearance::of(&history, &required, "new").objections.contains(&objection));
        history.push(review("z", Verdict::Pass, Some("new")));
        prop_assert!(!Clearance::of(&history, &required, "new").objections.contains(&objection));
    }
}
