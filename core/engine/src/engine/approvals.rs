//! Showing what waits for a person, and taking their approval.

use std::collections::BTreeMap;

use cohort_model::{
    Approver, Caveats, Decision, Gate, Proposal, Run, RunId, RunState, TaskId, TaskStatus,
};

use super::Engine;
use crate::{
    agents::Assignment, error::Result, project::rules, store::Page, supervisor::land_on_request,
    system::lock,
};

impl Engine {
    /// What there is to approve at `gate`, or at the first gate that is closed. The error says
    /// why there is nothing.
    pub fn decision(
        &self,
        run: &RunId,
        gate: Option<Gate>,
        task: Option<&TaskId>,
    ) -> Result<Decision> {
        self.read(|tx| tx.decision(&tx.run(run)?, gate, task))
    }

    /// Checks what a person has committed to the integration branch of a run at rest, and makes it
    /// part of what there is to approve.
    pub async fn take_in_commits(&self, id: &RunId) -> Result<()> {
        let (project, run) = (self.for_a_person()?, self.run(Some(id))?);
        let branch = project
            .repo()
            .await?
            .branch(&run.integration_branch())
            .await?;
        let is_over = matches!(run.state, RunState::Landed | RunState::Cancelled);
        if !is_over && !self.is_supervised(id) && branch.is_some_and(|branch| branch != run.tip) {
            let parts = project.parts(id).await?;
            parts
                .queue
                .sync_branch(&parts.locks.queue(id).await?)
                .await?;
        }
        Ok(())
    }

    /// Remembers what an interface has shown, for [`decision_as_shown`](Self::decision_as_shown).
    pub fn mark_shown(&self, run: &RunId, decision: Decision) {
        lock(&self.shown).insert(run.clone(), decision);
    }

    /// A [`decision`](Self::decision), unless its subject is not the one that the caller names or,
    /// failing that, was last shown. With no gate or task named, what was shown is meant.
    pub fn decision_as_shown(
        &self,
        run: &RunId,
        gate: Option<Gate>,
        task: Option<&TaskId>,
        named: Option<&str>,
    ) -> Result<Decision> {
        let (now, shown) = (
            self.decision(run, gate, task)?,
            lock(&self.shown).get(run).cloned(),
        );
        let is_same = |it: &Decision| {
            task.map_or(gate.is_none_or(|gate| gate == it.gate), |_| {
                it.task_id == now.task_id
            })
        };
        let seen = named
            .map(str::to_owned)
            .or(shown.filter(is_same).map(|it| it.subject));
        seen.map_or(Ok(()), |seen| now.require_seen(&seen))?;
        Ok(now)
    }

    /// What a person has to see before they approve `decision`.
    pub async fn proposal(&self, run: &Run, decision: &Decision) -> Result<Proposal> {
        let id = &run.id;
        match (decision.gate, &decision.task_id) {
            (Gate::Plan, _) => self.plan_proposal(run),
            (_, Some(task)) => self.read(|tx| {
                let attempt = tx.held_attempt(&tx.task(id, task)?)?;
                let is_request = attempt.is_some_and(|it| it.request().is_some());
                let change = tx
                    .test_changes(id, true)?
                    .remove(task)
                    .filter(|_| !is_request);
                Ok(Proposal::Task(Box::new(tx.task(id, task)?), change))
            }),
            (_, None) => {
                let caveats = self.caveats(run).await?;
                let diffstat = self
                    .project
                    .repo()
                    .await?
                    .diffstat(&run.base.tree, &run.tip.tree)
                    .await?;
                self.read(|tx| {
                    let mut changes = tx.test_changes(id, false)?;
                    let done = tx.tasks_with_status(id, TaskStatus::Done, Page::ALL)?;
                    let test_changes = done
                        .iter()
                        .filter_map(|it| changes.remove_entry(&it.card.id))
                        .collect();
                    let proofs = done
                        .into_iter()
                        .filter_map(|it| Some((it.card.id, it.proof?)))
                        .collect();
                    let (counts, spend) = (tx.task_counts(id)?, tx.spend(id)?);
                    Ok(Proposal::Landing {
                        counts,
                        spend,
                        caveats,
                        diffstat,
                        test_changes,
                        proofs,
                    })
                })
            }
        }
    }

