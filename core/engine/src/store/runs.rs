//! Runs, their inputs and their batches.

use cohort_config::Config;
use cohort_model::{Batch, BatchId, Event, Plan, Run, RunId, RunMove, TaskId, digest};
use serde_json::{Value, json};

use super::{About, Json, Page, Tx, Word};
use crate::{
    error::{EngineError, Result},
    ids::new_run_id,
};

/// What a run works from. The configs are snapshots, with their `${VAR}` placeholders.
pub(crate) struct Inputs {
    /// The config that it started with.
    pub(crate) definitions: Value,
    /// The config as last read for it.
    pub(crate) settings: Value,
    /// Its plan without the tasks.
    pub(crate) plan: Plan,
}

impl Tx<'_> {
    /// The id of the run that does not exist yet.
    pub(crate) fn next_run_id(&self) -> Result<RunId> {
        if let Some(Word(id)) = self.value("SELECT id FROM next_run", [])? {
            return Ok(id);
        }
        let id = new_run_id(self.now);
        self.execute("INSERT INTO next_run VALUES (?1)", [id.as_str()])?;
        Ok(id)
    }

    pub(crate) fn insert_run(&self, run: &Run, config: &Config) -> Result<()> {
        let (id, to) = (run.id.as_str(), run.state.clone());
        self.execute("DELETE FROM next_run", [])?;
        self.execute(
            "INSERT INTO runs (id, data) VALUES (?1, ?2)",
            (id, Json(run)),
        )?;
        let inputs = (id, Json(config), Json(Plan::default()));
        self.execute("INSERT INTO run_inputs VALUES (?1, ?2, ?3, ?2)", inputs)?;
        self.log(&About::run(&run.id), &Event::Run { to })
    }

    pub(crate) fn run(&self, id: &RunId) -> Result<Run> {
        self.record("SELECT data FROM runs WHERE id = ?1", [id.as_str()])?
            .ok_or_else(|| EngineError::UnknownRun(id.clone()))
    }

    /// Newest first.
    pub(crate) fn runs(&self, page: Page) -> Result<Vec<Run>> {
        let sql = "SELECT data FROM runs ORDER BY seq DESC LIMIT ?1 OFFSET ?2";
        self.records(sql, (page.limit, page.offset))
    }

    /// The latest manual run, unless that has ended.
    pub(crate) fn open_manual_run(&self) -> Result<Option<Run>> {
        let sql =
            "SELECT data FROM runs WHERE data ->> 'mode' = 'manual' ORDER BY seq DESC LIMIT 1";
        Ok(self
            .record(sql, [])?
            .filter(|run: &Run| !run.state.has_ended()))
    }

    pub(crate) fn latest_run_for_request(&self, request: &str) -> Result<Option<Run>> {
        let sql = "SELECT data FROM runs WHERE data ->> 'request' = ?1 ORDER BY seq DESC LIMIT 1";
        self.record(sql, [request])
    }

    pub(crate) fn latest_run_with_task(&self, task: &TaskId) -> Result<Option<Run>> {
        let sql = "SELECT data FROM runs
                   WHERE EXISTS (SELECT 1 FROM tasks WHERE run = runs.id AND id = ?1)
                   ORDER BY seq DESC LIMIT 1";
        self.record(sql, [task.as_str()])
    }

    pub(crate) fn move_run(&self, id: &RunId, what: RunMove) -> Result<Run> {
        let mut outcome = Ok(());
        let run = self.update_run(id, |run| outcome = run.apply(what))?;
        Ok(outcome.map(|()| run)?)
    }

    /// Applies `change`, and logs the new state if it made one.
    pub(crate) fn update_run(&self, id: &RunId, change: impl FnOnce(&mut Run)) -> Result<Run> {
        let before = self.run(id)?;
        let mut run = before.clone();
        change(&mut run);
        if run.state != before.state {
            run.updated_at = self.now;
            let to = run.state.clone();
            self.log(&About::run(id), &Event::Run { to })?;
        }
        if run != before {
            self.execute(
                "UPDATE runs SET data = ?2 WHERE id = ?1",
                (id.as_str(), Json(&run)),
            )?;
        }
        Ok(run)
    }

    pub(crate) fn inputs(&self, id: &RunId) -> Result<Inputs> {
        let sql = "SELECT config, settings, plan FROM run_inputs WHERE run = ?1";
        let mut rows = self.rows(sql, [id.as_str()], |row| row.try_into())?;
        let (Json(definitions), Json(settings), Json(plan)) = rows
            .pop()
            .ok_or_else(|| EngineError::UnknownRun(id.clone()))?;
        Ok(Inputs {
            definitions,
            settings,
            plan,
        })
    }

    /// Gives a run the caps, gates, backends and limits of `config`, and if it `redefines` the run,
    /// the suites, set-up and reviewers too.
    pub(crate) fn set_config(&self, id: &RunId, config: &Config, redefines: bool) -> Result<Run> {
        let (old, new) = (self.inputs(id)?, config.snapshot());
        let (redefines, is_new) = (redefines && old.definitions != new, old.settings != new);
        if redefines {
            self.forget_passes(id)?;
        }
        if redefines || is_new {
            let sql =
                "UPDATE run_inputs SET settings = ?2, config = iif(?3, ?2, config) WHERE run = ?1";
            self.execute(sql, (id.as_str(), Json(&new), redefines))?;
        }
        self.update_run(id, |run| {
            run.caps = config.orchestrator.budget.clone();
            run.gates = config.orchestrator.human_gates.clone();
            run.config_version += u32::from(redefines || is_new);
            if redefines {
                run.baselined_plan = None;
            }
            // The plan was shown with other commands and agents, so it is shown again.
            if redefines && std::mem::take(&mut run.passed_preflight) && run.is_revisable() {
                run.plan_id = Some(next_plan_id(run, &new));
            }
        })
    }

    /// Adds a validated plan to a run. Any approval of the run's plan so far no longer covers it.
    pub(crate) fn add_plan(&self, id: &RunId, plan: &Plan) -> Result<Run> {
        self.extend_board(id, plan)?;
        self.update_run(id, |run| {
            let objective = plan.objective.as_deref();
            let objective = objective.map(|it| cohort_model::text::head(it, 2_000));
            run.objective = run.objective.take().or(objective);
            if !plan.tasks.is_empty() {
                run.plan_id = Some(next_plan_id(run, plan));
            }
        })
    }

    pub(crate) fn set_plan(&self, id: &RunId, plan: &Plan) -> Result<()> {
        self.execute(
            "UPDATE run_inputs SET plan = ?2 WHERE run = ?1",
            (id.as_str(), Json(plan)),
        )
    }

    pub(crate) fn batch(&self, id: &BatchId) -> Result<Option<Batch>> {
        self.record("SELECT data FROM batches WHERE id = ?1", [id.as_str()])
    }

    pub(crate) fn put_batch(&self, batch: &Batch) -> Result<()> {
        self.execute(
            "REPLACE INTO batches VALUES (?1, ?2)",
            (batch.id.as_str(), Json(batch)),
        )
    }
}

pub(super) fn next_plan_id(run: &Run, change: &impl serde::Serialize) -> String {
    digest(json!([&run.id, &run.plan_id, change]).to_string())[..8].to_owned()
}
