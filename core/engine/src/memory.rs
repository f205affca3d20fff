//! What a run leaves in project memory for the runs after it.

use std::sync::Arc;

use cohort_memory::Memory;
use cohort_model::{Approver, Decision, Event, Plan, TaskStatus, text::head};
use serde_json::{Value, json};

use crate::{
    error::Result,
    journal::Journal,
    locks::{Guarded, Locks},
    store::Page,
    system::blocking,
};

/// How many tasks an entry names.
const NAMED: u32 = 20;

#[derive(Clone)]
pub(crate) struct MemoryWriter {
    pub(crate) journal: Journal,
    pub(crate) memory: Arc<Memory>,
    pub(crate) locks: Arc<Locks>,
}

impl MemoryWriter {
    /// Writes the board, and the plan's contracts over any of the same id.
    pub(crate) fn plan(&self, plan: &Plan) -> Result<()> {
        if !plan.contracts.is_empty() {
            let _alone = self.locks.take_blocking(Guarded::Memory)?;
            let stored = blocking(|| self.memory.read("contracts"))?;
            // Contracts that a person wrote in another shape are theirs, and are left alone.
            if let Ok(mut all) =
                serde_json::from_str::<Vec<Value>>(stored.as_deref().unwrap_or("[]"))
            {
                all.retain(|old| {
                    plan.contracts
                        .iter()
                        .all(|new| old["id"] != new.id.as_str())
                });
                all.extend(plan.contracts.iter().map(|contract| json!(contract)));
                blocking(|| self.memory.write("contracts", &json!(all).to_string()))?;
            }
        }
        self.board()
    }

    pub(crate) fn board(&self) -> Result<()> {
        let Some(plan_id) = self.journal.run()?.plan_id else {
            return Ok(());
        };
        // The lock keeps a process with an older board from being the last to write.
        let _alone = self.locks.take_blocking(Guarded::Memory)?;
        let tasks = self.journal.store.read(|tx| tx.board(self.journal.id()))?;
        let tasks = Vec::from_iter(tasks.iter().map(|task| {
            json!({
                "id": task.card.id,
                "dependsOn": task.card.depends_on,
                "fileOwnership": task.card.file_ownership,
                "status": task.status(),
            })
        }));
        let board = json!({"planId": plan_id, "tasks": tasks}).to_string();
        Ok(blocking(|| self.memory.write("task-graph", &board))?)
    }

    pub(crate) fn outcome(&self) -> Result<()> {
        let (run, id) = (self.journal.run()?, self.journal.id());
        let (counts, done, failed) = self.journal.store.read(|tx| {
            let with = |status| tx.tasks_with_status(id, status, Page::first(NAMED));
            Ok((
                tx.task_counts(id)?,
                with(TaskStatus::Done)?,
                with(TaskStatus::Failed)?,
            ))
        })?;
        let entry = json!({
            "type": "run",
            "runId": id,
            "objective": run.objective.as_deref().map(|objective| head(objective, 500)),
            "outcome": run.state.name(),
            "landed": run.has_landed(),
            "tasksDone": counts.done,
            "tasksTotal": counts.total,
            "done": Vec::from_iter(done.iter().map(|task| task.card.subject())),
        });
        self.append("decision-log", entry)?;
        for task in failed {
            let entry = json!({
                "type": "failed-task",
                "runId": id,
                "taskId": task.card.id,
                "title": task.card.subject(),
                "reason": head(task.reason().unwrap_or_default(), 500),
            });
            self.append("known-bugs", entry)?;
        }
        self.board()
    }

    pub(crate) fn sign_off(&self, decision: &Decision, by: Approver) -> Result<()> {
        let entry = json!({
            "type": "judges-change-approved",
            "runId": self.journal.id(),
            "taskId": decision.task_id,
            "commit": decision.subject,
            "by": by,
        });
        self.append("decision-log", entry)
    }

    pub(crate) fn replan(&self, replan: &Event) -> Result<()> {
        self.append("decision-log", json!(replan))
    }

    fn append(&self, section: &str, entry: Value) -> Result<()> {
        let entry = entry.as_object().cloned().unwrap_or_default();
        Ok(blocking(|| self.memory.append(section, entry))?)
    }
}
