//! Verifying a worker's commit: its scope, its checks, and what it does to those checks.

use cohort_checks::SuiteResult;
use cohort_git::{Change, Commit, GitError};
use cohort_worker::{Failure, WorkerId};

use super::{JudgeChange, Refusal, Trial};
use crate::{
    Card, CheckPhase, EngineError, Event, Mode, PathSet, PlanErrors, Result, State, Worker,
    context::Context,
    store::{About, Tx},
};

struct Passed {
    commit: Commit,
    suite: SuiteResult,
    judge_change: Option<JudgeChange>,
}

impl Context {
    /// Verifies what is in a worker's workspace, and moves the worker on. The caller holds its
    /// lock.
    pub(crate) async fn verify(&self, id: &WorkerId) -> Result<Result<SuiteResult, Refusal>> {
        self.advance(id, State::Verifying)?;
        let outcome = match self.examine(id).await {
            Ok(passed) => Ok(passed),
            Err(EngineError::Refused(refusal)) => Err(*refusal),
            Err(EngineError::Git(error @ GitError::SubmoduleEdited { .. })) => {
                Err(Refusal::Submodule(error.to_string()))
            }
            Err(error) => {
                self.advance(id, State::Completed)?;
                return Err(error);
            }
        };
        self.store.write(|tx| {
            let worker = tx.worker(id)?;
            let failed_check = match &outcome {
                Err(Refusal::Checks(suite)) => suite.checks.iter().find(|check| !check.passed),
                _ => None,
            };
            let exit_code = if outcome.is_ok() {
                Some(0)
            } else {
                failed_check.and_then(|check| check.exit_code)
            };
            let timed_out = failed_check.is_some_and(|check| check.timed_out);
            tx.log(
                About::worker(&worker),
                &Event::Verify {
                    passed: outcome.is_ok(),
                    exit_code,
                    timed_out,
                },
            )?;
            match &outcome {
                Ok(passed) => accept(tx, &worker, passed),
                Err(refusal) => send_back(tx, id, refusal),
            }
        })?;
        Ok(outcome.map(|passed| passed.suite))
    }

    async fn examine(&self, id: &WorkerId) -> Result<Passed> {
        let worker = self.save(id).await?;
        let (card, run) = (self.card_of(&worker)?, self.run()?);
        let commit = worker
            .work
            .clone()
            .filter(|work| work.tree != worker.start.tree)
            .ok_or(Refusal::Empty)?;
        let changes = async { Ok(self.repo.changes(&worker.start.tree, &commit.tree).await?) };
        let (changes, ()) = tokio::try_join!(changes, self.require_no_key(&worker, &commit))?;
        self.require_in_scope(&card, &changes)?;
        self.require_resolved(&worker, &commit).await?;

        let command = worker.verify_command.as_ref();
        let every_check = self.rules.all_for_task(&run, &card, command);
        if every_check.is_empty() {
            return Err(Refusal::Unjudged.into());
        }
        let mut checks = self.rules.for_verify(&run, &card, command);
        // A caller who asks for a verification expects something to run.
        if checks.is_empty() && worker.mode == Mode::Manual {
            checks.clone_from(&every_check);
        }
        let suite = self
            .judge(Trial {
                about: About::worker(&worker),
                phase: CheckPhase::Verify,
                suite_name: command.map_or(&self.rules.usage().verify, |command| &command.name),
                commit: &commit,
                built_on: &worker.start.tree,
                checks: &checks,
            })
            .await?;
        if !suite.failed.is_empty() {
            return Err(Refusal::Checks(suite).into());
        }
        let judge_change = self
            .examine_judges(&worker, &commit, &changes, &every_check)
            .await?;
        Ok(Passed {
            commit,
            suite,
            judge_change,
        })
    }

