//! Measuring whether a commit's new tests notice its change.

use std::collections::{BTreeSet, HashSet};

use cohort_checks::{Outcome, Test, TestResults};
use cohort_git::{ChangeKind, TreeEdit};
use cohort_model::{Check, Commit, Proof};
use cohort_runners::Selection;
use cohort_source::{Extent, Language};

use super::{
    Examiner,
    data::is_plain_data,
    declared::{Declared, file_of},
    edits::{Edit, Role, file_name},
};
use crate::{checker::CheckRequest, error::Result};

impl Examiner {
    /// The proof of the commit of `request`, whose checks are all that will judge it.
    pub(super) async fn prove(&self, request: CheckRequest<'_>, edits: &[Edit]) -> Result<Proof> {
        if !edits.iter().any(changes_product) {
            return Ok(Proof::NotNeeded);
        }
        let (declared, checks) = (Declared::of(edits), self.up_to_the_last_runner(request)?);
        if checks.is_empty() {
            return Ok(Proof::Unknown);
        }
        // Elsewhere a function that is named like a test may well be the product's.
        let mut fresh = declared.fresh.iter();
        let declares_tests =
            fresh.any(|(edit, _)| edit.is_whole_test() || edit.language() == Some(Language::Rust));
        let changes_support = edits.iter().any(|edit| {
            (edit.role == Role::Test && edit.tests != Extent::Same || is_plain_data(edit))
                && edit.kind != ChangeKind::Deleted
                && edit.declared_before.is_empty()
        });
        let adds_cases = edits.iter().any(|edit| {
            edit.is_whole_test() && edit.tests != Extent::Same && !edit.declared_after.is_empty()
        });
        if declared.fresh.is_empty() && !changes_support && !adds_cases {
            return Ok(Proof::Untested);
        }
        let mut selection = selection(&declared, edits, changes_support);
        let run = async |commit: &Commit, selection: &Option<Selection>, is_clean| {
            let request = CheckRequest {
                commit,
                is_clean,
                ..request
            };
            let tests = self
                .checker
                .try_tests(request, &checks, selection.as_ref())
                .await?;
            Result::<_>::Ok(tests.map(|tests| declared.resolve(&tests, edits)))
        };

        let is_sound = |tests: &Vec<Test>| {
            let has = |wanted: fn(&Outcome) -> bool| tests.iter().any(|test| wanted(&test.outcome));
            has(|it| *it == Outcome::Passed) && !has(|it| matches!(it, Outcome::Failed(_)))
        };
        let mut with = self.recorded(request.commit, &checks)?;
        if with.is_none() && selection.is_some() {
            with = run(request.commit, &selection, false)
                .await?
                .filter(is_sound);
        }
        if with.is_none() {
            // Only the whole suite can say that a test fails, or does not run.
            self.require_pass(request).await?;
            with = self.recorded(request.commit, &checks)?;
        }
        let Some(with) = with.map(|tests| declared.resolve(&tests, edits)) else {
            return Ok(Proof::Unknown);
        };

        let (is_fresh, is_built) = (declared.is_fresh(|path| path), declared.is_fresh(stem));
        let known = self.known_tests(request, &checks)?;
        let passed = with.iter().filter(|test| test.outcome == Outcome::Passed);
        // A test may run from a compiled copy of its file, or under a name that its code computes.
        let is_new = |test: &&Test| is_built(test) || !known.contains(&test.to_string());
        let mut noticing = Vec::from_iter(passed.clone().filter(|test| is_fresh(test)));
        if noticing.is_empty() {
            noticing.extend(passed.clone().filter(is_new));
        }
        let mut skipped = with.iter().filter(|test| test.outcome == Outcome::Skipped);
        if noticing.is_empty() && (declares_tests || skipped.any(|test| is_new(&test))) {
            return Ok(Proof::DidNotRun);
        }
        // A test that the selection misses would seem to fail.
        selection.take_if(|selection| !covers(selection, &noticing));
        let on_base = self
            .mixture(
                request,
                &request.built_on.tree,
                &new_tests(edits, request.commit),
            )
            .await?;
        let without = run(&on_base, &selection, false).await?.unwrap_or_default();
        if noticing.is_empty() {
            // New data or helpers can make an old test notice, but only its own failure shows that.
            let failed = HashSet::<_>::from_iter(cohort_model::failed_tests(&without));
            let count = passed
                .filter(|test| failed.contains(&test.to_string()))
                .count();
            return Ok(if count > 0 {
                Proof::Proven(count)
            } else {
                Proof::Untested
            });
        }
        let new = noticing.clone();
        keep_those_that_fail(&mut noticing, &without);
        if noticing.is_empty()
            && edits
                .iter()
                .any(|it| it.kind == ChangeKind::Added && it.code != Extent::Same)
        {
            // What was built from a new file may have stood in for it.
            noticing = new;
            keep_those_that_fail(
                &mut noticing,
                &run(&on_base, &selection, true).await?.unwrap_or_default(),
            );
        }
        if noticing.is_empty() {
            return Ok(Proof::PassesWithout);
        }
        // A test that is missing from a run has only shown that it needs some new name.
        let ran = HashSet::<_>::from_iter(without.iter().map(|it| (&it.suite, &it.name)));
        let needs_names = noticing
            .iter()
            .any(|it| !ran.contains(&(&it.suite, &it.name)));
        let (undo, has_new_function) = emptied(edits);
        if has_new_function || needs_names && !undo.is_empty() {
            let hollow = self.mixture(request, &request.commit.tree, &undo).await?;
            // A step before the runner, such as a linter, may refuse the emptied code.
            let Some(results) = run(&hollow, &selection, false).await? else {
                return Ok(Proof::Unknown);
            };
            keep_those_that_fail(&mut noticing, &results);
        }
        // Two checks may run the same test.
        let noticing = HashSet::<_>::from_iter(noticing.into_iter().map(Test::to_string));
        Ok(match noticing.len() {
            0 if has_new_function => Proof::PassesEmptied,
            0 => Proof::PassesWithout,
            count => Proof::Proven(count),
        })
    }

