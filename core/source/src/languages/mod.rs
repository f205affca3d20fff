//! What is particular to each language.

mod go;
mod javascript;
mod python;
mod rust;

use crate::{
    DeclaredTest, Language,
    outline::{Doc, Item, Scope},
    syntax::{Node, Tree},
};

pub(crate) struct Grammar {
    pub(crate) indentation_counts: bool,
    /// The indexes of the nodes in a file that mean nothing to the program.
    pub(crate) remarks: fn(Node) -> Vec<usize>,
    /// The tests of a file, but for its doc tests.
    pub(crate) tests: fn(Node) -> Vec<DeclaredTest>,
    /// The items in the scope of an item.
    pub(crate) members: for<'a> fn(&Item<'a>, Scope<'a>) -> Vec<Item<'a>>,
    pub(crate) file_doc: fn(Node) -> Doc,
    /// Documentation whose examples no longer run.
    pub(crate) disarm: fn(&str) -> String,
    /// Makes a rewritten file compile although it no longer uses all that the original did.
    pub(crate) allow_unused: fn(&Tree, String) -> Option<String>,
}

impl Grammar {
    pub(crate) fn of(path: &str) -> Option<(&'static Self, tree_sitter::Language)> {
        let (grammar, parser) = match Language::of(path)? {
            Language::Rust => (&rust::GRAMMAR, tree_sitter_rust::LANGUAGE),
            Language::Python => (&python::GRAMMAR, tree_sitter_python::LANGUAGE),
            Language::Go => (&go::GRAMMAR, tree_sitter_go::LANGUAGE),
            Language::JavaScript => (
                &javascript::GRAMMAR,
                match path {
                    _ if path.ends_with("tsx") => tree_sitter_typescript::LANGUAGE_TSX,
                    _ if path.ends_with("ts") => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
                    _ => tree_sitter_javascript::LANGUAGE,
                },
            ),
        };
        Some((grammar, parser.into()))
    }
}

/// The message with which an emptied function panics.
const EMPTIED: &str = "emptied to see whether the tests notice";

fn indexes<'a>(nodes: impl Iterator<Item = Node<'a>>) -> Vec<usize> {
    nodes.map(|it| it.index).collect()
}

/// The test that runs from `first` to `last` and is named by `name`.
fn declared(first: Node, last: Node, name: Node) -> DeclaredTest {
    DeclaredTest {
        name: name.unquoted().to_owned(),
        body: first.fingerprint(last, Some(name)),
    }
}
