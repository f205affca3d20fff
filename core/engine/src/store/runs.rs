//! Runs, their inputs, their batches and the checks that they have seen pass.

use cohort_checks::CheckResult;
use cohort_git::TreeId;
use cohort_worker::TaskId;
use serde_json::Value;

use super::{About, Json, Page, Tx, Word};
use crate::{
    BatchId, EngineError, Event, Plan, Result, Run, RunId, RunState, ids::digest, manual::Batch,
    now_ms,
};

impl Tx<'_> {
    /// The id of the run that does not exist yet.
    pub(crate) fn next_run_id(&self) -> Result<RunId> {
        if let Some(Word(id)) = self.value("SELECT id FROM next_run", [])? {
            return Ok(id);
        }
        let id = RunId::generate();
        self.execute("INSERT INTO next_run VALUES (?1)", [id.as_str()])?;
        Ok(id)
    }

    pub(crate) fn insert_run(&self, run: &Run, config: &Value) -> Result<()> {
        self.execute("DELETE FROM next_run", [])?;
        self.execute(
            "INSERT INTO runs (id, data) VALUES (?1, ?2)",
            (run.id.as_str(), Json(run)),
        )?;
        self.execute(
            "INSERT INTO run_inputs VALUES (?1, ?2, ?3)",
            (run.id.as_str(), Json(config), Json(Plan::default())),
        )?;
        self.log(
            About::run(&run.id),
            &Event::Run {
                to: run.state.clone(),
            },
        )
    }

    pub(crate) fn run(&self, id: &RunId) -> Result<Run> {
        self.record("SELECT data FROM runs WHERE id = ?1", [id.as_str()])?
            .ok_or_else(|| EngineError::UnknownRun(id.clone()))
    }

    /// Newest first.
    pub(crate) fn runs(&self, page: Page) -> Result<Vec<Run>> {
        self.records(
            "SELECT data FROM runs ORDER BY seq DESC LIMIT ?1 OFFSET ?2",
            (page.limit, page.offset),
        )
    }

    pub(crate) fn latest_manual_run(&self) -> Result<Option<Run>> {
        let sql =
            "SELECT data FROM runs WHERE data ->> 'mode' = 'manual' ORDER BY seq DESC LIMIT 1";
        Ok(self
            .record(sql, [])?
            .filter(|run: &Run| run.state != RunState::Cancelled))
    }

    pub(crate) fn latest_run_for_request(&self, request: &str) -> Result<Option<Run>> {
        self.record(
            "SELECT data FROM runs WHERE data ->> 'request' = ?1 ORDER BY seq DESC LIMIT 1",
            [request],
        )
    }

    pub(crate) fn latest_run_with_task(&self, task: &TaskId) -> Result<Option<Run>> {
        let sql = "SELECT data FROM runs
                   WHERE EXISTS (SELECT 1 FROM tasks WHERE run = runs.id AND id = ?1)
                   ORDER BY seq DESC LIMIT 1";
        self.record(sql, [task.as_str()])
    }

    /// Applies `change`, and logs the new state if it made one.
    pub(crate) fn update_run(&self, id: &RunId, change: impl FnOnce(&mut Run)) -> Result<Run> {
        let before = self.run(id)?;
        let mut run = before.clone();
        change(&mut run);
        if run.state != before.state {
            run.updated_at = now_ms();
            self.log(
                About::run(id),
                &Event::Run {
                    to: run.state.clone(),
                },
            )?;
        }
        if run != before {
            self.execute(
                "UPDATE runs SET data = ?2 WHERE id = ?1",
                (id.as_str(), Json(&run)),
            )?;
        }
        Ok(run)
    }

    /// Moves an active run to `state`. A pause, park or cancel that came first stands.
    pub(crate) fn move_active_run(&self, id: &RunId, state: RunState) -> Result<Run> {
        self.update_run(id, |run| {
            if run.state.is_active() {
                run.state = state;
            }
        })
    }

    /// The config that the run started with, and its plan without the tasks.
    pub(crate) fn run_inputs(&self, id: &RunId) -> Result<(Value, Plan)> {
        let inputs = self.rows(
            "SELECT config, plan FROM run_inputs WHERE run = ?1",
            [id.as_str()],
            |row| {
                Ok((
                    row.get::<_, Json<Value>>(0)?.0,
                    row.get::<_, Json<Plan>>(1)?.0,
                ))
            },
        );
        inputs?
            .pop()
            .ok_or_else(|| EngineError::UnknownRun(id.clone()))
    }

    pub(crate) fn set_run_config(&self, id: &RunId, config: &Value) -> Result<()> {
        self.execute(
            "UPDATE run_inputs SET config = ?2 WHERE run = ?1",
            (id.as_str(), Json(config)),
        )
        .map(drop)
    }

    pub(super) fn set_run_plan(&self, id: &RunId, plan: &Plan) -> Result<()> {
        self.execute(
            "UPDATE run_inputs SET plan = ?2 WHERE run = ?1",
            (id.as_str(), Json(plan)),
        )
        .map(drop)
    }

    pub(crate) fn pass(
        &self,
        run: &RunId,
        tree: &TreeId,
        command: &str,
    ) -> Result<Option<CheckResult>> {
        self.record(
            "SELECT data FROM passes WHERE run = ?1 AND tree = ?2 AND command = ?3",
            (run.as_str(), tree.as_str(), digest(command)),
        )
    }

    pub(crate) fn record_pass(
        &self,
        run: &RunId,
        tree: &TreeId,
        command: &str,
        result: &CheckResult,
    ) -> Result<()> {
        self.execute(
            "REPLACE INTO passes VALUES (?1, ?2, ?3, ?4)",
            (run.as_str(), tree.as_str(), digest(command), Json(result)),
        )
        .map(drop)
    }

    pub(crate) fn forget_passes(&self, run: &RunId) -> Result<()> {
        self.execute("DELETE FROM passes WHERE run = ?1", [run.as_str()])
            .map(drop)
    }

    pub(crate) fn batch(&self, id: &BatchId) -> Result<Batch> {
        self.record("SELECT data FROM batches WHERE id = ?1", [id.as_str()])?
            .ok_or_else(|| EngineError::UnknownBatch(id.clone()))
    }

    pub(crate) fn put_batch(&self, batch: &Batch) -> Result<()> {
        self.execute(
            "REPLACE INTO batches VALUES (?1, ?2)",
            (batch.id.as_str(), Json(batch)),
        )
        .map(drop)
    }
}
