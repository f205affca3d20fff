//! Giving disk space back.

use std::{
    fs::{self, File},
    path::Path,
};

use cohort_git::Repo;

use crate::{Engine, Page, Result, RunState, layout::Pool, locks::Guarded, store::Store};

/// What a collection removed and left.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Collected {
    /// Workspaces removed, with their build output and copied files.
    pub workspaces: usize,
    /// Workspaces left, because they are in use or hold an open worker's files.
    pub workspaces_in_use: usize,
    /// Integration branches of landed runs that were deleted.
    pub branches: usize,
    /// Refs of landed runs' attempts that were deleted.
    pub refs: usize,
    /// Files and folders that backends had kept for sessions which are over.
    pub session_files: usize,
}

impl Engine {
    /// Removes idle workspaces, having kept any work in them under `refs/cohort/`, and the
    /// integration branches of runs that have landed. With `prune`, those runs' attempts go too.
    /// When no worker is open, so do the backends' session files.
    pub async fn collect_garbage(&self, prune: bool) -> Result<Collected> {
        self.require_outside_workspace()?;
        let (repo, mut collected) = (self.repo().await?, Collected::default());
        let Some(store) = self.existing_store()? else {
            return Ok(collected);
        };
        self.recover()?;
        // Listed first: a file that is here now belongs to no session that starts later.
        let scratch = fs::read_dir(self.0.layout.scratch()).into_iter().flatten();
        let scratch: Vec<_> = scratch.flatten().map(|entry| entry.path()).collect();
        for pool in Pool::ALL {
            for index in self.workspaces_on_disk(pool) {
                match self.remove_if_idle(repo, &store, pool, index).await? {
                    true => collected.workspaces += 1,
                    false => collected.workspaces_in_use += 1,
                }
            }
        }
        if collected.workspaces_in_use == 0 && !self.may_have_sessions(&store)? {
            collected.session_files = scratch.iter().filter(|it| remove_unless_locked(it)).count();
        }
        let runs = store.read(|tx| tx.runs(Page::ALL))?;
        for run in runs.iter().filter(|run| run.state == RunState::Landed) {
            let name = run.integration_branch();
            // One that a person has committed to or checked out is theirs now.
            if repo.branch(&name).await?.as_ref() == Some(&run.tip)
                && repo.delete_branch(&name, &run.tip.id).await.is_ok()
            {
                collected.branches += 1;
            }
            for kind in ["work", "attempts"].into_iter().filter(|_| prune) {
                let names: Vec<_> = repo
                    .kept(&format!("{kind}/{}/", run.id))
                    .await?
                    .into_iter()
                    .map(|(name, _)| name)
                    .collect();
                repo.forget(&names).await?;
                collected.refs += names.len();
            }
        }
        Ok(collected)
    }

    /// Whether a run is under way, or has a worker that may take another turn.
    fn may_have_sessions(&self, store: &Store) -> Result<bool> {
        store.read(|tx| {
            for run in tx.runs(Page::ALL)? {
                let states = tx.worker_counts(&run.id)?;
                if self.is_supervised(&run.id) || states.iter().any(|(it, _)| !it.has_ended()) {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }

    fn workspaces_on_disk(&self, pool: Pool) -> Vec<u32> {
        let private = fs::read_dir(self.0.layout.workspaces.join("private"))
            .into_iter()
            .flatten()
            .flatten();
        private
            .filter_map(|entry| {
                entry
                    .file_name()
                    .to_str()?
                    .strip_prefix(pool.name())?
                    .strip_prefix('-')?
                    .parse()
                    .ok()
            })
            .collect()
    }

    async fn remove_if_idle(
        &self,
        repo: &Repo,
        store: &Store,
        pool: Pool,
        index: u32,
    ) -> Result<bool> {
        let guarded = if pool == Pool::Agents {
            Guarded::AgentWorkspace(index)
        } else {
            Guarded::Seat(pool, index)
        };
        let Some(_alone) = self.0.locks.try_take(guarded)? else {
            return Ok(false);
        };
        let is_idle = pool != Pool::Agents
            || store.write(|tx| {
                if let Some(slot) = tx.slots()?.into_iter().find(|slot| slot.index == index)
                    && let Some(holder) = &slot.worker
                {
                    let is_open = !tx.worker(holder)?.state.name().has_ended() && slot.is_pinned;
                    if is_open || self.0.locks.is_held(Guarded::Worker(holder)) {
                        return Ok(false);
                    }
                    tx.free_slot(holder)?;
                }
                tx.mark_slot_prepared(index, None).map(|()| true)
            })?;
        if is_idle {
            self.site(repo, pool, index, &self.config().orchestrator.worktree.copy)
                .remove()
                .await?;
        }
        Ok(is_idle)
    }
}

/// A server that is still up holds a lock on its folder, and a lock file only works where it is.
fn remove_unless_locked(path: &Path) -> bool {
    let Ok(found) = path.symlink_metadata() else {
        return false;
    };
    if !found.is_dir() {
        return path.extension().is_none_or(|it| it != "lock") && fs::remove_file(path).is_ok();
    }
    File::open(path)
        .is_ok_and(|folder| folder.try_lock().is_ok() && fs::remove_dir_all(path).is_ok())
}
