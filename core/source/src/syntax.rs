//! A syntax tree in a flat list, so that no walk of it recurses.

use std::{
    cell::Cell,
    hash::{DefaultHasher, Hash, Hasher},
    iter::successors,
    ops::{ControlFlow, Range},
    thread,
};

use rustix::time::{ClockId, clock_gettime};
use tree_sitter::{ParseOptions, ParseState, Parser};

use crate::{MAX_BYTES, languages::Grammar};

/// The nodes whose text counts as written, whatever is below them.
const ATOMS: [&str; 7] = [
    "char_literal",
    "format_specifier",
    "interpreted_string_literal",
    "raw_string_literal",
    "string_content",
    "string_literal",
    "template_literal_type",
];

/// The nodes that formatters add and remove around others.
const WRAPPERS: [&str; 5] = [
    "empty_statement",
    "expression_statement",
    "formal_parameters",
    "parenthesized_expression",
    "required_parameter",
];

pub(crate) struct Tree<'a> {
    pub(crate) path: &'a str,
    pub(crate) text: &'a str,
    pub(crate) grammar: &'static Grammar,
    language: tree_sitter::Language,
    kinds: Vec<&'static str>,
    /// Each node is followed by its descendants.
    nodes: Vec<Entry>,
}

struct Entry {
    bytes: Range<u32>,
    parent: u32,
    /// The index of the first node that is not below this one.
    past: u32,
    kind: u16,
    field: u16,
    named: bool,
    broken: bool,
    /// A comment, or the like, that means nothing to the program.
    remark: bool,
}

impl<'a> Tree<'a> {
    pub(crate) fn parse(path: &'a str, text: &'a str) -> Option<Self> {
        let (grammar, language) = Grammar::of(path).filter(|_| text.len() <= MAX_BYTES)?;
        // Tree-sitter recurses as deep as an ambiguous construct is nested.
        let nodes = thread::scope(|scope| {
            let parse = || Some(flatten(&parse_within_budget(&language, text.as_bytes())?));
            let parser = thread::Builder::new().stack_size((1 << 20) + 256 * text.len());
            parser.spawn_scoped(scope, parse).ok()?.join().ok()?
        })?;
        let kinds = (0..language.node_kind_count() as u16)
            .map(|id| language.node_kind_for_id(id).unwrap_or_default())
            .collect();
        let mut tree = Self {
            path,
            text,
            grammar,
            language,
            kinds,
            nodes,
        };
        for index in (grammar.remarks)(tree.root()) {
            tree.nodes[index].remark = true;
        }
        Some(tree)
    }

    pub(crate) fn root(&self) -> Node<'_> {
        Node {
            tree: self,
            index: 0,
        }
    }

    /// The blanks before `at`, if nothing else is before it on its line.
    pub(crate) fn indent(&self, at: usize) -> Option<&'a str> {
        let before = self.text.get(..at)?;
        let blanks = before.bytes().rev().take(200);
        let start = at - blanks.take_while(|it| b" \t".contains(it)).count();
        let (lead, indent) = before.split_at(start);
        (lead.is_empty() || lead.ends_with(['\n', '\u{feff}'])).then_some(indent)
    }
}

/// Gives up where lexing or error recovery would take more than linear time.
fn parse_within_budget(language: &tree_sitter::Language, text: &[u8]) -> Option<tree_sitter::Tree> {
    const CHUNK: usize = 256;
    /// Many times what sound source takes.
    const SECONDS_PER_BYTE: f64 = if cfg!(debug_assertions) { 2e-5 } else { 3e-6 };
    let mut parser = Parser::new();
    parser.set_language(language).ok()?;
    let reads = Cell::new(20_000 + 32 * text.len() / CHUNK);
    let mut read = |at: usize, _| {
        reads.set(reads.get().saturating_sub(1));
        let rest = text.get(at..).filter(|_| reads.get() > 0);
        rest.map_or(&[][..], |rest| &rest[..rest.len().min(CHUNK)])
    };
    // Recovering from many errors in a row is quadratic, and shows in nothing but the time it takes.
    let seconds = || {
        let used = clock_gettime(ClockId::ThreadCPUTime);
        used.tv_sec as f64 + used.tv_nsec as f64 / 1e9
    };
    let deadline = seconds() + 0.25 + text.len() as f64 * SECONDS_PER_BYTE;
    let mut progress = |_: &ParseState| match seconds() > deadline {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    };
    let options = ParseOptions::new().progress_callback(&mut progress);
    let tree = parser.parse_with_options(&mut read, None, Some(options));
    tree.filter(|_| reads.get() > 0)
}

