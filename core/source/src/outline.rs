//! A file as a list of items, in terms that hold for every language.

use std::{collections::HashMap, ops::Range};

use crate::syntax::{Node, Tree, hash};

const MAX_DEPTH: usize = 32;

pub(crate) struct Outline<'a> {
    pub(crate) tree: &'a Tree<'a>,
    /// The file itself comes first, and each item is before its members.
    pub(crate) items: Vec<Item<'a>>,
    by_key: HashMap<u64, usize>,
}

/// A declaration, an import or a statement, with its attributes.
pub(crate) struct Item<'a> {
    pub(crate) first: Node<'a>,
    pub(crate) last: Node<'a>,
    pub(crate) kind: Kind,
    pub(crate) reach: Reach,
    pub(crate) is_test: bool,
    /// Tells it from its siblings. Without one, its content does.
    pub(crate) label: Option<String>,
    /// The names that it binds.
    pub(crate) names: Vec<String>,
    pub(crate) doc: Doc,
    pub(crate) scope: Option<Scope<'a>>,
    /// For each function that it defines, the edit that empties it.
    pub(crate) emptying: Vec<(Range<usize>, String)>,
    /// The same in each version of the file.
    pub(crate) key: u64,
    /// A fingerprint of all but its members.
    pub(crate) content: u64,
    pub(crate) parent: usize,
    pub(crate) members: Range<usize>,
    pub(crate) depth: usize,
}

pub(crate) enum Kind {
    /// Has to come before the imports.
    Preamble,
    /// An import, or a list of exports.
    Links(Vec<Link>),
    Declaration,
    Statement,
}

/// One name that is imported or exported.
pub(crate) struct Link {
    pub(crate) name: String,
    /// A statement that links this name alone.
    pub(crate) statement: String,
}

/// The name of a link that binds names which the file does not show.
pub(crate) const WILDCARD: &str = "*";
/// Leads the name of an export, to keep it apart from local names.
pub(crate) const EXPORT: &str = "export ";
/// The length of the longest text that is repeated for each link of a statement.
pub(crate) const MAX_LINK_SOURCE: usize = 300;

/// What an item can change by being there.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    Nothing,
    Siblings,
    Anything,
}

impl Reach {
    pub(crate) fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::Nothing }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(crate) body: Node<'a>,
    pub(crate) kind: ScopeKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ScopeKind {
    /// Its names are used bare.
    Block,
    /// Its names are used through a value or a type.
    Class,
    /// A class whose members may be spread over several items.
    Impl,
    /// A class with commas between its members.
    Object,
}

/// An item's documentation.
#[derive(Default)]
pub(crate) struct Doc {
    /// Where it is or would be.
    pub(crate) range: Range<usize>,
    /// What has to follow it, if it is new.
    pub(crate) separator: String,
    /// The fingerprints of its tests.
    pub(crate) examples: Vec<u64>,
}

impl<'a> Item<'a> {
    /// A statement of which nothing more is known.
    pub(crate) fn statement(node: Node<'a>) -> Self {
        Self {
            first: node,
            last: node,
            kind: Kind::Statement,
            reach: Reach::Anything,
            is_test: false,
            label: None,
            names: Vec::new(),
            doc: Doc::default(),
            scope: None,
            emptying: Vec::new(),
            key: 0,
            content: 0,
            parent: 0,
            members: 0..0,
            depth: 0,
        }
    }

    pub(crate) fn inert(node: Node<'a>, kind: Kind) -> Self {
        Self {
            kind,
            reach: Reach::Nothing,
            ..Self::statement(node)
        }
    }

    pub(crate) fn declaration(node: Node<'a>, name: &str) -> Self {
        Self {
            label: Some(name.to_owned()),
            names: vec![name.to_owned()],
            ..Self::inert(node, Kind::Declaration)
        }
    }

    /// Variables or types that are declared together. `acts` is whether that runs code with effects.
    pub(crate) fn group(node: Node<'a>, names: Vec<String>, acts: bool) -> Self {
        Self {
            label: names.first().cloned(),
            names,
            reach: Reach::Anything.when(acts),
            ..Self::inert(node, Kind::Declaration)
        }
    }

    pub(crate) fn links(node: Node<'a>, links: Option<Vec<Link>>) -> Self {
        match links {
            Some(links) => Self::inert(node, Kind::Links(links)),
            None => Self::statement(node),
        }
    }

    pub(crate) fn open(&mut self, body: Option<Node<'a>>, kind: ScopeKind) {
        self.scope = body.map(|body| Scope { body, kind });
    }

    pub(crate) fn range(&self) -> Range<usize> {
        self.first.range().start..self.last.range().end
    }

    /// Its range with the comma that follows it.
    pub(crate) fn extent(&self) -> Range<usize> {
        let comma = self.last.next_sibling().filter(|it| it.is(&[","]));
        self.range().start..comma.unwrap_or(self.last).range().end
    }

    pub(crate) fn mentions(&self) -> impl Iterator<Item = (&'a str, bool)> + use<'a> {
        self.first.mentions(self.last)
    }

    pub(crate) fn linked(&self) -> &[Link] {
        match &self.kind {
            Kind::Links(links) => links,
            _ => &[],
        }
    }

    /// The names that it declares or links.
    pub(crate) fn bound(&self) -> impl Iterator<Item = &str> {
        let linked = self.linked().iter().map(|it| &it.name);
        self.names.iter().chain(linked).map(String::as_str)
    }
}

impl<'a> Outline<'a> {
    pub(crate) fn of(tree: &'a Tree<'a>) -> Option<Self> {
        let mut file = Item::inert(tree.root(), Kind::Statement);
        file.open(Some(tree.root()), ScopeKind::Block);
        file.doc = (tree.grammar.file_doc)(tree.root());
        let (mut items, mut seen) = (vec![file], HashMap::new());
        let mut index = 0;
        while let Some(parent) = items.get(index) {
            if let Some(scope) = parent.scope {
                if parent.depth > MAX_DEPTH {
                    return None;
                }
                let family = match scope.kind {
                    ScopeKind::Impl => hash((items[parent.parent].key, parent.content)),
                    _ => parent.key,
                };
                let mut members = (tree.grammar.members)(parent, scope);
                for item in &mut members {
                    let body = item.scope.map(|it| it.body);
                    item.content = item.first.fingerprint(item.last, body);
                    item.is_test |= parent.is_test;
                    (item.parent, item.depth) = (index, parent.depth + 1);
                    if item.last.is_broken() {
                        item.reach = Reach::Anything;
                    }
                    let identity = item.label.as_ref().map_or(item.content, hash);
                    let identity = (family, identity, item.is_test, body.is_some());
                    let earlier = seen.entry(identity).or_insert(0);
                    *earlier += 1;
                    item.key = hash((identity, *earlier));
                }
                items[index].members = items.len()..items.len() + members.len();
                items.append(&mut members);
            }
            index += 1;
        }
        let by_key = HashMap::from_iter(items.iter().map(|it| it.key).zip(0..));
        Some(Self {
            tree,
            items,
            by_key,
        })
    }

    /// This version of an item from another.
    pub(crate) fn find(&self, item: &Item) -> Option<&Item<'a>> {
        self.by_key.get(&item.key).map(|&index| &self.items[index])
    }

    pub(crate) fn members(&self, item: &Item) -> &[Item<'a>] {
        &self.items[item.members.clone()]
    }

    pub(crate) fn text(&self, range: Range<usize>) -> &'a str {
        self.tree.text.get(range).unwrap_or_default()
    }
}
