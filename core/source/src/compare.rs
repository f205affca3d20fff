//! How far two outlines differ.

use std::collections::{HashMap, HashSet};

use crate::{
    Difference, Extent,
    outline::{EXPORT, Item, Kind, Link, Outline, Reach, ScopeKind, WILDCARD},
};

pub(crate) fn compare(before: &Outline, after: &Outline) -> Difference {
    let mut difference = Difference::default();
    let mut note = |is_test: bool, extent: Extent| {
        let side = match is_test {
            true => &mut difference.tests,
            false => &mut difference.code,
        };
        *side = extent.max(*side);
    };
    let (old_places, new_places) = (places(before, after), places(after, before));
    let (old_links, new_links) = (links(before), links(after));
    for old in &before.items {
        let new = after.find(old);
        let kept = match old.kind {
            Kind::Links(_) => {
                (old.linked().iter()).all(|link| new_links.contains(&link_key(before, old, link)))
            }
            _ => new.is_some_and(|new| new.content == old.content),
        };
        let moved = new.is_some() && old_places.get(&old.key) != new_places.get(&old.key);
        if !kept || moved {
            note(old.is_test, Extent::Altered);
        }
        let examples = new.map_or(&[][..], |it| &it.doc.examples);
        let examples = HashSet::<_>::from_iter(examples);
        if !old.doc.examples.iter().all(|it| examples.contains(it)) {
            note(true, Extent::Altered);
        }
    }
    let names = before.items.iter().flat_map(Item::bound);
    let exports = HashSet::<_>::from_iter(names.filter(|it| it.starts_with(EXPORT)));
    let mut taken = HashMap::new();
    for new in &after.items {
        let old = before.find(new);
        if new.doc.examples.len() > old.map_or(0, |it| it.doc.examples.len()) {
            note(true, Extent::Added);
        }
        let links = new.linked().iter();
        let links = links.filter(|link| !old_links.contains(&link_key(after, new, link)));
        let mut names = Vec::from_iter(links.map(|it| it.name.as_str()));
        if old.is_some() || matches!(new.kind, Kind::Links(_)) && names.is_empty() {
            continue;
        }
        names.extend(new.names.iter().map(String::as_str));
        let interferes = match before.find(&after.items[new.parent]) {
            None => new.reach == Reach::Anything,
            Some(scope) => {
                let taken = (taken.entry(scope.key)).or_insert_with(|| names_in_use(before, scope));
                new.reach > Reach::Nothing
                    || (names.iter()).any(|it| taken.contains(it) || exports.contains(it))
            }
        };
        match interferes {
            true => note(new.is_test, Extent::Altered),
            false => note(new.is_test, Extent::Added),
        }
    }
    difference
}

/// For each item, how many siblings with effects come before it, of those that `other` has too.
fn places(outline: &Outline, other: &Outline) -> HashMap<u64, usize> {
    let mut places = HashMap::new();
    for scope in &outline.items {
        let mut effects = [0, 0];
        for item in outline.members(scope) {
            let effects = &mut effects[usize::from(item.is_test)];
            places.insert(item.key, *effects);
            *effects += usize::from(item.reach > Reach::Nothing && other.find(item).is_some());
        }
    }
    places
}

type LinkKey<'a> = (u64, bool, &'a str);

fn link_key<'a>(outline: &Outline, item: &Item, link: &'a Link) -> LinkKey<'a> {
    let scope = outline.items[item.parent].key;
    (scope, item.is_test, &link.statement)
}

fn links<'a>(outline: &'a Outline) -> HashSet<LinkKey<'a>> {
    let of_item = |item: &'a Item| item.linked().iter().map(|it| link_key(outline, item, it));
    outline.items.iter().flat_map(of_item).collect()
}

/// The names whose meaning a new member of `scope` could change.
fn names_in_use<'a>(outline: &'a Outline, scope: &'a Item) -> HashSet<&'a str> {
    let is_block = scope.scope.is_some_and(|it| it.kind == ScopeKind::Block);
    let members = outline.members(scope);
    let mentions = members.iter().flat_map(Item::mentions);
    let used = mentions.filter(|(_, is_member)| *is_member != is_block);
    (used.map(|(name, _)| name))
        .chain(members.iter().flat_map(Item::bound))
        .chain(members.first().map(|_| WILDCARD))
        .collect()
}
