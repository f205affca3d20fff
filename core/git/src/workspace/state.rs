//! What a workspace remembers, and the lock under which that changes.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use cohort_worker::clock::Stopwatch;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::submodules::Submodule;
use super::{Workspace, files};
use crate::error::{At, GitError, Result};
use crate::runner::Git;
use crate::{Commit, CommitId, Repo, TreeId, ids, parse};

/// How long git may go on working after the Cohort that started it has died.
const ORPHAN_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Phase {
    /// Nothing is on record, so whatever is in the folder may be work.
    #[default]
    Unknown,
    /// Leftovers have been dealt with, and the files are partly written.
    Resetting,
    Clean,
    HandedOver,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    pub(super) phase: Phase,
    pub(super) base: Option<Commit>,
    pub(super) submodules: Vec<Submodule>,
    /// The last tree that the caller was given.
    pub(super) snapshot: Option<TreeId>,
    /// The paths that the last snapshot left out, and those that are always left out.
    pub(super) excluded: BTreeSet<String>,
    /// The agent's commits that are already kept.
    pub(super) rescued: BTreeSet<CommitId>,
    /// The ref that keeps the borrowed commit from garbage collection. It outlasts a move.
    #[serde(default)]
    pub(super) pin: String,
    /// A digest of the attributes under which the files were written.
    #[serde(default)]
    pub(super) attributes: String,
}

/// One operation on a workspace.
pub(super) struct Session<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) repo: &'a Repo,
    pub(super) directory: &'a Path,
    pub(super) state: State,
    /// Inside the private folder, which the caller may also use.
    pub(super) home: PathBuf,
    lock: File,
}

impl<'a> Session<'a> {
    pub(super) async fn open(workspace: &'a Workspace) -> Result<Self> {
        let home = workspace.private_dir.join("git");
        fs::create_dir_all(&home).at(&home)?;
        let lock = acquire(&home.join("busy")).await?;
        let saved = fs::read(home.join("state.json")).unwrap_or_default();
        let mut state: State = serde_json::from_slice(&saved).unwrap_or_default();
        state.excluded.extend(workspace.excluded.iter().cloned());
        if state.pin.is_empty() {
            state.pin = format!("pins/{}", ids::digest(parse::bytes(&workspace.private_dir)));
        }
        let session = Self {
            workspace,
            repo: &workspace.repo,
            directory: &workspace.directory,
            state,
            home,
            lock,
        };
        // No git process holds `busy`, so these are stale.
        for index in [
            session.index(),
            session.captured_index(),
            session.scratch_index(),
        ] {
            files::remove_all(&index.with_extension("lock"))?;
        }
        Ok(session)
    }

    /// Unlocks even if a daemon that a filter started has inherited the lock. A session that is
    /// dropped instead leaves the lock with the git process that is still running.
    pub(super) fn close<T>(self, result: Result<T>) -> Result<T> {
        let unlocked = self.lock.unlock().at(&self.home);
        result.and_then(|value| unlocked.map(|()| value))
    }

    pub(super) fn enter(&mut self, phase: Phase) -> Result<()> {
        self.state.phase = phase;
        let draft = self.home.join("state.new");
        let json = serde_json::to_vec(&self.state).expect("the state is plain data");
        let path = self.home.join("state.json");
        // Replacing a file makes some file systems write it out, which costs far more than a read.
        if fs::read(&path).is_ok_and(|stored| stored == json) {
            return Ok(());
        }
        fs::write(&draft, json)
            .and_then(|()| fs::rename(&draft, path))
            .at(&draft)
    }

    /// The index as of the last checkout.
    pub(super) fn index(&self) -> PathBuf {
        self.home.join("index")
    }

    /// The index as of the last look at the files.
    pub(super) fn captured_index(&self) -> PathBuf {
        self.home.join("captured")
    }

    pub(super) fn scratch_index(&self) -> PathBuf {
        self.home.join("scratch")
    }

    /// Git with the project's configuration and objects, on these files and a private index.
    pub(super) fn git(&self, work_tree: &Path, index: &Path, words: &'static str) -> Git<'_> {
        self.repo
            .git_in(&self.repo.inner.git_dir, work_tree, words)
            .index(index)
            .holding(&self.lock)
    }
}

async fn acquire(path: &Path) -> Result<File> {
    let file = File::create(path).at(path)?;
    let waited = Stopwatch::start();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error).at(path),
            Err(TryLockError::WouldBlock) if waited.elapsed() < ORPHAN_PATIENCE => {
                sleep(Duration::from_millis(20)).await
            }
            Err(TryLockError::WouldBlock) => {
                return Err(GitError::Locked {
                    message: path.display().to_string(),
                });
            }
        }
    }
}
