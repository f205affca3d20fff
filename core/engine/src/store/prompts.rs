//! What prompts say of a task's surroundings.

use cohort_checks::SuiteResult;
use cohort_model::{Card, CheckPhase, RunId, TaskId, Worker};
use serde_json::Value;

use super::{Json, Tx};
use crate::error::Result;

impl Tx<'_> {
    /// The cards on the board before and after `task`, up to `each_side` of each, in the plan's order.
    pub(crate) fn neighbours(
        &self,
        run: &RunId,
        task: &TaskId,
        each_side: u32,
    ) -> Result<Vec<Card>> {
        let side = |comparison, order| {
            let sql = format!(
                "SELECT data -> 'card' FROM tasks INDEXED BY tasks_in_order
                 WHERE run = ?1 AND seq {comparison} (SELECT seq FROM tasks WHERE run = ?1 AND id = ?2)
                     AND status NOT IN ('dropped', 'replaced')
                 ORDER BY seq {order} LIMIT ?3"
            );
            self.records(&sql, (run.as_str(), task.as_str(), each_side))
        };
        let before = side("<", "DESC")?.into_iter().rev();
        Ok(before.chain(side(">", "ASC")?).collect())
    }

    /// The contracts that any run's plan has declared.
    pub(crate) fn planned_contracts(&self) -> Result<Vec<Value>> {
        let sql = "SELECT DISTINCT value FROM run_inputs, json_each(\"plan\", '$.contracts')";
        self.records(sql, [])
    }

    /// The last run in which the old tests failed on the code of a worker's task.
    pub(crate) fn old_tests_failure(&self, worker: &Worker) -> Result<Option<SuiteResult>> {
        let sql = "SELECT data -> 'result' FROM events
                   WHERE run = ?1 AND task = ?2 AND NOT chatter AND data -> 'phase' = ?3
                       AND json_array_length(data, '$.result.failed') > 0
                   ORDER BY seq DESC LIMIT 1";
        let phase = Json(CheckPhase::BaseTests);
        self.record(sql, (worker.run.as_str(), worker.task.as_str(), phase))
    }
}
