//! Comparing, reading and editing trees, with no checkout.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::ChildStdout;

use crate::error::{At, GitError, Result};
use crate::parse::{self, ABSENT, Delta, Entry};
use crate::runner::{Git, read_up_to};
use crate::{Repo, TreeId, ids};

const LARGEST_FILE: u64 = 4 << 20;
const REMEMBERED_COMPARISONS: usize = 32;
const MOST_REMEMBERED_PATHS: usize = 1_000;

/// The latest comparisons, by the ids of both trees. Each rule of the gate asks for the same one.
pub(crate) type RecentDeltas = tokio::sync::Mutex<std::collections::VecDeque<(String, Vec<Delta>)>>;

/// One path that differs between two trees. A rename is a deletion and an addition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// Relative to the repository's root.
    pub path: String,
    /// What happened to it.
    pub kind: ChangeKind,
}

/// What happened to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    /// It is new.
    Added,
    /// Its content, mode or type changed.
    Modified,
    /// It is gone.
    Deleted,
}

/// A unified diff.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patch {
    /// The diff, or its beginning.
    pub text: String,
    /// Whether there was more.
    pub truncated: bool,
}

/// One step of [`Repo::edit_tree`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TreeEdit {
    /// Makes a file or folder what it is in another tree, removing it if it is absent there.
    CopyFrom {
        /// The tree to copy from.
        tree: TreeId,
        /// The path in both trees.
        path: String,
    },
    /// Sets a file's stored content. An executable stays executable.
    Write {
        /// The file.
        path: String,
        /// Its content, which passes through no filter.
        content: Vec<u8>,
    },
}

impl Repo {
    /// The paths that differ between two trees.
    pub async fn changes(&self, from: &TreeId, to: &TreeId) -> Result<Vec<Change>> {
        let change = |delta: Delta| Change {
            path: parse::lossy(&delta.path),
            kind: match (&*delta.old_mode, &*delta.new_mode) {
                (ABSENT, _) => ChangeKind::Added,
                (_, ABSENT) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            },
        };
        Ok(self
            .deltas(from.as_str(), to.as_str())
            .await?
            .into_iter()
            .map(change)
            .collect())
    }

    /// The diff between two trees, cut to `max_bytes`.
    pub async fn diff(&self, from: &TreeId, to: &TreeId, max_bytes: usize) -> Result<Patch> {
        let git = self.diff_tree(from.as_str(), to.as_str(), &["--patch", "--find-renames"]);
        let output = git
            .stream(|stdout| read_up_to(stdout, (max_bytes as u64).saturating_add(1)))
            .await?;
        let mut text = parse::text(&if output.stdout.len() > max_bytes {
            output.stdout
        } else {
            output.success()?
        });
        let truncated = text.len() > max_bytes;
        text.truncate(text.floor_char_boundary(max_bytes));
        Ok(Patch { text, truncated })
    }

    /// The whole diff between two trees, byte for byte, as `git apply` takes it.
    pub async fn patch(&self, from: &TreeId, to: &TreeId) -> Result<Vec<u8>> {
        let git = self.diff_tree(from.as_str(), to.as_str(), &["--binary", "--find-renames"]);
        git.stream(|stdout| read_up_to(stdout, u64::MAX))
            .await?
            .success()
    }

    /// The summary that `git diff --stat` prints, for the first 200 files.
    pub async fn diffstat(&self, from: &TreeId, to: &TreeId) -> Result<String> {
        let options = [
            "--stat=160,120,200",
            "--stat-graph-width=20",
            "--find-renames",
        ];
        self.diff_tree(from.as_str(), to.as_str(), &options)
            .line()
            .await
    }

