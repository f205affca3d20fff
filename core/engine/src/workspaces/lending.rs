//! Agents' workspaces: who gets which, and saving what is in them.
//!
//! A session is tied to a path, so a worker comes back to the same workspace for a repair. While
//! its commit is in the gate another worker may borrow the workspace, which keeps the pool at
//! twice `worker.maxConcurrent` however far the checks fall behind.

use cohort_git::{GitError, Signing};
use cohort_model::{Commit, Files, Mode, Move, RunState, Worker, WorkerId, WorkspaceUse};
use cohort_worker::StateName;

use super::{Workspace, Workspaces, copies, spares::nearest_free};
use crate::{
    error::{EngineError, Result},
    journal::Journal,
    layout::Pool,
    locks::{Guarded, RETRY},
    store::Tx,
};

impl Workspaces {
    /// Gives a worker a workspace with its files in it, ready for a turn.
    pub(crate) async fn occupy(&self, journal: &Journal, id: &WorkerId) -> Result<Workspace> {
        self.sandboxes()?;
        let mut changes = journal.store.changes();
        let (worker, used) = loop {
            if let Some(claimed) = journal.store.write(|tx| self.claim(tx, id))? {
                break claimed;
            }
            journal.require_going(RunState::stops_agents)?;
            let _ = tokio::time::timeout(RETRY * 10, changes.next()).await;
        };
        let (workspace, commit) = (self.get(Pool::Agents, used.index), worker.attempt.head());
        let _alone = self.locks.take(Guarded::AgentWorkspace(used.index)).await?;
        if used.files == Files::Unprepared || !workspace.directory.exists() {
            workspace.reset(commit).await?;
            match self.provision(journal, &workspace, commit).await {
                // The agent's own work may be what breaks the set-up, and then it has to mend that.
                Err(error @ EngineError::Setup(_)) if worker.attempt.commit.is_some() => {
                    journal.note(&error.to_string())?
                }
                outcome => outcome?,
            }
            self.adopt_lock_files(&workspace, &worker.attempt.base.commit.tree)
                .await?;
        }
        workspace.git.hand_over().await?;
        crate::system::write_file(&workspace.private.join(super::opened::TENANT), id.as_str())?;
        let mark = |worker: &mut Worker| worker.mark_workspace(Files::Unsaved);
        journal.store.write(|tx| tx.update_worker(id, mark))?;
        Ok(workspace)
    }

    /// `None` means that the workspace which the worker is to get will soon be free.
    fn claim(&self, tx: &Tx, id: &WorkerId) -> Result<Option<(Worker, WorkspaceUse)>> {
        let (worker, all) = (tx.worker(id)?, tx.tenancies()?);
        let own = all
            .iter()
            .find(|it| worker.workspace.is_some_and(|own| own.index == it.index));
        let holder = own.and_then(|own| own.worker.as_ref());
        let borrower = holder.filter(|it| *it != id && own.is_some_and(|own| own.is_pinned));
        if borrower
            .map(|it| self.is_driven(tx, it))
            .transpose()?
            .flatten()
            .is_some()
        {
            return Ok(None);
        }
        let is_full = all.len() >= self.pool_size();
        let chosen = (own.filter(|_| borrower.is_none()))
            .or_else(|| nearest_free(&all, &worker.attempt.base.commit.id))
            .or_else(|| all.iter().find(|it| is_full && !it.is_pinned));
        let index = match chosen {
            Some(chosen) => chosen.index,
            None if is_full && self.is_saving(tx)? => return Ok(None),
            None => tx.add_workspace()?,
        };
        let kept = worker.workspace.filter(|_| holder == Some(id));
        let used = kept.unwrap_or(WorkspaceUse {
            index,
            files: Files::Unprepared,
        });
        tx.pin_workspace(index, id)?;
        let worker = tx.update_worker(id, |worker| {
            if worker
                .workspace
                .replace(used)
                .is_some_and(|old| old.index != index)
            {
                worker.session = None;
            }
        })?;
        Ok(Some((worker, used)))
    }

    /// The state of a worker that a supervisor is moving on right now.
    fn is_driven(&self, tx: &Tx, id: &WorkerId) -> Result<Option<StateName>> {
        let worker = tx.worker(id)?;
        let is_driven = worker.mode == Mode::Automatic && self.locks.is_held(Guarded::Worker(id));
        Ok(is_driven.then(|| worker.state()))
    }

