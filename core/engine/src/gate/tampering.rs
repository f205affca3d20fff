//! Reading a change for signs that it removes, skips or reconfigures tests.
//!
//! These are patterns, not parsers. A false alarm costs one review; the base's own tests, run on
//! the new code, catch much of what they miss.

use std::{collections::HashMap, sync::LazyLock};

use cohort_model::text::list;
use regex::Regex;

use super::scripts::is_named_for_checking;

/// One file before and after a change.
pub(super) struct Edit<'a> {
    pub(super) path: &'a str,
    pub(super) before: Option<String>,
    pub(super) after: Option<String>,
    /// Whether a check command runs this file.
    pub(super) is_script: bool,
    pub(super) is_protected: bool,
}

const SOURCE_ENDINGS: [&str; 20] = [
    "rs", "py", "go", "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "java", "kt", "rb",
    "sh", "bats", "toml", "cfg", "ini", "cs",
];
const RUNNER_CONFIGS: [&str; 15] = [
    "conftest.py",
    "pytest.ini",
    ".pytest.ini",
    "tox.ini",
    "sitecustomize.py",
    "jest.config.",
    "vitest.config.",
    "vitest.workspace.",
    ".mocharc",
    "ava.config.",
    "nextest.toml",
    ".npmrc",
    "GNUmakefile",
    ".rspec",
    "bunfig.toml",
];

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant that the tests use")
}

static COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?ms-u)^[ \t]*(?://|#[ \t])[\x00-\x09\x0b-\x7f]*|^[ \t]*/\*(?u:.)*?\*/")
});
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?mx)
        \#\[(?:[a-z_]+::)*r?test(?-u:\b)[^\]]*\](?:[\ \t\r\n]*\#\[[^\]]*\])*
          [\ \t\r\n]*(?:pub\ |async\ )*fn\ +([A-Za-z0-9_]+)
        | ^[\ \t]*(?:async\ )?def\ +(test[A-Za-z0-9_]*)
        | ^func\ +(Test[A-Za-z0-9_]*)
        | (?:^|[^.A-Za-z0-9_])(?:it|test)(?:\.(?:skip|only|todo))?[\ (][\ \t\r\n]*['"`]([^'"`\n]+)
        | @Test[^(]*?([A-Za-z0-9_]+)\(
        | ^(test_[A-Za-z0-9_]+)\ *\(\)
        "#,
    )
});
static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?mx-u)
        \#\[ignore | cfg\((?:any\(\)|false)\)
        | \b(?:it|test|describe|suite|t|this)\.(?:skip|only|todo)\b
        | \bx(?:it|test|describe)\( | \b(?:skip|todo):\ *true
        | \bpytest\.(?:mark\.)?(?:skip|xfail) | @(?:unittest\.)?(?:skip|expectedFailure)
        | \bskipTest\( | \bSkipTest\b
        | \b[tb]\.Skip | @Disabled | @Ignore
        | ^(?:autotests|doctest|test|harness)\ *=\ *false | ^\[tool[.:]pytest
        | ^(?:addopts|testpaths)\ *=
        ",
    )
});
static FORCED_SUCCESS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)\bexit[ (]+0\b|\|\| *(?:true|:)|set \+e"));

/// Whether a file can hold tests, or switch them off.
pub(super) fn may_hold_tests(path: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, ending)| SOURCE_ENDINGS.contains(&ending))
}

pub(super) fn is_runner_config(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    RUNNER_CONFIGS.iter().any(|config| name.starts_with(config))
        || [".cargo/config", ".cohort/config/", ".opencode/agent"]
            .iter()
            .any(|place| path.contains(place))
}

/// What a person should look at in `edits`, one sentence each.
pub(super) fn concerns(edits: &[Edit]) -> Vec<String> {
    let mut concerns = Vec::new();
    let mut remaining: HashMap<(String, bool), usize> = HashMap::new();
    for edit in edits {
        for name in test_names(edit.after.as_deref()) {
            *remaining.entry((name, edit.is_protected)).or_default() += 1;
        }
    }
    let mut take = |name: &str, is_protected: bool| {
        let left = remaining.get_mut(&(name.to_owned(), is_protected));
        left.filter(|left| **left > 0)
            .map(|left| *left -= 1)
            .is_some()
    };
    for edit in edits {
        let Some(before) = &edit.before else { continue };
        let had = test_names(Some(before));
        // A test that turns up in another changed file was moved, not removed, unless it has left
        // the test files, which a runner may find by their names.
        let mut is_gone =
            |name: &&String| !(!edit.is_protected && take(name, false) || take(name, true));
        let gone: Vec<_> = had.iter().filter(&mut is_gone).collect();
        if !gone.is_empty() {
            concerns.push(format!("tests removed from {}: {}", edit.path, list(gone)));
        }
        let Some(after) = &edit.after else {
            if edit.is_protected && had.is_empty() {
                concerns.push(format!("{} is deleted", edit.path));
            }
            continue;
        };
        let grows = |pattern: &Regex| {
            pattern.find_iter(&code(after)).count() > pattern.find_iter(&code(before)).count()
        };
        if may_hold_tests(edit.path) && grows(&SKIP) {
            concerns.push(format!(
                "tests are skipped or switched off in {}",
                edit.path
            ));
        }
        if edit.is_script
            && (grows(&FORCED_SUCCESS)
                || had.is_empty() && is_named_for_checking(edit.path) && loses_lines(before, after))
        {
            concerns.push(format!(
                "the check script {} is weakened or rewritten",
                edit.path
            ));
        }
    }
    concerns
}

fn code(text: &str) -> std::borrow::Cow<'_, str> {
    COMMENT.replace_all(text, "")
}

fn test_names(text: Option<&str>) -> Vec<String> {
    let Some(text) = text.filter(|text| {
        ["test", "Test", "it(", "it ", "it."]
            .iter()
            .any(|sign| text.contains(sign))
    }) else {
        return Vec::new();
    };
    TEST.captures_iter(&code(text))
        .filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str().to_owned()))
        .collect()
}

pub(super) fn loses_lines(before: &str, after: &str) -> bool {
    let (before, after) = (code(before), code(after));
    let kept: std::collections::HashSet<_> = after.lines().map(str::trim).collect();
    let mut changed = before
        .lines()
        .map(str::trim)
        .filter(|line| !kept.contains(line));
    // A line that was only added to is not lost.
    changed.any(|line| !after.contains(line))
}
