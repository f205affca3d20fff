//! Handing out tasks a batch at a time.

use std::ops::ControlFlow;

use cohort_worker::TaskId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    BatchId, Budget, Engine, Result, RunId, Task, TaskStatus, Tier, Worker, claims::Claims,
    ids::random_id, store::Tx,
};

/// How many tasks that were passed over are named.
const EXPLAINED: usize = 50;

/// Tasks that were handed out together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    /// Its id.
    pub id: BatchId,
    /// Its run.
    pub run: RunId,
    /// Its tasks.
    pub tasks: Vec<TaskId>,
    /// Whether an integration has refused some of it.
    pub(super) was_refused: bool,
}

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

impl Engine {
    /// Assigns up to `limit` tasks that are ready and whose files are free, in the order of their
    /// ids.
    pub fn next_batch(&self, limit: Option<usize>) -> Result<Selection> {
        self.recover()?;
        let config = self.config();
        let limit = limit.unwrap_or(config.orchestrator.worker.max_concurrent);
        let Some(store) = self.existing_store()? else {
            return Ok(Selection::default());
        };
        store.write(|tx| {
            let Some(run) = tx.latest_manual_run()?.map(|run| run.id) else {
                return Ok(Selection::default());
            };
            let budget = Budget::of(tx, &run, &config)?;
            if budget.tier == Tier::Hard {
                return Ok(Selection {
                    exhausted: Some(budget),
                    ..Selection::default()
                });
            }
            let mut selection = select(tx, &run, limit)?;
            if !self.0.locks.is_attended(&run)? {
                selection.blocked.splice(..0, left_unstarted(tx, &run)?);
                selection.blocked.truncate(EXPLAINED);
            }
            if !selection.tasks.is_empty() {
                let tasks = selection
                    .tasks
                    .iter()
                    .map(|task| task.card.id.clone())
                    .collect();
                let batch = Batch {
                    id: random_id(),
                    run: run.clone(),
                    tasks,
                    was_refused: false,
                };
                for task in &mut selection.tasks {
                    (task.batch, task.worker) = (Some(batch.id.clone()), None);
                    tx.set_status(&run, task, TaskStatus::Assigned, None)?;
                }
                tx.put_batch(&batch)?;
                self.0.locks.attend(&run)?;
                selection.batch = Some(batch.id);
            }
            Ok(selection)
        })
    }

    /// A batch, where it stands, and each of its tasks with its newest worker.
    pub fn batch(&self, id: &BatchId) -> Result<(Batch, BatchStatus, Vec<Member>)> {
        self.recover()?;
        self.store()?.read(|tx| {
            let batch = tx.batch(id)?;
            let members = members(tx, &batch)?;
            let is_done = |(task, _): &Member| task.status == TaskStatus::Done;
            let is_queued = |(_, worker): &Member| worker.as_ref().is_some_and(Worker::is_queued);
            let status = if members.iter().all(is_done) {
                BatchStatus::Integrated
            } else if members.iter().any(is_queued) {
                BatchStatus::Integrating
            } else if batch.was_refused {
                BatchStatus::Failed
            } else {
                BatchStatus::Selected
            };
            Ok((batch, status, members))
        })
    }
}

/// A task of a batch, and its newest worker.
pub type Member = (Task, Option<Worker>);

pub(super) fn members(tx: &Tx, batch: &Batch) -> Result<Vec<Member>> {
    let member = |id| {
        let task = tx.task(&batch.run, id)?;
        let worker = task.worker.as_ref().map(|id| tx.worker(id)).transpose()?;
        Ok((task, worker))
    };
    batch.tasks.iter().map(member).collect()
}

/// Cards that were handed out and never spawned. Their caller may outlive its server and still
/// spawn them, so they are named and not handed out again.
fn left_unstarted(tx: &Tx, run: &RunId) -> Result<Vec<(TaskId, String)>> {
    let unstarted = |task: Task| {
        let batch = task.batch.filter(|_| task.worker.is_none())?;
        let reason = format!(
            "handed out in batch {batch} before a restart, and never started. Call spawn_worker \
             with its taskId"
        );
        Some((task.card.id, reason))
    };
    Ok(tx
        .live_tasks(run)?
        .into_iter()
        .filter_map(unstarted)
        .collect())
}

fn select(tx: &Tx, run: &RunId, limit: usize) -> Result<Selection> {
    let (mut selection, mut claims) = (Selection::default(), Claims::of(tx, run)?);
    tx.visit_waiting_tasks(run, |task| {
        let unmet: Vec<_> = tx
            .unmet_dependencies(run, &task)?
            .iter()
            .take(20)
            .map(ToString::to_string)
            .collect();
        let is_full = selection.tasks.len() >= limit;
        let reason = match claims.rival(&task.card.id, &task.card.file_ownership) {
            _ if !unmet.is_empty() => format!("waiting on deps: {}", unmet.join(",")),
            _ if is_full => "concurrency cap".to_owned(),
            Some(rival) => format!("file-ownership conflict with {rival}"),
            None => {
                claims.add(task.card.id.clone(), &task.card.file_ownership);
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
    })?;
    Ok(selection)
}
