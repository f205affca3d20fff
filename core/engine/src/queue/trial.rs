//! Trying a start of a round's chain: its checks, and what it does to the old tests.

use std::collections::BTreeMap;

use cohort_checks::SuiteResult;
use cohort_model::{CheckPhase, Checks, Findings, Run, TreeId};

use super::{Link, Queue};
use crate::{checker::CheckRequest, error::Result, store::About};

/// How a start of the chain fared.
pub(super) enum Trial {
    Passed,
    /// Its checks fail, perhaps because of another tree's build output.
    Red(SuiteResult, bool),
    /// It does this to the old tests, which no sign-off was shown.
    Unsigned(Findings),
}

/// What a round's trials have in common.
#[derive(Clone, Copy)]
pub(super) struct Round<'a> {
    pub(super) run: &'a Run,
    /// The checks that the landing would add, if the round leads to one.
    pub(super) late_checks: &'a Checks,
    pub(super) is_clean: bool,
}

impl Queue {
    pub(super) async fn try_chain(&self, round: Round<'_>, chain: &[Link]) -> Result<Trial> {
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

    /// The run's rewritten tests that still hold, if the `chain` that passed retires old ones.
    pub(super) async fn still_holding(
        &self,
        round: Round<'_>,
        chain: &[Link],
    ) -> Result<Option<BTreeMap<String, TreeId>>> {
        let Some(change) = chain.first().and_then(Link::retires_tests) else {
            return Ok(None);
        };
        let (about, checks) = self.subject(round, chain);
        let request = self.request(round, chain, &about, &checks);
        self.examiner
            .still_holding(request, round.run, change)
            .await
            .map(Some)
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
}