    async fn caveats(&self, run: &Run) -> Result<Caveats> {
        let moved_to = self.moved_branch(run).await?;
        self.read(|tx| {
            let mut caveats = Caveats {
                moved_to,
                ..Caveats::default()
            };
            for task in tx.tasks(&run.id, Page::ALL)? {
                if task.status() != TaskStatus::Done {
                    caveats
                        .sent_back
                        .extend(task.merged_at.map(|_| task.card.id));
                    continue;
                }
                let (id, said) = (task.card.id, task.summary.trim());
                if !task.granted.is_empty() {
                    caveats.granted.push((id.clone(), task.granted));
                }
                let verdicts = tx.verdicts(&run.id, &id)?.into_iter();
                let latest: BTreeMap<_, _> =
                    verdicts.map(|it| (it.reviewer_id.clone(), it)).collect();
                let open = latest
                    .into_values()
                    .filter(|it| !it.opinion.findings().is_empty());
                caveats
                    .reviews
                    .extend(open.map(|review| (id.clone(), review)));
                caveats
                    .last_words
                    .extend((!said.is_empty()).then(|| (id, said.to_owned())));
            }
            Ok(caveats)
        })
    }

    fn plan_proposal(&self, run: &Run) -> Result<Proposal> {
        let (inputs, plan) = self.read(|tx| Ok((tx.inputs(&run.id)?, tx.plan(&run.id)?)))?;
        let settings = self.project.settings_of(&inputs)?;
        let rules = rules(&settings.definitions, inputs.plan)?;
        let of_cards = plan.tasks.iter().map(|card| rules.of_card(card)).collect();
        let checks = rules
            .for_preflight()
            .and(rules.of_whole_plan(run))
            .and(of_cards);
        let setup = rules
            .worktree()
            .setup
            .iter()
            .map(|command| ("setup", command));
        let all = setup.chain(checks.iter().map(|it| (&*it.spec.name, &it.spec.command)));
        let mut seen = std::collections::HashSet::new();
        let hide = |(label, it): (&str, &String)| {
            (label.to_owned(), settings.secrets().hide_in_output(it))
        };
        let named: BTreeMap<_, _> = plan
            .tasks
            .iter()
            .filter_map(|card| Some((card.agent_id.clone()?, card)))
            .collect();
        // One that cannot be read stops its task, with the reason, when that starts.
        let specialists = named.into_iter().filter_map(|(name, card)| {
            let persona = Assignment::worker(card, &rules.plan.specialists).persona(self.project());
            Some((name, settings.secrets().hide_keys(&persona.ok()??.prompt)))
        });
        Ok(Proposal::Plan {
            specialists: specialists.collect(),
            commands: all
                .filter(|(_, command)| seen.insert(*command))
                .map(hide)
                .collect(),
            default_reviewers: rules
                .default_reviewers(run.mode)
                .iter()
                .map(ToString::to_string)
                .collect(),
            plan: Box::new(plan),
        })
    }

    /// Approves `shown`, if that is still what waits. A landing takes place before this returns.
    ///
    /// After a plan or a task, an automatic run needs [`supervise`](Self::supervise) to go on.
    pub async fn approve(&self, id: &RunId, shown: &Decision, by: Approver) -> Result<()> {
        let journal = self.for_a_person()?.journal(id)?;
        let (steered, is_request) = journal.store.write(|tx| {
            let (run, task) = (tx.run(id)?, shown.task_id.as_ref());
            let now = tx.decision(&run, Some(shown.gate), task)?;
            now.require_seen(&shown.subject)?;
            let held = now
                .task_id
                .as_ref()
                .map(|task| tx.held_attempt(&tx.task(id, task)?));
            // Only a sign-off on tests takes a person. An agent's request is for whoever steers.
            let is_request = held
                .transpose()?
                .flatten()
                .is_some_and(|it| it.request().is_some());
            if !is_request {
                now.require_authority(by)?;
            }
            tx.approve(&run, now.gate, now.task_id.as_ref(), by)?;
            Ok((run.steered, is_request))
        })?;
        lock(&self.shown).remove(id);
        match shown.gate {
            Gate::Plan => Ok(()),
            Gate::Task if is_request => Ok(()),
            Gate::Task => self.project.memory_writer(&journal).sign_off(shown, by),
            Gate::Landing => land_on_request(&*self.project.parts(id).await?, steered).await,
        }
    }
}
