//! The one ledger of what workers, sub-agents, reviewers and the planner have used.

use cohort_model::{Budget, Charge, RunId, Spend, WorkerId};

use super::{About, Json, Tx};
use crate::error::Result;

impl Tx<'_> {
    pub(crate) fn spend(&self, run: &RunId) -> Result<Spend> {
        Ok(self
            .record("SELECT data FROM spend WHERE run = ?1", [run.as_str()])?
            .unwrap_or_default())
    }

    /// How close a run is to its own caps.
    pub(crate) fn budget(&self, run: &RunId) -> Result<Budget> {
        let sql =
            "SELECT count(*) FROM workers INDEXED BY reserving_workers WHERE run = ?1 AND reserved";
        let reservations = self.value(sql, [run.as_str()])?.unwrap_or(0);
        Ok(Budget::new(
            &self.spend(run)?,
            reservations,
            &self.run(run)?.caps,
        ))
    }

    /// Why none of a run's agents may go on, if none may.
    pub(crate) fn exhaustion(&self, run: &RunId) -> Result<Option<String>> {
        Ok(self.spend(run)?.exhaustion(&self.run(run)?.caps))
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

    /// Replaces the charge for one session, model and kind of billing.
    pub(crate) fn put_charge(&self, about: &About, account: &str, charge: &Charge) -> Result<()> {
        let model = charge.model.as_deref().unwrap_or_default();
        let row = format!(
            "{model}{}",
            if charge.is_subscription {
                " (subscription)"
            } else {
                ""
            }
        );
        let key = (about.run.as_str(), account, row.as_str());
        let old: Option<Charge> = self.record(
            "SELECT data FROM ledger WHERE run = ?1 AND account = ?2 AND model = ?3",
            key,
        )?;
        let total = self.spend(&about.run)?.replacing(
            old.as_ref().map(Spend::of).unwrap_or_default(),
            Spend::of(charge),
        );
        let sql =
            "INSERT INTO ledger VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET data = ?5";
        let worker = about.worker.as_ref().map(WorkerId::as_str);
        self.execute(sql, (key.0, key.1, key.2, worker, Json(charge)))?;
        self.execute("REPLACE INTO spend VALUES (?1, ?2)", (key.0, Json(total)))
    }
}