    /// Whether some workspace is held only until a finished turn is saved. That needs no permit, so
    /// whoever has one can wait for it.
    fn is_saving(&self, tx: &Tx) -> Result<bool> {
        for id in tx.tenancies()?.iter().filter_map(|it| it.worker.as_ref()) {
            if let Some(StateName::Completed | StateName::Verifying) = self.is_driven(tx, id)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn pool_size(&self) -> usize {
        let agents = self.settings.config.orchestrator.worker.max_concurrent;
        agents.saturating_mul(2)
    }

    /// Commits what is in a worker's workspace, and voids any pass if that is not what passed.
    ///
    /// An automatic worker's workspace is looked at only after a turn. A manual one's is looked at
    /// every time, since its caller knows the path and may have edited it.
    pub(crate) async fn save(&self, journal: &Journal, id: &WorkerId) -> Result<Worker> {
        let Some(index) = journal.store.read(|tx| tx.workspace_of(id))? else {
            return journal.worker(id);
        };
        let _alone = self.locks.take(Guarded::AgentWorkspace(index)).await?;
        let (worker, now) = journal
            .store
            .read(|tx| Ok((tx.worker(id)?, tx.workspace_of(id)?)))?;
        let needs_look = worker.workspace.is_some_and(|used| match used.files {
            Files::Unprepared => false,
            Files::Unsaved => true,
            Files::Saved => worker.mode == Mode::Manual,
        });
        if !needs_look || now != Some(index) {
            return Ok(worker);
        }
        let (workspace, last) = (self.get(Pool::Agents, index), &worker.attempt.head().tree);
        let tree = match self
            .agent_tree(&workspace, &worker.kept_under("attempts"))
            .await
        {
            Err(EngineError::Git(GitError::WorkspaceMissing { .. })) => last.clone(),
            tree => tree?,
        };
        let mut saved = None;
        if tree != *last {
            let card = journal
                .store
                .read(|tx| tx.task(&worker.run, &worker.task))?
                .card;
            let parents = [&worker.attempt.base.commit.id];
            let commit = self
                .repo
                .commit(&tree, &parents, &card.subject(), Signing::Never)
                .await?;
            keep_work(&self.repo, &worker, &commit).await?;
            saved = Some(Move::Save(commit));
        }
        journal.store.write(|tx| {
            if worker.mode == Mode::Automatic {
                tx.unpin_workspace(id)?;
            }
            saved.map(|saved| tx.move_attempt(id, saved)).transpose()?;
            tx.update_worker(id, |worker| worker.mark_workspace(Files::Saved))
        })
    }

    /// Hands an ended worker's workspace back to the pool.
    pub(crate) fn vacate(&self, journal: &Journal, worker: &Worker) -> Result<()> {
        self.locks.retire(Guarded::Worker(&worker.id));
        let Some(index) = journal.store.read(|tx| tx.workspace_of(&worker.id))? else {
            return Ok(());
        };
        let alone = self.locks.try_take(Guarded::AgentWorkspace(index))?;
        // Whoever takes it next waits for the lock, and one who already has it is left alone.
        let is_free = journal.store.write(|tx| {
            tx.free_workspace(&worker.id)?;
            Ok(tx
                .tenancies()?
                .iter()
                .any(|it| it.index == index && it.worker.is_none()))
        })?;
        if alone.is_none() || !is_free {
            return Ok(());
        }
        let workspace = self.get(Pool::Agents, index);
        copies::remove_files(&workspace, &self.worktree().copy);
        workspace.set_shelved(worker.mode == Mode::Manual)
    }

    /// Takes a workspace from its worker so that it can be removed, unless the worker needs it.
    pub(super) fn evict(&self, tx: &Tx, index: u32) -> Result<bool> {
        if let Some(tenancy) = tx.tenancies()?.into_iter().find(|it| it.index == index)
            && let Some(holder) = &tenancy.worker
        {
            let is_open = tenancy.is_pinned && !tx.worker(holder)?.state().has_ended();
            if is_open || self.locks.is_held(Guarded::Worker(holder)) {
                return Ok(false);
            }
            tx.free_workspace(holder)?;
        }
        tx.mark_prepared(index, None).map(|()| true)
    }
}

/// Makes `commit` what the worker's ref names, and keeps the one that it replaces.
pub(crate) async fn keep_work(
    repo: &cohort_git::Repo,
    worker: &Worker,
    commit: &Commit,
) -> Result<()> {
    if let Some(earlier) = &worker.attempt.commit {
        let name = format!("{}/{}", worker.kept_under("attempts"), earlier.id.short());
        repo.keep(&name, &earlier.id).await?;
    }
    Ok(repo.keep(&worker.kept_under("work"), &commit.id).await?)
}
