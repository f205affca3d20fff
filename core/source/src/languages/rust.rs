//! Rust, whose tests sit among the code.

use std::{iter::successors, ops::Range};

use super::{EMPTIED, Grammar, declared, indexes};
use crate::{
    DeclaredTest,
    outline::{Doc, Item, Kind, Link, MAX_LINK_SOURCE, Outline, Reach, Scope, ScopeKind, WILDCARD},
    syntax::{Node, Tree, hash},
};

pub(super) static GRAMMAR: Grammar = Grammar {
    indentation_counts: false,
    remarks: |file| indexes(file.descendants().filter(|it| it.is(&COMMENTS))),
    tests,
    members,
    file_doc: |file| {
        let comments = file.children().filter(|it| is_doc(*it, "inner"));
        doc(comments, file.range().start)
    },
    disarm,
    allow_unused,
};

const COMMENTS: [&str; 2] = ["line_comment", "block_comment"];

fn tests(file: Node) -> Vec<DeclaredTest> {
    let test = |item: &Item| {
        let name = function_name(item.first, item.last)?;
        is_test_function(item.first, item.last).then(|| declared(item.first, item.last, name))
    };
    let outline = Outline::of(file.tree);
    let mut items = Vec::from_iter(outline.iter().flat_map(|it| &it.items).skip(1));
    items.sort_by_key(|it| it.first.index);
    items.into_iter().filter_map(test).collect()
}

fn siblings<'a>(first: Node<'a>, last: Node<'a>) -> impl Iterator<Item = Node<'a>> {
    successors(Some(first), |it| it.next_sibling()).take_while(move |it| it.index <= last.index)
}

/// Inside a macro, a function is only a row of tokens.
fn function_name<'a>(first: Node<'a>, last: Node<'a>) -> Option<Node<'a>> {
    match last.kind() {
        "function_item" => last.field("name"),
        _ => siblings(first, last)
            .find(|it| it.is(&["fn"]))?
            .next_sibling(),
    }
}

/// The attributes of an item, each without blanks, brackets or `#`.
fn attributes<'a>(first: Node<'a>, last: Node<'a>) -> impl Iterator<Item = String> {
    let nodes = siblings(first, last).filter(|it| it.is(&["attribute_item", "token_tree"]));
    let texts = nodes.filter_map(|it| it.text().trim_start_matches('#').strip_prefix('['));
    texts.map(|it| it.trim_end_matches(']').split_whitespace().collect())
}

fn is_test_function(first: Node, last: Node) -> bool {
    attributes(first, last).any(|attribute| {
        let path = attribute.split(['(', '=']).next().unwrap_or_default();
        let name = path.rsplit(':').next().unwrap_or_default();
        ["test", "rstest", "test_case", "quickcheck", "proptest"].contains(&name)
            || name.ends_with("_test")
    })
}

/// Whether an attribute is a `cfg` that holds only in tests.
fn needs_test(attribute: &str) -> bool {
    let Some(condition) = attribute.strip_prefix("cfg(") else {
        return false;
    };
    // For each open bracket, whether it and all around it are `all`.
    let mut required = vec![true];
    for piece in condition.split_inclusive(['(', ')', ',']) {
        let is_required = required.last() == Some(&true);
        if is_required && ["test)", "test,"].contains(&piece) {
            return true;
        } else if piece.ends_with('(') {
            required.push(is_required && piece == "all(");
        } else if piece.ends_with(')') {
            required.pop();
        }
    }
    false
}

fn is_doc(node: Node, style: &str) -> bool {
    node.is(&COMMENTS) && node.field(style).is_some()
}

fn members<'a>(parent: &Item<'a>, scope: Scope<'a>) -> Vec<Item<'a>> {
    if scope.body.is(&["token_tree"]) {
        return properties(scope.body);
    }
    let implements_trait = parent.last.field("trait").is_some();
    let (mut items, mut first, mut all_tests) = (Vec::new(), None, false);
    for node in scope.body.children() {
        if node.is(&["attribute_item"]) || is_doc(node, "outer") {
            first = first.or(Some(node));
        } else if !node.is(&COMMENTS) && !node.is(&["{", "}", "empty_statement"]) {
            let mut item = item(first.take().unwrap_or(node), node);
            if node.is(&["inner_attribute_item"]) {
                let attribute = node.parts().flat_map(|it| it.text().split_whitespace());
                all_tests |= needs_test(&String::from_iter(attribute));
            }
            item.is_test |= all_tests;
            item.reach = item.reach.max(Reach::Siblings.when(implements_trait));
            items.push(item);
        }
    }
    items
}

