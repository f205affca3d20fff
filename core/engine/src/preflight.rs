//! What is proven before any worker starts.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use cohort_checks::SuiteResult;
use cohort_process::Enforcement;

use crate::{
    CheckPhase, Engine, EngineError, Mode, Plan, PlanErrors, RedBase, Result, Run, RunId, RunState,
    agents::Part,
    context::Context,
    gate::{Criterion, Rules, Trial, failures},
    ids::digest,
    layout::Pool,
    locks::Urgency,
    store::Store,
    text::list,
};

/// How the project fares in a fresh workspace.
#[derive(Debug, Clone, PartialEq)]
pub struct Rehearsal {
    /// The results of its own checks. It has none if this is empty.
    pub checks: SuiteResult,
    /// What a person should know before a run.
    pub notes: Vec<String>,
}

impl Engine {
    /// Runs the set-up command and the project's checks on HEAD in a fresh workspace. It starts
    /// no agent and records no run.
    pub async fn rehearse(&self) -> Result<Rehearsal> {
        let run = Run::new(
            RunId::generate(),
            Mode::Automatic,
            RunState::Preflight,
            self.repo().await?.head().await?,
        );
        let store = Store::open(Path::new(":memory:"))?;
        store.write(|tx| tx.insert_run(&run, &self.config().snapshot()))?;
        let context = self.context_in(store, &run.id).await?;
        let notes = context.survey().await?;
        context
            .lease(context.about(), Pool::Checks, &run.base, Urgency::Normal)
            .await?
            .site
            .remove()
            .await?;
        Ok(Rehearsal {
            checks: context.check_base().await?,
            notes,
        })
    }

    /// Refuses cards that name an agent which does not exist, or that no check would judge.
    pub(crate) fn require_workable(
        &self,
        rules: &Rules,
        run: &Run,
        plan: &Plan,
    ) -> Result<(), PlanErrors> {
        let mut issues = Vec::new();
        let (mut agents, mut reviewers) = (BTreeSet::new(), BTreeSet::new());
        for card in &plan.tasks {
            let new_reviewers = rules
                .reviewers(Mode::Automatic, card)
                .iter()
                .filter(|id| reviewers.insert(*id))
                .map(Part::Reviewer);
            let parts = agents
                .insert(&card.agent_id)
                .then_some(Part::Worker(card, &rules.plan))
                .into_iter()
                .chain(new_reviewers);
            issues.extend(
                parts
                    .filter_map(|part| self.persona(part).err())
                    .map(|error| format!("task {}: {error}", card.id)),
            );
        }
        let unjudged: Vec<_> = plan
            .tasks
            .iter()
            .filter(|card| rules.all_for_task(run, card, None).is_empty())
            .map(|card| &card.id)
            .collect();
        if !unjudged.is_empty() {
            issues.push(format!(
                "no check would judge the task {}. Add checks under `suites` in the plan, or under \
                 checks.suites.full in .cohort/config/orchestrator.yaml",
                list(unjudged)
            ));
        }
        PlanErrors {
            issues,
            ..PlanErrors::default()
        }
        .into_result()
    }
}

impl Context {
    pub(crate) async fn preflight(&self) -> Result<()> {
        let plan = self.store.read(|tx| tx.plan(&self.id))?;
        plan.validate(&Plan::default(), &self.rules.project_suites())?;
        self.engine
            .require_workable(&self.rules, &self.run()?, &plan)?;
        let mut notes = self.survey().await?;
        let (agents, base) = tokio::try_join!(self.cast_everyone(&plan), self.check_base())?;
        if !base.failed.is_empty() {
            notes.push(self.weigh_red_base(&base)?);
            if self
                .engine
                .require_workable(&self.rules, &self.run()?, &plan)
                .is_err()
            {
                return Err(EngineError::Preflight(format!(
                    "no check would judge the work: redBase ignores {}, and there is no other. \
                     Mend it, set redBase to `fix`, or add a check under `suites` in the plan",
                    list(&base.failed)
                )));
            }
        }
        let flaky: Vec<_> = base
            .checks
            .iter()
            .filter(|check| check.flaky)
            .map(|check| &check.name)
            .collect();
        notes.extend((!flaky.is_empty()).then(|| {
            format!(
                "flaky on the base, passing only on a retry: {}",
                list(flaky)
            )
        }));
        let notes: Vec<_> = notes.iter().map(|note| self.hide(note)).collect();
        self.store.write(|tx| {
            notes
                .iter()
                .try_for_each(|note| tx.note(self.about(), note))?;
            tx.update_run(&self.id, |run| {
                (run.agents, run.notes, run.passed_preflight) = (agents, notes, true)
            })
            .map(drop)
        })
    }

