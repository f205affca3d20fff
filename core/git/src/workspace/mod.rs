//! A folder that an agent works in, and everything needed to trust none of it.

mod capture;
mod edits;
mod files;
mod rescue;
mod reset;
mod state;
mod submodules;
mod visible;
mod visible_config;

use std::path::{Path, PathBuf};

pub use self::files::remove_all;
use self::reset::Ignored;
use self::state::{Phase, Session};
use crate::error::{GitError, Result};
use crate::{Commit, Repo, TreeId, parse};

/// What to do with work found in a workspace that is about to be reset or removed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Leftovers {
    /// Drop it, as after a check.
    Discard,
    /// Keep it in refs inside this folder of `refs/cohort/`.
    KeepUnder(String),
}

/// A small repository that borrows the project's objects.
///
/// Its state is on disk, so any process can take over. Use one workspace for one thing at a time.
#[derive(Clone, Debug)]
pub struct Workspace {
    repo: Repo,
    directory: PathBuf,
    private_dir: PathBuf,
    excluded: Vec<String>,
}

impl Workspace {
    /// Names a workspace, touching nothing. Both paths are absolute; agents must not write
    /// `private_dir`.
    pub fn new(repo: Repo, directory: PathBuf, private_dir: PathBuf) -> Self {
        Self {
            repo,
            directory,
            private_dir,
            excluded: Vec::new(),
        }
    }

    /// Names paths that are never stored, even in the leftovers of work that had no snapshot.
    #[must_use]
    pub fn excluding(mut self, paths: &[String]) -> Self {
        self.excluded = paths.to_vec();
        self
    }

    /// Where the files are.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Creates or resets the workspace to hold exactly `commit`, plus any ignored files that it
    /// had.
    ///
    /// Without a [`Self::hand_over`] since the last checkout, only the difference is written.
    pub async fn checkout(&self, commit: &Commit, leftovers: Leftovers) -> Result<()> {
        self.reset(commit, &leftovers, &Ignored::Stay).await
    }

    /// Makes the workspace what a fresh clone of `commit` would be, and drops any work in it.
    ///
    /// Only ignored files under the paths in `keep`, which are relative to the root, stay.
    pub async fn checkout_clean(&self, commit: &Commit, keep: &[String]) -> Result<()> {
        let keep = keep.iter().map(|path| path.trim_start_matches("./").into());
        let ignored = Ignored::StayUnder(keep.collect());
        self.reset(commit, &Leftovers::Discard, &ignored).await
    }

    /// The checked-out tree with the edits, deletions and mode changes made to its files since, or
    /// `None` if there are none. New files do not count. An edited submodule gets a new pointer.
    pub async fn edited_tree(&self) -> Result<Option<TreeId>> {
        let session = Session::open(self).await?;
        let result = session.edited_tree().await;
        session.close(result)
    }

    /// The outermost ignored files and folders, relative to the root. A folder ends in `/`.
    pub async fn ignored(&self) -> Result<Vec<String>> {
        let session = Session::open(self).await?;
        let words = "ls-files -z --others --ignored --exclude-standard --directory";
        let listed = session
            .git(&self.directory, &session.index(), words)
            .run()
            .await;
        session.close(listed.map(|it| parse::records(&it).map(parse::text).collect()))
    }

    /// Throws away changes to the files of the last checkout, and leaves all other files alone.
    pub async fn restore(&self) -> Result<()> {
        let session = Session::open(self).await?;
        let result = session.restore().await;
        session.close(result)
    }

    /// Marks the workspace as possibly changed. Call it before anything else writes there.
    ///
    /// If the project has moved, this also makes git work in the workspace again.
    pub async fn hand_over(&self) -> Result<()> {
        let mut session = Session::open(self).await?;
        let result = match session.state.phase {
            Phase::Clean | Phase::HandedOver => session.hand_over().await,
            Phase::Unknown | Phase::Resetting => Err(self.missing()),
        };
        session.close(result)
    }

    /// The tree of the files as they are: those of the commit, and new ones that are not ignored
    /// or were added with `git add -f`.
    ///
    /// The `excluded` files and folders stay as the commit has them. Commits made in the workspace
    /// are kept in refs inside the folder `keep_under` of `refs/cohort/`. Fails with
    /// [`GitError::SubmoduleEdited`] or [`GitError::WorkspaceMissing`] for what an agent did.
    pub async fn snapshot(&self, excluded: &[String], keep_under: &str) -> Result<TreeId> {
        let mut session = Session::open(self).await?;
        let result = session.snapshot(excluded, keep_under).await;
        session.close(result)
    }

    /// Deletes the workspace and what this crate put in its private folder. Doing it twice is fine.
    pub async fn remove(&self, leftovers: Leftovers) -> Result<()> {
        let mut session = Session::open(self).await?;
        let result = session.remove(&leftovers).await;
        session.close(result)
    }

    async fn reset(&self, commit: &Commit, leftovers: &Leftovers, ignored: &Ignored) -> Result<()> {
        let mut session = Session::open(self).await?;
        let result = session.checkout(commit, leftovers, ignored).await;
        session.close(result)
    }

    fn missing(&self) -> GitError {
        GitError::WorkspaceMissing {
            directory: self.directory.clone(),
        }
    }
}
