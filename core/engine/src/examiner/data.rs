//! Telling the tests' data, outside the test folders, from the product's own files.

use std::collections::BTreeSet;

use cohort_git::ChangeKind;
use cohort_model::TreeId;
use cohort_source::{Extent, Language};

use super::{
    Examiner,
    edits::{Edit, Role, file_name},
};
use crate::error::Result;

/// Names of files and folders that serve tests, in lower case and without `_` or `-`.
const DATA_NAMES: &str = "fixture fixtures golden goldens expected snapshots baselines mocks \
    testing testdata testcases testfixtures testhelper testhelpers testsupport testutil testutils";
const SOURCE_EXTENSIONS: [&str; 16] = [
    "rs", "py", "go", "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "java", "kt", "rb",
    "cs", "php",
];

impl Examiner {
    /// Those of `edits` that may be the tests' data: their path says so, or the tests in `base`
    /// name them or their folder and the product does not name them.
    pub(super) async fn test_data<'a>(
        &self,
        base: &TreeId,
        edits: &'a [Edit],
    ) -> Result<Vec<&'a Edit>> {
        let existing = edits
            .iter()
            .filter(|it| it.kind != ChangeKind::Added && !it.is_whole_test());
        let (mut data, mut others): (Vec<_>, Vec<_>) =
            existing.partition(|edit| is_named_for_tests(&edit.path));
        others.retain(|edit| {
            (!is_source(&edit.path) || is_table(edit))
                && !edit.is_manifest()
                && !edit.path.contains('\n')
        });
        if others.is_empty() {
            return Ok(data);
        }
        let words = others.iter().flat_map(|edit| mentions(&edit.path));
        let words = Vec::from_iter(BTreeSet::from_iter(words));
        // The tests first: they are few, and seldom name any of these.
        let tests = self
            .rules
            .protected_globs()
            .iter()
            .map(|it| format!("**/{}", it.trim_start_matches("./").trim_matches('/')));
        let tests = tests
            .flat_map(|glob| [format!("{glob}/**"), glob])
            .chain(["**/*.rs".to_owned()]);
        let tests = Vec::from_iter(tests);
        // Git's globs have no braces.
        let has_braces = tests.iter().any(|glob| glob.contains('{'));
        if !has_braces && self.repo.files_with(base, &tests, &words).await?.is_empty() {
            return Ok(data);
        }
        let sources = SOURCE_EXTENSIONS.map(|extension| format!("**/*.{extension}"));
        let paths = self.repo.files_with(base, &sources, &words).await?;
        let finder = aho_corasick::AhoCorasick::new(&words).expect("the words are few and short");
        let (mut by_tests, mut by_product) = (BTreeSet::new(), BTreeSet::new());
        for paths in paths.chunks(200) {
            let wanted = Vec::from_iter(paths.iter().map(|path| (base, path.as_str())));
            for (path, content) in paths.iter().zip(self.repo.read_files(&wanted).await?) {
                let text = String::from_utf8_lossy(content.as_deref().unwrap_or_default());
                // Rust keeps a file's tests at its end.
                let tests_from = match Language::of(path) {
                    _ if self.is_protected(path) => Some(0),
                    Some(Language::Rust) => text.find("#[cfg(test)]").or(text.find("#[test]")),
                    _ => None,
                };
                for found in finder.find_overlapping_iter(&*text) {
                    match tests_from.is_some_and(|from| found.start() >= from) {
                        true => by_tests.insert(&*words[found.pattern()]),
                        false => by_product.insert(&*words[found.pattern()]),
                    };
                }
            }
        }
        data.extend(others.into_iter().filter(|edit| {
            let words = mentions(&edit.path);
            // The product may name a folder for the sake of other files in it.
            let own = if is_source(&edit.path) {
                &words[..]
            } else {
                &words[..1]
            };
            // A folder of docs is no test's data merely because a test names it.
            let words = if edit.role == Role::Docs {
                &words[..1]
            } else {
                &words[..]
            };
            !own.iter().any(|word| by_product.contains(&**word))
                && words.iter().any(|word| by_tests.contains(&**word))
        }));
        Ok(data)
    }
}

/// Whether `edit` is no program, and its path says that it serves the tests.
pub(super) fn is_plain_data(edit: &Edit) -> bool {
    is_named_for_tests(&edit.path) && !is_source(&edit.path)
}

fn is_named_for_tests(path: &str) -> bool {
    let path = path.to_lowercase().replace(['_', '-'], "");
    let mut parts = path.split(['/', '.']);
    parts.any(|part| DATA_NAMES.split(' ').any(|name| name == part))
}

/// Whether `edit` changes a value in a module that held nothing but values.
fn is_table(edit: &Edit) -> bool {
    let is_script = matches!(
        edit.language(),
        Some(Language::Python | Language::JavaScript)
    );
    is_script
        && edit.code == Extent::Altered
        && !["import ", "require(", " from "]
            .iter()
            .any(|word| edit.before.contains(word))
        && cohort_source::hollow(&edit.path, "", &edit.before)
            .is_some_and(|it| !it.has_new_function)
}

fn is_source(path: &str) -> bool {
    SOURCE_EXTENSIONS.contains(&path.rsplit_once('.').unwrap_or_default().1)
}

/// How source code would name a file: by its name, its stem in quotes or in an import, or one of
/// its folders at the end of a string or before a pattern.
fn mentions(path: &str) -> Vec<String> {
    let name = file_name(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let mut words = vec![name.to_owned(), format!("\"{stem}\""), format!("'{stem}'")];
    if is_source(path) {
        let imports = ["{} import", "import {}", "/{}'", "/{}\""];
        words.extend(imports.map(|form| form.replace("{}", stem)));
        return words;
    }
    for folder in path.split('/').rev().skip(1).take(2) {
        let endings = ["\"", "'", "/\"", "/'", "/*", "/{", "/%", "/$"];
        words.extend(endings.map(|ending| format!("{folder}{ending}")));
    }
    words
}
