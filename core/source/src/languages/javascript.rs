//! JavaScript and TypeScript, with the runners that share `describe`, `it` and `test`.

use std::ops::Range;

use super::{Grammar, declared, indexes};
use crate::{
    DeclaredTest, file_name,
    outline::{Doc, EXPORT, Item, Kind, Link, MAX_LINK_SOURCE, Reach, Scope, ScopeKind},
    syntax::{Node, Tree},
};

pub(super) static GRAMMAR: Grammar = Grammar {
    indentation_counts: false,
    remarks: |file| indexes(file.descendants().filter(|it| is_remark(*it))),
    tests,
    members,
    file_doc: |_| Doc::default(),
    disarm: str::to_owned,
    allow_unused: without_type_checks,
};

const FUNCTIONS: [&str; 6] = [
    "arrow_function",
    "function_declaration",
    "function_expression",
    "generator_function",
    "generator_function_declaration",
    "method_definition",
];
const CLASSES: [&str; 3] = ["class", "class_declaration", "abstract_class_declaration"];
const CASES: [&str; 6] = ["it", "test", "xit", "xtest", "fit", "specify"];
const SUITES: [&str; 5] = ["describe", "suite", "context", "xdescribe", "fdescribe"];
const HOOKS: [&str; 6] = [
    "before",
    "beforeAll",
    "beforeEach",
    "after",
    "afterAll",
    "afterEach",
];
const MODIFIERS: [&str; 12] = [
    "concurrent",
    "each",
    "failing",
    "fails",
    "for",
    "only",
    "runIf",
    "sequential",
    "serial",
    "skip",
    "skipIf",
    "todo",
];
/// Calls that only build a value.
const CONSTRUCTORS: [&str; 13] = [
    "Date",
    "Error",
    "Map",
    "Object.freeze",
    "RegExp",
    "Set",
    "Symbol",
    "URL",
    "jest.fn",
    "path.join",
    "path.resolve",
    "require",
    "vi.fn",
];
/// How deep tests may be inside each other and still be listed.
const MAX_NESTING: usize = 8;

fn is_remark(node: Node) -> bool {
    let pragmas = ["@jest-environment", "@vitest-environment", "@jsx"];
    node.is(&["comment"]) && !pragmas.iter().any(|it| node.text().contains(it))
}

fn tests(file: Node) -> Vec<DeclaredTest> {
    let (mut tests, mut around) = (Vec::new(), Vec::new());
    for call in file.descendants() {
        let Some((_, title)) = runner_call(call).filter(|it| CASES.contains(&it.0)) else {
            continue;
        };
        around.retain(|past| *past > call.index);
        if around.len() < MAX_NESTING {
            around.push(call.past());
            tests.push(declared(call, call, title));
        }
    }
    tests
}

/// For a call such as `test.skip.each(rows)(title, ..)`, the name that leads it and the title.
fn runner_call(call: Node<'_>) -> Option<(&str, Node<'_>)> {
    let is_callee = call.parent().is(&["call_expression"]);
    if !call.is(&["call_expression"]) || is_callee {
        return None;
    }
    let title = call.field("arguments")?.parts().next()?;
    let mut callee = call.field("function")?;
    for _ in 0..MAX_NESTING {
        let property = callee.text_of("property");
        callee = match callee.kind() {
            "identifier" => return Some((callee.text(), title)),
            "call_expression" => callee.field("function")?,
            "member_expression" if MODIFIERS.contains(&property) => callee.field("object")?,
            // A subtest of Node's runner, or a suite of Playwright's.
            _ if ["t.test", "test.describe"].contains(&callee.text()) => {
                return Some((property, title));
            }
            _ => return None,
        };
    }
    None
}

