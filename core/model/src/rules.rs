//! The definitions that a run started with, and which checks they call for at each step.

use cohort_config::{CheckSpec, Orchestrator, Usage, Worktree};
use cohort_review::ReviewerId;

use crate::{Card, Denial, Mode, PathSet, Plan, RedBase, Run, digest, text};

/// The suites, reviewers and file sets of a run. No agent can change them.
#[derive(Debug, Clone)]
pub struct Rules {
    config: Orchestrator,
    /// The plan without its tasks.
    pub plan: Plan,
    /// The files whose change is itself put to the test.
    pub protected_files: PathSet,
    shared_files: PathSet,
    default_reviewers: Vec<ReviewerId>,
}

/// A check, and what its failure means.
#[derive(Debug, Clone, PartialEq)]
pub struct Check {
    /// The command and its limits.
    pub spec: CheckSpec,
    /// Whether it has to pass.
    pub standing: Standing,
}

/// What a check's failure means. Strictest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// It must pass.
    Strict,
    /// It must pass if it passed on the tree that the change builds on, and before landing.
    OnceGreen,
    /// It is only reported.
    Advisory,
}

/// Suites to run one after another. A check may need those before it in its suite, so a suite is
/// left out only where another starts with the same commands.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Checks(Vec<Vec<Check>>);

impl Checks {
    /// One suite, all of whose checks must pass.
    pub fn strict<'a>(specs: impl IntoIterator<Item = &'a CheckSpec>) -> Self {
        Self::default().with(specs.into_iter().map(|spec| check(spec, Standing::Strict)))
    }

    /// These suites, and then those of `later`.
    #[must_use]
    pub fn and(self, later: Self) -> Self {
        later.0.into_iter().fold(self, Self::with)
    }

    /// Every check, in the order to run them.
    pub fn iter(&self) -> impl Iterator<Item = &Check> {
        self.0.iter().flatten()
    }

    /// Whether there is nothing to run.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn with(mut self, suite: impl IntoIterator<Item = Check>) -> Self {
        let suite = Vec::from_iter(suite);
        let starts_alike = |known: &&mut Vec<Check>| {
            (known.iter().zip(&suite)).all(|(old, new)| old.spec.command == new.spec.command)
        };
        match self.0.iter_mut().find(starts_alike) {
            Some(known) => {
                for (old, new) in known.iter_mut().zip(&suite) {
                    old.standing = old.standing.min(new.standing);
                }
                known.extend(suite.into_iter().skip(known.len()));
            }
            None if suite.is_empty() => {}
            None => self.0.push(suite),
        }
        self
    }

    /// Each check with the standing that `rule` gives it, and without those that get none.
    fn restated(self, rule: impl Fn(Standing) -> Option<Standing>) -> Self {
        let restate = |old: Check| Some(check(&old.spec, rule(old.standing)?));
        let suites = self.0.into_iter();
        suites.fold(Self::default(), |all, suite| {
            all.with(suite.into_iter().filter_map(restate))
        })
    }

    fn binding(self) -> Self {
        self.restated(|standing| (standing != Standing::Advisory).then_some(standing))
    }
}

impl FromIterator<Self> for Checks {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        parts.into_iter().fold(Self::default(), Self::and)
    }
}

impl Rules {
    /// The rules of `config`, with the suites that `plan` adds.
    pub fn new(config: &Orchestrator, plan: Plan) -> Result<Self, Denial> {
        let bad = |key: &str, error: &dyn std::fmt::Display| {
            Denial::new(
                format!(".cohort/config/orchestrator.yaml: {key}: {error}"),
                None,
            )
        };
        let reviewers = config.review.default.iter().map(|id| id.parse());
        Ok(Self {
            shared_files: PathSet::new(&config.worker.shared_files)
                .map_err(|error| bad("worker.sharedFiles", &error))?,
            protected_files: PathSet::new(&config.checks.protect)
                .map_err(|error| bad("checks.protect", &error))?,
            default_reviewers: (reviewers.collect::<Result<_, _>>())
                .map_err(|error| bad("review.default", &error))?,
            config: config.clone(),
            plan,
        })
    }

    /// The patterns of [`protected_files`](Self::protected_files).
    pub fn protected_globs(&self) -> &[String] {
        &self.config.checks.protect
    }

    /// How workspaces are prepared.
    pub fn worktree(&self) -> &Worktree {
        &self.config.worktree
    }

