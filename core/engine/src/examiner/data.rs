//! Telling the tests' data, outside the test folders, from the product's own files.

use std::collections::BTreeSet;

use cohort_git::ChangeKind;
use cohort_model::TreeId;
use cohort_source::Language;

use super::{
    Examiner,
    edits::{Edit, file_name},
};
use crate::error::Result;

const DATA_WORDS: [&str; 9] = [
    "fixture",
    "fixtures",
    "golden",
    "goldens",
    "expected",
    "snapshots",
    "baselines",
    "mocks",
    "testing",
];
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
        let (mut data, mut others): (Vec<_>, Vec<_>) = existing.partition(|edit| {
            edit.path
                .split(['/', '.'])
                .any(|word| DATA_WORDS.contains(&word))
        });
        others.retain(|edit| {
            let extension = edit.path.rsplit_once('.').unwrap_or_default().1;
            !SOURCE_EXTENSIONS.contains(&extension)
                && !edit.is_manifest()
                && !edit.path.contains('\n')
        });
        if others.is_empty() {
            return Ok(data);
        }
        let words = others.iter().flat_map(|edit| mentions(&edit.path));
        let words = Vec::from_iter(BTreeSet::from_iter(words));
        let paths = self
            .repo
            .files_with(base, &SOURCE_EXTENSIONS, &words)
            .await?;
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
            !by_product.contains(file_name(&edit.path))
                && mentions(&edit.path)
                    .iter()
                    .any(|word| by_tests.contains(&**word))
        }));
        Ok(data)
    }
}

/// How source code would name a file: by its name, its stem in quotes, or one of its folders at
/// the end of a string or before a pattern.
fn mentions(path: &str) -> Vec<String> {
    let name = file_name(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let mut words = vec![name.to_owned(), format!("\"{stem}\""), format!("'{stem}'")];
    for folder in path.split('/').rev().skip(1).take(2) {
        let endings = ["\"", "'", "/\"", "/'", "/*", "/{", "/%", "/$"];
        words.extend(endings.map(|ending| format!("{folder}{ending}")));
    }
    words
}
