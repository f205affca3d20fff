//! Agents' workspaces: who gets which, and saving what is in them.
//!
//! A session is tied to a path, so a worker comes back to the same workspace for a repair. While
//! its work is being judged another worker may borrow the workspace, which keeps the pool at
//! twice `worker.maxConcurrent` however far the checks fall behind.

use std::path::PathBuf;

use cohort_git::{Commit, GitError, Signing};
use cohort_worker::WorkerId;

use super::{Site, copies, spares::nearest_free};
use crate::{
    Engine, EngineError, Mode, Result, RunState, State, Worker,
    context::Context,
    layout::Pool,
    locks::{Guarded, RETRY},
    record::{Desk, DeskState},
    store::{About, Tx},
};

impl Engine {
    /// The workspace that holds a worker's files, while it has one.
    pub fn workspace_of(&self, worker: &Worker) -> Result<Option<PathBuf>> {
        let slot = self.store()?.read(|tx| tx.slot_of(&worker.id))?;
        Ok(slot.map(|index| self.0.layout.workspace(Pool::Agents, index)))
    }
}

impl Context {
    /// Gives a worker a workspace with its files in it, ready for a turn.
    pub(crate) async fn occupy_desk(&self, id: &WorkerId) -> Result<Site> {
        self.engine.sandboxes(&self.repo)?;
        let (worker, desk) = self.wait_for_desk(id).await?;
        let site = self.site(Pool::Agents, desk.slot);
        let about = About::worker(&worker);
        let commit = worker.work.as_ref().unwrap_or(&worker.start);
        let _alone = self
            .locks()
            .take(Guarded::AgentWorkspace(desk.slot))
            .await?;
        if desk.state == DeskState::Unprepared || !site.directory.exists() {
            site.reset(commit).await?;
            match self.furnish(about, &site, commit).await {
                // The agent's own work may be what breaks the set-up, and then it has to mend that.
                Err(error @ EngineError::Setup(_)) if worker.work.is_some() => {
                    self.note(about, &error.to_string())?
                }
                outcome => outcome?,
            }
        }
        site.git.hand_over().await?;
        self.store
            .write(|tx| tx.update_worker(id, |worker| worker.mark_desk(DeskState::Unsaved)))?;
        Ok(site)
    }

    async fn wait_for_desk(&self, id: &WorkerId) -> Result<(Worker, Desk)> {
        let mut changes = self.store.changes();
        loop {
            if let Some(claimed) = self.store.write(|tx| self.claim_desk(tx, id))? {
                return Ok(claimed);
            }
            self.require_going(About::worker(&self.worker(id)?), RunState::stops_agents)?;
            let _ = tokio::time::timeout(RETRY * 10, changes.next()).await;
        }
    }

    /// `None` means that the workspace which the worker is to get will soon be free.
    fn claim_desk(&self, tx: &Tx, id: &WorkerId) -> Result<Option<(Worker, Desk)>> {
        let (own, slots) = (tx.worker(id)?.desk, tx.slots()?);
        let unprepared = |slot| Desk {
            slot,
            state: DeskState::Unprepared,
        };
        let desk = match own
            .and_then(|desk| Some((desk, slots.iter().find(|slot| slot.index == desk.slot)?)))
        {
            Some((desk, slot)) => match slot.worker.as_ref() {
                Some(holder) if holder == id => Some(desk),
                Some(holder) if slot.is_pinned => {
                    if tx.worker(holder)?.mode == Mode::Automatic
                        && self.locks().is_held(Guarded::Worker(holder))
                    {
                        return Ok(None);
                    }
                    None
                }
                _ => Some(unprepared(desk.slot)),
            },
            None => None,
        };
        let free = nearest_free(&slots, &tx.worker(id)?.start.id);
        let borrowable = slots
            .iter()
            .find(|slot| !slot.is_pinned)
            .filter(|_| slots.len() >= self.pool_size());
        let desk = match (desk, free.or(borrowable)) {
            (Some(desk), _) => desk,
            (None, Some(slot)) => unprepared(slot.index),
            (None, None) if slots.len() >= self.pool_size() && self.is_saving(tx)? => {
                return Ok(None);
            }
            (None, None) => unprepared(tx.add_slot()?),
        };
        tx.pin_slot(desk.slot, id)?;
        let worker = tx.update_worker(id, |worker| {
            if own.is_some_and(|own| own.slot != desk.slot) {
                worker.session = None;
            }
            worker.desk = Some(desk);
        })?;
        Ok(Some((worker, desk)))
    }

