//! What is proven before any worker starts.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use cohort_checks::SuiteResult;
use cohort_git::Repo;
use cohort_model::{
    CheckPhase, Checks, Commit, Mode, Plan, PlanErrors, RedBase, Rules, Run, digest, failures,
    text::list,
};
use cohort_process::Enforcement;

use crate::{
    agents::Assignment,
    checker::{CheckRequest, Checker},
    error::{Result, invalid},
    executor::Executor,
    journal::Journal,
    prompts::Prompts,
    settings::Settings,
    system::{children, name_of},
};

pub(crate) struct Preflight {
    pub(crate) journal: Journal,
    pub(crate) rules: Arc<Rules>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) repo: Repo,
    pub(crate) prompts: Arc<Prompts>,
    pub(crate) executor: Arc<dyn Executor>,
    pub(crate) checker: Arc<Checker>,
    pub(crate) config_version: u32,
}

/// Refuses cards that name an agent which does not exist, or that no check would judge.
pub(crate) fn require_workable(
    project: &Path,
    rules: &Rules,
    run: &Run,
    plan: &Plan,
) -> Result<(), PlanErrors> {
    let mut errors = PlanErrors::default();
    for (card, assignment) in assignments(rules, plan) {
        let error = assignment.persona(project).err();
        errors
            .issues
            .extend(error.map(|error| format!("task {card}: {error}")));
    }
    let unjudged = plan
        .tasks
        .iter()
        .filter(|card| rules.all_for_task(run, card, None).is_empty());
    let unjudged = list(unjudged.map(|card| &card.id));
    if !unjudged.is_empty() {
        errors.issues.push(format!(
            "no check would judge the task {unjudged}. Add checks under `suites` in the plan, or \
             under checks.suites.full in .cohort/config/orchestrator.yaml"
        ));
    }
    errors.into_result()
}

/// Each distinct agent that a plan needs, with the first task that needs it.
fn assignments(rules: &Rules, plan: &Plan) -> Vec<(String, Assignment)> {
    let (mut workers, mut reviewers) = (BTreeMap::new(), BTreeMap::new());
    for card in &plan.tasks {
        let route = (&card.task_type, &card.backend, &card.model, &card.agent_id);
        let worker = || Assignment::worker(card, &rules.plan.specialists);
        workers
            .entry(route)
            .or_insert_with(|| (card.id.to_string(), worker()));
        for id in rules.reviewers(Mode::Automatic, card) {
            let reviewer = || (card.id.to_string(), Assignment::Reviewer(id.clone()));
            reviewers.entry(id).or_insert_with(reviewer);
        }
    }
    workers
        .into_values()
        .chain(reviewers.into_values())
        .collect()
}

impl Preflight {
    pub(crate) async fn run(&self) -> Result<()> {
        let (journal, project) = (&self.journal, &self.settings.project);
        let plan = journal.store.read(|tx| tx.plan(journal.id()))?;
        if !plan.tasks.is_empty() {
            plan.validate(&Plan::default(), &self.rules.project_suites())?;
        }
        require_workable(project, &self.rules, &journal.run()?, &plan)?;
        let mut notes = self.survey().await?;
        notes.extend(
            plan.assumptions
                .iter()
                .map(|it| format!("the plan assumes: {it}")),
        );
        let (agents, base) = tokio::try_join!(self.prove_agents(&plan), self.check_base())?;
        if !base.failed.is_empty() {
            notes.push(self.weigh_red_base(&base).await?);
            if require_workable(project, &self.rules, &journal.run()?, &plan).is_err() {
                return Err(invalid(format!(
                    "no check would judge the work: redBase ignores {}, and there is no other. \
                     Mend it, set redBase to `fix`, or add a check under `suites` in the plan",
                    list(&base.failed)
                )));
            }
        }
        let flaky = list(base.checks.iter().filter(|it| it.flaky).map(|it| &it.name));
        notes.extend(
            (!flaky.is_empty())
                .then(|| format!("flaky on the base, passing only on a retry: {flaky}")),
        );
        let notes = Vec::from_iter(notes.iter().map(|note| journal.hide(note)));
        notes.iter().try_for_each(|note| journal.note(note))?;
        let pass = |run: &mut Run| match run.config_version == self.config_version {
            true => (run.agents, run.notes, run.passed_preflight) = (agents, notes, true),
            // A resume has brought another config meanwhile, which gets a preflight of its own.
            false => run.red_on_base.clear(),
        };
        journal.update_run(pass).map(drop)
    }

