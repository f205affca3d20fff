//! Looking at a worker's work, and running a suite for its own sake. Neither moves anything on.

use std::path::{Path, PathBuf};

use cohort_checks::{Place, Suite, SuiteResult};
use cohort_git::Change;
use cohort_process::{Confinement, SandboxLauncher};
use cohort_worker::WorkerId;

use crate::{
    Engine, EngineError, Mode, Plan, Result, Worker,
    context::Context,
    error::At,
    gate::{Rules, to_check},
    layout::Pool,
    locks::Urgency,
    store::About,
};

/// What a worker has changed so far.
#[derive(Debug, Clone)]
pub struct Collection {
    /// The worker.
    pub worker: Worker,
    /// The files, exactly as named, relative to the repository's root.
    pub changes: Vec<Change>,
    /// Git's summary of the change.
    pub diffstat: String,
}

/// Where to run a suite.
#[derive(Debug, Clone)]
pub enum SuitePlace {
    /// On a worker's files, in a checker's workspace.
    Worker(WorkerId),
    /// In the user's own checkout, at this path within the project.
    Project(PathBuf),
}

impl Engine {
    /// A worker's change against the commit that it started from.
    pub async fn collect_worker(&self, id: &WorkerId) -> Result<Collection> {
        let (context, worker) = self.with_current_files(id).await?;
        let Some(work) = &worker.work else {
            return Ok(Collection {
                worker,
                changes: Vec::new(),
                diffstat: String::new(),
            });
        };
        let (from, to) = (&worker.start.tree, &work.tree);
        let (changes, diffstat) = tokio::try_join!(
            context.repo.changes(from, to),
            context.repo.diffstat(from, to)
        )?;
        Ok(Collection {
            worker,
            changes,
            diffstat,
        })
    }

    /// Runs every check of a suite. The result counts toward no gate.
    pub async fn run_suite(&self, name: &str, place: &SuitePlace) -> Result<SuiteResult> {
        let suite = |rules: &Rules| {
            Ok::<_, EngineError>(Suite {
                name: name.to_owned(),
                checks: rules.suite(name)?.iter().map(to_check).collect(),
            })
        };
        let mut result = match place {
            SuitePlace::Project(path) => {
                let suite = suite(&Rules::new(
                    (*self.config()).clone(),
                    self.approved_manual_plan()?,
                )?)?;
                let supervisor = SandboxLauncher::new(self.0.env.clone(), Confinement::default());
                let place = Place {
                    directory: self.inside_project(path)?,
                    env: Default::default(),
                    launcher: std::sync::Arc::new(supervisor),
                };
                cohort_checks::run_suite(&*self.0.runner, &suite, &place).await?
            }
            SuitePlace::Worker(id) => {
                let (context, worker) = self.with_current_files(id).await?;
                context.require_approved_suites()?;
                let (suite, about) = (suite(&context.rules)?, About::worker(&worker));
                let commit = worker.work.as_ref().unwrap_or(&worker.start);
                let lease = context
                    .lease(about, Pool::Checks, commit, Urgency::Normal)
                    .await?;
                context.furnish(about, &lease.site, commit).await?;
                cohort_checks::run_suite(
                    &*self.0.runner,
                    &suite,
                    &context.place(&lease.site, about)?,
                )
                .await?
            }
        };
        let secrets = self.secrets();
        for check in &mut result.checks {
            check.output_excerpt = secrets.hide_in_output(&check.output_excerpt);
        }
        Ok(result)
    }

    /// A worker whose `work` is what its workspace holds now, as far as that is the caller's to
    /// see.
    pub(super) async fn with_current_files(&self, id: &WorkerId) -> Result<(Context, Worker)> {
        let worker = self.worker(id)?;
        let context = self.context(&worker.run).await?;
        let worker = if worker.mode == Mode::Manual {
            context.save(id).await?
        } else {
            worker
        };
        Ok((context, worker))
    }

    /// A plan's commands run only once the plan is approved.
    fn approved_manual_plan(&self) -> Result<Plan> {
        let Some(store) = self.existing_store()? else {
            return Ok(Plan::default());
        };
        store.read(|tx| {
            match tx
                .latest_manual_run()?
                .filter(|run| !self.awaits_plan_approval(run))
            {
                Some(run) => Ok(tx.run_inputs(&run.id)?.1),
                None => Ok(Plan::default()),
            }
        })
    }

    fn inside_project(&self, path: &Path) -> Result<PathBuf> {
        let joined = self.project().join(path);
        let resolved = joined.canonicalize().at(joined)?;
        if resolved.starts_with(self.project()) {
            return Ok(resolved);
        }
        Err(EngineError::NotNow(format!(
            "path {} is outside the project. Give a folder inside it, or a workerId",
            path.display()
        )))
    }
}
