//! Putting a workspace at a commit, and taking it away.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::state::{Phase, Session, State};
use super::submodules::Submodule;
use super::{Leftovers, files};
use crate::error::{At, Result};
use crate::land::file_above;
use crate::parse::{self, Delta, GITLINK};
use crate::refs::NAMESPACE;
use crate::runner::Git;
use crate::{Commit, TreeId, ids};

/// Git only warns of these, and may exit with 0.
const UNFINISHED: [&str; 4] = [
    "warning: could not lstat",
    "warning: could not open directory",
    "warning: failed to remove",
    "warning: unable to unlink",
];

/// Which ignored files outlast a checkout.
pub(super) enum Ignored {
    Stay,
    StayUnder(Vec<PathBuf>),
}

impl Ignored {
    /// The same rule, as seen from `folder`.
    pub(super) fn within(&self, folder: &Path) -> Self {
        match self {
            Self::StayUnder(kept) if !kept.iter().any(|path| folder.starts_with(path)) => {
                let inside = kept
                    .iter()
                    .filter_map(|path| path.strip_prefix(folder).ok());
                Self::StayUnder(inside.map(Path::to_owned).collect())
            }
            _ => Self::Stay,
        }
    }
}

/// What writing a tree's files found out.
struct Written {
    submodules: Vec<Submodule>,
    attributes: String,
}

