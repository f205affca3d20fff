//! Tables for each language, and properties that hold for all.

mod go;
mod javascript;
mod manifests;
mod properties;
mod python;
mod rust;

use cohort_source::{Extent, compare, tests};

/// The hollow file, if it has a new function.
fn hollow(path: &str, before: &str, after: &str) -> Option<String> {
    let hollow = cohort_source::hollow(path, before, after)?;
    hollow.has_new_function.then_some(hollow.text)
}

fn names(path: &str, text: &str) -> Vec<String> {
    tests(path, text).into_iter().map(|it| it.name).collect()
}

/// `text` with its first `from` replaced by `to`, or with `to` appended if `from` is empty.
#[track_caller]
fn edit(text: &str, from: &str, to: &str) -> String {
    assert!(text.contains(from), "no {from:?} to replace");
    match from {
        "" => format!("{text}{to}\n"),
        _ => text.replacen(from, to, 1),
    }
}

/// Each row is an [`edit`], and how far it changes the code and the tests.
#[track_caller]
fn assert_extents(path: &str, before: &str, rows: &[(&str, &str, Extent, Extent)]) {
    let wrong = rows.iter().filter_map(|&(from, to, code, tests)| {
        let found = compare(path, before, &edit(before, from, to));
        ((found.code, found.tests) != (code, tests)).then(|| format!("{to:?}: {found:?}"))
    });
    assert_eq!(Vec::from_iter(wrong), [""; 0]);
}

#[track_caller]
fn assert_same_program(path: &str, found: Option<String>, expected: &str) {
    let found = found.expect("no result");
    assert_eq!(
        compare(path, expected, &found),
        Default::default(),
        "{found}"
    );
}

/// Whether the first tests of two files have one fingerprint.
fn same_test(path: &str, one: &str, other: &str) -> bool {
    tests(path, one)[0].body == tests(path, other)[0].body
}
