//! Matching the tests that runners report with those that the changed files declare.

use std::collections::{HashMap, HashSet};

use cohort_checks::Test;
use cohort_git::ChangeKind;
use cohort_source::{DeclaredTest, Language};

use super::edits::Edit;

/// How many new titles with placeholders each old test of a file is compared with.
const MOST_TEMPLATES: usize = 200;

/// The tests that some edits declare, before and after.
pub(super) struct Declared<'a> {
    /// For each old name, the new names of tests that may stand for it.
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
        let old = edits
            .iter()
            .flat_map(|edit| edit.declared_before.iter().map(move |test| (edit, test)));
        let is_template = |name: &&str| name.contains(['%', '$']) && !old_names.contains(name);
        let new_templates = HashMap::<_, Vec<_>>::from_iter(edits.iter().map(|edit| {
            let names = edit.declared_after.iter().map(|test| &*test.name);
            (
                &edit.path,
                names.filter(is_template).take(MOST_TEMPLATES).collect(),
            )
        }));
        for (edit, test) in old {
            let twins = by_body.get(&test.body);
            let names = successors.entry(&*test.name).or_default();
            // A test that gains parameters gains placeholders in its title.
            let templates = new_templates[&edit.path].iter();
            names.extend(templates.filter(|title| title.contains(&test.name)));
            // In Rust and Go a move can change how a test spells the code's names. Its old form
            // goes on judging, if its file can be put back.
            if matches!(edit.language(), Some(Language::Rust | Language::Go))
                && (edit.is_whole_test() || edit.kind != ChangeKind::Deleted)
            {
                names.push(&*test.name);
            }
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

    /// Tells whether a reported test is a fresh one, in a file for which `key` gives the same.
    pub(super) fn is_fresh(&self, key: fn(&str) -> &str) -> impl Fn(&Test) -> bool {
        let mut files = HashMap::<_, HashSet<_>>::new();
        for (edit, test) in &self.fresh {
            files
                .entry(&*test.name)
                .or_default()
                .insert(key(&edit.path));
        }
        move |test| {
            files
                .get(&*test.declared)
                .is_some_and(|files| file_of(test).is_none_or(|file| files.contains(key(file))))
        }
    }
}

/// The file that `test` ran from, if its runner says.
pub(super) fn file_of(test: &Test) -> Option<&str> {
    let language = Language::of(&test.suite);
    matches!(language, Some(Language::Python | Language::JavaScript)).then_some(&test.suite)
}
