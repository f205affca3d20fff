//! The examiner measures what a change does to the tests: whether the old ones still run and pass,
//! and whether the new ones notice it. The gate asks it of a commit, and the queue of a merge.

mod data;
mod declared;
mod edits;
mod old_tests;
mod package_json;
mod proof;
mod scripts;
mod unmeasured;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use cohort_git::{Repo, Signing, TreeEdit};
use cohort_model::{
    Checks, Commit, Findings, Proof, Refusal, Rules, Run, TestChange, TreeId, stopped_tests,
};
use cohort_source::Extent;

use self::{declared::Declared, edits::Edit};
use crate::{
    checker::{CheckRequest, Checker},
    error::Result,
    journal::Journal,
};

const MOST_CONCERNS: usize = 50;

pub(crate) struct Examiner {
    pub(crate) journal: Journal,
    pub(crate) rules: Arc<Rules>,
    pub(crate) repo: Repo,
    pub(crate) checker: Arc<Checker>,
}

impl Examiner {
    /// What a worker's commit does to the tests, and its proof. The checks of `request` are all
    /// that will judge it. They run whole only if it rewrites tests.
    pub(crate) async fn examine_commit(
        &self,
        request: CheckRequest<'_>,
        run: &Run,
    ) -> Result<(TestChange, Proof)> {
        let (base, commit) = (&request.built_on.tree, request.commit);
        let edits = self
            .edits([base, &commit.tree], &BTreeMap::new(), request.checks)
            .await?;
        self.measure_base(request, &edits, &run.base, &self.rules.for_preflight())
            .await?;
        if self.checker.has_unearned_pass(request)? {
            self.require_pass(request).await?;
        }
        let mut baselines = Vec::new();
        for check in request.checks.iter() {
            baselines.push(self.checker.baseline(base, check)?);
        }
        let measured = baselines
            .iter()
            .flat_map(|it| it.tests().unwrap_or_default());
        let measured = HashSet::from_iter(measured.map(|test| &*test.declared));

        let (data, mut failing) = (self.test_data(base, &edits).await?, None);
        let rewritten = edits.iter().filter(|edit| edit.rewrites_tests());
        let files = BTreeSet::from_iter(
            rewritten
                .chain(data.iter().copied())
                .map(|it| it.path.clone()),
        );
        if !files.is_empty() {
            failing = self.judge_by_old_tests(request, &edits, run).await?;
            let has_failed = failing.as_ref().is_some_and(|it| !it.is_empty());
            if has_failed || !measured.is_empty() && edits.iter().any(Edit::rewrites_tests) {
                // A commit that fails its own tests too needs a repair, not a sign-off.
                self.require_pass(request).await?;
            }
            failing = failing
                .map(|it| self.only_in_old_form(request, it))
                .transpose()?;
        }
        let proof = self.prove(request, &edits).await?;
        let concerns = unmeasured::concerns(&edits, &edits::commands(request.checks), &measured);
        let concerns = concerns.iter().take(MOST_CONCERNS);
        let mut change = TestChange {
            files: Vec::from_iter(files),
            base_tests_pass: failing.as_ref().map(BTreeSet::is_empty),
            concerns: concerns.map(|concern| self.journal.hide(concern)).collect(),
            rewritten: old_tests::loosened(&edits, &data),
            ..TestChange::new(commit.id.clone())
        };
        change.raise(Findings {
            stopped: self.stopped([base, &commit.tree], request.checks, &edits)?,
            failing: failing.unwrap_or_default(),
        });
        Ok((change, proof))
    }

