//! Reading what commits and the checkout hold, to look for secrets and files that do not belong.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use crate::error::{At, Result};
use crate::parse::Entry;
use crate::runner::Git;
use crate::{CommitId, Repo, TreeId, parse};

/// Enough of a stored file to tell what kind it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileHead {
    /// Relative to the repository's root.
    pub path: String,
    /// The same for files with the same content.
    pub id: String,
    /// In bytes, as stored: a file in LFS is only a pointer.
    pub size: u64,
    /// Its first 64 bytes.
    pub start: Vec<u8>,
}

/// The other modes are those of a submodule and of a deleted file.
fn has_content(mode: &str) -> bool {
    mode.starts_with("100") || mode == "120000"
}

impl Repo {
    /// The files in `to` that differ from `from`.
    pub async fn changed_file_heads(&self, from: &TreeId, to: &TreeId) -> Result<Vec<FileHead>> {
        let deltas = self.deltas(from.as_str(), to.as_str()).await?;
        let entries = deltas.into_iter().map(|delta| Entry {
            mode: delta.new_mode,
            id: delta.new_id,
            path: delta.path,
        });
        self.read_heads(entries.collect()).await
    }

    /// The files in `tree` whose paths are `wanted`.
    pub async fn file_heads(
        &self,
        tree: &TreeId,
        mut wanted: impl FnMut(&str) -> bool + Send,
    ) -> Result<Vec<FileHead>> {
        let listed = self.git("ls-tree -r -z").arg(tree.as_str()).run().await?;
        let mut entries = parse::tree_entries(&listed)?;
        entries.retain(|entry| wanted(&parse::lossy(&entry.path)));
        self.read_heads(entries).await
    }

    async fn read_heads(&self, mut entries: Vec<Entry>) -> Result<Vec<FileHead>> {
        entries.retain(|entry| has_content(&entry.mode));
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let ids = String::from_iter(entries.iter().flat_map(|entry| [&entry.id, "\n"]));
        let git = self
            .git("cat-file --batch=%(objectsize) --buffer")
            .input(ids);
        let read = git.stream(|stdout| async move {
            let (mut reader, mut heads) = (BufReader::new(stdout), Vec::new());
            for Entry { id, path, .. } in entries {
                let mut header = String::new();
                reader.read_line(&mut header).await?;
                let unreadable = |_| io::Error::other(format!("git cannot read the object {id}"));
                let size: u64 = header.trim_end().parse().map_err(unreadable)?;
                let mut start = vec![0; size.min(64) as usize];
                reader.read_exact(&mut start).await?;
                let mut rest = (&mut reader).take(size + 1 - start.len() as u64);
                tokio::io::copy(&mut rest, &mut tokio::io::sink()).await?;
                let path = parse::lossy(&path);
                heads.push(FileHead {
                    path,
                    id,
                    size,
                    start,
                });
            }
            Ok(heads)
        });
        read.await?.success()
    }

    /// Streams the names and contents of the files in `to` that differ from `from`, whatever their
    /// size or kind. There is a line break between any two of them.
    pub async fn read_changed(
        &self,
        from: &TreeId,
        to: &TreeId,
        mut visit: impl FnMut(&[u8]) + Send,
    ) -> Result<()> {
        let mut ids = String::new();
        for delta in self.deltas(from.as_str(), to.as_str()).await? {
            if has_content(&delta.new_mode) {
                visit(&[parse::bytes(&delta.path), b"\n"].concat());
                ids += &format!("{}\n", delta.new_id);
            }
        }
        let git = self.git("cat-file --batch --buffer").input(ids);
        let read = git.stream(|mut stdout| async move {
            let mut chunk = Vec::with_capacity(64 << 10);
            while stdout.read_buf(&mut chunk).await? > 0 {
                visit(&chunk);
                chunk.clear();
            }
            io::Result::Ok(())
        });
        read.await?.success()
    }

    /// The trees of the commits behind `tip` that no branch or tag has.
    pub async fn unpublished_trees(&self, tip: &CommitId) -> Result<Vec<TreeId>> {
        let git = self.git("rev-list --format=%T").arg(tip.as_str());
        let listed = git.args(["--not", "--branches", "--tags", "--remotes", "--"]);
        let listed = listed.line().await?;
        let trees = listed.lines().filter(|line| !line.starts_with("commit "));
        trees.map(|tree| Ok(tree.parse()?)).collect()
    }
}

/// The untracked and ignored files of the checkout at `root`, leaving out folders that hold no
/// tracked file. It blocks.
pub fn untracked_files(root: &Path, env: &BTreeMap<String, String>) -> Result<Vec<PathBuf>> {
    let mut git = Git::new(env, root, "ls-files -z --others --directory").command();
    let listed = git.as_std_mut().output().at(root)?.stdout;
    let names = listed.split(|byte| *byte == 0);
    let files = names.filter(|name| !name.is_empty() && !name.ends_with(b"/"));
    Ok(files.map(|name| root.join(parse::path(name))).collect())
}
