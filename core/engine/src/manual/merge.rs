//! Taking workers through the merge queue on request, one or a batch, or discarding one.

use cohort_checks::SuiteResult;
use cohort_git::GitError;
use cohort_model::{
    AttemptState, Batch, BatchId, CommitId, Move, QueuePlace, Refusal, TaskId, TaskState,
    TaskStatus, Worker, WorkerId,
};
use cohort_worker::StateName;
use futures::future::join_all;

use super::{Manual, require_approved_suites};
use crate::{
    delivery::head_of,
    error::{EngineError, Result, not_now},
    locks::WorkerLock,
    project::RunParts,
};

/// The outcome of a request to merge.
#[derive(Debug, Clone, PartialEq)]
pub enum Finalized {
    /// The target branch has the work, as of this commit.
    Merged(CommitId),
    /// These files conflict with integrated work or with the target branch. The worker stays as it
    /// was.
    Conflict(Vec<String>),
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
    /// The worker afterwards.
    pub worker: Worker,
    /// Whether its commit was merged.
    pub outcome: MergeOutcome,
}

/// A task's commit on the integration branch, or why it has none.
pub type MergeOutcome = Result<CommitId, Refusal>;

impl Manual<'_> {
    /// Sends a verified worker through the merge queue, then lands the integration branch on
    /// `target`, which by default is the run's base branch.
    ///
    /// If the landing needs approval the work stays integrated, and the approval lands it.
    pub async fn merge_worker(self, id: &WorkerId, target: Option<&str>) -> Result<Finalized> {
        let (worker, lock) = self.take(id, "merge").await?;
        let parts = self.parts(&worker.run).await?;
        let (run, repo) = (parts.journal.run()?, &parts.repo);
        let (lands, branch) = (
            target != Some(&run.integration_branch()),
            target.or(run.base_branch.as_deref()),
        );
        let head = head_of(repo, branch).await?.filter(|_| lands);
        if let Some(name) = target.filter(|_| lands && head.is_none()) {
            let cause = format!(
                "targetBranch {name} is not a branch. Leave it out to merge into the run's base"
            );
            return Err(not_now(cause, None));
        }
        // Work that only the landing refused would stay integrated, and sink every later landing.
        // So it first meets the landing's branch and the landing's suite.
        if let Some(head) = head.filter(|head| ![&run.base, &run.tip].contains(&head))
            && let worker = parts.executor.save(id).await?
            && worker.state() == StateName::Verified
            && let conflicts = repo
                .merge(&head.id, &worker.attempt.head().id)
                .await?
                .conflicts
            && !conflicts.is_empty()
        {
            return Ok(Finalized::Conflict(conflicts));
        }
        let regression = Some(&*parts.rules.usage().regression).filter(|name| !name.is_empty());
        let merged = match merge(&parts, vec![lock], regression, lands)
            .await?
            .remove(0)
            .outcome
        {
            Ok(commit) if lands => commit,
            Ok(commit) => return Ok(Finalized::Merged(commit)),
            Err(Refusal::Conflict(files)) => return Ok(Finalized::Conflict(files)),
            Err(refusal) => return Err(refusal.into()),
        };
        let now = parts.journal.update_run(|run| {
            let before = run.landing_name().to_owned();
            run.landing_branch = target
                .filter(|_| run.has_unlanded_work())
                .map(str::to_owned);
            // An approval was for the branch that was shown with it.
            run.approved_landing
                .take_if(|_| before != branch.unwrap_or("HEAD"));
        })?;
        let landed = match now.has_unlanded_work() {
            true => Some(parts.delivery.land(now.steered).await?),
            false => now.landed,
        };
        // Work lands once, so a request that names a second branch must not be told that it is there.
        match head_of(repo, branch).await? {
            Some(head) if repo.is_ancestor(&merged, &head.id).await? => {
                Ok(Finalized::Merged(landed.map_or(merged, |it| it.commit)))
            }
            _ => Err(not_now(
                format!(
                    "this work has already landed, and {} does not have it. Take it over with \
                 `git cherry-pick {}`",
                    branch.unwrap_or("HEAD"),
                    merged.short()
                ),
                None,
            )),
        }
    }

    /// Sends a batch's verified workers through the merge queue, which also runs `regression_suite`
    /// (by default `checks.usage.regression`; `""` for none). It lands nothing.
    pub async fn integrate_batch(
        self,
        id: &BatchId,
        regression_suite: Option<&str>,
    ) -> Result<Integration> {
        self.0.require_outside_workspace()?;
        let (batch, _, members) = self.batch(id)?;
        let parts = self.parts(&batch.run).await?;
        let usual = &*parts.rules.usage().regression;
        let suite = Some(regression_suite.unwrap_or(usual)).filter(|name| !name.is_empty());
        // In a project with no suite, the commands that verified the workers stand in for the usual.
        if let Some(name) = suite
            && parts
                .rules
                .suite(name)
                .map_err(EngineError::Invalid)?
                .is_empty()
            && name != usual
        {
            return Err(not_now(
                format!(
                    "the suite {name} has no checks, so nothing can pass it. Add some under \
                 checks.suites in .cohort/config/orchestrator.yaml, or leave regressionSuite out"
                ),
                None,
            ));
        }
        let (mut locks, mut not_verified) = (Vec::new(), Vec::new());
        for (task, worker) in members {
            match worker.map(|worker| (worker.state(), worker)) {
                Some((StateName::Verified, worker)) => {
                    locks.push(self.take(&worker.id, "merge").await?.1)
                }
                // Whoever merged it may have died before freeing its workspace.
                Some((StateName::Merged, worker)) => parts.executor.release(&worker)?,
                _ if task.status() == TaskStatus::Done => {}
                _ => not_verified.push(task.card.id),
            }
        }
        let mut merges = merge(&parts, locks, suite, false).await?;
        let edited = merges.extract_if(.., |merge| merge.outcome == Err(Refusal::Unverified));
        not_verified.extend(edited.map(|merge| merge.worker.task));
        let refusals = Vec::from_iter(
            merges
                .iter()
                .filter_map(|it| Some((&it.worker, it.outcome.as_ref().err()?))),
        );
        let all_merged = not_verified.is_empty() && refusals.is_empty();
        let run = parts.journal.store.write(|tx| {
            for (worker, refusal) in refusals.iter().filter(|(_, it)| it.comes_from_merging()) {
                let mut task = tx.task(&worker.run, &worker.task)?;
                // Another caller may have started the task again, or merged it, since the refusal.
                if task.worker.as_ref() == Some(&worker.id) && task.status() != TaskStatus::Done {
                    tx.move_task(
                        &worker.run,
                        &mut task,
                        TaskState::Failed(refusal.to_string()),
                    )?;
                }
            }
            let was_refused = !all_merged && (merges.is_empty() || !refusals.is_empty());
            tx.put_batch(&Batch {
                was_refused,
                ..batch
            })?;
            tx.run(parts.journal.id())
        })?;
        if !refusals.is_empty() {
            parts.memory.board()?;
        }
        let failure = refusals.iter().find_map(|(_, refusal)| match refusal {
            Refusal::IntegrationChecks(failure) => Some(failure.clone()),
            _ => None,
        });
        // The queue has just seen the suite pass on this tree.
        let passed = parts.checker.recall(
            &run.tip.tree,
            &parts.rules.for_manual_merge(&run, None, suite),
        )?;
        let passed = suite
            .map(|name| SuiteResult::new(name.to_owned(), passed.into_iter().flatten().collect()));
        let regression = failure.or(passed.filter(|it| it.passed && refusals.len() < merges.len()));
        Ok(Integration {
            branch: run.integration_branch(),
            merges,
            not_verified,
            regression,
            all_merged,
        })
    }

    /// Sets a worker's work aside under `refs/cohort/`, frees its workspace and fails its task.
    pub async fn discard_worker(self, id: &WorkerId) -> Result<Worker> {
        let (mut worker, _lock) = self.take(id, "discard").await?;
        let parts = self.0.parts(&worker.run).await?;
        match parts.executor.save(id).await {
            // The work is kept, and only its merging is ruled out.
            Ok(_) | Err(EngineError::Git(GitError::SubmoduleEdited { .. })) => {}
            Err(error) => return Err(error),
        }
        if worker.state() != StateName::Discarded {
            worker = parts.journal.apply(id, Move::Discard)?;
        }
        parts.executor.release(&worker)?;
        parts.memory.board().map(|()| worker)
    }
}