    /// Runs `own_checks`, which are those of `request`, on a candidate of the merge queue. Beside
    /// them it finds out what the merged tree does to the tests of the tip.
    pub(crate) async fn examine_merge<T>(
        &self,
        request: CheckRequest<'_>,
        run: &Run,
        own_checks: impl Future<Output = Result<T>>,
    ) -> Result<(T, Findings)> {
        let trees = [&run.tip.tree, &request.commit.tree];
        let edits = self.edits(trees, &BTreeMap::new(), request.checks).await?;
        self.measure_base(request, &edits, &run.tip, &self.rules.for_integration(run))
            .await?;
        let old_tests = self.judge_by_old_tests(request, &edits, run);
        let (outcome, mut failing) = tokio::try_join!(own_checks, old_tests)?;
        let mut stopped = self.stopped(trees, request.checks, &edits)?;
        // A check that only the landing calls for has results for the run's base alone.
        let late = self.late_checks(run)?;
        if request
            .checks
            .iter()
            .any(|check| late.iter().any(|it| it.spec == check.spec))
        {
            let whole_run = [&run.base.tree, &request.commit.tree];
            let edits = self.edits(whole_run, &BTreeMap::new(), &late).await?;
            let since_base = self.stopped(whole_run, &late, &edits)?;
            stopped.extend(since_base.difference(&run.stopped_tests).cloned());
            if failing.is_none() {
                let all = self.edits(trees, &run.rewritten_tests, &late).await?;
                failing = self.judge_by(request, &edits, &all).await?;
            }
        }
        let failing = self.only_in_old_form(request, failing.unwrap_or_default())?;
        Ok((outcome, Findings { stopped, failing }))
    }

    /// The landing's own checks, if they run tests that no round of the queue does. Their failure
    /// does not count before the landing.
    pub(crate) fn late_checks(&self, run: &Run) -> Result<Checks> {
        let (late, early) = (
            self.rules.of_regression(run),
            self.rules.for_integration(run),
        );
        let mut has_tests = false;
        for check in late
            .iter()
            .filter(|it| early.iter().all(|early| early.spec != it.spec))
        {
            has_tests |= self
                .checker
                .baseline(&run.base.tree, check)?
                .tests()
                .is_some();
        }
        Ok(if has_tests { late } else { Checks::default() })
    }

    /// The run's rewritten tests that still hold on the merge of `change`, whose sign-off says that
    /// some old tests do not. Those that it was not shown go on judging.
    pub(crate) async fn still_holding(
        &self,
        request: CheckRequest<'_>,
        run: &Run,
        change: &TestChange,
    ) -> Result<BTreeMap<String, TreeId>> {
        let mut earlier = run.rewritten_tests.clone();
        earlier.retain(|path, _| !change.files.contains(path));
        let failing = self.failing_in_old_form(request, &earlier).await?;
        Ok(old_tests::without_files_of(earlier, &failing))
    }

    /// What fails when the code of `request` meets the tests as they were before `edits` and
    /// before the run's other rewrites. `None` if the commit's own run says the same.
    async fn judge_by_old_tests(
        &self,
        request: CheckRequest<'_>,
        edits: &[Edit],
        run: &Run,
    ) -> Result<Option<BTreeSet<String>>> {
        let (base, earlier) = (request.built_on, &run.rewritten_tests);
        if earlier.is_empty() {
            return self.judge_by(request, edits, edits).await;
        }
        let trees = [&base.tree, &request.commit.tree];
        let all = self.edits(trees, earlier, request.checks).await?;
        let mut failing = self.judge_by(request, edits, &all).await?;
        // The oldest versions lack the tests that the run has added since.
        let mut needs_latest = !old_tests::loosened(edits, &[]).is_empty();
        if let Some(failing) = failing.as_mut().filter(|it| !it.is_empty()) {
            // A test that came after a rewrite may need it, and then fails without this commit too.
            let on_base = CheckRequest {
                commit: base,
                ..request
            };
            let anyway = self.failing_in_old_form(on_base, earlier).await?;
            failing.retain(|test| !anyway.contains(test));
            needs_latest |= !anyway.is_empty();
        }
        if needs_latest && let Some(more) = self.judge_by(request, edits, edits).await? {
            failing.get_or_insert_default().extend(more);
        }
        Ok(failing)
    }

