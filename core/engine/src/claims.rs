//! The files that live tasks keep other tasks away from.

use cohort_worker::TaskId;

use crate::{PathSet, Result, RunId, store::Tx};

pub(crate) struct Claims {
    owners: Vec<(TaskId, PathSet)>,
    /// How many live tasks are moving, as opposed to held.
    pub(crate) moving: usize,
}

impl Claims {
    pub(crate) fn of(tx: &Tx, run: &RunId) -> Result<Self> {
        let live = tx.live_claims(run)?;
        let mut claims = Self {
            owners: Vec::new(),
            moving: live.iter().filter(|(.., is_held)| !is_held).count(),
        };
        for (id, ownership, _) in live {
            claims.add(id, &ownership);
        }
        Ok(claims)
    }

    pub(crate) fn add(&mut self, task: TaskId, ownership: &[String]) {
        self.owners.push((task, paths(ownership)));
    }

    /// Another live task that may change a file which `task` may change too.
    pub(crate) fn rival(&self, task: &TaskId, ownership: &[String]) -> Option<&TaskId> {
        let wanted = paths(ownership);
        self.owners
            .iter()
            .find(|(owner, owned)| owner != task && owned.overlaps(&wanted))
            .map(|(owner, _)| owner)
    }
}

/// Every card on a board has been validated, so its patterns parse.
fn paths(ownership: &[String]) -> PathSet {
    PathSet::new(ownership).unwrap_or_default()
}
