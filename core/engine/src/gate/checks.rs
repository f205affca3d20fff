//! Running checks on a commit, in a workspace that no agent can reach.

use cohort_checks::{CheckResult, SuiteResult};
use cohort_git::{Commit, TreeId};

use super::rules::{Criterion, Standing, to_check};
use crate::{
    Activity, CheckPhase, EngineError, Event, Result, RunState, context::Context, layout::Pool,
    locks::Urgency, store::About, workspaces::Lease,
};

/// Checks to run on a commit.
pub(crate) struct Trial<'a> {
    pub(crate) about: About<'a>,
    pub(crate) phase: CheckPhase,
    pub(crate) suite_name: &'a str,
    pub(crate) commit: &'a Commit,
    /// The tree that the commit changes.
    pub(crate) built_on: &'a TreeId,
    pub(crate) checks: &'a [Criterion],
}

impl Context {
    /// Runs the checks that have not already passed on this tree. The result lists those that
    /// count.
    pub(crate) async fn judge(&self, trial: Trial<'_>) -> Result<SuiteResult> {
        let Trial {
            about,
            phase,
            commit,
            ..
        } = trial;
        let passed_on = |tree, check: &Criterion| {
            self.store
                .read(|tx| tx.pass(&self.id, tree, &pass_key(phase, check)))
        };
        let (mut counted, mut already_red) = (Vec::new(), Vec::new());
        let mut lease: Option<Lease> = None;
        for check in trial.checks {
            let counts = match check.standing {
                Standing::Strict => true,
                Standing::OnceGreen => passed_on(trial.built_on, check)?.is_some(),
                Standing::Advisory => false,
            };
            let result = match passed_on(&commit.tree, check)? {
                Some(earlier) => CheckResult {
                    name: check.spec.name.clone(),
                    ..earlier
                },
                None => {
                    let held = match lease.take() {
                        Some(held) => {
                            // A formatter or generator must not mend the commit for the next check.
                            held.site.git.restore().await?;
                            held
                        }
                        None => match self.checker(&trial).await? {
                            Ok(held) => held,
                            Err(failed_setup) => {
                                counted.push(failed_setup);
                                break;
                            }
                        },
                    };
                    self.run_check(&trial, lease.insert(held), check).await?
                }
            };
            if result.passed || counts {
                counted.push(result);
            } else {
                already_red.push(result.name);
            }
        }
        drop(lease);
        let result = SuiteResult::new(trial.suite_name.to_owned(), counted);
        if !trial.checks.is_empty() {
            self.log(
                about,
                &Event::Checks {
                    phase,
                    commit: commit.id.clone(),
                    result: result.clone(),
                    already_red,
                },
            )?;
        }
        Ok(result)
    }

    /// A checker's workspace at the commit, or the failed set-up as a check if the commit is to
    /// blame.
    async fn checker(&self, trial: &Trial<'_>) -> Result<Result<Lease, CheckResult>> {
        let Trial {
            about,
            commit,
            built_on,
            ..
        } = *trial;
        let urgency = if matches!(
            trial.phase,
            CheckPhase::Integration | CheckPhase::Regression | CheckPhase::Fresh
        ) {
            Urgency::First
        } else {
            Urgency::Normal
        };
        let mut retries = 0;
        loop {
            let lease = self.lease(about, Pool::Checks, commit, urgency).await?;
            if trial.phase == CheckPhase::Fresh {
                lease.start_afresh(commit).await?;
            }
            match self.furnish(about, &lease.site, commit).await {
                Ok(()) => return Ok(Ok(lease)),
                Err(error) if trial.phase == CheckPhase::Preflight => return Err(error),
                Err(EngineError::Setup(output))
                    if self.changes_manifests(built_on, &commit.tree).await? =>
                {
                    return Ok(Err(failed_setup(output)));
                }
                Err(error) => {
                    drop(lease);
                    self.back_off(about, error, &mut retries).await?;
                }
            }
        }
    }

    async fn run_check(
        &self,
        trial: &Trial<'_>,
        lease: &Lease,
        check: &Criterion,
    ) -> Result<CheckResult> {
        let Trial {
            about,
            phase,
            commit,
            ..
        } = *trial;
        let (place, runnable) = (self.place(&lease.site, about)?, to_check(&check.spec));
        let run = || async {
            Ok(cohort_checks::run_check(&*self.engine.0.runner, &runnable, &place).await?)
        };
        let guarded =
            self.unless_halted(about, RunState::stops_everything, self.retrying(about, run));
        let mut result: CheckResult = self.timed(about, Activity::Check, guarded).await?;
        result.output_excerpt = self.hide(&result.output_excerpt);
        if result.passed {
            self.store.write_quietly(|tx| {
                tx.record_pass(&self.id, &commit.tree, &pass_key(phase, check), &result)
            })?;
        } else {
            self.require_disk_space(&result.output_excerpt)?;
        }
        Ok(result)
    }
}

/// A pass among old build output does not stand in for one without it.
fn pass_key(phase: CheckPhase, check: &Criterion) -> String {
    let mark = if phase == CheckPhase::Fresh {
        "\0fresh"
    } else {
        ""
    };
    format!("{}{mark}", check.spec.command)
}

fn failed_setup(output_excerpt: String) -> CheckResult {
    CheckResult {
        name: "worktree.setup".to_owned(),
        passed: false,
        exit_code: Some(1),
        timed_out: false,
        duration_ms: 0,
        output_excerpt,
        truncated: false,
        flaky: false,
    }
}
