//! Go, whose tests are always in files of their own.

use std::collections::HashSet;

use super::{EMPTIED, Grammar, declared, indexes};
use crate::{
    DeclaredTest,
    edits::apply,
    outline::{Doc, Item, Kind, Link, Reach, WILDCARD},
    syntax::{Node, Tree},
};

pub(super) static GRAMMAR: Grammar = Grammar {
    indentation_counts: false,
    remarks,
    tests,
    members: |_, scope| scope.body.parts().map(item).collect(),
    file_doc: |_| Doc::default(),
    disarm: str::to_owned,
    allow_unused,
};

/// A declaration of one of these would change the package's other files.
const BUILT_IN: [&str; 18] = [
    "append", "cap", "clear", "close", "copy", "delete", "error", "false", "len", "make", "max",
    "min", "new", "nil", "panic", "print", "recover", "true",
];

/// Directives, the expected output of an example and the C source above `import "C"` all count.
fn remarks(file: Node) -> Vec<usize> {
    let uses_c = imports(file).any(|it| it.text() == "\"C\"");
    let mut output_goes_on_at = None;
    let comments = file.descendants().filter(|it| it.is(&["comment"]));
    indexes(comments.filter(|comment| {
        let text = comment.text();
        let words = text.trim_start_matches(['/', '*']).trim().to_lowercase();
        let is_output = comment.parent().index != 0
            && (output_goes_on_at == Some(comment.index)
                || words.starts_with("output:")
                || words.starts_with("unordered output:"));
        output_goes_on_at = is_output.then(|| comment.past());
        !(is_output
            || text.starts_with("//go:")
            || words.starts_with("+build")
            || uses_c && comment.parent().index == 0)
    }))
}

fn tests(file: Node) -> Vec<DeclaredTest> {
    let test = |it| Some(declared(it, it, test_name(it)?));
    file.parts().filter_map(test).collect()
}

fn test_name(node: Node) -> Option<Node> {
    let name = node.field("name").filter(|it| it.text() != "TestMain")?;
    let rests = ["Test", "Example", "Fuzz"].map(|it| name.text().strip_prefix(it));
    let is_named = (rests.iter().flatten()).any(|it| !it.starts_with(char::is_lowercase));
    let in_test_file = node.tree.path.ends_with("_test.go");
    (is_named && in_test_file && node.is(&["function_declaration"])).then_some(name)
}

fn item(node: Node) -> Item {
    let mut item = match node.kind() {
        "package_clause" => Item::inert(node, Kind::Preamble),
        "import_declaration" => Item::links(node, imports(node).map(link).collect()),
        "function_declaration" | "method_declaration" => function(node),
        "const_declaration" | "var_declaration" | "type_declaration" => group(node),
        _ => Item::statement(node),
    };
    if item.bound().any(|it| BUILT_IN.contains(&it)) && item.linked().is_empty() {
        item.reach = Reach::Anything;
    }
    item
}

fn function(node: Node) -> Item {
    let receiver = node.field("receiver").into_iter();
    let mut receiver = receiver.flat_map(Node::descendants);
    let name = match receiver.find(|it| it.is(&["type_identifier"])) {
        Some(owner) => format!("{}.{}", owner.text(), node.text_of("name")),
        None => node.text_of("name").to_owned(),
    };
    let mut item = Item::declaration(node, &name);
    if name == "init" || name == "TestMain" {
        (item.kind, item.reach) = (Kind::Statement, Reach::Anything);
    } else if test_name(node).is_some() {
        item.kind = Kind::Statement;
    } else if let Some(at) = node.field("body").map(|it| it.range().start + 1) {
        // The condition keeps `go vet` from finding unreachable code.
        let panic = format!(" if true {{ panic({EMPTIED:?}) }};");
        item.emptying.push((at..at, panic));
    }
    item
}

fn group(node: Node) -> Item {
    let kinds = ["const_spec", "var_spec", "type_spec", "type_alias"];
    let specs = node.down_to(&kinds).filter(|it| it.is(&kinds));
    let names = specs.flat_map(|it| it.fields("name")).map(Node::text);
    let names = Vec::from_iter(names.filter(|it| *it != "_").map(str::to_owned));
    let acts = node.down_to(&["func_literal"]).any(|it| {
        let harmless = ["errors.New", "fmt.Errorf", "regexp.MustCompile", "make"];
        it.is(&["call_expression"]) && !harmless.contains(&it.text_of("function"))
    });
    Item::group(node, names, acts && node.is(&["var_declaration"]))
}

fn imports(node: Node) -> impl Iterator<Item = Node> {
    node.descendants().filter(|it| it.is(&["import_spec"]))
}

/// `None` for an import that is there for its effects.
fn link(spec: Node) -> Option<Link> {
    let (alias, path) = (spec.text_of("name"), spec.field("path")?);
    let is_version = |it: &str| {
        it.strip_prefix('v')
            .is_some_and(|it| it.parse::<u8>().is_ok())
    };
    let name = match alias {
        "_" => return None,
        "." => WILDCARD,
        "" => (path.unquoted().rsplit(['/', '.', '-'])).find(|it| !is_version(it))?,
        _ => alias,
    };
    Some(Link {
        name: name.to_owned(),
        statement: format!("import {alias} {}", path.text()),
    })
}

/// Gives the blank name to the imports that have lost their last use.
fn allow_unused(original: &Tree, text: String) -> Option<String> {
    fn packages(file: Node<'_>) -> HashSet<&str> {
        let uses = file.descendants().filter_map(|it| match it.kind() {
            "selector_expression" => it.field("operand"),
            "qualified_type" => it.field("package"),
            _ => None,
        });
        let names = uses.filter(|it| it.is(&["identifier", "package_identifier"]));
        names.map(Node::text).collect()
    }
    let tree = Tree::parse(original.path, &text)?;
    let (was_used, is_used) = (packages(original.root()), packages(tree.root()));
    let edits = imports(tree.root()).filter_map(|spec| {
        let name = link(spec)?.name;
        (was_used.contains(name.as_str()) && !is_used.contains(name.as_str()))
            .then(|| (spec.range(), format!("_ {}", spec.text_of("path"))))
    });
    Some(apply(&text, 0, edits.collect()))
}