/// Queues, in order, each worker whose files are still the ones that passed, and works the queue
/// until it has dealt with them.
async fn merge(
    parts: &RunParts,
    locks: Vec<WorkerLock>,
    suite: Option<&str>,
    lands_next: bool,
) -> Result<Vec<TaskMerge>> {
    require_approved_suites(parts)?;
    let (journal, mut merges) = (&parts.journal, Vec::new());
    let saved = join_all(Vec::from_iter(
        locks.iter().map(|lock| parts.executor.save(&lock.id)),
    ))
    .await;
    let workers: Vec<Worker> = saved.into_iter().collect::<Result<_>>()?;
    workers
        .iter()
        .try_for_each(|it| parts.gate.verdicts.import(&it.task).map(drop))?;
    let submitted: Vec<_> = journal.store.write(|tx| {
        let submit = |worker: &Worker| match tx.worker(&worker.id)?.state() {
            // Another caller had queued it before.
            StateName::Merged => Ok(Ok(())),
            _ => parts.queue.submit(tx, &worker.id, suite),
        };
        workers.iter().map(submit).collect()
    })?;
    drop(locks);
    for (mut worker, submitted) in workers.into_iter().zip(submitted) {
        while {
            worker = journal.worker(&worker.id)?;
            submitted.is_ok() && worker.attempt.is_queued()
        } {
            parts.queue.round(lands_next).await?;
        }
        let outcome = submitted.and_then(|()| match &worker.attempt.state {
            AttemptState::Merged(commit) => Ok(commit.clone()),
            AttemptState::Verified(QueuePlace::Refused(refusal)) => Err(refusal.clone()),
            _ => Err(Refusal::Unverified),
        });
        merges.push(TaskMerge { worker, outcome });
    }
    // Whoever recorded a merge may still be at it, or may have died. No caller is told "merged"
    // before the branch has the work.
    let run = journal.run()?;
    if run.tip != run.base && run.branch_at.as_ref() != Some(&run.tip.id) {
        parts
            .queue
            .move_branch(&parts.locks.queue(&run.id).await?)
            .await?;
    }
    let mut merged = merges.iter().filter(|merge| merge.outcome.is_ok());
    merged.try_for_each(|merge| parts.executor.release(&merge.worker))?;
    parts.memory.board().map(|()| merges)
}
