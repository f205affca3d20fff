//! Rewrites one version of a file with pieces of another.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use crate::outline::{Item, Kind, Outline, ScopeKind};

pub(crate) struct Edits<'a> {
    target: &'a Outline<'a>,
    donor: &'a Outline<'a>,
    edits: Vec<(Range<usize>, String)>,
    imports: Vec<(Range<usize>, String)>,
    /// For each item of the donor, the nearest sibling after it that the target has too.
    followers: HashMap<u64, &'a Item<'a>>,
}

impl<'a> Edits<'a> {
    pub(crate) fn new(target: &'a Outline<'a>, donor: &'a Outline<'a>) -> Self {
        let mut followers = HashMap::new();
        for scope in &donor.items {
            let mut follower = None;
            for item in donor.members(scope).iter().rev() {
                followers.extend(follower.map(|it| (item.key, it)));
                let found = target.find(item);
                let sibling = found.filter(|it| target.items[it.parent].key == scope.key);
                follower = sibling.or(follower);
            }
        }
        Self {
            target,
            donor,
            edits: Vec::new(),
            imports: Vec::new(),
            followers,
        }
    }

    pub(crate) fn push(&mut self, range: Range<usize>, text: String) {
        self.edits.push((range, text));
    }

    /// Puts `text`, which stands for the donor's `item`, in the place of `own`.
    pub(crate) fn replace(&mut self, own: &Item, item: &Item, text: &str) {
        let indent = self.target.tree.indent(own.range().start);
        self.push(own.range(), self.reindent(item, text, indent));
    }

    /// Adds `text`, which stands for the donor's `item`, if the target has the scope for it.
    pub(crate) fn insert(&mut self, item: &Item, text: &str) {
        if let Some(scope) = self.target.find(&self.donor.items[item.parent]) {
            let follower = self.followers.get(&item.key).copied();
            self.insert_before(scope, follower, item, text);
        }
    }

    fn insert_before(&mut self, scope: &Item, follower: Option<&Item>, item: &Item, text: &str) {
        let Some(inside) = scope.scope else { return };
        let (tree, members) = (self.target.tree, self.target.members(scope));
        let (follower, comma) = match inside.kind {
            ScopeKind::Object => (members.first(), ","),
            _ => (follower, ""),
        };
        let neighbour = follower.or(members.first());
        let indent = neighbour.and_then(|it| tree.indent(it.range().start));
        let text = self.reindent(item, text, indent);
        let indent = indent.unwrap_or_default();
        if let Some(at) = follower.map(|it| it.range().start) {
            return self.push(at..at, format!("{text}{comma}\n{indent}"));
        }
        let at = match (inside.body.index, inside.body.range()) {
            (0, _) => tree.text.len(),
            (_, body) => body.end - usize::from(inside.body.text().starts_with('{')),
        };
        self.push(at..at, format!("\n{indent}{text}{comma}\n"));
    }

    fn reindent(&self, item: &Item, text: &str, indent: Option<&str>) -> String {
        match (self.donor.tree.indent(item.range().start), indent) {
            (Some(old), Some(new)) if self.donor.tree.grammar.indentation_counts => {
                text.replace(&format!("\n{old}"), &format!("\n{new}"))
            }
            _ => text.to_owned(),
        }
    }

    /// Adds the donor's imports of `names`, where the target does not bind them.
    pub(crate) fn import(&mut self, names: &HashSet<&str>) {
        let (target, donor) = (self.target, self.donor);
        for theirs in donor.items.iter().filter(|it| !it.is_test) {
            let Some(scope) = target.find(theirs) else {
                continue;
            };
            let members = target.members(scope);
            let bound = HashSet::<_>::from_iter(members.iter().flat_map(Item::bound));
            let first = members.iter().find(|it| !matches!(it.kind, Kind::Preamble));
            for item in donor.members(theirs).iter().filter(|it| !it.is_test) {
                for link in item.linked() {
                    let used_as = link.name.split('.').next().unwrap_or_default();
                    if names.contains(used_as) && !bound.contains(link.name.as_str()) {
                        // An import goes before whatever else is added at the same place.
                        let at = self.edits.len();
                        self.insert_before(scope, first, item, &link.statement);
                        self.imports.extend(self.edits.drain(at..));
                    }
                }
            }
        }
    }

    pub(crate) fn finish(mut self) -> String {
        self.imports.append(&mut self.edits);
        apply(self.target.tree.text, 0, self.imports)
    }
}

/// `text`, which starts at `offset`, with `edits` made. One that is inside another is dropped.
pub(crate) fn apply(text: &str, offset: usize, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, !range.is_empty()));
    let (mut result, mut done) = (String::new(), 0);
    for (range, new) in edits {
        let start = range.start.checked_sub(offset);
        if let Some(kept) = start.and_then(|start| text.get(done..start)) {
            result.extend([kept, &new]);
            done = range.end - offset;
        }
    }
    result + text.get(done..).unwrap_or_default()
}

/// The edit that gives `item` the documentation `text`.
fn document(item: &Item, text: &str) -> (Range<usize>, String) {
    let separator = match item.doc.range.is_empty() {
        true => item.doc.separator.as_str(),
        false => "",
    };
    (item.doc.range.clone(), format!("{text}{separator}"))
}

/// The edit that gives `item` the doc tests of `model`, and no others.
pub(crate) fn adopt_doc_tests(item: &Item, model: Option<&Item>) -> Option<(Range<usize>, String)> {
    let text = |it: &Item| {
        it.first
            .tree
            .text
            .get(it.doc.range.clone())
            .map(str::to_owned)
    };
    match model.filter(|it| !it.doc.examples.is_empty()) {
        Some(model) => Some(document(item, &text(model)?)),
        None if item.doc.examples.is_empty() => None,
        None => Some(document(
            item,
            &(item.first.tree.grammar.disarm)(&text(item)?),
        )),
    }
}