    /// What fails on the commit of `request` with each of `earlier` as it is in the tree named.
    async fn failing_in_old_form(
        &self,
        request: CheckRequest<'_>,
        earlier: &BTreeMap<String, TreeId>,
    ) -> Result<BTreeSet<String>> {
        let tree = &request.commit.tree;
        let edits = self.edits([tree, tree], earlier, request.checks).await?;
        let data = self.test_data(tree, &edits).await?;
        let failing = self.failing_old_tests(request, &edits, &data).await?;
        Ok(failing.unwrap_or_default())
    }

    /// Puts back the tests of `all` and runs them, if the code of `edits` could break them.
    async fn judge_by(
        &self,
        request: CheckRequest<'_>,
        edits: &[Edit],
        all: &[Edit],
    ) -> Result<Option<BTreeSet<String>>> {
        let base = &request.built_on.tree;
        let code = edits
            .iter()
            .map(|edit| edit.code)
            .max()
            .unwrap_or(Extent::Same);
        // Code that is only added to cannot break a test that still reads as it did.
        let is_needed = match code {
            Extent::Same => false,
            Extent::Added => edits.iter().any(Edit::rewrites_tests),
            Extent::Altered => {
                all.iter().any(Edit::rewrites_tests)
                    || all.iter().any(old_tests::can_patch_code) && self.gives_results(request)?
            }
        };
        let data = match code {
            Extent::Same => Vec::new(),
            _ => self.test_data(base, all).await?,
        };
        let tests = if is_needed || !data.is_empty() {
            all
        } else {
            &[]
        };
        self.failing_old_tests(request, tests, &data).await
    }

    /// Runs the checks of `request` whole, and refuses its commit if they fail.
    async fn require_pass(&self, request: CheckRequest<'_>) -> Result<()> {
        let suite = self.checker.check(request).await?;
        match suite.failed.is_empty() {
            true => Ok(()),
            false => Err(Refusal::Checks(suite).into()),
        }
    }

    fn gives_results(&self, request: CheckRequest<'_>) -> Result<bool> {
        for check in request.checks.iter() {
            if self
                .checker
                .baseline(&request.built_on.tree, check)?
                .tests()
                .is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Runs `checks` on `base` unless they have run there, as in a manual run they may not have.
    async fn measure_base(
        &self,
        request: CheckRequest<'_>,
        edits: &[Edit],
        base: &Commit,
        checks: &Checks,
    ) -> Result<()> {
        let concerns_tests = |edit: &Edit| edit.language().is_some() || edit.tests != Extent::Same;
        match edits.iter().any(concerns_tests) || checks.iter().any(|it| it.spec.results.is_some())
        {
            true => {
                self.checker
                    .measure(CheckRequest {
                        commit: base,
                        built_on: base,
                        checks,
                        ..request
                    })
                    .await
            }
            false => Ok(()),
        }
    }

    /// The tests that ran on the first tree and not on the second, for checks that ran on both.
    fn stopped(
        &self,
        [from, to]: [&TreeId; 2],
        checks: &Checks,
        edits: &[Edit],
    ) -> Result<BTreeSet<String>> {
        let (declared, mut before, mut after) = (Declared::of(edits), Vec::new(), Vec::new());
        let mut is_parsed = true;
        for check in checks.iter() {
            if let Some(old) = self.checker.tests_on(from, check)?
                && let Some(new) = self.checker.tests_on(to, check)?
            {
                before.extend(declared.resolve(old.tests().unwrap_or_default(), edits));
                after.extend(declared.resolve(new.tests().unwrap_or_default(), edits));
                is_parsed &= check.spec.results.is_none();
            }
        }
        let successors = |test| declared.successors(test, is_parsed);
        Ok(stopped_tests(&before, &after, successors)
            .into_iter()
            .collect())
    }

    /// A commit of `tree` with `edits` made.
    async fn mixture(
        &self,
        request: CheckRequest<'_>,
        tree: &TreeId,
        edits: &[TreeEdit],
    ) -> Result<Commit> {
        let (mixed, subject) = (
            self.repo.edit_tree(tree, edits).await?,
            "Code and tests of different commits",
        );
        Ok(self
            .repo
            .commit(&mixed, &[&request.built_on.id], subject, Signing::Never)
            .await?)
    }
}
