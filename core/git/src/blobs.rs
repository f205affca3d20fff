//! Reading what commits and the checkout hold, to look for secrets.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use tokio::io::AsyncReadExt;

use crate::error::{At, Result};
use crate::runner::Git;
use crate::{CommitId, Repo, TreeId, parse};

impl Repo {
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
            // The other modes are those of a submodule and of a deleted file.
            if delta.new_mode.starts_with("100") || delta.new_mode == "120000" {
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
