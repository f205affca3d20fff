//! Integrating a batch.

use cohort_checks::SuiteResult;
use cohort_git::CommitId;
use cohort_worker::{StateName, TaskId};

use super::batches::{Batch, members};
use crate::{
    BatchId, CheckPhase, Engine, EngineError, Refusal, Result, TaskStatus, Worker,
    context::Context, gate::Trial,
};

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
            // In a project with no suite, the commands that verified the workers stand in for this
            // one.
            && name != context.rules.usage().regression
        {
            return Err(EngineError::NotNow(format!(
                "the suite {name} has no checks, so nothing can pass it. Add some under \
                 checks.suites in .cohort/config/orchestrator.yaml, or leave regressionSuite out"
            )));
        }

        let (mut verified, mut not_verified, mut locks) = (Vec::new(), Vec::new(), Vec::new());
        for (task, worker) in found
            .into_iter()
            .filter(|(task, _)| task.status != TaskStatus::Done)
        {
            let Some(worker) = worker.filter(|worker| worker.state.name() == StateName::Verified)
            else {
                not_verified.push(task.card.id);
                continue;
            };
            let (_, worker, lock) = self.take_worker(&worker.id, "merge").await?;
            verified.push(worker);
            locks.push(lock);
        }
        let submitted = context.submit(&verified, suite).await?;
        drop(locks);
        let mut merges = Vec::new();
        for (worker, outcome) in verified.into_iter().zip(submitted) {
            let outcome = match outcome {
                Ok(()) => context.await_queue(&worker.id).await?,
                Err(Refusal::Unverified) => {
                    not_verified.push(worker.task);
                    continue;
                }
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
