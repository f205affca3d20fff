//! Turning a workspace's files into a tree.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::state::{Phase, Session};
use super::{Leftovers, files};
use crate::error::{At, GitError, Result};
use crate::land::file_above;
use crate::parse::{self, ABSENT, Entry};
use crate::runner::Output;
use crate::{Commit, CommitId, Repo, Signing, TreeId};

/// An index entry by this name makes git look inside a nested repository.
const PLACEHOLDER: &str = ".cohort-placeholder";

/// Ignored in every project, since merely running Python code writes it.
pub(super) const BYTECODE: &str = "__pycache__/";

impl Session<'_> {
    pub(super) async fn hand_over(&mut self) -> Result<()> {
        self.follow_project().await?;
        self.enter(Phase::HandedOver)
    }

    pub(super) async fn snapshot(
        &mut self,
        excluded: &[String],
        keep_under: &str,
    ) -> Result<TreeId> {
        self.checked_out()?;
        let excluded = excluded.iter().chain(&self.workspace.excluded);
        self.state.excluded = excluded.cloned().collect();
        self.hand_over().await?;
        self.rescue_commits(keep_under).await?;
        let pointers = self.submodule_pointers(keep_under).await?;
        let tree = self.capture(&pointers).await?;
        self.state.snapshot = Some(tree.clone());
        self.enter(Phase::HandedOver)?;
        Ok(tree)
    }

    pub(super) async fn edited_tree(&self) -> Result<Option<TreeId>> {
        let base = self.checked_out()?;
        let index = self.index_at_base().await?;
        let pointers = self.edited_submodules().await?;
        self.set_entries(self.directory, &index, &pointers).await?;
        let edited = self.update_index(Path::new(""), &index, false).await?;
        if edited.is_empty() && pointers.is_empty() {
            return Ok(None);
        }
        let tree = self.write_tree(&index).await?;
        Ok((tree != base.tree).then_some(tree))
    }

    fn checked_out(&self) -> Result<&Commit> {
        let is_whole = matches!(self.state.phase, Phase::Clean | Phase::HandedOver)
            && files::is_folder(self.directory);
        let base = self.state.base.as_ref().filter(|_| is_whole);
        base.ok_or_else(|| self.workspace.missing())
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
        let (root, index) = (self.directory, self.index_at_base().await?);
        let staged = self.staged().await?;
        self.set_entries(root, &index, &[pointers, &staged.untracked].concat())
            .await?;
        let mut stored = self.update_index(Path::new(""), &index, true).await?;
        let forced: Vec<_> = (staged.added.into_iter())
            .filter(|path| !stored.contains(path))
            .collect();
        self.store(root, &index, &forced).await?;
        stored.extend(forced);
        let tree = self.write_tree(&index).await?;
        // The next checkout trusts the files that this index knows, and leaves them in place.
        if stored
            .iter()
            .all(|path| files::is_ordinary(&root.join(path)))
        {
            fs::rename(&index, self.captured_index()).at(&index)?;
        } else {
            files::remove_all(&self.captured_index())?;
        }
        Ok(tree)
    }

    /// A scratch copy of the index of the last checkout.
    async fn index_at_base(&self) -> Result<PathBuf> {
        let scratch = self.scratch_index();
        files::remove_all(&scratch)?;
        // Git replaces an index and never edits it, so a link is a copy that keeps the time.
        if fs::hard_link(self.index(), &scratch).is_err()
            && let Some(base) = &self.state.base
        {
            self.git(self.directory, &scratch, "read-tree")
                .arg(base.tree.as_str())
                .run()
                .await?;
        }
        Ok(scratch)
    }

    /// Brings `index` up to date with the files in `folder` of the workspace, and says which changed.
    ///
    /// `git add` would run git inside nested repositories, with the agent's configuration.
    pub(super) async fn update_index(
        &self,
        folder: &Path,
        index: &Path,
        with_new_files: bool,
    ) -> Result<BTreeSet<PathBuf>> {
        let root = self.directory.join(folder);
        let (mut changed, mut has_opened_up) = (BTreeSet::new(), false);
        loop {
            let list = |words| self.git(&root, index, words);
            let (modified, new) = tokio::join!(list("ls-files -z --modified").output(), async {
                let others =
                    list("ls-files -z --others --exclude-standard --exclude").arg(BYTECODE);
                match with_new_files {
                    true => Some(others.output().await),
                    false => None,
                }
            });
            let (modified, new) = (modified?, new.transpose()?);
            let is_denied = |output: &Output| output.stderr.contains("Permission denied");
            if !has_opened_up && new.iter().chain([&modified]).any(is_denied) {
                files::in_background(&root, files::open_up).await;
                has_opened_up = true;
                continue;
            }
            let new = new.map_or(Ok(Vec::new()), Output::success)?;
            let (modified, mut obstacles) = self.sort_out(folder, &modified.success()?).await?;
            let (new, more) = self.sort_out(folder, &new).await?;
            obstacles.extend(more);
            if obstacles.is_empty() {
                let paths = [self.without_unedited(&root, index, modified).await?, new].concat();
                self.store(&root, index, &paths).await?;
                changed.extend(paths);
                return Ok(changed);
            }
            self.set_entries(&root, index, &obstacles).await?;
            changed.extend(obstacles.into_iter().map(|entry| entry.path));
        }
    }

    async fn store(&self, root: &Path, index: &Path, paths: &[PathBuf]) -> Result<()> {
        let words = "update-index --add --remove --replace -z --stdin";
        let update = || self.git(root, index, words).input(parse::path_list(paths));
        if !paths.is_empty() && update().run().await.is_err() {
            files::in_background(root, files::open_up).await;
            update().run().await?;
        }
        Ok(())
    }

    pub(super) async fn write_tree(&self, index: &Path) -> Result<TreeId> {
        let git = self.git(self.directory, index, "write-tree");
        Ok(git.line().await?.parse()?)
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
            if self.is_excluded(&whole) || is_submodule && files::is_folder(&root.join(path)) {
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

    pub(super) fn is_excluded(&self, path: &Path) -> bool {
        self.excluded().any(|excluded| path.starts_with(excluded))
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