/// The functions and settings in a `proptest!`.
fn properties(body: Node) -> Vec<Item> {
    let (mut items, mut start) = (Vec::new(), None);
    for last in body.children().filter(|it| !it.is(&COMMENTS)).skip(1) {
        let first = *start.get_or_insert(last);
        let is_setting = first.next_sibling().is_some_and(|it| it.text() == "!");
        let ends = last.is(&["token_tree"]) && (is_setting || last.text().starts_with('{'));
        if ends || last.next_sibling().is_none() && first.index != last.index {
            let mut item = match function_name(first, last) {
                Some(name) => Item::declaration(last, name.text()),
                None => Item::statement(last),
            };
            (item.first, item.reach) = (first, item.reach.min(Reach::Siblings));
            items.push(item);
            start = None;
        }
    }
    items
}

fn item<'a>(first: Node<'a>, node: Node<'a>) -> Item<'a> {
    let (name, body) = (node.text_of("name"), node.field("body"));
    let mut item = match node.kind() {
        "use_declaration" => Item::links(node, imports(first, node)),
        "inner_attribute_item" => Item {
            reach: Reach::Siblings,
            ..Item::inert(node, Kind::Preamble)
        },
        "impl_item" => Item {
            reach: Reach::Anything.when(node.text_of("trait") == "Drop"),
            ..Item::inert(node, Kind::Statement)
        },
        _ if name.is_empty() => Item::statement(node),
        kind => Item {
            label: Some(format!("{kind} {name}")),
            ..Item::declaration(node, name)
        },
    };
    item.first = first;
    item.is_test =
        is_test_function(first, node) || attributes(first, node).any(|it| needs_test(&it));
    let comments = siblings(first, node).filter(|it| is_doc(*it, "outer"));
    item.doc = doc(comments, first.range().start);
    let acts = |it: String| {
        ["ctor", "macro_use", "global_allocator"]
            .iter()
            .any(|name| it.starts_with(name))
    };
    if attributes(first, node).any(acts) {
        item.reach = Reach::Anything;
    }
    match node.kind() {
        "mod_item" => item.open(body, ScopeKind::Block),
        "trait_item" => item.open(body, ScopeKind::Class),
        "impl_item" => item.open(body, ScopeKind::Impl),
        "function_item" => item.emptying.extend(body.and_then(panic_first)),
        "macro_invocation" if node.text_of("macro").ends_with("proptest") => {
            (item.is_test, item.reach) = (true, Reach::Nothing);
            item.open(node.parts().last(), ScopeKind::Impl);
        }
        _ => {}
    }
    item
}

/// The condition keeps the rest of the body reachable, and so free of warnings.
fn panic_first(body: Node) -> Option<(Range<usize>, String)> {
    let lead = (body.children())
        .filter(|it| it.is(&["{", "inner_attribute_item"]) || is_doc(*it, "inner"));
    let at = lead.last()?.range().end;
    Some((at..at, format!(" if true {{ panic!({EMPTIED:?}) }}")))
}

