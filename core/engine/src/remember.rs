//! What runs leave in project memory for the runs after them.

use serde_json::{Map, Value, json};

use crate::{
    Approver, Decision, Engine, Page, Plan, Result, RunId, Task, TaskStatus, locks::Guarded, text,
};

/// How many tasks an entry names.
const NAMED: u32 = 20;

impl Engine {
    /// Writes the board, and the plan's contracts over any of the same id.
    pub(crate) fn remember_plan(&self, run: &RunId, plan: &Plan) -> Result<()> {
        if !plan.contracts.is_empty() {
            let _alone = self.0.locks.take_blocking(Guarded::Memory)?;
            let stored = self
                .memory()
                .read("contracts")?
                .map_or(Ok(json!([])), |text| serde_json::from_str(&text));
            // Contracts that a person wrote in another shape are theirs, and are left alone.
            if let Ok(Value::Array(mut contracts)) = stored {
                contracts.retain(|old| {
                    plan.contracts
                        .iter()
                        .all(|new| old["id"] != new.id.as_str())
                });
                contracts.extend(plan.contracts.iter().map(|contract| json!(contract)));
                self.memory()
                    .write("contracts", &Value::Array(contracts).to_string())?;
            }
        }
        self.remember_board(run)
    }

    pub(crate) fn remember_board(&self, id: &RunId) -> Result<()> {
        let Some(plan_id) = self.run(Some(id))?.plan_id else {
            return Ok(());
        };
        // Or of two processes, the one with the older board could be the last to write.
        let _alone = self.0.locks.take_blocking(Guarded::Memory)?;
        let entry = |task: &Task| {
            json!({
                "id": task.card.id,
                "dependsOn": task.card.depends_on,
                "fileOwnership": task.card.file_ownership,
                "status": task.status,
            })
        };
        let tasks: Vec<_> = self.tasks(id, None, Page::ALL)?.iter().map(entry).collect();
        let board = json!({ "planId": plan_id, "tasks": tasks });
        Ok(self.memory().write("task-graph", &board.to_string())?)
    }

    pub(crate) fn remember_outcome(&self, id: &RunId) -> Result<()> {
        let (run, counts, done, failed) = self.store()?.read(|tx| {
            let with = |status| tx.tasks_with_status(id, status, Page::first(NAMED));
            Ok((
                tx.run(id)?,
                tx.task_counts(id)?,
                with(TaskStatus::Done)?,
                with(TaskStatus::Failed)?,
            ))
        })?;
        self.remember(
            "decision-log",
            json!({
                "type": "run",
                "runId": id,
                "objective": run.objective.as_deref().map(|objective| text::head(objective, 500)),
                "outcome": run.state.name(),
                "landed": run.has_landed(),
                "tasksDone": counts.done,
                "tasksTotal": counts.total,
                "done": done.iter().map(|task| task.card.subject()).collect::<Vec<_>>(),
            }),
        )?;
        for task in failed {
            let reason = text::head(task.reason.as_deref().unwrap_or_default(), 500);
            let entry = json!({
                "type": "failed-task",
                "runId": id,
                "taskId": task.card.id,
                "title": task.card.subject(),
                "reason": reason,
            });
            self.remember("known-bugs", entry)?;
        }
        self.remember_board(id)
    }

    pub(crate) fn remember_approval(
        &self,
        run: &RunId,
        decision: &Decision,
        by: Approver,
    ) -> Result<()> {
        let Some(task) = &decision.task_id else {
            return Ok(());
        };
        let entry = json!({
            "type": "judges-change-approved",
            "runId": run,
            "taskId": task,
            "commit": decision.subject,
            "by": by,
        });
        self.remember("decision-log", entry)
    }

    pub(crate) fn remember_replan(&self, replan: &crate::Event) -> Result<()> {
        self.remember("decision-log", json!(replan))
    }

    fn remember(&self, section: &str, entry: Value) -> Result<()> {
        let entry = if let Value::Object(entry) = entry {
            entry
        } else {
            Map::new()
        };
        Ok(self.memory().append(section, entry)?)
    }
}
