//! Comparing a check's tests with those on the base.

use cohort_checks::{Outcome, Test, TestResults};
use cohort_model::{stopped_tests, unearned_pass};
use proptest::prelude::*;

use crate::support::seeded;

fn test(name: &str, outcome: Outcome) -> Test {
    let declared = name.split('[').next().unwrap().to_owned();
    let (suite, name) = ("a.py".to_owned(), name.to_owned());
    Test {
        suite,
        name,
        declared,
        outcome,
    }
}

fn passing(names: &[&str]) -> Vec<Test> {
    names
        .iter()
        .map(|name| test(name, Outcome::Passed))
        .collect()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn exactly_the_tests_that_are_gone_or_skipped_have_stopped(
        fates in prop::collection::vec(0..4_usize, 0..30),
        added in 0..5_usize,
    ) {
        let named = |at: usize, outcome| test(&format!("t{at}"), outcome);
        let before = Vec::from_iter((0..fates.len()).map(|at| named(at, Outcome::Passed)));
        let outcomes = [Outcome::Passed, Outcome::Failed(String::new()), Outcome::Skipped];
        let fates = fates.into_iter().enumerate();
        let kept = fates.clone().filter_map(|(at, it)| Some(named(at, outcomes.get(it)?.clone())));
        let new = (100..100 + added).map(|at| named(at, Outcome::Passed));
        let after = Vec::from_iter(kept.chain(new).rev());
        let gone = fates.filter(|(_, fate)| *fate >= 2);
        let expected = Vec::from_iter(gone.map(|(at, _)| format!("a.py::t{at}")));
        prop_assert_eq!(stopped_tests(&before, &after, |_| Vec::new()), expected);
    }
}

#[test]
fn a_case_may_give_way_to_another_and_a_test_to_one_successor() {
    let stopped = |before: &[&str], after: &[&str]| {
        stopped_tests(&passing(before), &passing(after), |_| vec!["new"])
    };
    assert_eq!(stopped(&["t[1]", "t[2]"], &["t[2]", "t[3]"]), [""; 0]);
    assert_eq!(
        stopped(&["t[1]", "t[2]"], &["t[2]", "other"]),
        ["a.py::t[1]"]
    );
    assert_eq!(stopped(&["one", "two"], &["new"]), ["a.py::two"]);
}

#[test]
fn a_pass_needs_the_results_that_the_base_gave() {
    use TestResults::{Absent, Complete, Unusable};
    let red = Complete(vec![test("t", Outcome::Failed(String::new()))]);
    let (green, cut) = (
        Complete(passing(&["t"])),
        Unusable("was cut short".to_owned()),
    );
    for (now, before, is_promised, passes) in [
        (&green, &green, false, true),
        (&Absent, &Absent, false, true),
        (&Absent, &green, false, false),
        (&Complete(Vec::new()), &green, false, false),
        (&cut, &green, false, false),
        (&cut, &Absent, false, true),
        (&cut, &Absent, true, false),
        (&red, &green, false, false),
        (&red, &Absent, false, false),
        (&red, &red, false, true),
    ] {
        let why = unearned_pass(now, before, is_promised);
        assert_eq!(why.is_none(), passes, "{now:?} after {before:?}");
    }
}