    fn require_in_scope(&self, card: &Card, changes: &[Change]) -> Result<()> {
        let owned = PathSet::new(&card.file_ownership)
            .map_err(|error| PlanErrors::issue(error.to_string()))?;
        let strays = self.strays(&owned, changes);
        if strays.is_empty() {
            Ok(())
        } else {
            Err(Refusal::OutOfScope(strays).into())
        }
    }

    /// The changed paths that neither `owned` nor the shared files allow. No ownership allows all.
    pub(crate) fn strays(&self, owned: &PathSet, changes: &[Change]) -> Vec<String> {
        let is_allowed = |path: &str| match path.strip_prefix(self.repo.prefix()) {
            _ if owned.is_empty() => true,
            Some(inside) => owned.contains(inside) || self.rules.shared_files.contains(inside),
            None => self.rules.shared_files.contains(path),
        };
        changes
            .iter()
            .map(|change| &change.path)
            .filter(|path| !is_allowed(path))
            .cloned()
            .collect()
    }

    async fn require_no_key(&self, worker: &Worker, commit: &Commit) -> Result<()> {
        let secrets = self.engine.secrets();
        if !secrets.knows_keys() {
            return Ok(());
        }
        let patch = self
            .repo
            .diff(&worker.start.tree, &commit.tree, usize::MAX)
            .await?;
        let added = secrets.keys_added_by(&patch.text);
        if added.is_empty() {
            Ok(())
        } else {
            Err(Refusal::Secret(added).into())
        }
    }

    async fn require_resolved(&self, worker: &Worker, commit: &Commit) -> Result<()> {
        if worker.conflicts.is_empty() {
            return Ok(());
        }
        let wanted: Vec<_> = worker
            .conflicts
            .iter()
            .flat_map(|path| {
                [
                    (&worker.start.tree, path.as_str()),
                    (&commit.tree, path.as_str()),
                ]
            })
            .collect();
        let markers = |content: &Option<Vec<u8>>| {
            let lines = content
                .as_deref()
                .unwrap_or_default()
                .split(|byte| *byte == b'\n');
            lines
                .filter(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
                .count()
        };
        let contents = self.repo.read_files(&wanted).await?;
        let marked = worker
            .conflicts
            .iter()
            .zip(contents.chunks(2))
            .filter(|(_, pair)| markers(&pair[1]) > markers(&pair[0]));
        let unresolved: Vec<_> = marked.map(|(path, _)| path.clone()).collect();
        if unresolved.is_empty() {
            Ok(())
        } else {
            Err(Refusal::Unresolved(unresolved).into())
        }
    }
}

fn accept(tx: &Tx, worker: &Worker, passed: &Passed) -> Result<()> {
    let mut task = tx.task(&worker.run, &worker.task)?;
    // An approval is for a commit, so verifying that same commit again does not take it back.
    let is_known = task
        .judge_change
        .as_ref()
        .is_some_and(|known| known.commit == passed.commit.id && known.approved_by.is_some());
    if task.worker.as_ref() == Some(&worker.id) && !is_known {
        task.judge_change = passed.judge_change.clone();
        tx.put_task(&worker.run, &task)?;
    }
    if let Some(change) = &passed.judge_change {
        tx.log(About::worker(worker), &Event::Judges(change.clone()))?;
    }
    tx.update_worker(&worker.id, |worker| {
        worker.conflicts.clear();
        worker.passed_checks = passed
            .suite
            .checks
            .iter()
            .map(|check| check.name.clone())
            .collect();
    })?;
    tx.advance(&worker.id, State::Verified(passed.commit.id.clone()))
        .map(drop)
}

/// Marks a worker's commit as refused, and leaves the evidence for its next turn.
pub(crate) fn send_back(tx: &Tx, id: &WorkerId, refusal: &Refusal) -> Result<()> {
    tx.update_worker(id, |worker| {
        worker.feedback = Some(refusal.evidence());
        worker.is_behind |= refusal.comes_from_merging();
    })?;
    tx.advance(
        id,
        State::VerificationFailed(Failure::logic(refusal.to_string())),
    )
    .map(drop)
}