    /// The name of each phase's suite.
    pub fn usage(&self) -> &Usage {
        &self.config.checks.usage
    }

    /// What to do about a check that fails on the base.
    pub fn red_base(&self) -> RedBase {
        self.plan.red_base.unwrap_or_default()
    }

    /// The names of the project's own suites.
    pub fn project_suites(&self) -> Vec<&str> {
        Vec::from_iter(self.config.checks.suites.keys().map(String::as_str))
    }

    /// Who must pass a card's commit.
    pub fn reviewers<'a>(&'a self, mode: Mode, card: &'a Card) -> &'a [ReviewerId] {
        card.reviewers
            .as_deref()
            .unwrap_or(self.default_reviewers(mode))
    }

    /// The reviewers of a card that names none. A manual run leaves them to its caller.
    pub fn default_reviewers(&self, mode: Mode) -> &[ReviewerId] {
        match mode {
            Mode::Automatic => &self.default_reviewers,
            Mode::Manual => &[],
        }
    }

    /// The changed `paths` that neither the card nor the shared files allow. `prefix` is the
    /// project's folder in its repository.
    pub fn strays(&self, card: &Card, prefix: &str, paths: &[String]) -> Vec<String> {
        let owned = PathSet::new(&card.file_ownership).unwrap_or_default();
        let is_allowed = |path: &str| match path.strip_prefix(prefix) {
            _ if card.file_ownership.is_empty() => true,
            Some(inside) => owned.contains(inside) || self.shared_files.contains(inside),
            None => self.shared_files.contains(path),
        };
        Vec::from_iter(paths.iter().filter(|path| !is_allowed(path)).cloned())
    }

    /// A suite's checks. A plan adds to a project's suite of the same name, and never replaces it.
    pub fn suite(&self, name: &str) -> Result<Vec<CheckSpec>, Denial> {
        let mut known = self.project_suites();
        known.extend(self.plan.suites.keys().map(String::as_str));
        if known.contains(&name) {
            return Ok(self.specs(name).cloned().collect());
        }
        let (name, known) = (text::head(name, 80), text::list(known));
        let cause = format!(
            "unknown check suite {name:?}. The suites are: {known}. Add more under checks.suites \
             in .cohort/config/orchestrator.yaml"
        );
        Err(Denial::new(cause, None))
    }

    fn of_project(&self, suite: &str) -> &[CheckSpec] {
        (self.config.checks.suites.get(suite)).map_or(&[], Vec::as_slice)
    }

    fn of_plan(&self, suite: &str) -> &[CheckSpec] {
        self.plan.suites.get(suite).map_or(&[], Vec::as_slice)
    }

