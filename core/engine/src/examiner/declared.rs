//! Matching the tests that runners report with those that the changed files declare.

use std::collections::{HashMap, HashSet};

use cohort_checks::Test;
use cohort_source::{DeclaredTest, Language};

use super::edits::Edit;

/// The tests that some edits declare, before and after.
pub(super) struct Declared<'a> {
    /// For each old name, the new names of tests with the same body.
    successors: HashMap<&'a str, Vec<&'a str>>,
    /// Titles with placeholders, each with the text before the first.
    templates: Vec<(&'a str, &'a str)>,
    /// The tests whose body is new, each with its file.
    pub(super) fresh: Vec<(&'a Edit, &'a DeclaredTest)>,
}

impl<'a> Declared<'a> {
    pub(super) fn of(edits: &'a [Edit]) -> Self {
        let before = || edits.iter().flat_map(|edit| &edit.declared_before);
        let after = edits
            .iter()
            .flat_map(|edit| edit.declared_after.iter().map(move |test| (edit, test)));
        let (mut by_body, mut successors) =
            (HashMap::<_, HashSet<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (_, test) in after.clone() {
            by_body.entry(test.body).or_default().insert(&*test.name);
        }
        let old_names = HashSet::<_>::from_iter(before().map(|test| &*test.name));
        for test in before() {
            let twins = by_body.get(&test.body);
            let names = successors.entry(&*test.name).or_default();
            match twins.is_some_and(|twins| twins.contains(&*test.name)) {
                true => names.push(&*test.name),
                false => names.extend(
                    twins
                        .into_iter()
                        .flatten()
                        .filter(|it| !old_names.contains(*it)),
                ),
            }
        }
        let names = before()
            .chain(after.clone().map(|(_, test)| test))
            .map(|test| &*test.name);
        let templates = names.filter_map(|name| Some((name, &name[..name.find(['%', '$'])?])));
        let mut templates = Vec::from_iter(HashSet::<_>::from_iter(templates));
        templates.sort_by_key(|(name, start)| (std::cmp::Reverse(start.len()), *name));
        let old_bodies = HashSet::<_>::from_iter(before().map(|test| test.body));
        let fresh = after
            .filter(|(_, test)| !old_bodies.contains(&test.body))
            .collect();
        Self {
            successors,
            templates,
            fresh,
        }
    }

    /// `tests`, with each that a changed file makes from a template declared as that template.
    pub(super) fn resolve(&self, tests: &[Test], edits: &[Edit]) -> Vec<Test> {
        let mut tests = tests.to_vec();
        if self.templates.is_empty() {
            return tests;
        }
        let by_path = HashMap::<_, _>::from_iter(edits.iter().map(|edit| {
            let all = edit.declared_before.iter().chain(&edit.declared_after);
            (
                &*edit.path,
                HashSet::<_>::from_iter(all.map(|test| &*test.name)),
            )
        }));
        for test in &mut tests {
            let Some(names) = by_path
                .get(&*test.suite)
                .filter(|it| !it.contains(&*test.declared))
            else {
                continue;
            };
            let fits = |(name, start): &&(&str, &str)| {
                names.contains(name) && test.declared.starts_with(start)
            };
            if let Some((name, _)) = self.templates.iter().find(fits) {
                test.declared = (*name).to_owned();
            }
        }
        tests
    }

    /// The names under which `test` may have been moved or renamed.
    pub(super) fn successors<'b>(&'b self, test: &'b Test, is_parsed: bool) -> Vec<&'b str> {
        match self.successors.get(&*test.declared) {
            Some(names) => names.clone(),
            // With no body to compare, only the name can say that a test has moved.
            None => Vec::from_iter((!is_parsed).then_some(&*test.declared)),
        }
    }

    /// Tells whether a reported test is one of the fresh ones.
    pub(super) fn is_fresh(&self) -> impl Fn(&Test) -> bool {
        let mut files = HashMap::<_, HashSet<_>>::new();
        for (edit, test) in &self.fresh {
            files.entry(&*test.name).or_default().insert(&*edit.path);
        }
        move |test| {
            let is_file = matches!(
                Language::of(&test.suite),
                Some(Language::Python | Language::JavaScript)
            );
            files
                .get(&*test.declared)
                .is_some_and(|files| !is_file || files.contains(&*test.suite))
        }
    }
}