fn members<'a>(parent: &Item<'a>, scope: Scope<'a>) -> Vec<Item<'a>> {
    let is_vite =
        parent.first.index == 0 && file_name(scope.body.tree.path).starts_with("vite.config.");
    let config = is_vite.then(|| vite_config(scope.body)).flatten();
    let (mut items, mut decorator) = (Vec::new(), None);
    for node in scope.body.parts().filter(|it| !it.is(&["empty_statement"])) {
        if node.is(&["decorator"]) {
            decorator = decorator.or(Some(node));
            continue;
        }
        let mut item = match scope.kind {
            _ if config.is_some_and(|it| (node.index..node.past()).contains(&it.index)) => {
                let mut item = Item::group(node, vec![VITE_CONFIG.to_owned()], false);
                item.open(config, ScopeKind::Object);
                item
            }
            ScopeKind::Block => statement(node),
            _ => member(parent, node, scope.kind),
        };
        item.first = decorator.take().unwrap_or(node);
        if node.descendants().any(affects_other_tests) {
            item.reach = Reach::Anything;
        }
        items.push(item);
    }
    items
}

const VITE_CONFIG: &str = "vite config";
const ALL_EXPORTS: &str = "module.exports";

/// The object that holds, or would hold, the `test` key.
fn vite_config(file: Node) -> Option<Node> {
    let objects = || file.down_to(&["object"]).filter(|it| it.is(&["object"]));
    let has_tests = |object: &Node| object.parts().any(|it| key(it) == "test");
    objects().find(has_tests).or_else(|| objects().last())
}

/// `.only` silences the other tests, and a module mock is hoisted above them.
fn affects_other_tests(node: Node) -> bool {
    match node.kind() {
        "member_expression" => match node.text_of("property") {
            "only" => true,
            "mock" | "doMock" | "unmock" | "hoisted" | "unstable_mockModule" => {
                ["vi", "jest"].contains(&node.text_of("object"))
            }
            _ => false,
        },
        "pair" => key(node) == "only" && node.text_of("value") == "true",
        "call_expression" => ["fit", "fdescribe"].contains(&node.text_of("function")),
        _ => false,
    }
}

fn key(member: Node<'_>) -> &str {
    match member.kind() {
        "shorthand_property_identifier" => member.text(),
        _ => (["key", "name", "property"].iter())
            .find_map(|it| member.field(it))
            .map_or("", Node::unquoted),
    }
}

fn member<'a>(parent: &Item, node: Node<'a>, kind: ScopeKind) -> Item<'a> {
    let (name, owner) = (key(node), parent.label.as_deref().unwrap_or_default());
    if name.is_empty() || name.starts_with('[') {
        return Item::statement(node);
    }
    let mut item = Item::declaration(node, name);
    let value = node.field("value").unwrap_or(node);
    item.emptying.extend(emptying(value));
    let is_entry = kind == ScopeKind::Object && owner != ALL_EXPORTS;
    item.reach = Reach::Siblings.when(is_entry || name == "constructor" || acts(value));
    match owner {
        VITE_CONFIG if name == "test" => (item.is_test, item.reach) = (true, Reach::Anything),
        ALL_EXPORTS => {
            item.names = vec![format!("{EXPORT}{name}")];
            item.reach = Reach::Anything.when(acts(value));
        }
        _ => {}
    }
    item
}

fn statement(node: Node) -> Item {
    let inner = node.field("declaration").unwrap_or(node);
    let known = match inner.kind() {
        "hash_bang_line" => Some(Item::inert(node, Kind::Preamble)),
        "import_statement" => Some(Item::links(node, imports(node))),
        "export_statement" => match node.field("value") {
            Some(value) => Some(binding(node, format!("{EXPORT}default"), value)),
            None => Some(Item::links(node, exports(node))),
        },
        "lexical_declaration" | "variable_declaration" => Some(variables(node, inner)),
        "expression_statement" => inner.parts().next().and_then(|it| expression(node, it)),
        "if_statement" => in_source_tests(node),
        "type_alias_declaration"
        | "interface_declaration"
        | "enum_declaration"
        | "function_signature" => Some(Item {
            label: Some(format!("{} {}", inner.kind(), inner.text_of("name"))),
            ..Item::declaration(node, inner.text_of("name"))
        }),
        _ => (inner.field("name")).map(|name| binding(node, name.text().to_owned(), inner)),
    };
    known.unwrap_or_else(|| Item::statement(node))
}

