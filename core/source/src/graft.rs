//! Moves the test parts of one version of a source file into another.

use std::collections::HashSet;

use crate::{
    edits::{Edits, adopt_doc_tests, apply},
    outline::{Item, Outline},
};

pub(crate) fn graft(code: &Outline, tests: &Outline) -> Option<String> {
    let mut all = code.items.iter().chain(&tests.items);
    all.find(|it| it.is_test || !it.doc.examples.is_empty())?;
    let mut edits = Edits::new(code, tests);
    for own in code
        .items
        .iter()
        .filter(|it| !code.items[it.parent].is_test)
    {
        match (own.is_test, tests.find(own)) {
            (true, Some(item)) => edits.replace(own, item, tests.text(item.range())),
            (true, None) => edits.push(own.extent(), String::new()),
            (false, model) => {
                if let Some((range, text)) = adopt_doc_tests(own, model) {
                    edits.push(range, text);
                }
            }
        }
    }
    let mut holds_tests = Vec::from_iter(tests.items.iter().map(|it| it.is_test));
    for (index, item) in tests.items.iter().enumerate().rev() {
        holds_tests[item.parent] |= holds_tests[index];
    }
    let mut needed = HashSet::new();
    for (index, item) in tests.items.iter().enumerate() {
        let scope = &tests.items[item.parent];
        if !holds_tests[index] || scope.is_test || code.find(scope).is_none() {
            continue;
        }
        let is_missing = code.find(item).is_none();
        if is_missing {
            edits.insert(item, &only_tests(tests, item, &holds_tests));
        }
        if is_missing || item.is_test {
            needed.extend(item.mentions().filter(|it| !it.1).map(|it| it.0));
        }
    }
    edits.import(&needed);
    Some(edits.finish())
}

/// The text of `item` without the members that hold no test.
fn only_tests(outline: &Outline, item: &Item, holds_tests: &[bool]) -> String {
    let (mut open, mut cuts) = (vec![item], Vec::new());
    while let Some(scope) = open.pop() {
        for (index, member) in scope.members.clone().zip(outline.members(scope)) {
            match holds_tests[index] {
                true => open.push(member),
                false => cuts.push((member.extent(), String::new())),
            }
        }
    }
    apply(outline.text(item.range()), item.range().start, cuts)
}
