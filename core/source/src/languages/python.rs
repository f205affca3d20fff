//! Python, with pytest, unittest and doctest.

use super::{Grammar, declared, indexes};
use crate::{
    DeclaredTest,
    outline::{Doc, EXPORT, Item, Kind, Link, MAX_LINK_SOURCE, Reach, Scope, ScopeKind, WILDCARD},
    syntax::{Node, hash},
};

pub(super) static GRAMMAR: Grammar = Grammar {
    indentation_counts: true,
    remarks: |file| indexes(file.descendants().filter(|it| is_remark(*it))),
    tests,
    members,
    file_doc: doc,
    disarm: |doc| doc.replace(">>>", "> >"),
    allow_unused: |_, text| Some(text),
};

/// Calls that only build a value.
const CONSTRUCTORS: [&str; 18] = [
    "Decimal",
    "Field",
    "Path",
    "TypeVar",
    "auto",
    "dict",
    "field",
    "float",
    "frozenset",
    "list",
    "logging.getLogger",
    "namedtuple",
    "object",
    "pathlib.Path",
    "range",
    "re.compile",
    "set",
    "tuple",
];

fn is_remark(node: Node) -> bool {
    node.is(&["comment", "line_continuation"]) || is_bare_string(node)
}

fn is_bare_string(node: Node) -> bool {
    let is_plain = |it: Node| it.is(&["string"]) && !it.parts().any(|it| it.is(&["interpolation"]));
    node.is(&["expression_statement"]) && node.children().all(is_plain)
}

fn tests(file: Node) -> Vec<DeclaredTest> {
    let functions = file.down_to(&["function_definition"]);
    let test = |function: Node| {
        let name = function.field("name").filter(|_| is_test(function))?;
        let parent = Some(function.parent()).filter(|it| it.is(&["decorated_definition"]));
        let whole = parent.unwrap_or(function);
        Some(declared(whole, whole, name))
    };
    functions.filter_map(test).collect()
}

fn is_test(node: Node) -> bool {
    node.is(&["function_definition"]) && node.text_of("name").starts_with("test")
}

fn members<'a>(parent: &Item<'a>, scope: Scope<'a>) -> Vec<Item<'a>> {
    let at_top = parent.first.index == 0;
    let item = |node: Node<'a>| {
        let mut item = item(node, at_top);
        if item.names.iter().any(|it| is_hook(it, at_top)) {
            item.reach = item.reach.max(Reach::Siblings);
        }
        item
    };
    scope.body.parts().map(item).collect()
}

/// Whether Python or a test runner uses this name without being told to.
fn is_hook(name: &str, at_top: bool) -> bool {
    let plain = name.to_lowercase().replace('_', "");
    let plain = plain.trim_start_matches("async");
    let stage = plain
        .strip_prefix("setup")
        .or(plain.strip_prefix("teardown"));
    stage.is_some_and(|it| ["", "module", "class", "method", "function"].contains(&it))
        || name.starts_with("__") && name.ends_with("__")
        || name.starts_with("pytest")
        || name.starts_with("collect_ignore")
        || name == "load_tests"
        || !at_top && ["run", "fail", "failureException"].contains(&name)
}

fn item(node: Node, at_top: bool) -> Item {
    let inner = node.field("definition").unwrap_or(node);
    match inner.kind() {
        "function_definition" | "class_definition" => definition(node, inner, at_top),
        "future_import_statement" => Item::inert(node, Kind::Preamble),
        "import_statement" | "import_from_statement" => Item::links(node, imports(node)),
        "pass_statement" => Item::inert(node, Kind::Statement),
        "type_alias_statement" => Item::declaration(node, node.text_of("left")),
        "if_statement" if is_main_guard(node) => Item::inert(node, Kind::Statement),
        "expression_statement" => assignment(node).unwrap_or_else(|| Item::statement(node)),
        _ => Item::statement(node),
    }
}

fn is_main_guard(node: Node) -> bool {
    node.text_of("condition").replace('\'', "\"") == "__name__ == \"__main__\""
        && node.field("alternative").is_none()
}

