//! Looking at a worker's work, verifying it, and running a suite for its own sake.

use std::{path::PathBuf, sync::Arc, time::Duration};

use cohort_checks::{Place, Suite, SuiteResult};
use cohort_config::{CheckSpec, Env};
use cohort_git::Change;
use cohort_model::{Hint, Mode, Move, Plan, Refusal, Worker, WorkerId};
use cohort_process::{Confinement, SandboxLauncher};

use super::{Manual, require_approved_suites};
use crate::{
    error::{At, EngineError, Result, not_now},
    executor::{SuiteJob, runnable},
    locks::Urgency,
    pipeline::current_worker,
    project::{RunParts, rules},
    store::About,
};

/// What a worker has changed so far.
#[derive(Debug, Clone)]
pub struct Collection {
    /// The worker, with those changes as its commit.
    pub worker: Worker,
    /// The files, exactly as named, relative to the repository's root.
    pub changes: Vec<Change>,
    /// Git's summary of the change.
    pub diffstat: String,
}

/// The outcome of a verification.
#[derive(Debug, Clone)]
pub struct Verification {
    /// The worker afterwards.
    pub worker: Worker,
    /// The checks that passed, or why the work was refused.
    pub outcome: Result<SuiteResult, Refusal>,
}

/// Where to run a suite.
#[derive(Debug, Clone)]
pub enum SuitePlace {
    /// On a worker's files, in a checker's workspace.
    Worker(WorkerId),
    /// In the user's own checkout, at this path within the project.
    Project(PathBuf),
}

impl Manual<'_> {
    /// A worker's change against the commit that it started from.
    pub async fn collect_worker(self, id: &WorkerId) -> Result<Collection> {
        let (parts, worker) = self.with_current_files(id).await?;
        let (from, to) = (
            &worker.attempt.base.commit.tree,
            &worker.attempt.head().tree,
        );
        let (changes, diffstat) =
            tokio::try_join!(parts.repo.changes(from, to), parts.repo.diffstat(from, to))?;
        Ok(Collection {
            worker,
            changes,
            diffstat,
        })
    }

    /// Puts what is in a worker's workspace through the gate. `command` takes the place of the
    /// verify suite.
    pub async fn verify_worker(
        self,
        id: &WorkerId,
        command: Option<(&str, Option<Duration>)>,
    ) -> Result<Verification> {
        let (mut worker, lock) = self.take(id, "verify").await?;
        if worker.attempt.apply(Move::Verify).is_err() {
            let cause = format!(
                "worker {id} is {}, so it cannot be verified",
                worker.state()
            );
            return Err(not_now(cause, Hint::SpawnWorker));
        }
        let parts = self.parts(&worker.run).await?;
        require_approved_suites(&parts)?;
        let command = command.map(|(command, timeout)| {
            let check = CheckSpec::new("verify", parts.journal.secrets().hide_keys(command));
            let timeout_ms = timeout.map_or(check.timeout_ms, |it| it.as_millis() as u64);
            CheckSpec {
                timeout_ms,
                ..check
            }
        });
        parts
            .journal
            .store
            .write(|tx| tx.update_worker(id, |it| it.verify_command = command))?;
        parts.preflight.check_plan_on_base().await?;
        let outcome = parts.gate.verify(&lock).await?;
        Ok(Verification {
            worker: parts.journal.worker(id)?,
            outcome,
        })
    }

    /// Runs every check of a suite. The result is no evidence for any commit.
    pub async fn run_suite(self, name: &str, place: &SuitePlace) -> Result<SuiteResult> {
        let id = match place {
            SuitePlace::Project(path) => return self.run_in_checkout(name, path).await,
            SuitePlace::Worker(id) => id,
        };
        let (parts, worker) = self.with_current_files(id).await?;
        require_approved_suites(&parts)?;
        let job = SuiteJob {
            about: About::worker(&worker),
            commit: worker.attempt.head().clone(),
            checks: parts.rules.suite(name).map_err(EngineError::Invalid)?,
            selection: None,
            is_clean: false,
            urgency: Urgency::Normal,
        };
        let results = parts.executor.suite(job).await?.results;
        Ok(SuiteResult::new(name.to_owned(), results))
    }

    async fn run_in_checkout(self, name: &str, path: &PathBuf) -> Result<SuiteResult> {
        // A plan's commands run only once the plan is approved.
        let plan = match self.open_run()?.filter(|run| !run.awaits_plan_approval()) {
            Some(run) => self.0.store()?.read(|tx| tx.inputs(&run.id))?.plan,
            None => Plan::default(),
        };
        let settings = self.0.reload().unwrap_or_else(|_| self.0.settings());
        let checks = rules(&settings.config, plan)?
            .suite(name)
            .map_err(EngineError::Invalid)?;
        let joined = settings.project.join(path);
        let directory = joined.canonicalize().at(joined)?;
        if !directory.starts_with(&settings.project) {
            let cause = format!(
                "path {} is outside the project. Give a folder inside it, or a workerId",
                path.display()
            );
            return Err(not_now(cause, None));
        }
        let launcher = Arc::new(SandboxLauncher::new(
            Env::clone(&settings.env),
            Confinement::default(),
        ));
        let suite = Suite {
            name: name.to_owned(),
            checks: checks.iter().map(runnable).collect(),
        };
        let place = Place {
            directory,
            env: Env::new(),
            launcher,
        };
        let mut result = cohort_checks::run_suite(&*self.0.runner, &suite, &place).await?;
        for check in &mut result.checks {
            check.output_excerpt = settings.secrets().hide_in_output(&check.output_excerpt);
        }
        Ok(result)
    }

    /// A worker whose commit is what its workspace holds now, as far as that is the caller's to see.
    pub(super) async fn with_current_files(self, id: &WorkerId) -> Result<(Arc<RunParts>, Worker)> {
        let worker = current_worker(self.0.existing_store()?.as_deref(), &self.0.locks, id)?;
        let parts = self.0.parts(&worker.run).await?;
        let worker = match worker.mode {
            Mode::Manual => parts.executor.save(id).await?,
            Mode::Automatic => worker,
        };
        Ok((parts, worker))
    }
}
