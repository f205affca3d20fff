//! The merge queue: the only way onto the integration branch.
//!
//! All waiting commits are chained onto the tip and checked in one run of the suite. If that
//! fails, a binary search finds a passing start of the chain. The branch moves there, the next
//! commit is the culprit, and the rest wait for the next round.

use std::sync::Arc;

use cohort_checks::SuiteResult;
use cohort_git::{ChangeKind, GitError, Repo, Signing};
use cohort_model::{
    AttemptState, Bisection, CheckPhase, Checks, Cleared, Commit, CommitId, Event, Evidence, Mode,
    Move, QueuePlace, Refusal, Rules, Run, RunState, Submission, Worker, WorkerId,
};

use crate::{
    checker::{CheckRequest, Checker},
    error::{Result, not_now},
    executor::Executor,
    journal::Journal,
    locks::{Locks, QueueLock},
    store::{About, Tx},
    verdicts::Verdicts,
};

pub(crate) struct Queue {
    pub(crate) journal: Journal,
    pub(crate) rules: Arc<Rules>,
    pub(crate) repo: Repo,
    pub(crate) locks: Arc<Locks>,
    pub(crate) checker: Arc<Checker>,
    pub(crate) executor: Arc<dyn Executor>,
    pub(crate) verdicts: Verdicts,
}

/// A worker's commit, merged onto everything before it in the chain.
struct Link {
    worker: Worker,
    source: Cleared,
    merged: Commit,
    own_checks: Checks,
    is_repaired: bool,
}