    /// Looks the repository over, and gives what a person should know about it.
    pub(crate) async fn survey(&self) -> Result<Vec<String>> {
        let mut copied = self.rules.worktree().copy.iter();
        if let Some(path) = copied.find(|path| !self.settings.project.join(path).exists()) {
            return Err(invalid(format!(
                ".cohort/config/orchestrator.yaml: worktree.copy names {path}, which does not \
                 exist. Create it, or take it off the list"
            )));
        }
        // Every prompt has the bundle in it, so a damaged file is found now and not by each task.
        self.prompts.memory(&[])?;
        let (mut notes, mut uncommitted) =
            tokio::try_join!(self.repo.inspect(), self.repo.uncommitted())?;
        uncommitted.retain(|path| !path.split('/').any(is_cohorts_own));
        if !uncommitted.is_empty() {
            notes.push(format!(
                "agents will not see these uncommitted files, and the landing is refused if it \
                 would change one: {}",
                list(uncommitted)
            ));
        }
        let enforcement = cohort_process::enforcement();
        notes.extend(
            (enforcement != Enforcement::Namespaces).then(|| format!("confinement: {enforcement}")),
        );
        notes.extend_from_slice(self.settings.config.notes());
        Ok(notes)
    }

    /// Proves each distinct backend and model, and describes them.
    async fn prove_agents(&self, plan: &Plan) -> Result<Vec<String>> {
        let mut agents = BTreeSet::new();
        for (_, assignment) in assignments(&self.rules, plan) {
            let agent = self.executor.prove(&assignment).await?;
            let who = match assignment {
                Assignment::Reviewer(id) => format!("{id} reviewer"),
                _ => "workers".to_owned(),
            };
            let model = agent.model.as_deref().unwrap_or("its own model");
            agents.insert(format!(
                "{who}: {}, {model}{}",
                agent.backend_name,
                agent.payment()
            ));
        }
        Ok(agents.into_iter().collect())
    }

    /// Runs the set-up command and the project's checks on the base, and remembers which are red.
    pub(crate) async fn check_base(&self) -> Result<SuiteResult> {
        let checks = self.rules.for_preflight();
        if checks.is_empty() {
            self.checker.set_up(&self.journal.run()?.base).await?;
        }
        let run = self.journal.run()?;
        let base = match run.mode {
            Mode::Automatic => run.next_base.unwrap_or(run.base),
            Mode::Manual => run.tip,
        };
        let suite = self.check(&base, &checks).await?;
        let red = checks
            .iter()
            .zip(&suite.checks)
            .filter(|(_, result)| !result.passed);
        let red = red.map(|(check, _)| digest(&check.spec.command)).collect();
        self.journal.update_run(|run| run.red_on_base = red)?;
        Ok(suite)
    }

    /// Finds out which of a plan's own checks start green. They are the plan's commands, so this
    /// comes only after the plan is approved.
    pub(crate) async fn check_plan_on_base(&self) -> Result<()> {
        let run = self.journal.run()?;
        if run.baselined_plan == run.plan_id {
            return Ok(());
        }
        if !run.passed_preflight && self.rules.red_base() != RedBase::Stop {
            self.check_base().await?;
        }
        self.check(&run.tip, &self.rules.of_whole_plan(&run))
            .await?;
        self.journal
            .update_run(|it| it.baselined_plan = run.plan_id)
            .map(drop)
    }

    async fn check(&self, commit: &Commit, checks: &Checks) -> Result<SuiteResult> {
        let request = CheckRequest {
            about: &self.journal.about,
            phase: CheckPhase::Preflight,
            suite_name: &self.rules.usage().integration,
            commit,
            built_on: commit,
            checks,
            is_clean: true,
        };
        self.checker.check(request).await
    }

    /// A note on the red checks, or the error that stops the run.
    async fn weigh_red_base(&self, base: &SuiteResult) -> Result<String> {
        let (names, red) = (list(&base.failed), "already red on the base (pre-existing)");
        match self.rules.red_base() {
            RedBase::Fix => Ok(format!("{red}, and must be green to land: {names}")),
            RedBase::Ignore => Ok(format!("{red}, and ignored: {names}")),
            RedBase::Stop => Err(invalid(format!(
                "the check {names} already fails on the base commit, in a fresh workspace. Fix \
                 that first, or set redBase to `fix` or `ignore` in the plan.{}{}",
                self.describe_missing_files().await?,
                failures(base)
            ))),
        }
    }

    /// The usual reason why a check passes in the checkout and fails in a workspace.
    async fn describe_missing_files(&self) -> Result<String> {
        let (prefix, tree) = (self.repo.prefix(), self.journal.run()?.tip.tree);
        let names = children(&self.settings.project).map(|path| name_of(&path).to_owned());
        let is_given = |name: &String| self.rules.worktree().copy.contains(name);
        let names = names
            .filter(|it| !it.is_empty() && it != ".git" && !is_cohorts_own(it) && !is_given(it));
        let paths = Vec::from_iter(BTreeSet::from_iter(
            names.map(|name| format!("{prefix}{name}")),
        ));
        let tracked = self.repo.tracked(&tree, &paths).await?;
        let missing = paths.iter().filter(|path| !tracked.contains(path));
        Ok(match list(missing.map(|path| &path[prefix.len()..])) {
            missing if missing.is_empty() => missing,
            missing => format!(
                " Workspaces lack these uncommitted or ignored files: {missing}. If the check needs \
                 one, list it under worktree.copy, or have worktree.setup make it."
            ),
        })
    }
}

fn is_cohorts_own(name: &str) -> bool {
    name == ".cohort" || name == ".opencode"
}
