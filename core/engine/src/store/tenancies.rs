//! Which worker has which agent workspace.

use cohort_model::{CommitId, WorkerId};

use super::{Tx, Word};
use crate::error::Result;

/// An agent workspace, and who has it.
pub(crate) struct Tenancy {
    pub(crate) index: u32,
    pub(crate) worker: Option<WorkerId>,
    /// Whether it is closed to other workers.
    pub(crate) is_pinned: bool,
    /// The commit that it has been reset to since its last worker left.
    pub(crate) prepared: Option<CommitId>,
}

impl Tx<'_> {
    pub(crate) fn tenancies(&self) -> Result<Vec<Tenancy>> {
        self.rows(
            "SELECT slot, worker, pinned, prepared FROM slots ORDER BY slot",
            [],
            |row| {
                Ok(Tenancy {
                    index: row.get(0)?,
                    worker: row.get::<_, Option<Word<_>>>(1)?.map(|Word(id)| id),
                    is_pinned: row.get(2)?,
                    prepared: row.get::<_, Option<Word<_>>>(3)?.map(|Word(id)| id),
                })
            },
        )
    }

    pub(crate) fn workspace_of(&self, worker: &WorkerId) -> Result<Option<u32>> {
        self.value(
            "SELECT slot FROM slots WHERE worker = ?1",
            [worker.as_str()],
        )
    }

    /// Adds a free workspace and gives its index.
    pub(crate) fn add_workspace(&self) -> Result<u32> {
        let sql =
            "INSERT INTO slots (slot) SELECT coalesce(max(slot) + 1, 0) FROM slots RETURNING slot";
        Ok(self.value(sql, [])?.unwrap_or_default())
    }

    pub(crate) fn pin_workspace(&self, index: u32, worker: &WorkerId) -> Result<()> {
        self.execute(
            "REPLACE INTO slots VALUES (?1, ?2, 1, NULL)",
            (index, worker.as_str()),
        )
    }

    /// The worker keeps its workspace for now, but another may take it when none is free.
    pub(crate) fn unpin_workspace(&self, worker: &WorkerId) -> Result<()> {
        self.execute(
            "UPDATE slots SET pinned = 0 WHERE worker = ?1",
            [worker.as_str()],
        )
    }

    pub(crate) fn free_workspace(&self, worker: &WorkerId) -> Result<()> {
        self.execute(
            "UPDATE slots SET worker = NULL, pinned = 0 WHERE worker = ?1",
            [worker.as_str()],
        )
    }

    pub(crate) fn mark_prepared(&self, index: u32, at: Option<&CommitId>) -> Result<()> {
        self.execute(
            "UPDATE slots SET prepared = ?2 WHERE slot = ?1 AND worker IS NULL",
            (index, at.map(CommitId::as_str)),
        )
    }
}