impl Session<'_> {
    pub(super) async fn checkout(
        &mut self,
        commit: &Commit,
        leftovers: &Leftovers,
        ignored: &Ignored,
    ) -> Result<()> {
        let phase = self.state.phase;
        let is_clean = phase == Phase::Clean
            && matches!(ignored, Ignored::Stay)
            && files::is_folder(&self.directory.join(".git"));
        let clean_at = self.state.base.clone().filter(|_| is_clean);
        self.keep_leftovers(leftovers).await?;
        self.enter(Phase::Resetting)?;
        let pin = self.state.pin.clone();
        if matches!(phase, Phase::Unknown | Phase::Resetting) {
            self.distrust_index()?;
            let common_dir = &self.repo.inner.common_dir;
            files::remove_all(&common_dir.join(format!("{NAMESPACE}{pin}.lock")))?;
        }
        let pinning = async {
            match clean_at.as_ref() == Some(commit) {
                true => Ok(()),
                false => self.repo.keep(&pin, &commit.id).await,
            }
        };
        let writing = self.write_files(clean_at.as_ref(), &commit.tree, ignored);
        let (pinned, refs, written) = tokio::join!(pinning, self.project_refs(), writing);
        let (written, ()) = (written?, pinned?);
        self.populate_submodules(&written.submodules, clean_at.is_some(), ignored)
            .await?;
        self.rebuild_visible_git(&commit.id, &refs?).await?;
        self.state = State {
            base: Some(commit.clone()),
            submodules: written.submodules,
            attributes: written.attributes,
            excluded: self.workspace.excluded.iter().cloned().collect(),
            pin,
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
        files::remove_all(&self.captured_index())?;
        self.read_tree("--reset", &[&base.tree]).await
    }

    pub(super) async fn remove(&mut self, leftovers: &Leftovers) -> Result<()> {
        self.keep_leftovers(leftovers).await?;
        // With nothing to keep, removal must work on a full disk.
        match self.enter(Phase::Resetting) {
            Err(error) if error.is_disk_full() => files::remove_all(&self.home.join("state.json"))?,
            entered => entered?,
        }
        files::in_background(self.directory, files::remove_all).await?;
        for submodule in &self.state.submodules {
            self.remove_submodule(submodule).await?;
        }
        self.release().await
    }

    /// Drops the pin and the private files.
    pub(super) async fn release(&self) -> Result<()> {
        let pin = std::slice::from_ref(&self.state.pin);
        self.repo.forget(pin).await?;
        files::remove_all(&self.home)?;
        // It stays if the caller has files of its own there.
        let _ = fs::remove_dir(&self.workspace.private_dir);
        Ok(())
    }

    async fn write_files(
        &self,
        clean_at: Option<&Commit>,
        tree: &TreeId,
        ignored: &Ignored,
    ) -> Result<Written> {
        if let Some(old) = clean_at
            && (old.tree == *tree || self.write_difference(&old.tree, tree).await?)
        {
            return Ok(Written {
                submodules: self.state.submodules.clone(),
                attributes: self.state.attributes.clone(),
            });
        }
        let is_from_scratch = !self.index().exists() && !files::has_content(self.directory);
        match self.reset(tree, ignored).await {
            Ok(Some(written)) if is_from_scratch || written.attributes == self.state.attributes => {
                return Ok(written);
            }
            Err(error) if error.is_disk_full() => return Err(error),
            // Files that did not change may have been written under other attributes.
            Ok(Some(_)) => {}
            Ok(None) | Err(_) => files::in_background(self.directory, files::open_up).await,
        }
        self.distrust_index()?;
        let written = self.reset(tree, ignored).await?;
        written
            .ok_or(ErrorKind::PermissionDenied.into())
            .at(self.directory)
    }

    /// Moves untouched files from one tree to another, and says whether that was all it takes.
    async fn write_difference(&self, from: &TreeId, to: &TreeId) -> Result<bool> {
        let trees = [from, to];
        let (deltas, written) = tokio::join!(
            self.repo.deltas(from.as_str(), to.as_str()),
            self.read_tree("-m", &trees)
        );
        if written.is_err() {
            return self.distrust_index().map(|()| false);
        }
        let needs_sweep = |delta: &Delta| {
            delta.path.ends_with(".gitignore")
                || delta.path.ends_with(".gitattributes")
                || delta.old_mode == GITLINK
                || delta.new_mode == GITLINK
        };
        Ok(!deltas?.iter().any(needs_sweep))
    }

    /// Makes the next reset write every file.
    fn distrust_index(&self) -> Result<()> {
        files::remove_all(&self.captured_index())?;
        files::remove_all(&self.index())
    }

    /// `None` means that a folder of the tree is read-only.
    async fn reset(&self, tree: &TreeId, ignored: &Ignored) -> Result<Option<Written>> {
        if !files::is_folder(self.directory) {
            files::remove_all(self.directory)?;
            fs::create_dir_all(self.directory).at(self.directory)?;
        }
        // It knows the files that the agent wrote, so those that the new commit has keep their
        // times. They have not been through the filters, as those of a fresh clone have.
        if matches!(ignored, Ignored::Stay) && self.captured_index().exists() {
            fs::rename(self.captured_index(), self.index()).at(&self.home)?;
        }
        files::remove_all(&self.captured_index())?;
        let (listing, trees) = (self.repo.git("ls-tree -r -d -z").arg(tree.as_str()), [tree]);
        let (folders, written) = tokio::join!(listing.run(), self.read_tree("--reset", &trees));
        written?;
        let (mut submodules, mut plain) = (Vec::new(), vec![PathBuf::new()]);
        for folder in parse::tree_entries(&folders?)? {
            match folder.mode == GITLINK {
                true => submodules.push(Submodule::new(&folder.path, folder.id.parse()?)),
                false => plain.push(folder.path),
            }
        }
        let mut attributes = files::read(&self.repo.inner.common_dir.join("info/attributes"));
        for folder in &plain {
            let (whole, nested) = (self.directory.join(folder), folder.join(".git"));
            if files::is_closed(&whole) {
                return Ok(None);
            }
            if whole.join(".git").symlink_metadata().is_ok()
                && file_above(self.directory, &nested).is_none()
                && nested != Path::new(".git")
            {
                files::remove_all(&whole.join(".git"))?;
            }
            let rules = files::read(&whole.join(".gitattributes"));
            if !rules.is_empty() {
                attributes += &format!("\0{}\0{rules}", folder.display());
            }
        }
        match self.sweep(ignored).await {
            Err(error) if !error.is_disk_full() => {
                files::in_background(self.directory, files::open_up).await;
                self.sweep(ignored).await?;
            }
            swept => swept?,
        }
        Ok(Some(Written {
            submodules,
            attributes: ids::digest(attributes.as_bytes()),
        }))
    }

    /// Removes the files that the index does not have, but for the ignored ones that stay.
    async fn sweep(&self, ignored: &Ignored) -> Result<()> {
        let clean = || self.git(self.directory, &self.index(), "clean -ffd");
        if let Ignored::StayUnder(kept) = ignored {
            let kept = kept
                .iter()
                .filter(|path| self.directory.join(path).exists());
            let spared: Vec<_> = kept.map(|path| exclusion(path)).collect();
            completely(clean().arg("-qx").args(&spared)).await?;
            if spared.is_empty() {
                return Ok(());
            }
        }
        // Removing an untracked .gitignore uncovers the files that it hid.
        while parse::text(&completely(clean()).await?).contains(".gitignore") {}
        Ok(())
    }

    async fn read_tree(&self, mode: &str, trees: &[&TreeId]) -> Result<()> {
        let git = self.git(self.directory, &self.index(), "read-tree -u");
        let git = git.arg(mode).args(trees.iter().map(|tree| tree.as_str()));
        completely(git).await.map(drop)
    }
}

/// Fails if git left something undone, as when a filter that is not marked as required fails.
async fn completely(git: Git<'_>) -> Result<Vec<u8>> {
    let output = git.output().await?;
    let is_failure = |line: &str| {
        line.starts_with("error: ") || UNFINISHED.iter().any(|sign| line.starts_with(sign))
    };
    if output.stderr.lines().any(is_failure) {
        return Err(output.error());
    }
    output.success()
}

/// The option that makes `git clean` spare exactly `path`.
fn exclusion(path: &Path) -> String {
    let mut option = String::from("--exclude=/");
    for character in parse::lossy(path).trim_end_matches('/').chars() {
        if "\\*?[ ".contains(character) {
            option.push('\\');
        }
        option.push(character);
    }
    option
}