    /// Looks the repository over, and gives what a person should know about it.
    pub(crate) async fn survey(&self) -> Result<Vec<String>> {
        for path in &self.rules.worktree().copy {
            if !self.engine.project().join(path).exists() {
                return Err(EngineError::Preflight(format!(
                    ".cohort/config/orchestrator.yaml: worktree.copy names {path}, which does not \
                     exist. Create it, or take it off the list"
                )));
            }
        }
        // Every prompt has the bundle in it, so a damaged file is found now and not by each task.
        self.describe_memory()?;
        let (mut notes, mut uncommitted) =
            tokio::try_join!(self.repo.inspect(), self.repo.uncommitted())?;
        uncommitted.retain(|path| {
            !path
                .split('/')
                .any(|name| name == ".cohort" || name == ".opencode")
        });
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
        notes.extend_from_slice(self.engine.config().notes());
        Ok(notes)
    }

    /// Proves each distinct backend and model, and describes them.
    async fn cast_everyone(&self, plan: &Plan) -> Result<Vec<String>> {
        let workers: BTreeMap<_, _> = plan
            .tasks
            .iter()
            .map(|card| {
                (
                    (&card.task_type, &card.backend, &card.model, &card.agent_id),
                    card,
                )
            })
            .collect();
        let reviewers: BTreeSet<_> = plan
            .tasks
            .iter()
            .flat_map(|card| self.rules.reviewers(Mode::Automatic, card))
            .collect();
        let mut agents = BTreeSet::new();
        let parts: Vec<_> = workers
            .into_values()
            .map(|card| Part::Worker(card, &self.rules.plan))
            .chain(reviewers.into_iter().map(Part::Reviewer))
            .collect();
        for part in parts {
            let casting = self
                .retrying(self.about(), || self.engine.cast(part, false))
                .await?;
            let who = match part {
                Part::Reviewer(id) => format!("{id} reviewer"),
                Part::Worker(..) | Part::Planner => "workers".to_owned(),
            };
            agents.insert(format!(
                "{who}: {}, {}",
                casting.backend_name,
                casting.model.as_deref().unwrap_or("its own model")
            ));
        }
        Ok(agents.into_iter().collect())
    }

    /// Runs the set-up command and the project's checks on the base, and remembers which are red.
    pub(crate) async fn check_base(&self) -> Result<SuiteResult> {
        let (base, checks) = (self.run()?.base, self.rules.for_preflight());
        if checks.is_empty() {
            let lease = self
                .lease(self.about(), Pool::Checks, &base, Urgency::Normal)
                .await?;
            self.furnish(self.about(), &lease.site, &base).await?;
        }
        let result = self.try_on_base(&checks).await?;
        let red = checks
            .iter()
            .zip(&result.checks)
            .filter(|(_, result)| !result.passed)
            .map(|(check, _)| digest(&check.spec.command))
            .collect();
        self.store
            .write(|tx| tx.update_run(&self.id, |run| run.red_on_base = red))?;
        Ok(result)
    }

    /// Finds out which of a plan's own checks start green. They are the plan's commands, so this
    /// comes only after the plan is approved.
    pub(crate) async fn check_plan_on_base(&self) -> Result<()> {
        let run = self.run()?;
        if run.baselined_plan == run.plan_id {
            return Ok(());
        }
        if !run.passed_preflight && self.rules.red_base() != RedBase::Stop {
            self.check_base().await?;
        }
        self.try_on_base(&self.rules.of_whole_plan(&run)).await?;
        self.store
            .write(|tx| tx.update_run(&self.id, |stored| stored.baselined_plan = run.plan_id))
            .map(drop)
    }

    async fn try_on_base(&self, checks: &[Criterion]) -> Result<SuiteResult> {
        let tip = self.run()?.tip;
        let suite_name = &self.rules.usage().integration;
        self.judge(Trial {
            about: self.about(),
            phase: CheckPhase::Preflight,
            suite_name,
            commit: &tip,
            built_on: &tip.tree,
            checks,
        })
        .await
    }

    /// A note on the red checks, or the error that stops the run.
    fn weigh_red_base(&self, base: &SuiteResult) -> Result<String> {
        let names = list(&base.failed);
        match self.rules.red_base() {
            RedBase::Fix => Ok(format!(
                "already red on the base (pre-existing), and must be green to land: {names}"
            )),
            RedBase::Ignore => Ok(format!(
                "already red on the base (pre-existing), and ignored: {names}"
            )),
            RedBase::Stop => Err(EngineError::Preflight(format!(
                "the check {names} already fails on the base commit, in a fresh workspace. Fix \
                 that first, or set redBase to `fix` or `ignore` in the plan.{}{}",
                self.hint_at_missing_files(),
                failures(base)
            ))),
        }
    }

    /// The usual reason why a check passes in the checkout and fails in a workspace.
    fn hint_at_missing_files(&self) -> String {
        let workspace = self.site(Pool::Checks, 0).directory;
        let names = std::fs::read_dir(self.engine.project())
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok());
        let is_ours = |name: &String| {
            [".git", ".cohort", ".opencode"].contains(&name.as_str())
                || self.rules.worktree().copy.contains(name)
        };
        let missing: BTreeSet<_> = names
            .filter(|name| !is_ours(name) && !workspace.join(name).exists())
            .collect();
        if missing.is_empty() {
            return String::new();
        }
        format!(
            " Workspaces lack these uncommitted or ignored files: {}. If the check needs one, list \
             it under worktree.copy, or have worktree.setup make it.",
            list(missing)
        )
    }
}
