//! The merge queue: the only way onto the integration branch.
//!
//! All waiting commits are chained onto the tip and checked in one run of the suite. If that
//! fails, a binary search finds a passing start of the chain. The branch moves there, the next
//! commit is the culprit, and the rest wait for the next round.

mod branch;
mod commits;
mod rebuild;
mod trial;

use std::{collections::BTreeMap, sync::Arc};

use cohort_git::{ChangeKind, Repo, Signing};
use cohort_model::{
    AttemptState, Bisection, Checks, Cleared, Commit, CommitId, Event, Evidence, Findings, Mode,
    Move, Piece, QueuePlace, Refusal, Rules, Run, RunState, Submission, TestChange, TreeId, Worker,
    WorkerId,
};

pub(crate) use self::commits::{carry, task_of};
use self::{
    commits::message,
    trial::{Round, Trial},
};
use crate::{
    checker::Checker,
    error::Result,
    examiner::Examiner,
    executor::Executor,
    journal::Journal,
    locks::Locks,
    store::{About, Tx},
    verdicts::Verdicts,
};

pub(crate) struct Queue {
    pub(crate) journal: Journal,
    pub(crate) rules: Arc<Rules>,
    pub(crate) repo: Repo,
    pub(crate) locks: Arc<Locks>,
    pub(crate) checker: Arc<Checker>,
    pub(crate) examiner: Arc<Examiner>,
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
    is_plain_revert: bool,
    test_change: Option<TestChange>,
}