fn flatten(tree: &tree_sitter::Tree) -> Vec<Entry> {
    let (mut nodes, mut cursor, mut parent) = (Vec::new(), tree.walk(), 0);
    loop {
        let (node, index) = (cursor.node(), nodes.len() as u32);
        nodes.push(Entry {
            bytes: node.start_byte() as u32..node.end_byte() as u32,
            parent,
            past: index + 1,
            kind: node.kind_id(),
            field: cursor.field_id().map_or(0, Into::into),
            named: node.is_named(),
            broken: node.has_error(),
            remark: false,
        });
        if cursor.goto_first_child() {
            parent = index;
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return nodes;
            }
            nodes[parent as usize].past = nodes.len() as u32;
            parent = nodes[parent as usize].parent;
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub(crate) tree: &'a Tree<'a>,
    pub(crate) index: usize,
}

impl<'a> Node<'a> {
    fn entry(self) -> &'a Entry {
        &self.tree.nodes[self.index]
    }

    fn at(self, index: usize) -> Self {
        Self { index, ..self }
    }

    pub(crate) fn past(self) -> usize {
        self.entry().past as usize
    }

    pub(crate) fn kind(self) -> &'static str {
        let kind = self.tree.kinds.get(usize::from(self.entry().kind));
        kind.copied().unwrap_or("ERROR")
    }

    pub(crate) fn is(self, kinds: &[&str]) -> bool {
        kinds.contains(&self.kind())
    }

    pub(crate) fn is_broken(self) -> bool {
        self.entry().broken
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.entry().bytes.start as usize..self.entry().bytes.end as usize
    }

    pub(crate) fn text(self) -> &'a str {
        self.tree.text.get(self.range()).unwrap_or_default()
    }

    /// The root is its own parent.
    pub(crate) fn parent(self) -> Self {
        self.at(self.entry().parent as usize)
    }

    pub(crate) fn next_sibling(self) -> Option<Self> {
        (self.past() < self.parent().past()).then(|| self.at(self.past()))
    }

    /// The children, with punctuation and remarks.
    pub(crate) fn children(self) -> impl Iterator<Item = Self> {
        let first = (self.index + 1 < self.past()).then(|| self.at(self.index + 1));
        successors(first, |it| it.next_sibling())
    }

    /// The children, without punctuation and remarks.
    pub(crate) fn parts(self) -> impl Iterator<Item = Self> {
        self.children()
            .filter(|it| it.entry().named && !it.entry().remark)
    }

    pub(crate) fn fields(self, name: &str) -> impl Iterator<Item = Self> + use<'a> {
        let id = self.tree.language.field_id_for_name(name).map(u16::from);
        self.parts().filter(move |it| Some(it.entry().field) == id)
    }

    pub(crate) fn field(self, name: &str) -> Option<Self> {
        self.fields(name).next()
    }

    /// The text of a field, which is empty if there is none.
    pub(crate) fn text_of(self, name: &str) -> &'a str {
        self.field(name).map_or("", Self::text)
    }

    /// This node and all below it.
    pub(crate) fn descendants(self) -> impl Iterator<Item = Self> {
        (self.index..self.past()).map(move |index| self.at(index))
    }

    /// Like [`Self::descendants`], but with nothing from below a node of these kinds.
    pub(crate) fn down_to(self, kinds: &[&str]) -> impl Iterator<Item = Self> {
        successors(Some(self), move |it| {
            let next = match it.is(kinds) {
                true => it.past(),
                false => it.index + 1,
            };
            (next < self.past()).then(|| self.at(next))
        })
    }

    /// The names that occur from here to the end of `last`, each with whether it follows `.` or `::`.
    pub(crate) fn mentions(self, last: Self) -> impl Iterator<Item = (&'a str, bool)> {
        let nodes = (self.index..last.past()).map(move |index| self.at(index));
        let names =
            nodes.filter(|it| it.past() == it.index + 1 && it.kind().contains("identifier"));
        names.map(|it| {
            let lead = it.tree.text.get(..it.range().start).unwrap_or_default();
            let member = lead.ends_with("::") || lead.ends_with('.') && !lead.ends_with("..");
            (it.text(), member)
        })
    }

    /// A hash of what the siblings from here to `last` mean, leaving out `omitted`.
    pub(crate) fn fingerprint(self, last: Self, omitted: Option<Self>) -> u64 {
        let (mut hasher, mut open) = (DefaultHasher::new(), Vec::new());
        let mut index = self.index;
        while index < last.past() {
            let node = self.at(index);
            while open.pop_if(|past| *past <= index).is_some() {
                hasher.write_u8(0);
            }
            index = node.past();
            if omitted.is_some_and(|it| it.index == node.index) || node.is_layout() {
                continue;
            }
            if node.parent().is(&["for_statement", "for_clause"]) {
                node.entry().field.hash(&mut hasher);
            }
            if node.is(&WRAPPERS) {
                index = node.index + 1;
            } else if !node.hash_as_token(&mut hasher) {
                node.kind().hash(&mut hasher);
                open.push(node.past());
                index = node.index + 1;
            }
        }
        open.iter().for_each(|_| hasher.write_u8(0));
        hasher.finish()
    }

    fn is_layout(self) -> bool {
        let trailing = || {
            let mut rest = successors(self.next_sibling(), |it| it.next_sibling());
            rest.find(|it| !it.entry().remark)
                .is_none_or(|it| it.is(&[")", "]", "}", ">"]))
        };
        match self.kind() {
            _ if self.entry().remark => true,
            "(" | ")" => self.parent().is(&WRAPPERS),
            ";" => !self.parent().is(&["token_tree"]) || trailing(),
            "," => trailing(),
            "string_end" => true,
            "jsx_text" => self.text().contains('\n') && self.text().trim().is_empty(),
            _ => !self.entry().named && self.text().trim().is_empty(),
        }
    }

    /// Hashes the text, unless the meaning of this node lies in its children.
    fn hash_as_token(self, hasher: &mut DefaultHasher) -> bool {
        let text = self.text();
        let is_python = || self.parent().is(&["string"]);
        match self.kind() {
            "string_start" => text.trim_end_matches(['"', '\'']).hash(hasher),
            "string_content" if is_python() => unescape_quotes(text).hash(hasher),
            "string" if self.children().take(1).any(|it| it.is(&["\"", "'"])) => {
                ("string", unescape_quotes(self.unquoted())).hash(hasher);
            }
            "jsx_text" => text.split_whitespace().for_each(|it| it.hash(hasher)),
            _ if self.past() > self.index + 1 && !self.is(&ATOMS) => return false,
            _ => text
                .lines()
                .for_each(|it| it.trim_end_matches('\r').hash(hasher)),
        }
        true
    }

    /// The text of a string without the quotes around it.
    pub(crate) fn unquoted(self) -> &'a str {
        let (text, quotes) = (self.text(), ['"', '\'', '`']);
        let inner = text.strip_prefix(quotes);
        inner.and_then(|it| it.strip_suffix(quotes)).unwrap_or(text)
    }
}

fn unescape_quotes(text: &str) -> String {
    let (mut plain, mut escaped) = (String::new(), false);
    for letter in text.chars().filter(|it| *it != '\r') {
        if escaped && matches!(letter, '"' | '\'') {
            plain.pop();
        }
        plain.push(letter);
        escaped = !escaped && letter == '\\';
    }
    plain
}

pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