    /// The stored content of each file: `None` if it is absent, a folder, a submodule or over 4
    /// MiB. A symbolic link reads as its target's name.
    pub async fn read_files(&self, wanted: &[(&TreeId, &str)]) -> Result<Vec<Option<Vec<u8>>>> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let name = |(tree, path): &(&TreeId, &str)| {
            format!("{tree}:{}", if is_plain(path) { path } else { "" })
        };
        let names: Vec<_> = wanted.iter().map(name).collect();
        let git = self
            .git("cat-file --batch -z")
            .input(parse::path_list(&names));
        git.stream(|stdout| read_batch(stdout, &names))
            .await?
            .success()
    }

    /// A tree with `edits` applied in order.
    pub async fn edit_tree(&self, tree: &TreeId, edits: &[TreeEdit]) -> Result<TreeId> {
        if edits.is_empty() {
            return Ok(tree.clone());
        }
        let mut wanted = BTreeMap::<&TreeId, Vec<&str>>::new();
        for edit in edits {
            let (TreeEdit::CopyFrom { path, .. } | TreeEdit::Write { path, .. }) = edit;
            if !is_plain(path.trim_end_matches('/')) {
                return Err(GitError::invalid(path.as_bytes(), "path in a repository"));
            }
            wanted.entry(tree).or_default().push(path);
            if let TreeEdit::CopyFrom { tree: source, .. } = edit {
                wanted.entry(source).or_default().push(path);
            }
        }
        let mut listed = BTreeMap::new();
        for (source, paths) in wanted {
            let mut files = Files::new();
            for paths in paths.chunks(1000) {
                let output = self
                    .git("ls-tree -r -z")
                    .args([source.as_str(), "--"])
                    .args(paths)
                    .run()
                    .await?;
                files.extend(
                    parse::tree_entries(&output)?
                        .into_iter()
                        .map(|entry| (entry.path.clone(), entry)),
                );
            }
            listed.insert(source, files);
        }
        let mut updates = Vec::new();
        let mut current = listed[tree].clone();
        for edit in edits {
            let (path, entries) = match edit {
                TreeEdit::CopyFrom { tree: source, path } => (path, within(&listed[source], path)),
                TreeEdit::Write { path, content } => {
                    let executable = current
                        .get(Path::new(path))
                        .is_some_and(|entry| entry.mode == "100755");
                    let mode = if executable { "100755" } else { "100644" }.into();
                    let id = self
                        .git("hash-object -w --stdin")
                        .input(&**content)
                        .line()
                        .await?;
                    (
                        path,
                        vec![Entry {
                            mode,
                            id,
                            path: path.into(),
                        }],
                    )
                }
            };
            for old in within(&current, path) {
                current.remove(&old.path);
                updates.extend(
                    Entry {
                        mode: ABSENT.into(),
                        ..old
                    }
                    .index_info(),
                );
            }
            for new in entries {
                updates.extend(new.index_info());
                current.insert(new.path.clone(), new);
            }
        }
        self.update_tree(tree.as_str(), updates).await
    }

    /// A tree with [`Entry::index_info`] records applied.
    pub(crate) async fn update_tree(&self, tree: &str, updates: Vec<u8>) -> Result<TreeId> {
        let scratch = tempfile::tempdir().at(std::env::temp_dir())?;
        let index = scratch.path().join("index");
        self.git("read-tree").index(&index).arg(tree).run().await?;
        self.git("update-index -z --index-info")
            .index(&index)
            .input(updates)
            .run()
            .await?;
        Ok(self.git("write-tree").index(&index).line().await?.parse()?)
    }

    /// A digest of the files with these names, in the root and in [`Self::prefix`].
    pub async fn fingerprint(&self, tree: &TreeId, file_names: &[&str]) -> Result<String> {
        if file_names.is_empty() {
            return Ok(ids::digest(b""));
        }
        let paths = file_names
            .iter()
            .flat_map(|name| [name.to_string(), format!("{}{name}", self.prefix())]);
        let git = self
            .git("ls-tree -z")
            .args([tree.as_str(), "--"])
            .args(paths);
        Ok(ids::digest(&git.run().await?))
    }

    /// Those of `paths`, files or folders, that `tree` has.
    pub async fn tracked(&self, tree: &TreeId, paths: &[String]) -> Result<Vec<String>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let git = self.git("ls-tree -z --name-only");
        let names = git.args([tree.as_str(), "--"]).args(paths).run().await?;
        let names = parse::records(&names).map(parse::text);
        Ok(names.collect())
    }

    pub(crate) async fn deltas(&self, from: &str, to: &str) -> Result<Vec<Delta>> {
        let (key, recent) = (format!("{from} {to}"), &self.inner.recent_deltas);
        if let Some((_, known)) = recent.lock().await.iter().find(|(it, _)| *it == key) {
            return Ok(known.clone());
        }
        let git = self.diff_tree(from, to, &["--raw", "-z", "--no-renames"]);
        let deltas = parse::deltas(&git.run().await?)?;
        if deltas.len() <= MOST_REMEMBERED_PATHS {
            let mut recent = recent.lock().await;
            recent.truncate(REMEMBERED_COMPARISONS - 1);
            recent.push_front((key, deltas.clone()));
        }
        Ok(deltas)
    }

    pub(crate) fn diff_tree(&self, from: &str, to: &str, options: &[&str]) -> Git<'_> {
        self.git("diff-tree -r --no-ext-diff --no-textconv --no-color --ignore-submodules=none")
            // diff-tree would otherwise spend most of its time loading the user's index.
            .variable("GIT_INDEX_FILE", self.inner.git_dir.join("cohort-no-index"))
            .settings(&["diff.suppressBlankEmpty=false"])
            .args(options)
            .args([from, to, "--"])
    }
}

type Files = BTreeMap<PathBuf, Entry>;

fn within(files: &Files, path: &str) -> Vec<Entry> {
    let from_here = files.range(PathBuf::from(path)..);
    from_here
        .take_while(|(name, _)| name.starts_with(path))
        .map(|(_, entry)| entry.clone())
        .collect()
}

fn is_plain(path: &str) -> bool {
    !path.contains('\0')
        && path
            .split('/')
            .all(|part| !["", ".", "..", ".git"].contains(&part))
}

/// Reads `cat-file --batch` without holding an oversized file in memory.
async fn read_batch(stdout: ChildStdout, names: &[String]) -> io::Result<Vec<Option<Vec<u8>>>> {
    let mut reader = BufReader::new(stdout);
    let mut files = Vec::new();
    for name in names {
        let mut header = String::new();
        reader.read_line(&mut header).await?;
        let fields: Vec<_> = header.split_whitespace().collect();
        let found = match fields[..] {
            [id, kind, size] if !id.contains(':') => {
                size.parse::<u64>().ok().map(|size| (kind == "blob", size))
            }
            _ => None,
        };
        files.push(match found {
            Some((true, size)) if size <= LARGEST_FILE => {
                let mut content = vec![0; size as usize + 1];
                reader.read_exact(&mut content).await?;
                content.pop();
                Some(content)
            }
            Some((_, size)) => {
                tokio::io::copy(&mut (&mut reader).take(size + 1), &mut tokio::io::sink()).await?;
                None
            }
            None => {
                // Git echoes a missing name, line breaks and all.
                let echoed = if header.contains(':') {
                    name.matches('\n').count()
                } else {
                    0
                };
                for _ in 0..echoed {
                    reader.read_line(&mut header).await?;
                }
                None
            }
        });
    }
    Ok(files)
}
