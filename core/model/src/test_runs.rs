//! Comparing a check's tests with those that it had on the base.

use std::collections::{HashMap, HashSet};

use cohort_checks::{Outcome, Test, TestResults};

use crate::text::{counted, list};

/// Why a check that exited with 0 has not passed, if it has not. `before` is what it gave on the
/// base, and `is_promised` says that the check names its result files.
pub fn unearned_pass(now: &TestResults, before: &TestResults, is_promised: bool) -> Option<String> {
    let before = before.tests().unwrap_or_default();
    let had = before.iter().filter(|test| has_run(test)).count();
    let on_base = || format!("On the base it ran {}.", counted(had, "test"));
    match now {
        TestResults::Unusable(why) if had > 0 => Some(format!("The check {why}. {}", on_base())),
        TestResults::Unusable(why) => is_promised.then(|| format!("The check {why}.")),
        TestResults::Absent => (had > 0).then(|| format!("The check ran no test. {}", on_base())),
        // Skipped tests are still results, and `stopped_tests` names them.
        TestResults::Complete(tests) if tests.is_empty() => unearned_pass(
            &TestResults::Absent,
            &TestResults::Complete(before.into()),
            false,
        ),
        TestResults::Complete(tests) => {
            let known = HashSet::<_>::from_iter(failed_tests(before));
            let new = list(failed_tests(tests).filter(|test| !known.contains(test)));
            (!new.is_empty()).then(|| format!("The check exited with 0, but these fail: {new}."))
        }
    }
}

/// The full names of those of `tests` that failed.
pub fn failed_tests(tests: &[Test]) -> impl Iterator<Item = String> {
    let failed = tests
        .iter()
        .filter(|test| matches!(test.outcome, Outcome::Failed(_)));
    failed.map(Test::to_string)
}

/// The full names of the tests that ran `before` and not `after`.
///
/// A case may give way to another case of the same test. A test may give way to one that is
/// declared under any of the names that `successors` gives for it.
pub fn stopped_tests<'a>(
    before: &'a [Test],
    after: &'a [Test],
    successors: impl Fn(&'a Test) -> Vec<&'a str>,
) -> Vec<String> {
    let ran = |tests: &'a [Test]| Vec::from_iter(tests.iter().filter(|test| has_run(test)));
    let (mut missing, mut fresh) = (ran(before), ran(after));
    let (name, stem) = (|it: &'a Test| (&it.suite, &it.name), |it| stem(it));
    pair_off(&mut missing, &mut fresh, |it| vec![name(it)], name);
    pair_off(&mut missing, &mut fresh, |it| vec![stem(it)], stem);
    pair_off(&mut missing, &mut fresh, successors, |it| &*it.declared);
    Vec::from_iter(missing.into_iter().map(Test::to_string))
}

/// Whether `test` ran. A file that did not load is no test.
fn has_run(test: &Test) -> bool {
    test.outcome != Outcome::Skipped && !test.declared.is_empty()
}

/// What the cases of one test share: its suite, and its name without their parameters.
fn stem(test: &Test) -> (&str, &str) {
    let end = test.name.rfind(&test.declared);
    let name = end.map(|at| &test.name[..at + test.declared.len()]);
    (&test.suite, name.unwrap_or(&test.declared))
}

/// Takes each of `missing` out together with one of `fresh` whose `key` it `wants`.
fn pair_off<'a, Key: Eq + std::hash::Hash>(
    missing: &mut Vec<&'a Test>,
    fresh: &mut Vec<&'a Test>,
    wants: impl Fn(&'a Test) -> Vec<Key>,
    key: impl Fn(&'a Test) -> Key,
) {
    let mut by_key = HashMap::<_, Vec<_>>::new();
    for test in fresh.drain(..) {
        by_key.entry(key(test)).or_default().push(test);
    }
    missing.retain(|test| {
        let mut keys = wants(test).into_iter();
        !keys.any(|key| by_key.get_mut(&key).and_then(Vec::pop).is_some())
    });
    fresh.extend(by_key.into_values().flatten());
}
