//! The merge queue: the only way onto the integration branch.
//!
//! All waiting commits are chained onto the tip and checked in one run of the suite. If that
//! fails, a binary search finds a passing start of the chain. The branch moves there, the next
//! commit is the culprit, and the rest wait for the next round.

mod branch;
mod rebuild;

use std::{collections::BTreeMap, sync::Arc};

use cohort_checks::SuiteResult;
use cohort_git::{ChangeKind, Merge, Repo, Signing};
use cohort_model::{
    AttemptState, Bisection, CheckPhase, Checks, Cleared, Commit, CommitId, Event, Evidence,
    Findings, Mode, Move, Piece, QueuePlace, Refusal, Rules, Run, RunId, RunState, Submission,
    Task, TaskId, TestChange, TreeId, Worker, WorkerId, text,
};

use crate::{
    checker::{CheckRequest, Checker},
    error::Result,
    examiner::Examiner,
    executor::Executor,
    journal::Journal,
    locks::Locks,
    store::{About, Tx},
    verdicts::Verdicts,
};

/// How much of an agent's summary goes into its commit.
const BODY_BYTES: usize = 2_000;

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

/// How a start of the chain fared.
enum Trial {
    Passed,
    /// Its checks fail, perhaps because of another tree's build output.
    Red(SuiteResult, bool),
    /// It does this to the old tests, which no sign-off was shown.
    Unsigned(Findings),
}

/// What a round's trials have in common.
#[derive(Clone, Copy)]
struct Round<'a> {
    run: &'a Run,
    /// The checks that the landing would add, if the round leads to one.
    late_checks: &'a Checks,
    is_clean: bool,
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
        let mut still_holding = None;
        if let Some(change) = passing.first().and_then(Link::retires_tests) {
            let (about, checks) = self.subject(round, passing);
            let request = self.request(round, passing, &about, &checks);
            still_holding = Some(self.examiner.still_holding(request, &run, change).await?);
        }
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

    async fn try_chain(&self, round: Round<'_>, chain: &[Link]) -> Result<Trial> {
        let (about, checks) = self.subject(round, chain);
        let request = self.request(round, chain, &about, &checks);
        let own_checks = self.checker.check_once(request);
        let ((suite, may_be_stale), findings) = match chain.iter().all(|link| link.is_plain_revert)
        {
            true => (own_checks.await?, Findings::default()),
            false => {
                self.examiner
                    .examine_merge(request, round.run, own_checks)
                    .await?
            }
        };
        let shown = chain.iter().filter_map(|link| link.test_change.as_ref());
        let unshown = shown.fold(findings, |all, change| all.beyond(&change.findings));
        Ok(match () {
            () if !suite.failed.is_empty() => Trial::Red(suite, may_be_stale),
            () if !unshown.is_empty() => Trial::Unsigned(unshown),
            () => Trial::Passed,
        })
    }

    /// What a trial of `chain` is about, and its checks.
    fn subject(&self, round: Round<'_>, chain: &[Link]) -> (About, Checks) {
        let about = match chain {
            [only] => About::task(&round.run.id, &only.worker.task),
            _ => About::run(&round.run.id),
        };
        let own_checks = chain.iter().map(|link| link.own_checks.clone()).collect();
        let checks = self
            .rules
            .for_integration(round.run)
            .and(round.late_checks.clone());
        (about, checks.and(own_checks))
    }

    fn request<'a>(
        &'a self,
        round: Round<'a>,
        chain: &'a [Link],
        about: &'a About,
        checks: &'a Checks,
    ) -> CheckRequest<'a> {
        CheckRequest {
            about,
            phase: CheckPhase::Integration,
            suite_name: &self.rules.usage().integration,
            commit: chain.last().map_or(&round.run.tip, |link| &link.merged),
            built_on: &round.run.tip,
            checks,
            is_clean: round.is_clean,
        }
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

/// `onto` with the change that `work` makes to `base`.
pub(crate) async fn carry(
    repo: &Repo,
    run: &Run,
    onto: &Commit,
    base: &Commit,
    work: &Commit,
) -> Result<Merge> {
    Ok(match run.was_rebuilt {
        // A merge would bring back whatever the base has and the tip has lost.
        true => repo.pick(onto, base, work).await?,
        false => repo.merge(&onto.id, &work.id).await?,
    })
}

/// The message of a task's commit. Its last lines are what [`task_of`] reads.
fn message(task: &Task, run: &RunId) -> String {
    let body = text::head(task.summary.trim(), BODY_BYTES)
        .replace(|c: char| c.is_control() && c != '\n', " ");
    // An agent's line must not pass for one of Cohort's own.
    let body = Vec::from_iter(body.lines().filter(|line| !line.starts_with("Cohort-"))).join("\n");
    let trailers = format!("Cohort-Task: {}\nCohort-Run: {run}", task.card.id);
    let parts = [task.card.subject(), body, trailers];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n")
}

/// The task of `run` that a commit with this message is of.
pub(crate) fn task_of(message: &str, run: &RunId) -> Option<TaskId> {
    let rest = message
        .trim_end()
        .strip_suffix(&format!("\nCohort-Run: {run}"))?;
    rest.rsplit_once("\nCohort-Task: ")?.1.parse().ok()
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
