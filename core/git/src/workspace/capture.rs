//! Turning a workspace's files into a tree.

use std::fs;
use std::path::{Path, PathBuf};

use super::state::{Phase, Session};
use super::{Leftovers, files};
use crate::error::{At, GitError, Result};
use crate::land::file_above;
use crate::parse::{self, ABSENT, Entry};
use crate::{CommitId, Repo, Signing, TreeId};

/// An index entry by this name makes git look inside a nested repository.
const PLACEHOLDER: &str = ".cohort-placeholder";

impl Session<'_> {
    pub(super) async fn snapshot(
        &mut self,
        excluded: &[String],
        keep_under: &str,
    ) -> Result<TreeId> {
        if !matches!(self.state.phase, Phase::Clean | Phase::HandedOver)
            || !files::is_folder(self.directory)
        {
            return Err(self.workspace.missing());
        }
        self.state.excluded.extend(excluded.iter().cloned());
        self.enter(Phase::HandedOver)?;
        self.rescue_commits(keep_under).await?;
        let pointers = self.submodule_pointers(keep_under).await?;
        let tree = self.capture(&pointers).await?;
        self.state.snapshot = Some(tree.clone());
        self.enter(Phase::HandedOver)?;
        Ok(tree)
    }

    pub(super) async fn keep_leftovers(&mut self, leftovers: &Leftovers) -> Result<()> {
        let Leftovers::KeepUnder(folder) = leftovers else {
            return Ok(());
        };
        if matches!(self.state.phase, Phase::Clean | Phase::Resetting)
            || !files::has_content(self.directory)
        {
            return Ok(());
        }
        self.rescue_commits(folder).await?;
        let mut pointers = Vec::new();
        for submodule in &self.state.submodules {
            match self.submodule_pointer(submodule, folder).await {
                Err(GitError::SubmoduleEdited { .. }) => {}
                pointer => pointers.extend(pointer?),
            }
        }
        let tree = self.capture(&pointers).await?;
        let base = self.state.base.as_ref();
        if Some(&tree) != self.state.snapshot.as_ref() && Some(&tree) != base.map(|base| &base.tree)
        {
            keep_files(self.repo, folder, &tree, base.map(|base| &base.id)).await?;
        }
        Ok(())
    }

    /// Always starts from the commit, so that a file which has become ignored drops out again.
    async fn capture(&self, pointers: &[Entry]) -> Result<TreeId> {
        let (scratch, captured) = (self.scratch_index(), self.captured_index());
        files::remove(&scratch)?;
        // Git replaces an index and never edits it, so a link is a copy that keeps the time.
        if fs::hard_link(self.index(), &scratch).is_err()
            && let Some(base) = &self.state.base
        {
            self.git(self.directory, &scratch, "read-tree")
                .arg(base.tree.as_str())
                .run()
                .await?;
        }
        self.set_entries(self.directory, &scratch, pointers).await?;
        let tree = self.store_files(Path::new(""), &scratch).await?;
        fs::rename(&scratch, captured).at(&scratch)?;
        Ok(tree)
    }

    /// Brings `index` up to date with the files in `folder` of the workspace.
    ///
    /// `git add` would run git inside nested repositories, with the agent's configuration.
    pub(super) async fn store_files(&self, folder: &Path, index: &Path) -> Result<TreeId> {
        let root = self.directory.join(folder);
        let mut has_opened_up = false;
        let paths = loop {
            let list = |words| self.git(&root, index, words).output();
            let (modified, new) = tokio::join!(
                list("ls-files -z --modified"),
                list("ls-files -z --others --exclude-standard")
            );
            let (modified, new) = (modified?, new?);
            if !has_opened_up
                && [&modified, &new]
                    .iter()
                    .any(|output| output.stderr.contains("Permission denied"))
            {
                files::in_background(&root, files::open_up).await;
                has_opened_up = true;
                continue;
            }
            let listed = [modified.success()?, new.success()?].concat();
            let (paths, obstacles) = self.sort_out(folder, &listed).await?;
            if obstacles.is_empty() {
                break paths;
            }
            self.set_entries(&root, index, &obstacles).await?;
        };
        if !paths.is_empty() {
            let update = || {
                self.git(
                    &root,
                    index,
                    "update-index --add --remove --replace -z --stdin",
                )
                .input(parse::path_list(&paths))
            };
            if update().run().await.is_err() {
                files::in_background(&root, files::open_up).await;
                update().run().await?;
            }
        }
        Ok(self.git(&root, index, "write-tree").line().await?.parse()?)
    }

    /// Splits listed paths into files to store, and index entries to set before listing again.
    async fn sort_out(&self, folder: &Path, listed: &[u8]) -> Result<(Vec<PathBuf>, Vec<Entry>)> {
        let root = self.directory.join(folder);
        let (mut paths, mut obstacles) = (Vec::new(), Vec::new());
        for name in parse::records(listed) {
            let path = parse::path(name);
            let whole = folder.join(path);
            let is_submodule = self
                .state
                .submodules
                .iter()
                .any(|submodule| submodule.path() == whole);
            if self.excluded().any(|excluded| whole.starts_with(excluded))
                || is_submodule && files::is_folder(&root.join(path))
            {
                continue;
            }
            let is_odd = fs::symlink_metadata(root.join(path))
                .is_ok_and(|found| !found.is_file() && !found.is_symlink());
            if name.ends_with(b"/") {
                obstacles.push(("100644", path.join(PLACEHOLDER)));
            } else if is_odd && !path.ends_with(PLACEHOLDER) || file_above(&root, path).is_some() {
                obstacles.push((ABSENT, path.into()));
            } else {
                paths.push(path.into());
            }
        }
        if obstacles.is_empty() {
            return Ok((paths, Vec::new()));
        }
        let id = self.repo.git("hash-object --stdin").line().await?;
        let entries = obstacles.into_iter().map(|(mode, path)| Entry {
            mode: mode.into(),
            id: id.clone(),
            path,
        });
        Ok((paths, entries.collect()))
    }

    pub(super) async fn set_entries(
        &self,
        root: &Path,
        index: &Path,
        entries: &[Entry],
    ) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let input: Vec<_> = entries.iter().flat_map(Entry::index_info).collect();
        let output = self
            .git(root, index, "update-index -z --index-info")
            .input(input)
            .output()
            .await?;
        // Git skips a name that it cannot store, and listing again would find it forever.
        if output.stderr.contains("Ignoring path") {
            return Err(output.error());
        }
        output.success().map(drop)
    }

    pub(super) fn excluded(&self) -> impl Iterator<Item = &Path> {
        let paths = self
            .state
            .excluded
            .iter()
            .map(|path| path.trim_start_matches("./"));
        paths.filter(|path| !path.is_empty()).map(Path::new)
    }
}

/// Keeps a tree as a commit, named after its content so that repeating this adds no ref.
pub(super) async fn keep_files(
    repo: &Repo,
    folder: &str,
    tree: &TreeId,
    parent: Option<&CommitId>,
) -> Result<String> {
    let commit = repo
        .commit(
            tree,
            parent.as_slice(),
            "Keep files left in a workspace",
            Signing::Never,
        )
        .await?;
    let name = format!("{}/files-{}", folder.trim_end_matches('/'), tree.short());
    repo.keep(&name, &commit.id).await?;
    Ok(format!("{}{name}", crate::refs::NAMESPACE))
}
