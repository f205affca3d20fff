//! Running a list of checks on a commit, for the gate, the queue, the landing and preflight.

use std::sync::Arc;

use cohort_checks::{CheckResult, SuiteResult, Test, TestResults};
use cohort_git::Repo;
use cohort_model::{Check, CheckPhase, Checks, Commit, Event, Standing, TreeId, unearned_pass};
use cohort_runners::Selection;

use crate::{
    ecosystems::MANIFESTS,
    error::{EngineError, Result},
    executor::{Executor, SuiteJob, SuiteOutcome},
    journal::{Journal, Retries},
    locks::Urgency,
    store::About,
};

/// What an experiment may take, beyond three times what its check took on the base.
const EXPERIMENT_MS: u64 = 120_000;

/// Decides which failures count, and which passes can be used again.
pub(crate) struct Checker {
    pub(crate) journal: Journal,
    pub(crate) repo: Repo,
    pub(crate) executor: Arc<dyn Executor>,
}

#[derive(Clone, Copy)]
pub(crate) struct CheckRequest<'a> {
    pub(crate) about: &'a About,
    pub(crate) phase: CheckPhase,
    pub(crate) suite_name: &'a str,
    pub(crate) commit: &'a Commit,
    /// The commit that `commit` changes.
    pub(crate) built_on: &'a Commit,
    pub(crate) checks: &'a Checks,
    /// Whether only a run with no build output of another tree will do.
    pub(crate) is_clean: bool,
}

impl Checker {
    /// The results of the checks that count. A failure that may come from another tree's build
    /// output is first tried again without that.
    pub(crate) async fn check(&self, request: CheckRequest<'_>) -> Result<SuiteResult> {
        match self.check_once(request).await? {
            (_, true) => Ok(self
                .check_once(CheckRequest {
                    is_clean: true,
                    ..request
                })
                .await?
                .0),
            (suite, false) => Ok(suite),
        }
    }

    /// The results of the checks that count, and whether a failure among them may be stale.
    ///
    /// A check may need what an earlier one built, so the list is reused whole or run whole.
    pub(crate) async fn check_once(
        &self,
        request: CheckRequest<'_>,
    ) -> Result<(SuiteResult, bool)> {
        let CheckRequest {
            commit,
            checks,
            is_clean,
            ..
        } = request;
        let (store, run, name) = (
            &self.journal.store,
            self.journal.id(),
            request.suite_name.to_owned(),
        );
        if checks.is_empty() {
            return Ok((SuiteResult::new(name, Vec::new()), false));
        }
        let green = self.recall(&request.built_on.tree, checks)?;
        let counts = |(check, green): (&Check, Option<_>)| match check.standing {
            Standing::Strict => true,
            Standing::OnceGreen => green.is_some(),
            Standing::Advisory => false,
        };
        let counts = Vec::from_iter(checks.iter().zip(green).map(counts));
        let suffices = |results: &Vec<CheckResult>| {
            (results.iter().zip(&counts)).all(|(result, counts)| result.passed || !counts)
        };
        let mut earlier = store
            .read(|tx| tx.suite_pass(run, &commit.tree, checks, is_clean))?
            .filter(suffices);
        if earlier.is_some() && self.has_unearned_pass(request)? {
            earlier = None;
        }
        let (is_reused, mut may_be_stale) = (earlier.is_some(), false);
        let (mut counted, mut already_red, mut tests) = (Vec::new(), Vec::new(), Vec::new());
        let results = match earlier {
            Some(results) => results,
            None => match self.execute(request).await? {
                Ok(mut outcome) => {
                    self.withdraw_unearned_passes(request, &mut outcome)?;
                    (may_be_stale, tests) = (outcome.may_be_stale, outcome.tests);
                    outcome.results
                }
                Err(failed_setup) => {
                    counted.push(failed_setup);
                    Vec::new()
                }
            },
        };
        store.write(|tx| {
            for (check, tests) in checks.iter().zip(&tests) {
                tx.record_test_results(run, &commit.tree, &check.spec.command, tests)?;
            }
            for ((check, result), counts) in checks.iter().zip(&results).zip(counts) {
                let name = check.spec.name.clone();
                if result.passed {
                    tx.record_pass(run, &commit.tree, &check.spec.command, result)?;
                }
                match result.passed || counts {
                    true => counted.push(CheckResult {
                        name,
                        ..result.clone()
                    }),
                    false => already_red.push(name),
                }
            }
            let suite = SuiteResult::new(name, counted);
            let has_passed = suite.failed.is_empty();
            if has_passed && !is_reused {
                tx.record_suite_pass(run, &commit.tree, checks, is_clean, &results)?;
            }
            let (phase, commit, result) = (request.phase, commit.id.clone(), suite.clone());
            tx.log(
                request.about,
                &Event::Checks {
                    phase,
                    commit,
                    result,
                    already_red,
                },
            )?;
            Ok((suite, may_be_stale && !has_passed))
        })
    }

