//! Telling edits from files that only look edited, and reading what an agent staged.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::files;
use super::state::Session;
use crate::error::{At, Result};
use crate::land::file_above;
use crate::parse::{self, ABSENT, Entry};

/// What an agent's own index says that its files cannot, since they may be ignored.
#[derive(Default)]
pub(super) struct Staged {
    /// New files.
    pub(super) added: Vec<PathBuf>,
    /// Removals of files that are still there, and ignored.
    pub(super) untracked: Vec<Entry>,
}

impl Session<'_> {
    /// Drops the paths whose files are byte for byte what a checkout of `index` writes.
    ///
    /// Git calls such a file modified if line endings, `ident` or a filter do not round-trip.
    pub(super) async fn without_unedited(
        &self,
        root: &Path,
        index: &Path,
        mut paths: Vec<PathBuf>,
    ) -> Result<Vec<PathBuf>> {
        let present = paths.iter().filter(|path| files::is_file(&root.join(path)));
        let present = parse::path_list(present);
        if present.is_empty() {
            return Ok(paths);
        }
        let pristine = self.home.join("pristine");
        files::remove_all(&pristine)?;
        fs::create_dir(&pristine).at(&pristine)?;
        let git = self.git(&pristine, index, "checkout-index -f -z --stdin");
        // A file that a filter fails to write has no match, and so counts as edited.
        if let Err(error) = git.input(present).run().await
            && error.is_disk_full()
        {
            return Err(error);
        }
        paths.retain(|path| !files::are_same(&root.join(path), &pristine.join(path)));
        files::remove_all(&pristine)?;
        Ok(paths)
    }

    /// Starts no process unless git has written the agent's index. A damaged one says nothing.
    pub(super) async fn staged(&self) -> Result<Staged> {
        let mut staged = Staged::default();
        let index = self.directory.join(".git/index");
        let written = |index: &Path| index.metadata().and_then(|found| found.modified()).ok();
        let Some(base) = self.state.base.as_ref() else {
            return Ok(staged);
        };
        if !files::is_file(&index) || written(&index) == written(&self.index()) {
            return Ok(staged);
        }
        let words = "diff-index --cached --raw -z --no-renames --diff-filter=AD";
        let git = self.git(self.directory, &index, words);
        let listed = git.args([base.tree.as_str(), "--"]).output().await?;
        let mut removed = BTreeSet::new();
        for delta in parse::deltas(&listed.success().unwrap_or_default())? {
            let path = delta.path;
            let is_inside = |part| matches!(part, Component::Normal(name) if name != ".git");
            let file = self.directory.join(&path);
            if !path.components().all(is_inside)
                || self.is_excluded(&path)
                || file_above(self.directory, &path).is_some()
                || !files::is_file(&file) && !file.is_symlink()
            {
                continue;
            }
            if delta.new_mode == ABSENT {
                removed.insert(path);
            } else {
                staged.added.push(path);
            }
        }
        // A repository that the agent made anew never tracked the ignored files.
        if !removed.is_empty() && self.alternates().is_some() {
            let words = "ls-files -z --cached --ignored --exclude-standard";
            let ignored = self.git(self.directory, &self.index(), words).run().await?;
            let ignored = parse::records(&ignored).map(parse::path);
            staged.untracked = ignored
                .filter_map(|path| removed.take(path))
                .map(|path| Entry {
                    mode: ABSENT.into(),
                    id: base.tree.to_string(),
                    path,
                })
                .collect();
        }
        Ok(staged)
    }
}