fn imports(first: Node, node: Node) -> Option<Vec<Link>> {
    let attributes = attributes(first, node).map(|it| format!("#[{it}] "));
    let visibility = node.parts().find(|it| it.is(&["visibility_modifier"]));
    let visibility = visibility.map_or("", Node::text);
    let lead = format!("{}{visibility} use ", String::from_iter(attributes));
    let (mut open, mut links) = (vec![(lead, node.field("argument")?)], Vec::new());
    while let Some((lead, tree)) = open.pop() {
        if lead.len() > MAX_LINK_SOURCE {
            return None;
        }
        match tree.kind() {
            "use_list" => open.extend(tree.parts().map(|it| (lead.clone(), it))),
            "scoped_use_list" => {
                let lead = format!("{lead}{}::", tree.text_of("path"));
                open.push((lead, tree.field("list")?));
            }
            _ => {
                let path = format!("{lead}{}", tree.text());
                let path = path.trim().trim_end_matches("::self");
                let name = match path.rsplit([':', ' ']).next()? {
                    // A glob gives way to every name but the prelude's.
                    "*" if path.ends_with(" super::*") || path.ends_with(" crate::*") => path,
                    "*" => WILDCARD,
                    "_" => path,
                    name => name,
                };
                links.push(Link {
                    name: name.to_owned(),
                    statement: format!("{path};"),
                });
            }
        }
    }
    Some(links)
}

fn doc<'a>(comments: impl Iterator<Item = Node<'a>>, start: usize) -> Doc {
    let comments = Vec::from_iter(comments);
    let range = match (comments.first(), comments.last()) {
        (Some(first), Some(last)) => {
            first.range().start..last.range().start + last.text().trim_end().len()
        }
        _ => start..start,
    };
    let (mut examples, mut example) = (Vec::new(), Vec::new());
    let lines = comments.iter().flat_map(|it| it.text().lines());
    for (line, place) in places(lines) {
        let text = without_marker(line);
        match place {
            Place::Opens | Place::Inside if !text.starts_with("//") => {
                example.extend(text.split_whitespace());
            }
            Place::Closes => examples.push(hash(std::mem::take(&mut example))),
            _ => {}
        }
    }
    examples.extend((!example.is_empty()).then(|| hash(example)));
    Doc {
        range,
        separator: "\n".to_owned(),
        examples,
    }
}

/// Where a line of documentation is, with regard to the blocks that run as tests.
#[derive(PartialEq)]
enum Place {
    Outside,
    Opens,
    Inside,
    Closes,
}

fn places<'a>(lines: impl Iterator<Item = &'a str>) -> impl Iterator<Item = (&'a str, Place)> {
    let mut block: Option<(&str, bool)> = None;
    lines.map(move |line| {
        let text = without_marker(line);
        let info = text.trim_start_matches(['`', '~']);
        let fence = &text[..text.len() - info.len()];
        let (place, runs) = match block {
            None if fence.len() >= 3 && !info.contains('`') => {
                let mut words = info.split([',', ' ']).filter(|it| !it.is_empty());
                let known = [
                    "rust",
                    "ignore",
                    "no_run",
                    "should_panic",
                    "compile_fail",
                    "edition",
                ];
                let runs = words
                    .next()
                    .is_none_or(|it| known.iter().any(|word| it.starts_with(word)));
                block = Some((fence, runs));
                (Place::Opens, runs)
            }
            None => (Place::Outside, false),
            Some((opening, runs)) if info.is_empty() && fence.starts_with(opening) => {
                block = None;
                (Place::Closes, runs)
            }
            Some((_, runs)) => (Place::Inside, runs),
        };
        (line, if runs { place } else { Place::Outside })
    })
}

fn without_marker(line: &str) -> &str {
    let line = line.trim();
    let mut markers = ["///", "//!", "/**", "/*!", "* "].into_iter();
    markers
        .find_map(|it| line.strip_prefix(it))
        .unwrap_or(line)
        .trim()
}

fn disarm(doc: &str) -> String {
    let lines = places(doc.split('\n')).map(|(line, place)| match line.rfind(['`', '~']) {
        Some(at) if place == Place::Opens => format!("{}text", &line[..=at]),
        _ => line.to_owned(),
    });
    Vec::from_iter(lines).join("\n")
}

/// The attribute goes after the file's own, so that it overrides them.
fn allow_unused(original: &Tree, mut text: String) -> Option<String> {
    let tree = Tree::parse(original.path, &text)?;
    let lead = (tree.root().children()).filter(|it| it.is(&["inner_attribute_item", "shebang"]));
    let at = lead
        .last()
        .map_or(tree.root().range().start, |it| it.range().end);
    text.insert_str(text.floor_char_boundary(at), "\n#![allow(unused)]\n");
    Some(text)
}
