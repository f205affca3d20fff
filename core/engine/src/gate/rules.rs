//! The definitions that a run started with, and which checks they call for at each step.

use std::{collections::HashMap, time::Duration};

use cohort_checks::Check;
use cohort_config::{CheckSpec, Config, Worktree};
use cohort_review::ReviewerId;

use crate::{Card, EngineError, Mode, PathSet, Plan, RedBase, Result, Run, text};

#[derive(Clone)]
pub(crate) struct Rules {
    config: Config,
    /// The plan without its tasks.
    pub(crate) plan: Plan,
    pub(crate) shared_files: PathSet,
    pub(crate) protected_files: PathSet,
    default_reviewers: Vec<ReviewerId>,
}

/// A check, and what its failure means.
#[derive(Debug, Clone)]
pub(crate) struct Criterion {
    pub(crate) spec: CheckSpec,
    pub(crate) standing: Standing,
}

/// Strictest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Standing {
    /// It must pass.
    Strict,
    /// It must pass if it passed on the tree that the change builds on, and before landing.
    OnceGreen,
    /// It is only reported.
    Advisory,
}

impl Rules {
    pub(crate) fn new(config: Config, plan: Plan) -> Result<Self> {
        let bad = |key: &str, error: &dyn std::fmt::Display| {
            EngineError::Preflight(format!(".cohort/config/orchestrator.yaml: {key}: {error}"))
        };
        let orchestrator = &config.orchestrator;
        let reviewers = orchestrator
            .review
            .default
            .iter()
            .map(|id| id.parse::<ReviewerId>());
        Ok(Self {
            shared_files: PathSet::new(&orchestrator.worker.shared_files)
                .map_err(|error| bad("worker.sharedFiles", &error))?,
            protected_files: PathSet::new(&orchestrator.checks.protect)
                .map_err(|error| bad("checks.protect", &error))?,
            default_reviewers: reviewers
                .collect::<Result<_, _>>()
                .map_err(|error| bad("review.default", &error))?,
            config,
            plan,
        })
    }

    pub(crate) fn with_plan(&self, plan: Plan) -> Self {
        Self {
            plan,
            ..self.clone()
        }
    }

    pub(crate) fn worktree(&self) -> &Worktree {
        &self.config.orchestrator.worktree
    }

    pub(crate) fn usage(&self) -> &cohort_config::Usage {
        &self.config.orchestrator.checks.usage
    }

    pub(crate) fn red_base(&self) -> RedBase {
        self.plan.red_base.unwrap_or_default()
    }

    pub(crate) fn project_suites(&self) -> Vec<&str> {
        self.config
            .orchestrator
            .checks
            .suites
            .keys()
            .map(String::as_str)
            .collect()
    }

    pub(crate) fn reviewers<'a>(&'a self, mode: Mode, card: &'a Card) -> &'a [ReviewerId] {
        match (&card.reviewers, mode) {
            (Some(reviewers), _) => reviewers,
            (None, Mode::Automatic) => &self.default_reviewers,
            (None, Mode::Manual) => &[],
        }
    }

    /// A suite's checks. A plan adds to a project's suite of the same name, and never replaces it.
    pub(crate) fn suite(&self, name: &str) -> Result<Vec<CheckSpec>> {
        if !self.project_suites().contains(&name) && !self.plan.suites.contains_key(name) {
            let known = self
                .project_suites()
                .into_iter()
                .chain(self.plan.suites.keys().map(String::as_str));
            return Err(EngineError::UnknownSuite {
                name: text::head(name, 80),
                known: text::list(known),
            });
        }
        Ok(self
            .of_project(name)
            .chain(self.of_plan(name))
            .cloned()
            .collect())
    }