fn in_source_tests(node: Node) -> Option<Item> {
    let condition = node.field("condition")?.parts().next()?;
    (condition.text() == "import.meta.vitest").then_some(())?;
    let mut item = Item::inert(node, Kind::Statement);
    item.is_test = true;
    item.reach = Reach::Anything.when(node.field("alternative").is_some());
    let block = node
        .field("consequence")
        .filter(|it| it.is(&["statement_block"]));
    item.open(block, ScopeKind::Block);
    Some(item)
}

fn expression<'a>(statement: Node<'a>, node: Node<'a>) -> Option<Item<'a>> {
    let mut item = Item::inert(statement, Kind::Statement);
    if node.is(&["string"]) {
        item.kind = Kind::Preamble;
    } else if node.is(&["assignment_expression"]) {
        return assignment(statement, node.text_of("left"), node.field("right")?);
    } else if HOOKS.contains(&node.text_of("function")) {
        item.reach = Reach::Siblings;
    } else {
        let (runner, title) = runner_call(node)?;
        item.label = Some(format!("{runner} {}", title.unquoted()));
        if SUITES.contains(&runner) {
            let callback = node
                .field("arguments")?
                .parts()
                .find(|it| it.is(&FUNCTIONS))?;
            let block = callback
                .field("body")
                .filter(|it| it.is(&["statement_block"]))?;
            item.open(Some(block), ScopeKind::Block);
        } else if !CASES.contains(&runner) {
            return None;
        }
    }
    Some(item)
}

fn assignment<'a>(statement: Node<'a>, target: &str, value: Node<'a>) -> Option<Item<'a>> {
    if target == ALL_EXPORTS {
        let mut item = binding(statement, target.to_owned(), value);
        // It replaces whatever was exported through either name.
        item.names = vec!["module".to_owned(), "exports".to_owned()];
        if value.is(&["object"]) {
            item.open(Some(value), ScopeKind::Object);
            item.reach = Reach::Nothing;
        }
        return Some(item);
    }
    let exported = target
        .trim_start_matches("module.")
        .strip_prefix("exports.");
    match exported.filter(|it| !it.contains(['.', '['])) {
        Some(name) => Some(binding(statement, format!("{EXPORT}{name}"), value)),
        None => target.contains(".prototype.").then(|| Item {
            reach: Reach::Anything,
            ..binding(statement, target.to_owned(), value)
        }),
    }
}

fn binding<'a>(statement: Node<'a>, name: String, value: Node<'a>) -> Item<'a> {
    let mut item = Item::group(statement, vec![name], !value.is(&CLASSES) && acts(value));
    item.emptying.extend(emptying(value));
    let is_method = |it: Node| it.field("value").unwrap_or(it).is(&FUNCTIONS);
    if value.is(&CLASSES) {
        item.open(value.field("body"), ScopeKind::Class);
    } else if value.is(&["object"]) && value.parts().any(is_method) {
        item.open(Some(value), ScopeKind::Object);
    }
    item
}

fn variables<'a>(statement: Node<'a>, node: Node<'a>) -> Item<'a> {
    let required = Option::<Vec<_>>::from_iter(node.parts().map(requires));
    if let Some(links) = required.filter(|_| statement.index == node.index) {
        return Item::links(statement, Some(links.into_iter().flatten().collect()));
    }
    let patterns = node.parts().filter_map(|it| it.field("name"));
    let names = patterns.flat_map(Node::descendants);
    let names = names.filter(|it| it.is(&["identifier", "shorthand_property_identifier_pattern"]));
    let names = Vec::from_iter(names.map(|it| it.text().to_owned()));
    let values = Vec::from_iter(node.parts().filter_map(|it| it.field("value")));
    if let ([name], [value]) = (&names[..], &values[..]) {
        return binding(statement, name.clone(), *value);
    }
    Item {
        emptying: values.into_iter().filter_map(emptying).collect(),
        ..Item::group(statement, names, acts(node))
    }
}

/// Whether evaluating `node` may do more than build a value.
fn acts(node: Node) -> bool {
    node.down_to(&FUNCTIONS).any(|it| match it.kind() {
        "call_expression" => !CONSTRUCTORS.contains(&it.text_of("function")),
        "new_expression" => !CONSTRUCTORS.contains(&it.text_of("constructor")),
        "update_expression" | "delete" => true,
        kind => kind.ends_with("assignment_expression"),
    })
}

