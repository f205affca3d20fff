//! Handing out tasks a batch at a time.

use std::ops::ControlFlow;

use cohort_model::{
    Batch, BatchId, Budget, Obstacle, RunId, Task, TaskId, TaskState, TaskStatus, Tier, Worker,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::Manual;
use crate::{
    error::{EngineError, Result},
    ids::new_id,
    store::Tx,
};

/// How many tasks that were passed over are named.
const EXPLAINED: usize = 50;

/// Where a batch stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BatchStatus {
    /// Handed out.
    Selected,
    /// Some of it is in the merge queue.
    Integrating,
    /// All of it is done.
    Integrated,
    /// Its last integration refused some of it, or found nothing verified.
    Failed,
}

/// The answer to a request for a batch.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// The batch, if any task could be handed out.
    pub batch: Option<BatchId>,
    /// Its tasks, now assigned.
    pub tasks: Vec<Task>,
    /// The first 50 tasks that were passed over, each with the reason.
    pub blocked: Vec<(TaskId, String)>,
    /// The budget, if its hard cap is why nothing was handed out.
    pub exhausted: Option<Budget>,
}

/// A task of a batch, and its newest worker.
pub type Member = (Task, Option<Worker>);

impl Manual<'_> {
    /// Assigns up to `limit` tasks that are ready and whose files are free, in the order of their
    /// ids.
    pub fn next_batch(self, limit: Option<usize>) -> Result<Selection> {
        let Some(run) = self.open_run()?.map(|run| run.id) else {
            return Ok(Selection::default());
        };
        self.refresh(&run)?;
        let limit = limit.unwrap_or(self.0.settings().config.orchestrator.worker.max_concurrent);
        self.0.store()?.write(|tx| {
            let exhausted = Some(tx.budget(&run)?).filter(|budget| budget.tier == Tier::Hard);
            let mut selection = Selection {
                exhausted,
                ..Selection::default()
            };
            if exhausted.is_some() {
                return Ok(selection);
            }
            if !self.0.locks.is_attended(&run)? {
                // Their caller may outlive its server and still spawn them.
                let unstarted = tx
                    .live_tasks(&run)?
                    .into_iter()
                    .filter(|it| it.worker.is_none());
                selection
                    .blocked
                    .extend(unstarted.take(EXPLAINED).filter_map(|task| {
                        let reason = format!(
                            "handed out in batch {} before a restart, and never started. Call \
                             spawn_worker with its taskId",
                            task.batch?
                        );
                        Some((task.card.id, reason))
                    }));
            }
            select(tx, &run, limit, &mut selection)?;
            if !selection.tasks.is_empty() {
                let id = new_id(|id| Ok(tx.batch(&id)?.is_none().then_some(id)))?;
                for task in &mut selection.tasks {
                    (task.batch, task.worker) = (Some(id.clone()), None);
                    tx.move_task(&run, task, TaskState::Assigned)?;
                }
                let tasks = selection
                    .tasks
                    .iter()
                    .map(|it| it.card.id.clone())
                    .collect();
                self.0.locks.attend(&run)?;
                selection.batch = Some(id.clone());
                tx.put_batch(&Batch {
                    id,
                    run,
                    tasks,
                    was_refused: false,
                })?;
            }
            Ok(selection)
        })
    }

    /// A batch, where it stands, and each of its tasks with its newest worker.
    pub fn batch(self, id: &BatchId) -> Result<(Batch, BatchStatus, Vec<Member>)> {
        let unknown = || EngineError::UnknownBatch(id.clone());
        self.0.recovered_store()?.ok_or_else(unknown)?.read(|tx| {
            let batch = tx.batch(id)?.ok_or_else(unknown)?;
            let member = |id| {
                let task = tx.task(&batch.run, id)?;
                let worker = task.worker.as_ref().map(|id| tx.worker(id)).transpose()?;
                Ok((task, worker))
            };
            let members: Vec<Member> = batch.tasks.iter().map(member).collect::<Result<_>>()?;
            let mut workers = members.iter().flat_map(|(_, worker)| worker);
            let status = match () {
                () if members
                    .iter()
                    .all(|(it, _)| it.status() == TaskStatus::Done) =>
                {
                    BatchStatus::Integrated
                }
                () if workers.any(|worker| worker.attempt.is_queued()) => BatchStatus::Integrating,
                () if batch.was_refused => BatchStatus::Failed,
                () => BatchStatus::Selected,
            };
            Ok((batch, status, members))
        })
    }
}

fn select(tx: &Tx, run: &RunId, limit: usize, selection: &mut Selection) -> Result<()> {
    let mut claims = tx.claims(run)?;
    tx.visit_waiting_tasks(run, |task| {
        let is_full = selection.tasks.len() >= limit;
        let reason = match claims.check(&task, &tx.unmet_dependencies(run, &task)?) {
            Ok(()) | Err(Obstacle::Rival(_)) if is_full => "concurrency cap".to_owned(),
            Err(obstacle) => obstacle.to_string(),
            Ok(()) => {
                claims.add(task.card.id.clone(), &task.card.file_ownership, false);
                selection.tasks.push(task);
                return Ok(ControlFlow::Continue(()));
            }
        };
        if selection.blocked.len() < EXPLAINED {
            selection.blocked.push((task.card.id, reason));
        } else if is_full {
            return Ok(ControlFlow::Break(()));
        }
        Ok(ControlFlow::Continue(()))
    })
}
