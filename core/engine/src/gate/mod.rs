//! The gate: it gathers the evidence on a worker's commit. The model decides what that allows.

mod review;
mod scope;

use std::{path::PathBuf, sync::Arc};

use cohort_checks::SuiteResult;
use cohort_git::{GitError, Repo};
use cohort_model::{CheckPhase, Event, Mode, Move, Piece, Refusal, Rules, Worker};

use crate::{
    checker::{CheckRequest, Checker},
    error::{EngineError, Result},
    examiner::Examiner,
    executor::Executor,
    journal::Journal,
    locks::WorkerLock,
    prompts::Prompts,
    store::About,
    verdicts::Verdicts,
};

pub(crate) struct Gate {
    pub(crate) journal: Journal,
    pub(crate) rules: Arc<Rules>,
    pub(crate) repo: Repo,
    pub(crate) project: PathBuf,
    pub(crate) executor: Arc<dyn Executor>,
    pub(crate) checker: Arc<Checker>,
    pub(crate) examiner: Arc<Examiner>,
    pub(crate) max_repairs: u32,
    pub(crate) prompts: Arc<Prompts>,
    pub(crate) verdicts: Verdicts,
}

impl Gate {
    /// Gathers the evidence on a worker's files, and passes or refuses its attempt.
    pub(crate) async fn verify(&self, lock: &WorkerLock) -> Result<Result<SuiteResult, Refusal>> {
        let about = About::worker(&self.journal.apply(&lock.id, Move::Verify)?);
        let outcome = match self.gather(lock, &about).await {
            Ok(suite) => Ok(suite),
            Err(EngineError::Refused(refusal)) => Err(*refusal),
            Err(EngineError::Git(error @ GitError::SubmoduleEdited { .. })) => {
                Err(Refusal::Submodule(error.to_string()))
            }
            Err(error) => {
                return self
                    .journal
                    .apply(&lock.id, Move::Interrupt)
                    .and(Err(error));
            }
        };
        let failed = match &outcome {
            Err(Refusal::Checks(suite)) => suite.checks.iter().find(|check| !check.passed),
            _ => None,
        };
        let event = Event::Verify {
            passed: outcome.is_ok(),
            exit_code: outcome
                .as_ref()
                .map_or(failed.and_then(|it| it.exit_code), |_| Some(0)),
            timed_out: failed.is_some_and(|check| check.timed_out),
        };
        self.journal.store.write(|tx| {
            tx.log(&about, &event)?;
            tx.move_attempt(
                &lock.id,
                outcome.clone().map_or_else(Move::Refuse, |_| Move::Pass),
            )
        })?;
        Ok(outcome)
    }

    /// Every piece of evidence, cheapest first. It stops at the first that refuses the commit.
    async fn gather(&self, lock: &WorkerLock, about: &About) -> Result<SuiteResult> {
        let mut worker = self.executor.save(&lock.id).await?;
        if worker.attempt.commit.is_none() && worker.attempt.no_change().is_some() {
            worker = self
                .journal
                .apply(&lock.id, Move::Save(worker.attempt.base.commit))?;
        }
        let (base, commit) = (&worker.attempt.base.commit, worker.attempt.head());
        if commit.tree == base.tree && worker.attempt.no_change().is_none() {
            return Err(Refusal::Empty.into());
        }
        let (run, task) = self
            .journal
            .store
            .read(|tx| Ok((tx.run(&worker.run)?, tx.task(&worker.run, &worker.task)?)))?;
        let changes = self.repo.changes(&base.tree, &commit.tree).await?;
        let scope = refusing(
            self.check_scope(&worker.attempt, &task.card, &changes)
                .await,
        )?;
        self.add(&worker, Piece::Scope(scope))?;

        let command = worker.verify_command.as_ref();
        let every_check = self.rules.all_for_task(&run, &task.card, command);
        if every_check.is_empty() {
            return Err(Refusal::Unjudged.into());
        }
        let checks = self.rules.for_verify(&run, &task.card, command);
        // A caller who asks for a verification expects something to run.
        let runs_all = checks.is_empty() && worker.mode == Mode::Manual;
        let request = CheckRequest {
            about,
            phase: CheckPhase::Verify,
            suite_name: command.map_or(&self.rules.usage().verify, |command| &command.name),
            commit,
            built_on: base,
            checks: if runs_all { &every_check } else { &checks },
            is_clean: false,
        };
        let suite = self.checker.check(request).await?;
        self.add(
            &worker,
            Piece::Checks(match suite.failed.is_empty() {
                true => Ok(suite
                    .checks
                    .iter()
                    .map(|check| check.name.clone())
                    .collect()),
                false => Err(Refusal::Checks(suite.clone())),
            }),
        )?;

        if task.is_plain_revert() {
            // Its tests go with the work that they tested, as the person asked.
            self.add(&worker, Piece::Proof(Ok(cohort_model::Proof::Unknown)))?;
            return self.add(&worker, Piece::Tests(Ok(None))).map(|()| suite);
        }
        let request = CheckRequest {
            suite_name: &self.rules.usage().integration,
            checks: &every_check,
            ..request
        };
        let (mut change, proof) = match refusing(self.examiner.examine_commit(request, &run).await)?
        {
            Ok(examined) => examined,
            Err(refusal) => {
                return self
                    .add(&worker, Piece::Tests(Err(refusal)))
                    .map(|()| suite);
            }
        };
        self.journal.store.write_quietly(|tx| {
            tx.log(about, &Event::Proof { proof })?;
            tx.update_task(&worker.run, &worker.task, |task| task.proof = Some(proof))
        })?;
        let goes_back = proof.is_unproven()
            && worker
                .attempt
                .may_retry_proof(worker.mode, self.max_repairs);
        self.add(
            &worker,
            Piece::Proof(if goes_back {
                Err(Refusal::Unproven(proof))
            } else {
                Ok(proof)
            }),
        )?;
        change
            .concerns
            .extend(proof.concern(worker.attempt.was_unproven));
        if change.needs_sign_off() {
            change.earlier_verdicts = self.verdicts.import(&worker.task)?.len();
        }
        if change.is_notable() {
            self.journal
                .at(about.clone())
                .log(&Event::TestChange(change.clone()))?;
        }
        let change = Some(change).filter(|it| it.is_notable() || !it.rewritten.is_empty());
        self.add(&worker, Piece::Tests(Ok(change))).map(|()| suite)
    }

    /// Stores a piece of evidence, and fails if the piece refuses the commit.
    fn add(&self, worker: &Worker, piece: Piece) -> Result<()> {
        let refusal = piece.refusal().cloned();
        self.journal
            .store
            .write_quietly(|tx| tx.update_evidence(worker, |it| it.add(piece)))?;
        refusal.map_or(Ok(()), |refusal| Err(refusal.into()))
    }
}

/// Tells a refusal of the work from a failure to examine it.
fn refusing<T>(outcome: Result<T>) -> Result<Result<T, Refusal>> {
    match outcome {
        Err(EngineError::Refused(refusal)) => Ok(Err(*refusal)),
        outcome => outcome.map(Ok),
    }
}
