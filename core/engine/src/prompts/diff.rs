//! A change as reviewers see it: what matters most comes first, and each file is cut on its own.

use cohort_git::{FileDiff, Repo, TreeId};
use cohort_model::text::fenced;

use crate::{error::Result, secrets::Secrets};

const DIFF_BYTES: usize = 200_000;

/// In the order in which they are shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Source,
    Tests,
    Docs,
    Generated,
}

/// One entry for each changed file.
pub(super) async fn diff(
    repo: &Repo,
    secrets: &Secrets,
    from: &TreeId,
    to: &TreeId,
) -> Result<Vec<String>> {
    let weight = |path: &str| match Kind::of(path) {
        Kind::Source => 32,
        Kind::Tests => 16,
        Kind::Docs => 8,
        Kind::Generated => 1,
    };
    let mut files = repo.file_diffs(from, to, DIFF_BYTES, weight).await?;
    files.sort_by_cached_key(|file| Kind::of(&file.path));
    Ok(files.iter().map(|file| entry(file, secrets)).collect())
}

/// No key spans lines, so the cut, which falls between two, splits none.
fn entry(file: &FileDiff, secrets: &Secrets) -> String {
    let name = |path: &str| match secrets.hide_keys(path) {
        path if path.contains(char::is_control) => format!("{path:?}"),
        path => path,
    };
    let mut facts = Vec::from_iter(
        file.old_path
            .iter()
            .map(|it| format!("renamed from {}", name(it))),
    );
    facts.extend(match (file.old_mode.as_deref(), file.new_mode.as_deref()) {
        (None, Some("100644")) => Some("new".to_owned()),
        (None, Some(mode)) => Some(format!("new {}", file_type(mode))),
        (_, None) => Some("deleted".to_owned()),
        (Some(old), Some(new)) => {
            (old != new).then(|| format!("{} to {}", file_type(old), file_type(new)))
        }
    });
    facts.push(match file.binary {
        true => "binary".to_owned(),
        false => format!("+{} -{}", file.added, file.removed),
    });
    let mut entry = format!("### {} ({})", name(&file.path), facts.join(", "));
    if !file.text.is_empty() {
        entry += &format!("\n{}", fenced(&secrets.hide_keys(&file.text)));
    }
    match (file.cut_at, &file.new_mode) {
        (None, _) => entry,
        (Some(_), None) => entry + "\nCut here. The rest is deleted too.",
        (Some(line), _) => entry + &format!("\nCut here. Read on from line {line} of the file."),
    }
}

fn file_type(mode: &str) -> &'static str {
    match mode {
        "100755" => "executable",
        "120000" => "symbolic link",
        "160000" => "submodule",
        _ => "plain file",
    }
}

impl Kind {
    /// Goes by the path alone, so that nothing a file says of itself can move it down.
    fn of(path: &str) -> Self {
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
        let is_in = |names: &str| {
            folders
                .split('/')
                .any(|it| names.split(' ').any(|name| name == it))
        };
        let ends = |endings: &str| endings.split(' ').any(|it| name.ends_with(it));
        let has = |parts: &str| parts.split(' ').any(|it| name.contains(it));
        if ends(".lock .lockfile -lock.json -lock.yaml .lock.json -shrinkwrap.json go.sum .map")
            || has(".min. .pb. _pb2 .generated. _generated. .gen.")
            || is_in("dist generated __generated__ node_modules vendor")
        {
            Self::Generated
        } else if name.starts_with("test_")
            || has("_test. _spec. .test. .spec. Test. Tests. conftest.")
            || name == "tests.rs"
            || is_in("test tests __tests__ spec testdata fixtures snapshots __snapshots__")
        {
            Self::Tests
        } else if ends(".md .mdx .rst .adoc") || is_in("doc docs") {
            Self::Docs
        } else {
            Self::Source
        }
    }
}
