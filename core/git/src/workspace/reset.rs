//! Putting a workspace at a commit, and taking it away.

use std::fs;

use super::state::{Phase, Session, State};
use super::submodules::Submodule;
use super::{Leftovers, files};
use crate::error::{At, Result};
use crate::land::file_above;
use crate::parse::{self, Delta, GITLINK};
use crate::refs::NAMESPACE;
use crate::{Commit, TreeId};

impl Session<'_> {
    pub(super) async fn checkout(&mut self, commit: &Commit, leftovers: &Leftovers) -> Result<()> {
        let phase = self.state.phase;
        let is_clean = phase == Phase::Clean && files::is_folder(&self.directory.join(".git"));
        let clean_at = self.state.base.clone().filter(|_| is_clean);
        if clean_at.as_ref() == Some(commit) {
            return Ok(());
        }
        self.keep_leftovers(leftovers).await?;
        self.enter(Phase::Resetting)?;
        if matches!(phase, Phase::Unknown | Phase::Resetting) {
            self.distrust_index()?;
            files::remove(
                &self
                    .repo
                    .inner
                    .common_dir
                    .join(format!("{NAMESPACE}{}.lock", self.workspace.pin())),
            )?;
        }
        let pin = self.workspace.pin();
        let (pinned, submodules) = tokio::join!(
            self.repo.keep(&pin, &commit.id),
            self.write_files(clean_at.as_ref(), &commit.tree)
        );
        let (submodules, ()) = (submodules?, pinned?);
        self.populate_submodules(&submodules, clean_at.is_some())
            .await?;
        self.rebuild_visible_git(&commit.id).await?;
        let excluded = std::mem::take(&mut self.state.excluded);
        self.state = State {
            base: Some(commit.clone()),
            submodules,
            excluded,
            ..State::default()
        };
        self.enter(Phase::Clean)
    }

    pub(super) async fn restore(&self) -> Result<()> {
        let base = self
            .state
            .base
            .as_ref()
            .ok_or_else(|| self.workspace.missing())?;
        files::remove(&self.captured_index())?;
        self.read_tree("--reset", &[&base.tree]).await
    }

    pub(super) async fn remove(&mut self, leftovers: &Leftovers) -> Result<()> {
        self.keep_leftovers(leftovers).await?;
        // With nothing to keep, removal must work on a full disk.
        match self.enter(Phase::Resetting) {
            Err(error) if error.is_disk_full() => files::remove(&self.home.join("state.json"))?,
            entered => entered?,
        }
        files::in_background(self.directory, files::remove).await?;
        for submodule in &self.state.submodules {
            self.remove_submodule(submodule).await?;
        }
        self.repo.forget(&[self.workspace.pin()]).await?;
        files::remove(&self.home)?;
        // It stays if the caller has files of its own there.
        let _ = fs::remove_dir(&self.workspace.private_dir);
        Ok(())
    }

    async fn write_files(
        &self,
        clean_at: Option<&Commit>,
        tree: &TreeId,
    ) -> Result<Vec<Submodule>> {
        if let Some(old) = clean_at {
            let trees = [&old.tree, tree];
            let (deltas, written) = tokio::join!(
                self.repo.deltas(old.tree.as_str(), tree.as_str()),
                self.read_tree("-m", &trees)
            );
            let needs_sweep = |delta: &Delta| {
                delta.path.ends_with(".gitignore")
                    || delta.old_mode == GITLINK
                    || delta.new_mode == GITLINK
            };
            if written.is_err() {
                self.distrust_index()?;
            } else if !deltas?.iter().any(needs_sweep) {
                return Ok(self.state.submodules.clone());
            }
        }
        match self.reset(tree).await {
            Err(error) if !error.is_disk_full() => {
                files::in_background(self.directory, files::open_up).await;
                self.distrust_index()?;
                self.reset(tree).await
            }
            result => result,
        }
    }

    /// Makes the next reset write every file.
    fn distrust_index(&self) -> Result<()> {
        files::remove(&self.captured_index())?;
        files::remove(&self.index())
    }

    async fn reset(&self, tree: &TreeId) -> Result<Vec<Submodule>> {
        if !files::is_folder(self.directory) {
            files::remove(self.directory)?;
            fs::create_dir_all(self.directory).at(self.directory)?;
        }
        // It knows the files that the agent wrote, so those that the new commit has keep their
        // times.
        if self.captured_index().exists() {
            fs::rename(self.captured_index(), self.index()).at(&self.home)?;
            // Renaming does nothing when both names are links to one file.
            files::remove(&self.captured_index())?;
        }
        let (listing, trees) = (self.repo.git("ls-tree -r -d -z").arg(tree.as_str()), [tree]);
        let (folders, written) = tokio::join!(listing.run(), self.read_tree("--reset", &trees));
        written?;
        let mut submodules = Vec::new();
        for folder in parse::tree_entries(&folders?)? {
            let nested = self.directory.join(&folder.path).join(".git");
            if folder.mode == GITLINK {
                submodules.push(Submodule::new(&folder.path, folder.id.parse()?));
            } else if nested.symlink_metadata().is_ok()
                && file_above(self.directory, &folder.path.join(".git")).is_none()
            {
                files::remove(&nested)?;
            }
        }
        // Removing an untracked .gitignore uncovers the files that it hid.
        let clean = || self.git(self.directory, &self.index(), "clean -ffd").line();
        while clean().await?.contains(".gitignore") {}
        Ok(submodules)
    }

    async fn read_tree(&self, mode: &str, trees: &[&TreeId]) -> Result<()> {
        let git = self
            .git(self.directory, &self.index(), "read-tree -u")
            .arg(mode);
        let output = git
            .args(trees.iter().map(|tree| tree.as_str()))
            .output()
            .await?;
        // Git exits with 0 when a filter that is not marked as required fails.
        if output
            .stderr
            .lines()
            .any(|line| line.starts_with("error: "))
        {
            return Err(output.error());
        }
        output.success().map(drop)
    }
}
