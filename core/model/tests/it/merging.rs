//! What may merge.

use cohort_model::{
    Approver, Evidence, Mode, Move, Piece, Proof, Refusal, Stage, Submission, TestChange,
};
use cohort_review::{Finding, Opinion, Review, Verdict};
use proptest::prelude::*;
use serde_json::json;

use crate::support::{admitted, commit, flawless, seeded};

const REVIEWERS: [&str; 3] = ["style", "testing", "stranger"];

/// Commit 1, verified and flawless.
fn verified() -> Submission {
    use Stage::*;
    let (task, mut worker) = admitted(Mode::Automatic);
    let turn = [Provisioning, Ready, Opening, Running].map(Move::Reach);
    for what in
        turn.into_iter()
            .chain([Move::Reply, Move::Save(commit(1)), Move::Verify, Move::Pass])
    {
        worker.attempt.apply(what).unwrap();
    }
    flawless(&task, &worker)
}

fn review((reviewer, passes, on): (usize, bool, u8)) -> Review {
    let finding: Finding =
        serde_json::from_value(json!({"severity": "major", "note": "It is wrong."})).unwrap();
    let verdict = if passes {
        Verdict::Pass
    } else {
        Verdict::Revise
    };
    Review {
        task_id: "a".parse().unwrap(),
        reviewer_id: REVIEWERS[reviewer].parse().unwrap(),
        opinion: Opinion::new(verdict, vec![finding], None).unwrap(),
        commit: Some(commit(on).id.to_string()),
        at: 0,
    }
}

fn weakened(concern: &str) -> Piece {
    Piece::Tests(Ok(Some(TestChange {
        concerns: vec![concern.to_owned()],
        ..TestChange::new(commit(1).id)
    })))
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn evidence_clears_a_commit_only_when_whole_and_in_any_order(
        arrivals in any::<[Option<bool>; 4]>(),
        order in Just(vec![0, 1, 2, 3]).prop_shuffle(),
    ) {
        let (mut submission, mut evidence) = (verified(), Evidence::new(commit(1).id));
        for at in order {
            let Some(outcome) = arrivals[at].map(|is_good| is_good.then_some(()).ok_or(Refusal::Empty)) else { continue };
            evidence.add(match at {
                0 => Piece::Scope(outcome),
                1 => Piece::Checks(outcome.map(|()| Vec::new())),
                2 => Piece::Proof(outcome.map(|()| Proof::Untested)),
                _ => Piece::Tests(outcome.map(|()| None)),
            });
        }
        submission.evidence = Some(evidence);
        prop_assert_eq!(submission.may_merge().is_ok(), arrivals == [Some(true); 4]);
    }

    #[test]
    fn it_takes_a_pass_on_this_commit_from_each_reviewer_and_no_standing_objection(
        verdicts in prop::collection::vec((0..3_usize, prop::bool::weighted(0.8), 1..3_u8), 0..7),
        is_weakened: bool,
        is_signed_off: bool,
    ) {
        let mut submission = verified();
        submission.reviewers = vec!["style".parse().unwrap()];
        submission.verdicts = verdicts.iter().copied().map(review).collect();
        let evidence = submission.evidence.as_mut().unwrap();
        is_weakened.then(|| evidence.add(weakened("a test is removed")));
        is_signed_off.then(|| evidence.sign_off(Approver::Terminal));

        let latest = |reviewer| verdicts.iter().rfind(|it| it.0 == reviewer).map(|it| (it.1, it.2));
        let expected = (0..3).all(|reviewer| latest(reviewer).is_none_or(|(passes, _)| passes))
            && latest(0) == Some((true, 1))
            && (!is_weakened || is_signed_off || latest(1) == Some((true, 1)));
        prop_assert_eq!(submission.may_merge().is_ok(), expected);
    }
}

#[test]
fn evidence_holds_for_one_commit_on_the_tip_by_the_current_worker() {
    let with = |change: fn(&mut Submission)| {
        let mut submission = verified();
        change(&mut submission);
        submission.may_merge().map(drop)
    };
    assert_eq!(with(|_| ()), Ok(()));
    assert_eq!(
        with(|it| it.worker.attempt.commit = Some(commit(2))),
        Err(Refusal::Unverified)
    );
    assert_eq!(
        with(|it| it.worker.attempt.base.parent = "v".parse().ok()),
        Err(Refusal::Unverified)
    );
    assert_eq!(
        with(|it| it.task.worker = "v".parse().ok()),
        Err(Refusal::Superseded)
    );
}

#[test]
fn a_sign_off_covers_only_the_concerns_that_it_was_shown() {
    let mut evidence = Evidence::new(commit(1).id);
    evidence.add(weakened("one test is removed"));
    evidence.sign_off(Approver::Terminal);
    evidence.add(weakened("one test is removed"));
    assert!(!evidence.test_change().unwrap().needs_sign_off());
    evidence.add(weakened("two tests are removed"));
    assert!(evidence.test_change().unwrap().needs_sign_off());
}

#[test]
fn a_pass_from_before_a_concern_is_no_sign_off() {
    let mut submission = verified();
    let mut change = TestChange::new(commit(1).id);
    (change.concerns, change.earlier_verdicts) = (vec!["a test stopped".to_owned()], 1);
    let evidence = submission.evidence.as_mut().unwrap();
    evidence.add(Piece::Tests(Ok(Some(change))));
    submission.verdicts = vec![review((1, true, 1))];
    assert!(matches!(
        submission.may_merge(),
        Err(Refusal::ChangesTests(_))
    ));
    submission.verdicts.push(review((1, true, 1)));
    assert!(submission.may_merge().is_ok());
}