    /// Fails each check that exited with 0 although its tests say otherwise.
    fn withdraw_unearned_passes(
        &self,
        request: CheckRequest<'_>,
        outcome: &mut SuiteOutcome,
    ) -> Result<()> {
        let results = outcome.results.iter_mut().zip(&outcome.tests);
        for (check, (result, tests)) in request.checks.iter().zip(results) {
            let before = match request.phase {
                CheckPhase::Preflight => tests,
                _ => &self.baseline(&request.built_on.tree, check)?,
            };
            let why = unearned_pass(tests, before, check.spec.results.is_some());
            if let Some(why) = why.filter(|_| result.passed) {
                (result.passed, result.flaky) = (false, false);
                result.output_excerpt += &format!("\n{why}");
                // A build tool that finds its output up to date may not run the tests again.
                outcome.may_be_stale |= !request.is_clean && *tests == TestResults::Absent;
            }
        }
        Ok(())
    }

    /// Whether a check passed on the commit only because its base had not been measured yet.
    pub(crate) fn has_unearned_pass(&self, request: CheckRequest<'_>) -> Result<bool> {
        let (tree, checks) = (&request.commit.tree, request.checks);
        for (check, pass) in checks.iter().zip(self.recall(tree, checks)?) {
            if pass.is_some()
                && let Some(tests) = self.tests_on(tree, check)?
            {
                let before = self.baseline(&request.built_on.tree, check)?;
                if unearned_pass(&tests, &before, check.spec.results.is_some()).is_some() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// What `check` said of each test on `tree`, if it has run there whole.
    pub(crate) fn tests_on(&self, tree: &TreeId, check: &Check) -> Result<Option<TestResults>> {
        let (store, run) = (&self.journal.store, self.journal.id());
        store.read(|tx| tx.test_results(run, tree, &check.spec.command))
    }

    /// What `check` said of each test on `tree`, or else on the run's base.
    pub(crate) fn baseline(&self, tree: &TreeId, check: &Check) -> Result<TestResults> {
        match self.tests_on(tree, check)? {
            Some(results) => Ok(results),
            None => Ok(self
                .tests_on(&self.journal.run()?.base.tree, check)?
                .unwrap_or_default()),
        }
    }

    /// Records the tests of a commit that is not being judged, unless they are on record.
    pub(crate) async fn measure(&self, request: CheckRequest<'_>) -> Result<()> {
        let (tree, checks) = (&request.commit.tree, request.checks);
        let known = Result::<Vec<_>>::from_iter(checks.iter().map(|it| self.tests_on(tree, it)))?;
        if known.iter().all(Option::is_some) {
            return Ok(());
        }
        let phase = CheckPhase::Preflight;
        let tests = match self.execute(CheckRequest { phase, ..request }).await {
            Ok(Ok(outcome)) => outcome.tests,
            // A base that cannot be set up has no tests to lose.
            Ok(Err(_)) | Err(EngineError::Setup(_)) => vec![TestResults::Absent; known.len()],
            Err(error) => return Err(error),
        };
        self.journal.store.write_quietly(|tx| {
            checks.iter().zip(&tests).try_for_each(|(check, tests)| {
                tx.record_test_results(self.journal.id(), tree, &check.spec.command, tests)
            })
        })
    }

    /// Runs the selected tests of `checks` as an experiment, which is no evidence for the commit.
    /// `None` if there are no results.
    pub(crate) async fn try_tests(
        &self,
        request: CheckRequest<'_>,
        checks: &[&Check],
        selection: Option<&Selection>,
    ) -> Result<Option<Vec<Test>>> {
        let (base, mut specs) = (self.journal.run()?.base.tree, Vec::new());
        for mut spec in checks.iter().map(|check| check.spec.clone()) {
            // Code with its functions emptied can loop for ever.
            let usual = self
                .journal
                .store
                .read(|tx| tx.pass(self.journal.id(), &base, &spec.command))?;
            let limit = usual.map_or(u64::MAX, |it| EXPERIMENT_MS + 3 * it.duration_ms);
            (spec.timeout_ms, spec.retries) = (spec.timeout_ms.min(limit), 0);
            specs.push(spec);
        }
        let job = SuiteJob {
            about: request.about.clone(),
            commit: request.commit.clone(),
            checks: specs,
            selection: selection.cloned(),
            is_clean: request.is_clean,
            urgency: Urgency::Normal,
        };
        match self.executor.suite(job).await {
            Err(EngineError::Setup(_)) => Ok(None),
            outcome => Ok(TestResults::together(outcome?.tests)),
        }
    }

    /// Each check's result, if it has passed on `tree`.
    pub(crate) fn recall(
        &self,
        tree: &TreeId,
        checks: &Checks,
    ) -> Result<Vec<Option<CheckResult>>> {
        self.journal.store.read(|tx| {
            let recall = |check: &Check| {
                let earlier = tx.pass(self.journal.id(), tree, &check.spec.command)?;
                Ok(earlier.map(|it| CheckResult {
                    name: check.spec.name.clone(),
                    ..it
                }))
            };
            checks.iter().map(recall).collect()
        })
    }

    /// Runs only the set-up command, in a clean workspace.
    pub(crate) async fn set_up(&self, commit: &Commit) -> Result<()> {
        let (about, commit) = (self.journal.about.clone(), commit.clone());
        let job = SuiteJob {
            about,
            commit,
            checks: Vec::new(),
            selection: None,
            is_clean: true,
            urgency: Urgency::First,
        };
        self.executor.suite(job).await.map(drop)
    }

    /// The outcome, or the failed set-up as a check if the commit is to blame for that.
    async fn execute(
        &self,
        request: CheckRequest<'_>,
    ) -> Result<Result<SuiteOutcome, CheckResult>> {
        let job = SuiteJob {
            about: request.about.clone(),
            commit: request.commit.clone(),
            checks: request.checks.iter().map(|it| it.spec.clone()).collect(),
            selection: None,
            is_clean: request.is_clean,
            urgency: match request.phase {
                CheckPhase::Integration | CheckPhase::Regression => Urgency::First,
                _ => Urgency::Normal,
            },
        };
        let (journal, mut retries) = (self.journal.at(job.about.clone()), Retries::default());
        loop {
            match self.executor.suite(job.clone()).await {
                Err(EngineError::Setup(output)) if request.phase != CheckPhase::Preflight => {
                    // The first failure may be bad luck. The run's base is what tells, since a warm
                    // round can have let a commit that breaks the set-up onto the tip.
                    if self.changes_manifests(request).await?
                        || retries.failures > 0
                            && self.set_up(&self.journal.run()?.base).await.is_ok()
                    {
                        return Ok(Err(failed_setup(output)));
                    }
                    journal
                        .back_off(EngineError::Setup(output), &mut retries)
                        .await?
                }
                outcome => return outcome.map(Ok),
            }
        }
    }

    async fn changes_manifests(&self, request: CheckRequest<'_>) -> Result<bool> {
        let names = Vec::from_iter(MANIFESTS.split_whitespace());
        let before = self
            .repo
            .fingerprint(&request.built_on.tree, &names)
            .await?;
        Ok(before != self.repo.fingerprint(&request.commit.tree, &names).await?)
    }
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
        tests: None,
    }
}
