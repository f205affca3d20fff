#![doc = include_str!("../README.md")]

mod compare;
mod edits;
mod graft;
mod hollow;
mod languages;
mod manifests;
mod outline;
mod syntax;

pub use hollow::Hollow;

use manifests::Manifest;
use outline::Outline;
use syntax::Tree;

/// A language whose files can be parsed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Language {
    /// Rust.
    Rust,
    /// Python.
    Python,
    /// Go.
    Go,
    /// JavaScript and TypeScript, with or without JSX.
    JavaScript,
}

impl Language {
    /// The language that the extension of `path` stands for.
    pub fn of(path: &str) -> Option<Self> {
        match file_name(path).rsplit_once('.')?.1 {
            "rs" => Some(Self::Rust),
            "py" => Some(Self::Python),
            "go" => Some(Self::Go),
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Some(Self::JavaScript),
            _ => None,
        }
    }
}

/// A test as its source declares it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct DeclaredTest {
    /// The function's name, or the title as written. A doc test has the name of its item, which is
    /// empty for the file itself.
    pub name: String,
    /// A fingerprint of the test with its parameters, attributes and decorators, but without its
    /// name, layout, comments, trailing commas, semicolons or quote style. Builds of this crate may
    /// disagree on it, so do not store it.
    pub body: u64,
}

/// How two versions of a file differ.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Difference {
    /// In everything but the test parts.
    pub code: Extent,
    /// In the test parts, which [`graft`] lists.
    pub tests: Extent,
}

/// How far a change goes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// Only layout and comments differ.
    #[default]
    Same,
    /// All that was there still is, and the rest is imports and declarations under new names.
    Added,
    /// Anything else.
    Altered,
}

/// The tests that a file declares, followed by its doc tests.
pub fn tests(path: &str, text: &str) -> Vec<DeclaredTest> {
    let Some(tree) = Tree::parse(path, text) else {
        return Vec::new();
    };
    let mut tests = (tree.grammar.tests)(tree.root());
    for item in Outline::of(&tree).iter().flat_map(|it| &it.items) {
        tests.extend(item.doc.examples.iter().map(|&body| DeclaredTest {
            name: item.names.first().cloned().unwrap_or_default(),
            body,
        }));
    }
    tests
}

/// `code` with the test parts of `tests` in place of its own, and the imports that those need.
///
/// | File | Test parts |
/// |---|---|
/// | Rust | Items under `#[cfg(test)]`, test functions, doc tests |
/// | Python | Top-level `test_*` functions, test classes, doctests |
/// | JavaScript | `if (import.meta.vitest)` blocks, the `test` key of a `vite.config.*` |
/// | `Cargo.toml`, `pyproject.toml`, `setup.cfg` | The runners' settings |
/// | `package.json` | Those, and the scripts |
///
/// An absent file is `""`. A doc test is left out if `code` lacks its item. Gives `None` if neither
/// side has test parts, or one cannot be parsed.
pub fn graft(path: &str, code: &str, tests: &str) -> Option<String> {
    match Manifest::of(path) {
        Some(manifest) => manifest.graft(code, tests),
        None => with_outlines(path, code, tests, graft::graft),
    }
}

/// What differs between two versions of a file. An absent file is `""`.
///
/// A file of an unknown kind is all code. Where one of a known kind cannot be parsed, both its code
/// and its tests count as altered.
pub fn compare(path: &str, before: &str, after: &str) -> Difference {
    let lines = |text| without_bom(text).lines();
    if lines(before).eq(lines(after)) {
        return Difference::default();
    }
    let (found, tests) = match (Manifest::of(path), Language::of(path)) {
        (Some(manifest), _) => (manifest.compare(before, after), Extent::Altered),
        (_, Some(_)) => (
            with_outlines(path, before, after, |a, b| Some(compare::compare(a, b))),
            Extent::Altered,
        ),
        _ => (None, Extent::Same),
    };
    let code = Extent::Altered;
    found.unwrap_or(Difference { code, tests })
}

/// `after` with its new functions emptied, and the declarations that both have as in `before`.
///
/// New imports, constants and types stay, as do all test parts. What `after` removed comes back
/// where the restored declarations need it. An emptied function returns nothing in Python and
/// JavaScript, and panics in Rust and Go. Gives `None` for a file that cannot be parsed.
pub fn hollow(path: &str, before: &str, after: &str) -> Option<Hollow> {
    with_outlines(path, before, after, hollow::hollow)
}

fn with_outlines<T>(
    path: &str,
    first: &str,
    second: &str,
    work: impl FnOnce(&Outline, &Outline) -> Option<T>,
) -> Option<T> {
    let (first, second) = (Tree::parse(path, first)?, Tree::parse(path, second)?);
    work(&Outline::of(&first)?, &Outline::of(&second)?)
}

/// The size of the largest file that is parsed.
const MAX_BYTES: usize = 4 << 20;

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}