impl Queue {
    /// Queues a worker's commit if it may merge.
    pub(crate) fn submit(
        &self,
        tx: &Tx,
        id: &WorkerId,
        further_suite: Option<&str>,
    ) -> Result<Result<(), Refusal>> {
        match tx.submission(id, &self.rules)?.may_merge() {
            Ok(cleared) => {
                let enqueue = Move::Enqueue(cleared, tx.now, further_suite.map(str::to_owned));
                tx.move_attempt(id, enqueue).map(|_| Ok(()))
            }
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    /// Merges or refuses at least one of the waiting workers, if there are any. If the result
    /// `lands_next`, it is checked as the landing would, so that the landing can use that pass.
    pub(crate) async fn round(&self, lands_next: bool) -> Result<()> {
        let (store, id) = (&self.journal.store, self.journal.id());
        let lock = self.locks.queue(id).await?;
        let (waiting, counts) =
            store.read(|tx| Ok((tx.queued_workers(id)?, tx.task_counts(id)?)))?;
        if waiting.is_empty() {
            return Ok(());
        }
        self.journal.require_going(RunState::stops_everything)?;
        let run = self.move_branch(&lock).await?;
        let chain = self.build_chain(&run, waiting).await?;
        let Some(last) = chain.last() else {
            return Ok(());
        };
        // What was built from a deleted file lingers in a warm workspace, and can stand in for it.
        // A repair may have deleted one that only its earlier attempt had.
        let is_repaired = chain.iter().any(|link| link.is_repaired);
        let is_clean = lands_next || is_repaired || counts.done + chain.len() == counts.total || {
            let changes = self.repo.changes(&run.tip.tree, &last.merged.tree).await?;
            changes
                .iter()
                .any(|change| change.kind == ChangeKind::Deleted)
        };
        let (mut search, mut failure) = (Bisection::new(chain.len()), None);
        while let Some(length) = search.next_length() {
            let (suite, may_be_stale) = self.check(&run, &chain[..length], is_clean).await?;
            search.record(length, suite.failed.is_empty());
            failure = (!suite.failed.is_empty())
                .then_some((suite, may_be_stale))
                .or(failure);
        }
        if let (Some(culprit), Some((_, true))) = (search.culprit(), &failure) {
            let confirmation = self.check(&run, &chain[..=culprit], true).await?;
            search.record(culprit + 1, confirmation.0.failed.is_empty());
            failure = Some(confirmation);
        }
        let passing = &chain[..search.passing()];
        passing
            .iter()
            .try_for_each(|link| self.verdicts.import(&link.worker.task).map(drop))?;
        let is_accepted = store.write(|tx| {
            let is_accepted = self.accept(tx, passing)?;
            if let (true, Some(culprit), Some((suite, _))) =
                (is_accepted, search.culprit(), failure)
            {
                bounce(
                    tx,
                    &chain[culprit].worker,
                    Refusal::IntegrationChecks(suite),
                )?;
            }
            Ok(is_accepted)
        })?;
        let mut merged = passing.iter().filter(|_| is_accepted);
        merged.try_for_each(|link| self.executor.release(&link.worker))?;
        self.move_branch(&lock).await.map(drop)
    }

    async fn build_chain(&self, run: &Run, waiting: Vec<WorkerId>) -> Result<Vec<Link>> {
        let (store, mut chain) = (&self.journal.store, Vec::<Link>::new());
        for id in waiting {
            let submission = store.read(|tx| tx.submission(&id, &self.rules))?;
            let (source, Submission { worker, task, .. }) = (submission.may_merge(), submission);
            let source = match source {
                Ok(cleared) => cleared,
                Err(refusal) => {
                    store.write(|tx| bounce(tx, &worker, refusal))?;
                    continue;
                }
            };
            let onto = chain.last().map_or(&run.tip, |link| &link.merged);
            let mut tree = source.commit().tree.clone();
            if *onto != worker.attempt.base.commit {
                let merge = self.repo.merge(&onto.id, &source.commit().id).await?;
                if !merge.conflicts.is_empty() {
                    // What it conflicts with may yet be refused, so only the tip itself decides.
                    if chain.is_empty() {
                        store
                            .write(|tx| bounce(tx, &worker, Refusal::Conflict(merge.conflicts)))?;
                    }
                    continue;
                }
                tree = merge.tree;
            }
            let (subject, task_id) = (task.card.subject(), &worker.task);
            let message = format!(
                "{subject}\n\nCohort-Task: {task_id}\nCohort-Run: {}",
                run.id
            );
            let merged = self
                .repo
                .commit(&tree, &[&onto.id], &message, Signing::AsConfigured)
                .await?;
            let mut own_checks = self.rules.of_card(&task.card);
            if let AttemptState::Verified(QueuePlace::Waiting { further_suite, .. }) =
                &worker.attempt.state
                && worker.mode == Mode::Manual
            {
                let (command, suite) = (worker.verify_command.as_ref(), further_suite.as_deref());
                own_checks = self
                    .rules
                    .for_manual_merge(run, command, suite)
                    .and(own_checks);
            }
            chain.push(Link {
                worker,
                source,
                merged,
                own_checks,
                is_repaired: task.attempts > 1,
            });
        }
        Ok(chain)
    }

    async fn check(
        &self,
        run: &Run,
        chain: &[Link],
        is_clean: bool,
    ) -> Result<(SuiteResult, bool)> {
        let own_checks = chain.iter().map(|link| link.own_checks.clone()).collect();
        let request = CheckRequest {
            about: &match chain {
                [only] => About::task(&run.id, &only.worker.task),
                _ => About::run(&run.id),
            },
            phase: CheckPhase::Integration,
            suite_name: &self.rules.usage().integration,
            commit: chain.last().map_or(&run.tip, |link| &link.merged),
            built_on: &run.tip,
            checks: &self.rules.for_integration(run).and(own_checks),
            is_clean,
        };
        self.checker.check_once(request).await
    }

    /// Records a chain that passed, unless something has happened since that takes a link out.
    ///
    /// The record comes before the branch moves. After a crash in between, the next holder of the
    /// queue moves the branch to the recorded tip, so nothing is merged twice.
    fn accept(&self, tx: &Tx, chain: &[Link]) -> Result<bool> {
        if tx.run(self.journal.id())?.state == RunState::Cancelled {
            return Ok(false);
        }
        for link in chain {
            let now = tx.submission(&link.worker.id, &self.rules)?;
            if !now.worker.attempt.is_queued() || now.may_merge().as_ref() != Ok(&link.source) {
                return Ok(false);
            }
        }
        for Link {
            worker,
            source,
            merged,
            ..
        } in chain
        {
            log_merge(tx, worker, Ok(&merged.id))?;
            tx.move_attempt(&worker.id, Move::Merge(source.clone(), merged.id.clone()))?;
            let evidence = tx.evidence(worker)?;
            tx.update_run(&worker.run, |run| {
                run.tip = merged.clone();
                if let Some(change) = evidence.as_ref().and_then(Evidence::test_change) {
                    run.note_test_change(change, &worker.attempt.base.commit.tree);
                }
                let command = worker.verify_command.clone();
                let command = command.filter(|it| !run.verify_commands.contains(it));
                run.verify_commands.extend(command);
            })?;
        }
        Ok(true)
    }

    /// Moves the integration branch to the run's tip, by compare-and-swap, and gives the run.
    pub(crate) async fn move_branch(&self, _: &QueueLock) -> Result<Run> {
        let run = self.journal.run()?;
        let (name, at, tip) = (
            run.integration_branch(),
            run.branch_at.as_ref(),
            &run.tip.id,
        );
        if at == Some(tip) {
            return Ok(run);
        }
        if let Err(error) = self.repo.advance_branch(&name, at, tip).await {
            let has_moved = matches!(error, GitError::BranchMoved { .. });
            match self.repo.branch(&name).await? {
                // The last holder moved it, and died before it could say so.
                Some(found) if found == run.tip => {}
                None if has_moved => self.repo.advance_branch(&name, None, tip).await?,
                Some(_) if has_moved => {
                    return Err(not_now(foreign_commits(&run, at.unwrap_or(tip)), None));
                }
                _ => return Err(error.into()),
            }
        }
        let record = |stored: &mut Run| stored.branch_at = Some(tip.clone());
        self.journal
            .store
            .write_quietly(|tx| tx.update_run(&run.id, record))
    }
}

/// What to do about an integration branch that someone has moved away from `ours`.
pub(crate) fn foreign_commits(run: &Run, ours: &CommitId) -> String {
    let name = run.integration_branch();
    format!(
        "{name} has commits that Cohort has not checked. Keep them with `git branch my-changes \
         {name}`, put the branch back with `git branch -f {name} {}`, and go on. To have them \
         land, commit them to the base branch",
        ours.short()
    )
}

/// Takes a worker out of the queue, unless it has left or has a new commit.
fn bounce(tx: &Tx, worker: &Worker, refusal: Refusal) -> Result<()> {
    let now = tx.worker(&worker.id)?.attempt;
    if now.is_queued() && now.commit == worker.attempt.commit {
        log_merge(tx, worker, Err(&refusal))?;
        tx.move_attempt(&worker.id, Move::Bounce(refusal))?;
    }
    Ok(())
}

fn log_merge(tx: &Tx, worker: &Worker, outcome: Result<&CommitId, &Refusal>) -> Result<()> {
    let event = Event::Merge {
        merged: outcome.is_ok(),
        merge_sha: outcome.ok().cloned(),
        conflict_files: outcome
            .err()
            .map_or(&[][..], Refusal::conflict_files)
            .to_vec(),
        error: outcome.err().map(Refusal::to_string),
    };
    tx.log(&About::worker(worker), &event)
}
