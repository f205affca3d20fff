//! Getting workspaces ready while agents work, so that the next agent starts at once.

use cohort_model::CommitId;

use super::{Workspaces, copies};
use crate::{
    error::Result,
    journal::Journal,
    layout::Pool,
    locks::Guarded,
    store::{Tenancy, Tx},
};

/// The free workspace that is quickest to put at `commit`.
pub(super) fn nearest_free<'a>(all: &'a [Tenancy], commit: &CommitId) -> Option<&'a Tenancy> {
    let free = all.iter().filter(|it| it.worker.is_none());
    free.min_by_key(|it| (it.prepared.as_ref() != Some(commit), it.prepared.is_none()))
}

impl Workspaces {
    /// Picks a workspace to reset ahead of need, if one could be readier. One spare follows the
    /// tip. The others are only clean, one for each ready task, since agents may end together.
    pub(crate) fn pick_spare(&self, journal: &Journal) -> Result<Option<u32>> {
        let pick = |tx: &Tx| {
            let (all, tip) = (tx.tenancies()?, tx.run(journal.id())?.tip.id);
            let free = Vec::from_iter(all.iter().filter(|it| it.worker.is_none()));
            let behind = nearest_free(&all, &tip).filter(|it| it.prepared.as_ref() != Some(&tip));
            let spare = behind.or_else(|| free.iter().copied().find(|it| it.prepared.is_none()));
            let wants_another = all.len() < self.pool_size()
                && (free.is_empty() || tx.has_more_ready_tasks(journal.id(), free.len())?);
            Ok((spare.map(|it| it.index), wants_another))
        };
        match journal.store.read(pick)? {
            (None, true) => journal
                .store
                .write_quietly(|tx| tx.add_workspace().map(Some)),
            (spare, _) => Ok(spare),
        }
    }

    /// Does the slow part of a reset now, so that the next task only has the difference to write.
    pub(crate) async fn prepare_spare(&self, journal: &Journal, index: u32) -> Result<()> {
        let tip = journal.run()?.tip;
        let prepare = async {
            self.sandboxes()?;
            let _alone = self.locks.take(Guarded::AgentWorkspace(index)).await?;
            let all = journal.store.read(|tx| tx.tenancies())?;
            let Some(spare) = all
                .iter()
                .find(|it| it.index == index && it.worker.is_none())
            else {
                return Ok(());
            };
            let workspace = self.get(Pool::Agents, index);
            workspace.reset(&tip).await?;
            // Some set-up commands run after every reset, which is too much for each move of the tip.
            if spare.prepared.is_some() {
                return Ok(());
            }
            let provisioned = self.provision(journal, &workspace, &tip).await;
            copies::remove_files(&workspace, &self.worktree().copy);
            provisioned
        };
        // A failure is not reported here: it comes up again for the task that takes the workspace.
        let _: Result<()> = prepare.await;
        journal
            .store
            .write_quietly(|tx| tx.mark_prepared(index, Some(&tip.id)))
    }
}