    fn of_project(&self, suite: &str) -> impl Iterator<Item = &CheckSpec> + use<'_> {
        self.config
            .orchestrator
            .checks
            .suites
            .get(suite)
            .into_iter()
            .flatten()
    }

    fn of_plan(&self, suite: &str) -> impl Iterator<Item = &CheckSpec> + use<'_> {
        self.plan.suites.get(suite).into_iter().flatten()
    }

    fn phases(&self) -> [&str; 3] {
        let usage = self.usage();
        [&usage.verify, &usage.integration, &usage.regression]
    }

    /// The project's own checks, of every phase.
    pub(crate) fn for_preflight(&self) -> Vec<Criterion> {
        distinct(
            self.phases()
                .into_iter()
                .flat_map(|suite| self.of_project(suite))
                .map(strict),
        )
    }

    /// The plan's checks that judge the whole run, as opposed to the cards that name them.
    pub(crate) fn of_whole_plan(&self, run: &Run) -> Vec<Criterion> {
        let is_general = |name: &&String| {
            self.phases().contains(&name.as_str()) || !run.claimed_suites.contains(*name)
        };
        let checks = self
            .plan
            .suites
            .keys()
            .filter(is_general)
            .flat_map(|suite| self.of_plan(suite));
        distinct(checks.map(|spec| Criterion {
            spec: spec.clone(),
            standing: Standing::OnceGreen,
        }))
    }

    fn phase(&self, run: &Run, suite: &str) -> Vec<Criterion> {
        let own = self.of_project(suite).map(|spec| {
            let standing = match self.red_base() {
                RedBase::Fix if run.was_red(spec) => Standing::OnceGreen,
                RedBase::Ignore if run.was_red(spec) => Standing::Advisory,
                _ => Standing::Strict,
            };
            Criterion {
                spec: spec.clone(),
                standing,
            }
        });
        own.chain(self.of_plan(suite).map(|spec| Criterion {
            spec: spec.clone(),
            standing: Standing::OnceGreen,
        }))
        .collect()
    }

    pub(crate) fn of_card(&self, card: &Card) -> Vec<Criterion> {
        card.check_suites
            .iter()
            .flat_map(|suite| self.of_project(suite).chain(self.of_plan(suite)))
            .map(strict)
            .collect()
    }

    /// For a worker's own commit. A `command` takes the place of the verify suite.
    pub(crate) fn for_verify(
        &self,
        run: &Run,
        card: &Card,
        command: Option<&CheckSpec>,
    ) -> Vec<Criterion> {
        let first = command.map_or_else(
            || self.phase(run, &self.usage().verify),
            |command| vec![strict(command)],
        );
        binding(first.into_iter().chain(self.of_card(card)))
    }

    /// For any candidate of the merge queue. Its cards' own suites come on top.
    pub(crate) fn for_integration(&self, run: &Run) -> Vec<Criterion> {
        let mut checks = binding(self.phase(run, &self.usage().integration));
        if checks.is_empty() {
            checks = self.phase(run, &self.usage().verify);
        }
        // Run on every candidate, so that the moment one turns green is seen.
        let to_watch = self
            .phases()
            .into_iter()
            .flat_map(|suite| self.phase(run, suite))
            .filter(|check| check.standing == Standing::OnceGreen);
        binding(
            checks
                .into_iter()
                .chain(to_watch)
                .chain(self.of_whole_plan(run)),
        )
    }

    /// For the candidate that holds one manual worker's commit, beyond
    /// [`for_integration`](Self::for_integration).
    pub(crate) fn for_manual_merge(
        &self,
        run: &Run,
        command: Option<&CheckSpec>,
        further_suite: Option<&str>,
    ) -> Vec<Criterion> {
        let fallback = command
            .filter(|_| self.for_integration(run).is_empty())
            .map(strict);
        binding(
            fallback.into_iter().chain(
                further_suite
                    .into_iter()
                    .flat_map(|suite| self.phase(run, suite)),
            ),
        )
    }

    /// For what is about to land, where nothing is let off any more but what is ignored.
    pub(crate) fn for_landing<'a>(
        &self,
        run: &Run,
        done: impl Iterator<Item = &'a Card>,
    ) -> Vec<Criterion> {
        let mut checks = self.for_integration(run);
        if checks.is_empty() {
            checks.extend(run.verify_commands.iter().map(strict));
        }
        checks.extend(self.phase(run, &self.usage().regression));
        checks.extend(done.flat_map(|card| self.of_card(card)));
        distinct(checks.into_iter().map(|check| Criterion {
            standing: if check.standing == Standing::Advisory {
                check.standing
            } else {
                Standing::Strict
            },
            ..check
        }))
    }

    /// Every check that will count for a task, at any step.
    pub(crate) fn all_for_task(
        &self,
        run: &Run,
        card: &Card,
        command: Option<&CheckSpec>,
    ) -> Vec<Criterion> {
        let early = self
            .for_verify(run, card, None)
            .into_iter()
            .chain(command.map(strict));
        binding(
            early
                .chain(self.for_integration(run))
                .chain(self.phase(run, &self.usage().regression)),
        )
    }
}

pub(crate) fn to_check(spec: &CheckSpec) -> Check {
    Check {
        name: spec.name.clone(),
        command: spec.command.clone(),
        timeout: Duration::from_millis(spec.timeout_ms),
        retries: spec.retries,
    }
}

fn strict(spec: &CheckSpec) -> Criterion {
    Criterion {
        spec: spec.clone(),
        standing: Standing::Strict,
    }
}

fn binding(checks: impl IntoIterator<Item = Criterion>) -> Vec<Criterion> {
    distinct(
        checks
            .into_iter()
            .filter(|check| check.standing != Standing::Advisory),
    )
}

/// Each command once, where it first appears, with the strictest standing that it has anywhere.
pub(crate) fn distinct(checks: impl IntoIterator<Item = Criterion>) -> Vec<Criterion> {
    let mut places = HashMap::new();
    let mut distinct: Vec<Criterion> = Vec::new();
    for check in checks {
        let place = *places
            .entry(check.spec.command.clone())
            .or_insert(distinct.len());
        match distinct.get_mut(place) {
            Some(first) => first.standing = first.standing.min(check.standing),
            None => distinct.push(check),
        }
    }
    distinct
}