    /// Whether some workspace is held only until a finished turn is saved. That needs no seat, so
    /// whoever has one can wait for it.
    fn is_saving(&self, tx: &Tx) -> Result<bool> {
        for id in tx.slots()?.iter().filter_map(|slot| slot.worker.as_ref()) {
            let holder = tx.worker(id)?;
            if holder.mode == Mode::Automatic
                && matches!(holder.state, State::Completed | State::Verifying)
                && self.locks().is_held(Guarded::Worker(id))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn pool_size(&self) -> usize {
        self.engine
            .config()
            .orchestrator
            .worker
            .max_concurrent
            .saturating_mul(2)
    }

    /// Commits what is in a worker's workspace, and voids any pass if that is not what passed.
    ///
    /// An automatic worker's workspace is looked at only after a turn. A manual one's is looked at
    /// every time, since its caller knows the path and may have edited it.
    pub(crate) async fn save(&self, id: &WorkerId) -> Result<Worker> {
        let slot = self.store.read(|tx| tx.slot_of(id))?;
        let Some(slot) = slot else {
            return self.worker(id);
        };
        let _alone = self.locks().take(Guarded::AgentWorkspace(slot)).await?;
        let (worker, is_still_ours) = self
            .store
            .read(|tx| Ok((tx.worker(id)?, tx.slot_of(id)? == Some(slot))))?;
        let needs_look = worker.desk.is_some_and(|desk| match desk.state {
            DeskState::Unprepared => false,
            DeskState::Unsaved => true,
            DeskState::Saved => worker.mode == Mode::Manual,
        });
        if !needs_look || !is_still_ours {
            return Ok(worker);
        }
        let site = self.site(Pool::Agents, slot);
        let last = worker.work.as_ref().unwrap_or(&worker.start);
        let tree = match site
            .git
            .snapshot(&self.furniture(&site), &worker.attempts_ref())
            .await
        {
            Err(GitError::WorkspaceMissing { .. }) => last.tree.clone(),
            tree => tree?,
        };
        let is_changed = tree != last.tree;
        let work = if is_changed {
            let subject = self.card_of(&worker)?.subject();
            let commit = self
                .repo
                .commit(&tree, &[&worker.start.id], &subject, Signing::Never)
                .await?;
            self.keep_work(&worker, &commit).await?;
            Some(commit)
        } else {
            worker.work.clone()
        };
        self.store.write(|tx| {
            if worker.mode == Mode::Automatic {
                tx.unpin_slot(id)?;
            }
            let worker = tx.update_worker(id, |worker| {
                worker.work = work;
                worker.mark_desk(DeskState::Saved);
            })?;
            match worker.state {
                State::Verified(_) if is_changed => tx.advance(id, State::Completed),
                // It was aborted from elsewhere before its files were saved.
                State::Aborted(_) => tx.follow(&worker).map(|()| worker),
                _ => Ok(worker),
            }
        })
    }

    /// Makes `commit` what the worker's ref names, and keeps the one that it replaces.
    pub(crate) async fn keep_work(&self, worker: &Worker, commit: &Commit) -> Result<()> {
        if let Some(earlier) = &worker.work {
            self.repo
                .keep(
                    &format!("{}/{}", worker.attempts_ref(), earlier.id.short()),
                    &earlier.id,
                )
                .await?;
        }
        Ok(self.repo.keep(&worker.work_ref(), &commit.id).await?)
    }

    /// Hands an ended worker's workspace back to the pool.
    pub(crate) fn vacate_desk(&self, worker: &Worker) -> Result<()> {
        self.locks().retire(Guarded::Worker(&worker.id));
        let Some(slot) = self.store.read(|tx| tx.slot_of(&worker.id))? else {
            return Ok(());
        };
        let Some(_alone) = self.locks().try_take(Guarded::AgentWorkspace(slot))? else {
            return self.store.write(|tx| tx.free_slot(&worker.id));
        };
        // Freed first: whoever takes it next waits for the lock, and one who already has is left
        // alone.
        if self.store.write(|tx| {
            tx.free_slot(&worker.id)
                .and_then(|()| tx.is_slot_free(slot))
        })? {
            let site = self.site(Pool::Agents, slot);
            copies::remove_files(&site, &self.rules.worktree().copy);
            if worker.mode == Mode::Manual {
                site.shelve()?;
            }
        }
        Ok(())
    }
}
