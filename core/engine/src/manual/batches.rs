//! Handing out tasks a batch at a time, and integrating a batch.

use std::ops::ControlFlow;

use cohort_checks::SuiteResult;
use cohort_git::CommitId;
use cohort_worker::{StateName, TaskId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    BatchId, Budget, CheckPhase, Engine, EngineError, Refusal, Result, RunId, Task, TaskStatus,
    Tier, Worker, claims::Claims, context::Context, gate::Trial, ids::random_id, store::Tx,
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
    was_refused: bool,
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

/// The outcome of integrating a batch.
#[derive(Debug, Clone)]
pub struct Integration {
    /// The run's integration branch.
    pub branch: String,
    /// What became of each verified task that was not done before.
    pub merges: Vec<TaskMerge>,
    /// The tasks with no verified worker. A later call picks them up.
    pub not_verified: Vec<TaskId>,
    /// The regression suite on the new tip, or the failure that kept a task out.
    pub regression: Option<SuiteResult>,
    /// Whether every task of the batch is now done.
    pub all_merged: bool,
}

/// What became of one task in an integration.
#[derive(Debug, Clone)]
pub struct TaskMerge {
    /// Its worker.
    pub worker: Worker,
    /// The outcome.
    pub outcome: MergeOutcome,
}

/// A task's commit on the integration branch, or why it has none.
pub type MergeOutcome = Result<CommitId, Refusal>;

impl Engine {
    /// Assigns up to `limit` tasks that are ready and whose files are free, in the order of their ids.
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
            let status = match () {
                () if members
                    .iter()
                    .all(|(task, _)| task.status == TaskStatus::Done) =>
                {
                    BatchStatus::Integrated
                }
                () if members
                    .iter()
                    .any(|(_, worker)| worker.as_ref().is_some_and(Worker::is_queued)) =>
                {
                    BatchStatus::Integrating
                }
                () if batch.was_refused => BatchStatus::Failed,
                () => BatchStatus::Selected,
            };
            Ok((batch, status, members))
        })
    }

    /// Sends a batch's verified workers through the merge queue, which also runs `regression_suite`
    /// (by default `checks.usage.regression`; `""` for none). It lands nothing.
    pub async fn integrate_batch(
        &self,
        id: &BatchId,
        regression_suite: Option<&str>,
    ) -> Result<Integration> {
        self.require_outside_workspace()?;
        let (batch, _, found) = self.batch(id)?;
        let context = self.context(&batch.run).await?;
        let suite = Some(regression_suite.unwrap_or(&context.rules.usage().regression))
            .filter(|name| !name.is_empty());
        if let Some(name) = suite
            && context.rules.suite(name)?.is_empty()
            // In a project with no suite, the commands that verified the workers stand in for this one.
            && name != context.rules.usage().regression
        {
            return Err(EngineError::NotNow(format!(
                "the suite {name} has no checks, so nothing can pass it. Add some under checks.suites in .cohort/config/orchestrator.yaml, or leave regressionSuite out"
            )));
        }

        let (mut submitted, mut not_verified) = (Vec::new(), Vec::new());
        for (task, worker) in found
            .into_iter()
            .filter(|(task, _)| task.status != TaskStatus::Done)
        {
            let Some(worker) = worker.filter(|worker| worker.state.name() == StateName::Verified)
            else {
                not_verified.push(task.card.id);
                continue;
            };
            let (_, worker, _lock) = self.take_worker(&worker.id, "merge").await?;
            match context.submit(&worker, suite).await? {
                Err(Refusal::Unverified) => not_verified.push(task.card.id),
                outcome => submitted.push((worker, outcome)),
            }
        }
        let mut merges = Vec::new();
        for (worker, outcome) in submitted {
            let outcome = match outcome {
                Ok(()) => context.await_queue(&worker.id).await?,
                Err(refusal) => Err(refusal),
            };
            merges.push(TaskMerge {
                worker: context.worker(&worker.id)?,
                outcome,
            });
        }
        let all_merged =
            not_verified.is_empty() && merges.iter().all(|merge| merge.outcome.is_ok());
        let now = context.store.read(|tx| members(tx, &batch))?;
        let workers = now.iter().filter_map(|(_, worker)| worker.as_ref());
        let merged = workers.filter(|worker| worker.state.name() == StateName::Merged);
        context.settle(&merged.collect::<Vec<_>>()).await?;
        context.record_integration(batch, &merges, all_merged)?;
        self.remember_board(&context.id)?;
        let regression = context.regression_result(suite, &merges).await?;
        Ok(Integration {
            branch: context.run()?.integration_branch(),
            merges,
            not_verified,
            regression,
            all_merged,
        })
    }
}

/// A task of a batch, and its newest worker.
pub type Member = (Task, Option<Worker>);

impl Context {
    fn record_integration(
        &self,
        batch: Batch,
        merges: &[TaskMerge],
        all_merged: bool,
    ) -> Result<()> {
        let was_refused =
            !all_merged && (merges.is_empty() || merges.iter().any(|merge| merge.outcome.is_err()));
        self.store.write(|tx| {
            for TaskMerge { worker, outcome } in merges {
                let mut task = tx.task(&self.id, &worker.task)?;
                // Another caller may have started the task again, or merged it, since the refusal.
                if let Err(refusal) = outcome
                    && refusal.comes_from_merging()
                    && task.worker.as_ref() == Some(&worker.id)
                    && task.status != TaskStatus::Done
                {
                    tx.set_status(
                        &self.id,
                        &mut task,
                        TaskStatus::Failed,
                        Some(refusal.to_string()),
                    )?;
                }
            }
            tx.put_batch(&Batch {
                was_refused,
                ..batch
            })
        })
    }

    async fn regression_result(
        &self,
        suite: Option<&str>,
        merges: &[TaskMerge],
    ) -> Result<Option<SuiteResult>> {
        for merge in merges {
            if let Err(Refusal::IntegrationChecks(failure)) = &merge.outcome {
                return Ok(Some(failure.clone()));
            }
        }
        let Some(suite_name) = suite.filter(|_| merges.iter().any(|merge| merge.outcome.is_ok()))
        else {
            return Ok(None);
        };
        let run = self.run()?;
        let checks = self.rules.for_manual_merge(&run, None, suite);
        // The queue has just seen these pass on this tree, so they are looked up and not run again.
        let trial = Trial {
            about: self.about(),
            phase: CheckPhase::Regression,
            suite_name,
            commit: &run.tip,
            built_on: &run.tip.tree,
            checks: &checks,
        };
        Ok(Some(self.judge(trial).await?).filter(|result| !result.checks.is_empty()))
    }
}

fn members(tx: &Tx, batch: &Batch) -> Result<Vec<Member>> {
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
            "handed out in batch {batch} before a restart, and never started. Call spawn_worker with its taskId"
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
