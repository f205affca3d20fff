//! Getting workspaces ready while agents work, so that the next agent starts at once.

use std::ops::ControlFlow;

use cohort_git::CommitId;

use super::copies;
use crate::{
    Result,
    context::Context,
    layout::Pool,
    locks::Guarded,
    store::{Slot, Tx},
};

enum Chore {
    Reset(u32),
    Add,
}

/// The free workspace that is quickest to put at `commit`.
pub(super) fn nearest_free<'a>(slots: &'a [Slot], commit: &CommitId) -> Option<&'a Slot> {
    let free = slots.iter().filter(|slot| slot.worker.is_none());
    free.min_by_key(|slot| {
        (
            slot.prepared.as_ref() != Some(commit),
            slot.prepared.is_none(),
        )
    })
}

impl Context {
    /// Picks a workspace to reset ahead of need, if there is one that could be readier.
    pub(crate) fn pick_spare(&self) -> Result<Option<u32>> {
        if self.store.read(|tx| self.next_chore(tx))?.is_none() {
            return Ok(None);
        }
        self.store.write_quietly(|tx| match self.next_chore(tx)? {
            Some(Chore::Add) => tx.add_slot().map(Some),
            Some(Chore::Reset(slot)) => Ok(Some(slot)),
            None => Ok(None),
        })
    }

    /// One spare follows the tip. The others are only clean, and there is one for each task that
    /// waits for a seat, since agents may end together.
    fn next_chore(&self, tx: &Tx) -> Result<Option<Chore>> {
        let (slots, tip) = (tx.slots()?, tx.run(&self.id)?.tip.id);
        let free = || slots.iter().filter(|slot| slot.worker.is_none());
        let behind = nearest_free(&slots, &tip).filter(|slot| slot.prepared != Some(tip.clone()));
        if let Some(slot) = behind.or_else(|| free().find(|slot| slot.prepared.is_none())) {
            return Ok(Some(Chore::Reset(slot.index)));
        }
        let mut unserved = free().count() + 1;
        tx.visit_ready_tasks(&self.id, |_, _| {
            unserved -= 1;
            match unserved {
                0 => ControlFlow::Break(()),
                _ => ControlFlow::Continue(()),
            }
        })?;
        let wants_another = unserved == 0 || free().next().is_none();
        Ok((wants_another && slots.len() < self.pool_size()).then_some(Chore::Add))
    }

    /// Does the slow part of a reset now, so that the next task only has the difference to write.
    pub(crate) async fn prepare_spare(&self, slot: u32) -> Result<()> {
        let tip = self.run()?.tip;
        let outcome = async {
            self.engine.sandboxes(&self.repo)?;
            let _alone = self.locks().take(Guarded::AgentWorkspace(slot)).await?;
            let slots = self.store.read(|tx| tx.slots())?;
            let is_this = |free: &&Slot| free.index == slot && free.worker.is_none();
            let Some(spare) = slots.iter().find(is_this) else {
                return Ok(());
            };
            let site = self.site(Pool::Agents, slot);
            site.reset(&tip).await?;
            // Some set-up commands run after every reset, which is too much for each move of the tip.
            if spare.prepared.is_some() {
                return Ok(());
            }
            let furnished = self.furnish(self.about(), &site, &tip).await;
            copies::remove_files(&site, &self.rules.worktree().copy);
            furnished
        };
        // A failure is not reported here: it comes up again for the task that takes the workspace.
        let _: Result<()> = outcome.await;
        self.store
            .write_quietly(|tx| tx.mark_slot_prepared(slot, Some(&tip.id)))
    }
}