fn emptying(mut value: Node) -> Option<(Range<usize>, String)> {
    while value.is(&[
        "parenthesized_expression",
        "as_expression",
        "satisfies_expression",
    ]) {
        value = value.parts().next()?;
    }
    let body = value.field("body").filter(|_| value.is(&FUNCTIONS))?;
    // The constructor of a subclass throws unless it calls `super`.
    let calls_super = |it: &Node| it.parts().any(|it| it.text_of("function") == "super");
    let kept = body.parts().find(calls_super).map_or("", Node::text);
    // An inferred `void` would keep the callers from compiling.
    let ending = match is_typescript(body.tree.path) {
        true => "; return undefined as any",
        false => "",
    };
    Some((body.range(), format!("{{{kept}{ending}}}")))
}

fn is_typescript(path: &str) -> bool {
    path.ends_with("ts") || path.ends_with("tsx")
}

fn without_type_checks(tree: &Tree, mut text: String) -> Option<String> {
    if is_typescript(tree.path) {
        let shebang = text.split_inclusive('\n').next();
        let start = shebang.filter(|it| it.starts_with("#!"));
        text.insert_str(start.map_or(0, str::len), "// @ts-nocheck\n");
    }
    Some(text)
}

fn source(node: Node) -> Option<String> {
    (node.is(&["string"]) && node.text().len() <= MAX_LINK_SOURCE)
        .then(|| format!("{:?}", node.unquoted()))
}

fn link(name: &str, statement: String) -> Link {
    let name = name.to_owned();
    Link { name, statement }
}

/// The links of `a = require(..)`, `{ a, b: c } = require(..)` or `{ it } = import.meta.vitest`.
fn requires(declarator: Node) -> Option<Vec<Link>> {
    let (pattern, value) = (declarator.field("name")?, declarator.field("value")?);
    let from = match value.text_of("function") {
        "require" => format!(
            "require({})",
            source(value.field("arguments")?.parts().next()?)?
        ),
        _ if value.text() == "import.meta.vitest" => value.text().to_owned(),
        _ => return None,
    };
    let entry = |it: Node| {
        let local = it.field("value").unwrap_or(it);
        let key = it.field("key").unwrap_or(it).text();
        let statement = format!("const {{ {key}: {} }} = {from};", local.text());
        local
            .kind()
            .contains("identifier")
            .then(|| link(local.text(), statement))
    };
    match (pattern.kind(), pattern.text()) {
        ("identifier", name) => Some(vec![link(name, format!("const {name} = {from};"))]),
        ("object_pattern", _) => pattern.parts().map(entry).collect(),
        _ => None,
    }
}

/// `None` for an import that is there for its effects.
fn imports(node: Node) -> Option<Vec<Link>> {
    let from = source(node.field("source")?)?;
    let clause = node.parts().find(|it| it.is(&["import_clause"]))?;
    let lead = if node.children().any(|it| it.is(&["type"])) {
        "import type"
    } else {
        "import"
    };
    let kinds = ["identifier", "namespace_import", "import_specifier"];
    let entry = |it: Node| {
        let words = Vec::from_iter(it.text().split_whitespace()).join(" ");
        let name = words.rsplit(' ').next().unwrap_or_default();
        match it.kind() {
            "import_specifier" => link(name, format!("{lead} {{ {words} }} from {from};")),
            _ => link(name, format!("{lead} {words} from {from};")),
        }
    };
    Some(
        clause
            .down_to(&kinds)
            .filter(|it| it.is(&kinds))
            .map(entry)
            .collect(),
    )
}

fn exports(node: Node) -> Option<Vec<Link>> {
    let from = node.field("source").map_or(Some(String::new()), source)?;
    let Some(clause) = node.parts().find(|it| it.is(&["export_clause"])) else {
        let name = format!("{EXPORT}{:x}", node.fingerprint(node, None));
        return (!from.is_empty()).then(|| vec![link(&name, name.clone())]);
    };
    let entry = |it: Node| {
        let local = it.text_of("name");
        let name = format!("{EXPORT}{}", it.field("alias").map_or(local, Node::text));
        link(&name, format!("{name} = {local} {from}"))
    };
    Some(clause.parts().map(entry).collect())
}
