//! Takes the behaviour out of a change and leaves its names.

use std::collections::{HashMap, HashSet};

use crate::{
    edits::{Edits, adopt_doc_tests, apply},
    outline::{Item, Kind, Outline},
};

/// A file with the names of a change, and without its behaviour.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hollow {
    /// The file's text.
    pub text: String,
    /// Whether any function was emptied.
    pub has_new_function: bool,
}

pub(crate) fn hollow(before: &Outline, after: &Outline) -> Option<Hollow> {
    let mut edits = Edits::new(after, before);
    let (mut emptied, mut restored) = (false, Vec::new());
    for new in after.items.iter().filter(|it| is_code(it)) {
        match before.find(new) {
            None => {
                for (range, text) in &new.emptying {
                    edits.push(range.clone(), text.clone());
                    emptied = true;
                }
            }
            Some(old) if new.scope.is_none() && is_changed(old, new) => {
                edits.replace(new, old, &text_of(before, old, Some(new)));
                restored.push(old);
            }
            Some(_) => {}
        }
    }
    let is_untouched = !emptied && restored.is_empty();
    restore_what_is_needed(&mut edits, before, after, restored);
    let text = match is_untouched {
        true => edits.finish(),
        false => (after.tree.grammar.allow_unused)(after.tree, edits.finish())?,
    };
    Some(Hollow {
        text,
        has_new_function: emptied,
    })
}

fn is_code(item: &Item) -> bool {
    !item.is_test && matches!(item.kind, Kind::Declaration)
}

/// A group of declarations that has gained a name stays, since the new code needs that name.
fn is_changed(old: &Item, new: &Item) -> bool {
    old.content != new.content && old.names.len() >= new.names.len()
}

fn text_of(before: &Outline, old: &Item, new: Option<&Item>) -> String {
    let doc = Vec::from_iter(adopt_doc_tests(old, new));
    apply(before.text(old.range()), old.range().start, doc)
}

/// Brings back the removed declarations and imports that `open` leads to.
fn restore_what_is_needed<'a>(
    edits: &mut Edits,
    before: &'a Outline,
    after: &Outline,
    mut open: Vec<&'a Item<'a>>,
) {
    let bound = after.items.iter().flat_map(|item| {
        let scope = after.items[item.parent].key;
        item.bound().map(move |name| (scope, name))
    });
    let bound = HashSet::<_>::from_iter(bound);
    let is_gone = |item: &Item| {
        let scope = &before.items[item.parent];
        let is_rebound = item.bound().any(|name| bound.contains(&(scope.key, name)));
        is_code(item) && after.find(item).is_none() && after.find(scope).is_some() && !is_rebound
    };
    let mut removed = HashMap::<_, Vec<_>>::new();
    for (index, item) in before.items.iter().enumerate().filter(|it| is_gone(it.1)) {
        for name in &item.names {
            let used_as = name.rsplit('.').next().unwrap_or_default();
            removed.entry(used_as).or_default().push(index);
        }
    }
    let (mut needed, mut wanted) = (HashSet::new(), vec![false; before.items.len()]);
    while let Some(item) = open.pop() {
        for (name, is_member) in item.mentions() {
            needed.extend((!is_member).then_some(name));
            for index in removed.remove(name).unwrap_or_default() {
                if !std::mem::replace(&mut wanted[index], true) {
                    open.push(&before.items[index]);
                }
            }
        }
    }
    for (item, _) in before.items.iter().zip(wanted).filter(|it| it.1) {
        edits.insert(item, &text_of(before, item, None));
    }
    edits.import(&needed);
}