fn definition<'a>(whole: Node<'a>, node: Node<'a>, at_top: bool) -> Item<'a> {
    let name = node.text_of("name");
    let mut item = Item::declaration(whole, name);
    let decorators = || whole.parts().filter(|it| it.is(&["decorator"]));
    let is_fixture = decorators().any(|it| it.text().contains("fixture"));
    let arguments = decorators().flat_map(|it| it.down_to(&["keyword_argument"]));
    let mut keywords = arguments.map(|it| it.text_of("name"));
    item.reach =
        Reach::Siblings.when(keywords.any(|it| it == "autouse" || is_fixture && it == "name"));
    let Some(body) = node.field("body") else {
        return item;
    };
    item.doc = doc(body);
    if node.is(&["class_definition"]) {
        let mut methods = body.parts().map(|it| it.field("definition").unwrap_or(it));
        let is_named = name.starts_with("Test") || name.trim_end_matches('s').ends_with("Test");
        item.is_test =
            node.text_of("superclasses").contains("TestCase") || is_named && methods.any(is_test);
        item.open(Some(body), ScopeKind::Class);
    } else if at_top && name.starts_with("test_") {
        item.is_test = true;
    } else if let Some((first, last)) = body.parts().next().zip(body.parts().last()) {
        let statements = first.range().start..last.range().end;
        item.emptying.push((statements, "return None".to_owned()));
    }
    item
}

fn assignment(statement: Node) -> Option<Item> {
    let node = statement
        .parts()
        .next()
        .filter(|it| it.is(&["assignment"]))?;
    let (left, right) = (node.field("left")?, node.field("right"));
    if left.text() == "__all__" {
        return Some(Item::links(statement, right.and_then(exports)));
    }
    let targets = || left.descendants();
    if targets().any(|it| it.is(&["attribute", "subscript"])) {
        return None;
    }
    let names = targets().filter(|it| it.is(&["identifier"]));
    let mut evaluated = right.into_iter().flat_map(|it| it.down_to(&["lambda"]));
    let acts = evaluated.any(|it| match it.kind() {
        "call" => !CONSTRUCTORS.contains(&it.text_of("function")),
        kind => ["assignment", "named_expression", "await"].contains(&kind),
    });
    let names = names.map(|it| it.text().to_owned()).collect();
    let mut item = Item::group(statement, names, acts);
    let lambda = right.filter(|it| it.is(&["lambda"]));
    let body = lambda.and_then(|it| it.field("body"));
    item.emptying
        .extend(body.map(|it| (it.range(), "None".to_owned())));
    Some(item)
}

fn exports(list: Node) -> Option<Vec<Link>> {
    let link = |it: Node| {
        let name = format!("{EXPORT}{}", it.unquoted());
        let statement = name.clone();
        it.is(&["string"]).then_some(Link { name, statement })
    };
    list.is(&["list", "tuple"])
        .then(|| list.parts().map(link).collect())?
}

fn imports(node: Node) -> Option<Vec<Link>> {
    let lead = match node.text_of("module_name") {
        "" => "import".to_owned(),
        module if module.len() > MAX_LINK_SOURCE => return None,
        module => format!("from {module} import"),
    };
    let wildcard = node.parts().filter(|it| it.is(&["wildcard_import"]));
    let link = |it: Node| {
        let (name, imported) = match it.kind() {
            "wildcard_import" => (WILDCARD, WILDCARD.to_owned()),
            "aliased_import" => {
                let alias = it.text_of("alias");
                (alias, format!("{} as {alias}", it.text_of("name")))
            }
            _ => (it.text(), it.text().to_owned()),
        };
        (!is_hook(name, true) || name.starts_with("pytest") && lead == "import").then(|| Link {
            name: name.to_owned(),
            statement: format!("{lead} {imported}"),
        })
    };
    node.fields("name").chain(wildcard).map(link).collect()
}

/// The docstring of a file or a block. All its examples make one test.
fn doc(body: Node) -> Doc {
    let first = body.children().find(|it| !it.is(&["comment"]));
    let at = first.map_or(body.range().end, |it| it.range().start);
    let string = first.filter(|it| is_bare_string(*it));
    let text = string.map_or("", Node::text).trim_end_matches(['"', '\'']);
    let mut in_example = false;
    let lines = text.lines().map(str::trim).filter_map(|line| {
        let line = match in_example {
            true => line,
            false => line.trim_start_matches(['r', '"', '\'']),
        };
        in_example = line.starts_with(">>>") || in_example && !line.is_empty();
        in_example.then_some(line)
    });
    let lines = Vec::from_iter(lines);
    Doc {
        range: string.map_or(at..at, Node::range),
        separator: match body.tree.indent(at) {
            Some(indent) => format!("\n{indent}"),
            None => "; ".to_owned(),
        },
        examples: Vec::from_iter((!lines.is_empty()).then(|| hash(lines))),
    }
}
