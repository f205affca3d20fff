//! Git's machine-readable formats, in and out.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::error::{GitError, Result};

pub(crate) const GITLINK: &str = "160000";
pub(crate) const ABSENT: &str = "000000";

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub(crate) fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub(crate) fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub(crate) fn lossy(path: &Path) -> String {
    text(bytes(path))
}

/// The NUL-terminated records of `-z` output.
pub(crate) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output
        .split(|byte| *byte == 0)
        .filter(|record| !record.is_empty())
}

/// Input for `-z --stdin`.
pub(crate) fn path_list(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<u8> {
    paths
        .into_iter()
        .flat_map(|path| [bytes(path.as_ref()), b"\0"].concat())
        .collect()
}

/// A string as config files and lists of alternates quote it.
pub(crate) fn quoted(value: &str) -> String {
    format!(
        "\"{}\"",
        value
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
    )
}

/// A line of `ls-tree -z`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub(crate) mode: String,
    pub(crate) id: String,
    pub(crate) path: PathBuf,
}

impl Entry {
    /// Input for `update-index -z --index-info`.
    pub(crate) fn index_info(&self) -> Vec<u8> {
        [
            format!("{} {}\t", self.mode, self.id).as_bytes(),
            bytes(&self.path),
            b"\0",
        ]
        .concat()
    }
}

pub(crate) fn tree_entries(output: &[u8]) -> Result<Vec<Entry>> {
    let entry = |record: &[u8]| {
        let mut halves = record.splitn(2, |byte| *byte == b'\t');
        let mut fields = str::from_utf8(halves.next()?).ok()?.split(' ');
        Some(Entry {
            mode: fields.next()?.into(),
            id: fields.nth(1)?.into(),
            path: path(halves.next()?).into(),
        })
    };
    records(output)
        .map(|record| entry(record).ok_or_else(|| GitError::invalid(record, "tree entry")))
        .collect()
}

/// A record of `diff-tree --raw -z --no-renames`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Delta {
    pub(crate) old_mode: String,
    pub(crate) new_mode: String,
    pub(crate) new_id: String,
    pub(crate) path: PathBuf,
}

pub(crate) fn deltas(output: &[u8]) -> Result<Vec<Delta>> {
    let delta = |pair: &[&[u8]]| {
        let mut fields = str::from_utf8(pair[0]).ok()?.strip_prefix(':')?.split(' ');
        Some(Delta {
            old_mode: fields.next()?.into(),
            new_mode: fields.next()?.into(),
            new_id: fields.nth(1)?.into(),
            path: path(pair.get(1)?).into(),
        })
    };
    let records: Vec<_> = records(output).collect();
    records
        .chunks(2)
        .map(|pair| delta(pair).ok_or_else(|| GitError::invalid(pair[0], "diff record")))
        .collect()
}

/// A record of `status --porcelain -z --no-renames`.
#[derive(Debug, PartialEq)]
pub(crate) struct Status {
    pub(crate) staged: bool,
    pub(crate) unstaged: bool,
    pub(crate) path: PathBuf,
}

pub(crate) fn statuses(output: &[u8]) -> Result<Vec<Status>> {
    records(output)
        .map(|record| match record {
            [index, file, b' ', name @ ..] => Ok(Status {
                staged: !b" ?".contains(index),
                unstaged: *file != b' ',
                path: path(name).into(),
            }),
            _ => Err(GitError::invalid(record, "status record")),
        })
        .collect()
}

/// The keys and values of `config --list -z`. A key with no value means true.
pub(crate) fn settings(output: &[u8]) -> Vec<(String, String)> {
    records(output)
        .map(text)
        .map(|record| {
            let (key, value) = record.split_once('\n').unwrap_or((&record, "true"));
            (key.into(), value.into())
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn noise() -> impl Strategy<Value = Vec<u8>> {
        vec(
            prop_oneof![any::<u8>(), proptest::sample::select(b"\0\t\n :".to_vec())],
            0..80,
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_name_survives(names in vec(vec(1u8.., 1..30), 0..6)) {
            let listing = |lead: &[u8]| -> Vec<u8> { names.iter().flat_map(|name| [lead, name, b"\0"].concat()).collect() };
            let entries = tree_entries(&listing(b"100644 blob abc\t"))?;
            prop_assert_eq!(entries.iter().flat_map(Entry::index_info).collect::<Vec<_>>(), listing(b"100644 abc\t"));
            let changed = deltas(&listing(b":000000 100644 0 abc A\0"))?;
            prop_assert_eq!(path_list(changed.iter().map(|delta| &delta.path)), listing(b""));
            let dirty = statuses(&listing(b" M "))?;
            prop_assert_eq!(path_list(dirty.iter().map(|status| &status.path)), listing(b""));
        }

        #[test]
        fn any_value_survives(value in "[^\0]*") {
            prop_assert_eq!(settings(format!("a.b\n{value}\0").as_bytes()), [("a.b".to_owned(), value)]);
        }

        #[test]
        fn noise_is_refused_or_read_one_record_at_a_time(output in noise()) {
            let count = records(&output).count();
            prop_assert!(tree_entries(&output).ok().is_none_or(|found| found.len() == count));
            prop_assert!(deltas(&output).ok().is_none_or(|found| found.len() * 2 == count));
            prop_assert!(statuses(&output).ok().is_none_or(|found| found.len() == count));
            prop_assert_eq!(settings(&output).len(), count);
        }
    }
}