impl Link {
    /// Its change to the tests, if it was signed off that some old ones no longer hold.
    fn retires_tests(&self) -> Option<&TestChange> {
        self.test_change
            .as_ref()
            .filter(|change| change.base_tests_pass == Some(false))
    }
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
        if run.needs_rebuild() {
            return Ok(());
        }
        let chain = self.build_chain(&run, waiting).await?;
        let Some(last) = chain.last() else {
            return Ok(());
        };
        // What was built from a deleted file lingers in a warm workspace, and can stand in for it.
        // A repair may have deleted one that only its earlier attempt had.
        let is_repaired = chain.iter().any(|link| link.is_repaired);
        let is_last = lands_next || counts.done + chain.len() == counts.total;
        let is_clean = is_last || is_repaired || {
            let changes = self.repo.changes(&run.tip.tree, &last.merged.tree).await?;
            changes
                .iter()
                .any(|change| change.kind == ChangeKind::Deleted)
        };
        let late_checks = &match is_last {
            true => self.examiner.late_checks(&run)?,
            false => Checks::default(),
        };
        let round = Round {
            run: &run,
            late_checks,
            is_clean,
        };
        let (mut search, mut failure) = (Bisection::new(chain.len()), Trial::Passed);
        while let Some(length) = search.next_length() {
            let trial = self.try_chain(round, &chain[..length]).await?;
            search.record(length, matches!(trial, Trial::Passed));
            if !matches!(trial, Trial::Passed) {
                failure = trial;
            }
        }
        if let (Some(culprit), Trial::Red(_, true)) = (search.culprit(), &failure) {
            let round = Round {
                is_clean: true,
                ..round
            };
            failure = self.try_chain(round, &chain[..=culprit]).await?;
            search.record(culprit + 1, matches!(failure, Trial::Passed));
        }
        let passing = &chain[..search.passing()];
        for link in &chain[..search
            .culprit()
            .map_or(passing.len(), |culprit| culprit + 1)]
        {
            self.verdicts.import(&link.worker.task)?;
        }
        let still_holding = self.still_holding(round, passing).await?;
        let is_accepted = store.write(|tx| {
            let is_accepted = self.accept(tx, passing, still_holding)?;
            match (search.culprit().filter(|_| is_accepted), failure) {
                (Some(at), Trial::Red(suite, _)) => {
                    bounce(tx, &chain[at].worker, Refusal::IntegrationChecks(suite))?
                }
                (Some(at), Trial::Unsigned(findings)) => {
                    ask_for_sign_off(tx, &chain[at], findings)?
                }
                _ => {}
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
            let source = submission.may_merge();
            let Submission {
                worker,
                task,
                evidence,
                ..
            } = submission;
            let source = match source {
                Ok(cleared) => cleared,
                Err(refusal) => {
                    store.write(|tx| bounce(tx, &worker, refusal))?;
                    continue;
                }
            };
            let onto = chain.last().map_or(&run.tip, |link| &link.merged);
            let mut tree = source.commit().tree.clone();
            let (base, changes_nothing) = (
                &worker.attempt.base.commit,
                worker.attempt.no_change().is_some(),
            );
            if onto != base && !changes_nothing {
                let merge = carry(&self.repo, run, onto, base, source.commit()).await?;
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
            let (parents, message) = ([&onto.id], message(&task, &run.id));
            let merged = match changes_nothing {
                true => onto.clone(),
                false => {
                    self.repo
                        .commit(&tree, &parents, &message, Signing::AsConfigured)
                        .await?
                }
            };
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
            let link = Link {
                worker,
                source,
                merged,
                own_checks,
                is_repaired: task.turns() > 1,
                is_plain_revert: task.is_plain_revert(),
                test_change: evidence.as_ref().and_then(Evidence::test_change).cloned(),
            };
            // Its sign-off must not cover what another commit breaks, so it has a round to itself.
            match link.retires_tests() {
                Some(_) if chain.is_empty() => return Ok(vec![link]),
                Some(_) => {}
                None => chain.push(link),
            }
        }
        Ok(chain)
    }

    /// Records a chain that passed, unless something has happened since that takes a link out.
    ///
    /// The record comes before the branch moves. After a crash in between, the next holder of the
    /// queue moves the branch to the recorded tip, so nothing is merged twice.
    fn accept(
        &self,
        tx: &Tx,
        chain: &[Link],
        still_holding: Option<BTreeMap<String, TreeId>>,
    ) -> Result<bool> {
        if tx.run(self.journal.id())?.state == RunState::Cancelled {
            return Ok(false);
        }
        for link in chain {
            let now = tx.submission(&link.worker.id, &self.rules)?;
            if !now.worker.attempt.is_queued() || now.may_merge().as_ref() != Ok(&link.source) {
                return Ok(false);
            }
        }
        if let Some(tests) = still_holding {
            tx.update_run(self.journal.id(), |run| run.rewritten_tests = tests)?;
        }
        for Link {
            worker,
            source,
            merged,
            test_change,
            ..
        } in chain
        {
            log_merge(tx, worker, Ok(&merged.id))?;
            tx.move_attempt(&worker.id, Move::Merge(source.clone(), merged.id.clone()))?;
            tx.update_run(&worker.run, |run| {
                run.tip = merged.clone();
                if let Some(change) = test_change {
                    run.note_test_change(change, &worker.attempt.base.commit.tree);
                }
                let command = worker.verify_command.clone();
                let command = command.filter(|it| !run.verify_commands.contains(it));
                run.verify_commands.extend(command);
            })?;
        }
        Ok(true)
    }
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

/// Takes a worker out of the queue until someone has signed `findings` off.
fn ask_for_sign_off(tx: &Tx, link: &Link, findings: Findings) -> Result<()> {
    let (worker, commit) = (&link.worker, link.source.commit().id.clone());
    let mut change = link.test_change.clone().unwrap_or(TestChange::new(commit));
    change.raise(findings);
    change.earlier_verdicts = tx.verdicts(&worker.run, &worker.task)?.len();
    tx.log(&About::worker(worker), &Event::TestChange(change.clone()))?;
    let refusal = Refusal::ChangesTests(change.concerns.clone());
    tx.update_evidence(worker, |evidence| {
        evidence.add(Piece::Tests(Ok(Some(change))))
    })?;
    bounce(tx, worker, refusal)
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
