//! The one ledger of what workers, sub-agents, reviewers and the planner have used.

use cohort_worker::WorkerId;

use super::{About, Json, Tx};
use crate::{Charge, Result, RunId, Spend};

impl Tx<'_> {
    pub(crate) fn spend(&self, run: &RunId) -> Result<Spend> {
        Ok(self
            .record("SELECT data FROM spend WHERE run = ?1", [run.as_str()])?
            .unwrap_or_default())
    }

    pub(crate) fn charges(&self, run: &RunId) -> Result<Vec<Charge>> {
        self.records(
            "SELECT data FROM ledger WHERE run = ?1 ORDER BY rowid",
            [run.as_str()],
        )
    }

    pub(crate) fn worker_charges(&self, worker: &WorkerId) -> Result<Vec<Charge>> {
        self.records(
            "SELECT data FROM ledger WHERE worker = ?1",
            [worker.as_str()],
        )
    }

    /// A session's charges, one for each model that it has used.
    pub(crate) fn account_charges(&self, run: &RunId, account: &str) -> Result<Vec<Charge>> {
        self.records(
            "SELECT data FROM ledger WHERE run = ?1 AND account = ?2",
            [run.as_str(), account],
        )
    }

    /// Replaces the charge for one session and model.
    pub(crate) fn put_charge(&self, about: About, account: &str, charge: &Charge) -> Result<()> {
        let key = (
            about.run.as_str(),
            account,
            charge.model.as_deref().unwrap_or_default(),
        );
        let old: Option<Charge> = self.record(
            "SELECT data FROM ledger WHERE run = ?1 AND account = ?2 AND model = ?3",
            key,
        )?;
        let total = self.spend(about.run)?.replacing(
            old.as_ref().map(Spend::of).unwrap_or_default(),
            Spend::of(charge),
        );
        let sql =
            "INSERT INTO ledger VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET data = ?5";
        self.execute(
            sql,
            (
                key.0,
                key.1,
                key.2,
                about.worker.map(WorkerId::as_str),
                Json(charge),
            ),
        )?;
        self.execute("REPLACE INTO spend VALUES (?1, ?2)", (key.0, Json(total)))
            .map(drop)
    }
}