    fn specs(&self, suite: &str) -> impl Iterator<Item = &CheckSpec> + use<'_> {
        self.of_project(suite).iter().chain(self.of_plan(suite))
    }

    fn phases(&self) -> [&str; 3] {
        let usage = self.usage();
        [&usage.verify, &usage.integration, &usage.regression]
    }

    /// A suite as a phase runs it, with what was red on the base let off as the plan says.
    fn phase(&self, run: &Run, suite: &str) -> Checks {
        let standing = |spec: &CheckSpec| match self.red_base() {
            _ if !run.red_on_base.contains(&digest(&spec.command)) => Standing::Strict,
            RedBase::Stop => Standing::Strict,
            RedBase::Fix => Standing::OnceGreen,
            RedBase::Ignore => Standing::Advisory,
        };
        let own = self.of_project(suite).iter();
        let added = self.of_plan(suite).iter();
        Checks::default().with(
            (own.map(|spec| check(spec, standing(spec))))
                .chain(added.map(|spec| check(spec, Standing::OnceGreen))),
        )
    }

    /// The project's own checks, of every phase.
    pub fn for_preflight(&self) -> Checks {
        Checks::from_iter(self.phases().map(|it| Checks::strict(self.of_project(it))))
    }

    /// The plan's suites that judge the whole run, as opposed to the cards that name them.
    pub fn of_whole_plan(&self, run: &Run) -> Checks {
        let is_general = |name: &&String| {
            self.phases().contains(&name.as_str()) || !run.claimed_suites.contains(*name)
        };
        let suites = self.plan.suites.keys().filter(is_general);
        watched(suites.map(|suite| self.phase(run, suite)).collect())
    }

    /// The further suites that a card names.
    pub fn of_card(&self, card: &Card) -> Checks {
        let suites = card.check_suites.iter();
        suites.map(|it| Checks::strict(self.specs(it))).collect()
    }

    /// For a worker's own commit. A `command` takes the place of the verify suite.
    pub fn for_verify(&self, run: &Run, card: &Card, command: Option<&CheckSpec>) -> Checks {
        let first = match command {
            Some(_) => Checks::strict(command),
            None => self.phase(run, &self.usage().verify),
        };
        first.and(self.of_card(card)).binding()
    }

    /// For any candidate of the merge queue. Its cards' own suites come on top.
    pub fn for_integration(&self, run: &Run) -> Checks {
        let mut checks = self.phase(run, &self.usage().integration).binding();
        if checks.is_empty() {
            checks = self.phase(run, &self.usage().verify).binding();
        }
        // These run on every candidate, so that the moment a red check turns green is seen.
        let mut red = Checks::from_iter(self.phases().map(|suite| self.phase(run, suite)));
        for suite in &mut red.0 {
            let last = (suite.iter()).rposition(|check| check.standing == Standing::OnceGreen);
            suite.truncate(last.map_or(0, |last| last + 1));
        }
        checks.and(watched(red)).and(self.of_whole_plan(run))
    }

    /// For the candidate that holds a manual worker's commit, beyond
    /// [`for_integration`](Self::for_integration).
    pub fn for_manual_merge(
        &self,
        run: &Run,
        command: Option<&CheckSpec>,
        further_suite: Option<&str>,
    ) -> Checks {
        let fallback = Checks::strict(command.filter(|_| self.for_integration(run).is_empty()));
        let further = further_suite.map(|suite| self.phase(run, suite));
        fallback.and(further.unwrap_or_default()).binding()
    }

    /// The landing's own suite, to be run without counting.
    pub fn of_regression(&self, run: &Run) -> Checks {
        let checks = self.phase(run, &self.usage().regression);
        checks.restated(|_| Some(Standing::Advisory))
    }

    /// For what is about to land, where nothing is let off any more but what is ignored.
    pub fn for_landing<'a>(&self, run: &Run, done: impl Iterator<Item = &'a Card>) -> Checks {
        let mut checks = self.for_integration(run);
        if checks.is_empty() {
            let commands = run.verify_commands.iter();
            checks = commands.map(|command| Checks::strict([command])).collect();
        }
        let checks = checks.and(self.phase(run, &self.usage().regression));
        let checks = checks.and(done.map(|card| self.of_card(card)).collect());
        checks.restated(|standing| match standing {
            Standing::Advisory => Some(standing),
            _ => Some(Standing::Strict),
        })
    }

    /// For a commit in which to look for the landing's failure, once the `done` cards are in it.
    pub fn for_blame<'a>(&self, run: &Run, done: impl Iterator<Item = &'a Card>) -> Checks {
        let regression = self.phase(run, &self.usage().regression).binding();
        let checks = self.for_integration(run).and(regression);
        checks.and(done.map(|card| self.of_card(card)).collect())
    }

    /// The suites that have a check of one of these `names`.
    pub fn suites_of(&self, names: &[String]) -> Vec<String> {
        let all = self
            .config
            .checks
            .suites
            .keys()
            .chain(self.plan.suites.keys());
        let having = all.filter(|suite| self.specs(suite).any(|it| names.contains(&it.name)));
        let is_used = |suite: &&String| self.phases().contains(&suite.as_str());
        let (used, others): (Vec<_>, Vec<_>) = having.partition(is_used);
        let chosen = if used.is_empty() { others } else { used };
        Vec::from_iter(
            std::collections::BTreeSet::from_iter(chosen)
                .into_iter()
                .cloned(),
        )
    }

    /// Every check that will count for a task, at any step.
    pub fn all_for_task(&self, run: &Run, card: &Card, command: Option<&CheckSpec>) -> Checks {
        let regression = self.phase(run, &self.usage().regression).binding();
        let early = self
            .for_verify(run, card, None)
            .and(Checks::strict(command));
        early.and(self.for_integration(run)).and(regression)
    }
}

/// `checks`, each of which counts only once it has been green.
fn watched(checks: Checks) -> Checks {
    checks.binding().restated(|_| Some(Standing::OnceGreen))
}

fn check(spec: &CheckSpec, standing: Standing) -> Check {
    let spec = spec.clone();
    Check { spec, standing }
}