    /// The checks up to the last that may give results. It may need those before it.
    fn up_to_the_last_runner<'a>(&self, request: CheckRequest<'a>) -> Result<Vec<&'a Check>> {
        let mut checks = Vec::from_iter(request.checks.iter());
        while let Some(check) = checks.last() {
            let gives_results = match self.checker.tests_on(&request.commit.tree, check)? {
                Some(results) => results.tests().is_some(),
                None => self
                    .checker
                    .baseline(&request.built_on.tree, check)?
                    .tests()
                    .is_some(),
            };
            if gives_results || check.spec.results.is_some() {
                break;
            }
            checks.pop();
        }
        Ok(checks)
    }

    /// The tests of a whole run of `checks` on `commit`, if there has been one.
    fn recorded(&self, commit: &Commit, checks: &[&Check]) -> Result<Option<Vec<Test>>> {
        let all = checks
            .iter()
            .map(|check| self.checker.tests_on(&commit.tree, check));
        let all = Option::<Vec<_>>::from_iter(Result::<Vec<_>>::from_iter(all)?);
        Ok(all.and_then(TestResults::together))
    }

    fn known_tests(&self, request: CheckRequest<'_>, checks: &[&Check]) -> Result<HashSet<String>> {
        let mut known = HashSet::new();
        for check in checks {
            let results = self.checker.baseline(&request.built_on.tree, check)?;
            known.extend(
                results
                    .tests()
                    .unwrap_or_default()
                    .iter()
                    .map(Test::to_string),
            );
        }
        Ok(known)
    }
}

/// The tests concerned, or `None` if any test may be.
fn selection(declared: &Declared, edits: &[Edit], changes_support: bool) -> Option<Selection> {
    let (files, names): (BTreeSet<_>, BTreeSet<_>) = match declared.fresh.as_slice() {
        [] if changes_support => return None,
        [] => (
            edits
                .iter()
                .filter(|it| it.tests != Extent::Same)
                .map(|it| it.path.clone())
                .collect(),
            BTreeSet::new(),
        ),
        fresh => fresh
            .iter()
            .map(|(edit, test)| (edit.path.clone(), test.name.clone()))
            .unzip(),
    };
    let (files, names) = (Vec::from_iter(files), Vec::from_iter(names));
    Some(Selection { files, names })
}

fn covers(selection: &Selection, tests: &[&Test]) -> bool {
    let [files, names] = [&selection.files, &selection.names]
        .map(|all| HashSet::<_>::from_iter(all.iter().map(String::as_str)));
    tests.iter().all(|test| {
        file_of(test).is_none_or(|file| files.contains(file))
            && (names.is_empty() || names.contains(&*test.declared))
    })
}

fn stem(path: &str) -> &str {
    let name = file_name(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// Gives the base the tests of `commit`, and the dependencies that they may need.
fn new_tests(edits: &[Edit], commit: &Commit) -> Vec<TreeEdit> {
    let changes_source = edits
        .iter()
        .any(|it| changes_product(it) && !it.is_manifest());
    let take = |edit: &Edit| match edit.tests {
        _ if edit.is_whole_test()
            || is_plain_data(edit)
            || edit.is_manifest() && changes_source =>
        {
            Some(edit.copy_from(&commit.tree))
        }
        Extent::Same => None,
        _ => {
            cohort_source::graft(&edit.path, &edit.before, &edit.after).map(|text| edit.write(text))
        }
    };
    edits.iter().filter_map(take).collect()
}

fn changes_product(edit: &Edit) -> bool {
    edit.code != Extent::Same && !is_plain_data(edit)
}

/// The edits that leave of the change only its new names, and whether one is a function's.
fn emptied(edits: &[Edit]) -> (Vec<TreeEdit>, bool) {
    let (mut undo, mut has_new_function) = (Vec::new(), false);
    for edit in edits
        .iter()
        .filter(|it| changes_product(it) && !it.is_manifest())
    {
        match cohort_source::hollow(&edit.path, &edit.before, &edit.after) {
            Some(hollow) if !edit.after.is_empty() && hollow.text != edit.after => {
                has_new_function |= hollow.has_new_function;
                undo.push(edit.write(hollow.text));
            }
            None if edit.kind == ChangeKind::Modified => undo.push(edit.copy_from(&edit.old_tree)),
            _ => {}
        }
    }
    (undo, has_new_function)
}

/// Keeps the `tests` that did not pass in `other`, be it because their file did not load.
fn keep_those_that_fail(tests: &mut Vec<&Test>, other: &[Test]) {
    let unaffected = other
        .iter()
        .filter(|test| !matches!(test.outcome, Outcome::Failed(_)));
    let unaffected = HashSet::<_>::from_iter(unaffected.map(|test| (&test.suite, &test.name)));
    tests.retain(|test| !unaffected.contains(&(&test.suite, &test.name)));
}
