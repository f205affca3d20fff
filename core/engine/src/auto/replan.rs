//! Replacing the part of a plan that failed, and nothing else.

use std::{collections::BTreeSet, fmt::Write};

use cohort_worker::TaskId;

use super::planner::{REPLY_FORMAT, parse};
use crate::{
    Card, EngineError, Event, Mode, Page, PathSet, Plan, Result, Task, TaskStatus,
    agents::{Part, Reader, Rejection},
    context::Context,
    store::Tx,
    text::{self, fenced, list},
};

const EVIDENCE_BYTES: usize = 6_000;
/// How many cards of each kind the planner is shown.
const SHOWN: usize = 50;

/// The failed tasks, what depends on them, and the rest of the board.
struct Subtree {
    failed: Vec<Task>,
    below: Vec<Card>,
    rest: Plan,
}

impl Context {
    pub(super) async fn replan(&self) -> Result<()> {
        let (run, subtree) = self
            .store
            .read(|tx| Ok((tx.run(&self.id)?, self.subtree(tx)?)))?;
        let iteration = run.replans + 1;
        let briefing = self.planner_briefing()? + &subtree.describe();
        let reader = Reader {
            about: self.about(),
            part: Part::Planner,
            commit: &run.tip,
            briefing,
            format: REPLY_FORMAT,
            attempt: iteration,
        };
        let answer = self.consult(reader, |reply| {
            let graft = self.graft(&subtree, parse(reply)?)?;
            self.vet(&run, graft, &subtree.rest)
        });
        let plan = match answer.await {
            Err(error) if self.parks_on(&error)? => return Err(EngineError::Halted),
            Err(error) => return self.give_up(&subtree, &error),
            Ok(plan) => plan,
        };
        let heirs = self.heirs(&subtree, &plan).await?;
        let reasons = subtree.failed.iter().map(|task| {
            format!(
                "{}: {}",
                task.card.id,
                task.reason.as_deref().unwrap_or_default()
            )
        });
        let event = Event::Replan {
            iteration,
            reason: text::head(&list(reasons), 2_000),
            affected_task_ids: subtree.failed_cards().map(|card| card.id.clone()).collect(),
            new_task_ids: plan.tasks.iter().map(|card| card.id.clone()).collect(),
        };
        let is_applied = self.store.write(|tx| {
            for failed in &subtree.failed {
                // A person has retried it meanwhile, and that comes first.
                if tx.task(&self.id, &failed.card.id)?.status != TaskStatus::Failed {
                    return Ok(false);
                }
            }
            for failed in subtree.dropped_by(&plan) {
                tx.remove_task(&self.id, &failed.card.id)?;
            }
            tx.extend_board(&self.id, &plan)?;
            for (heir, failed) in &heirs {
                tx.update_task(&self.id, heir, |task| task.kept.clone_from(&failed.kept))?;
            }
            tx.log(self.about(), &event)?;
            tx.update_run(&self.id, |run| run.replans = iteration)
                .map(|_| true)
        })?;
        if is_applied {
            self.engine.remember_replan(&event)
        } else {
            Ok(())
        }
    }

    fn subtree(&self, tx: &Tx) -> Result<Subtree> {
        let failed = tx.tasks_to_replan(&self.id)?;
        let mut below_ids = BTreeSet::new();
        for task in &failed {
            below_ids.extend(tx.descendants(&self.id, &task.card.id)?);
        }
        let (mut below, mut rest) = (Vec::new(), self.rules.plan.clone());
        for task in tx
            .tasks(&self.id, Page::ALL)?
            .into_iter()
            .filter(|task| !task.wants_replan)
        {
            if below_ids.contains(&task.card.id) {
                &mut below
            } else {
                &mut rest.tasks
            }
            .push(task.card);
        }
        Ok(Subtree {
            failed,
            below,
            rest,
        })
    }

    fn give_up(&self, subtree: &Subtree, error: &EngineError) -> Result<()> {
        self.note(
            self.about(),
            &format!(
                "no new plan could be made, so the failed tasks are yours to decide on: {error}"
            ),
        )?;
        self.store.write(|tx| {
            subtree.failed.iter().try_for_each(|failed| {
                tx.update_task(&self.id, &failed.card.id, |task| task.wants_replan = false)
            })?;
            tx.update_run(&self.id, |run| run.replans += 1).map(drop)
        })
    }

    /// The whole new subtree: the planner's cards, held to the old ones' judges, and the old
    /// descendants that it left as they were.
    fn graft(&self, subtree: &Subtree, mut plan: Plan) -> Result<Plan, Rejection> {
        // Nobody approves a replan, so it can bring no command that the person has not seen.
        let is_known =
            |(name, checks): (&String, &Vec<_>)| self.rules.plan.suites.get(name) == Some(checks);
        if !plan.suites.iter().all(is_known)
            || plan
                .red_base
                .is_some_and(|wanted| wanted != self.rules.red_base())
        {
            return Err(Rejection::Invalid(
                "a new plan for failed tasks cannot change suites or redBase. Leave them out"
                    .to_owned(),
            ));
        }
        plan.tasks.retain(|card| !has_task(&subtree.rest, &card.id));
        if plan.tasks.is_empty() {
            return Err(Rejection::Invalid(
                "the plan has no task in place of the failed ones".to_owned(),
            ));
        }
        let dropped = subtree.dropped_by(&plan);
        let dropped: Vec<&Card> = dropped.into_iter().map(|task| &task.card).collect();
        let is_below = |id: &TaskId| subtree.below.iter().any(|card| card.id == *id);
        let successors: Vec<TaskId> = plan
            .tasks
            .iter()
            .filter(|card| !is_below(&card.id) && !card.depends_on.iter().any(is_below))
            .map(|card| card.id.clone())
            .collect();
        let needed: BTreeSet<TaskId> = plan
            .tasks
            .iter()
            .filter(|card| successors.contains(&card.id))
            .flat_map(|card| card.depends_on.clone())
            .collect();

        for card in &mut plan.tasks {
            let same = subtree.old_card(&card.id);
            let replaced: Vec<&Card> =
                same.map_or_else(|| subtree.failed_cards().collect(), |old| vec![old]);
            let mut reviewers: BTreeSet<_> = card.reviewers.take().into_iter().flatten().collect();
            reviewers.extend(
                replaced
                    .iter()
                    .flat_map(|old| self.rules.reviewers(Mode::Automatic, old))
                    .cloned(),
            );
            card.reviewers = Some(reviewers.into_iter().collect());
            // A dropped card's suites fall to the last of the cards that take its place.
            let is_last = successors.contains(&card.id) && !needed.contains(&card.id);
            let inherited = same
                .into_iter()
                .chain(dropped.iter().copied().filter(|_| is_last))
                .flat_map(|old| old.check_suites.clone());
            card.check_suites = card
                .check_suites
                .drain(..)
                .chain(inherited)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect();
            // Where code is sent is the person's choice, not the planner's.
            (card.backend, card.model) = replaced
                .first()
                .map(|old| (old.backend.clone(), old.model.clone()))
                .unwrap_or_default();
        }
        let untouched: Vec<Card> = subtree
            .below
            .iter()
            .filter(|card| !has_task(&plan, &card.id))
            .cloned()
            .collect();
        plan.tasks.extend(untouched.into_iter().map(|mut card| {
            let before = card.depends_on.len();
            card.depends_on
                .retain(|id| dropped.iter().all(|old| old.id != *id));
            if card.depends_on.len() < before {
                card.depends_on.extend_from_slice(&successors);
            }
            card
        }));
        Ok(Plan {
            objective: None,
            ..plan
        })
    }

    /// For each dropped task, the new task that starts from its kept work: the first that owns all
    /// of it.
    async fn heirs<'a>(
        &self,
        subtree: &'a Subtree,
        plan: &Plan,
    ) -> Result<Vec<(TaskId, &'a Task)>> {
        let mut heirs: Vec<(TaskId, &Task)> = Vec::new();
        let is_new = |card: &&Card| subtree.old_card(&card.id).is_none();
        for failed in subtree.dropped_by(plan) {
            let Some(kept) = &failed.kept else { continue };
            let changes = self.repo.changes(&kept.start.tree, &kept.work.tree).await?;
            let can_inherit = |card: &&Card| {
                let owns_all = PathSet::new(&card.file_ownership)
                    .is_ok_and(|owned| self.strays(&owned, &changes).is_empty());
                owns_all && heirs.iter().all(|(heir, _)| *heir != card.id)
            };
            let heir = plan.tasks.iter().filter(is_new).find(can_inherit);
            heirs.extend(heir.map(|card| (card.id.clone(), failed)));
        }
        Ok(heirs)
    }
}

impl Subtree {
    fn failed_cards(&self) -> impl Iterator<Item = &Card> {
        self.failed.iter().map(|task| &task.card)
    }

    fn old_card(&self, id: &TaskId) -> Option<&Card> {
        self.failed_cards()
            .chain(&self.below)
            .find(|card| card.id == *id)
    }

    /// The failed tasks that `plan` does not give again.
    fn dropped_by(&self, plan: &Plan) -> Vec<&Task> {
        let failed = self.failed.iter();
        failed
            .filter(|task| !has_task(plan, &task.card.id))
            .collect()
    }

    fn describe(&self) -> String {
        let as_json = |card: &Card| {
            fenced(&text::head(
                &serde_json::json!(card).to_string(),
                EVIDENCE_BYTES,
            ))
        };
        let mut text = "\n## Replan: part of the plan failed\nThe current directory holds all the \
                        work that is done. Give only tasks that take the place of the failed ones. \
                        A task with a failed task's id starts from that task's files, and may have \
                        a new prompt or wider fileOwnership. Tasks that wait on the failed ones \
                        stay as they are unless you give them again.\n"
            .to_owned();
        for task in self.failed.iter().take(SHOWN) {
            let evidence = task
                .kept
                .as_ref()
                .map(|kept| kept.feedback.as_str())
                .or(task.reason.as_deref())
                .unwrap_or_default();
            let _ = writeln!(
                text,
                "\n### Failed: {}\n{}\n{}",
                task.card.id,
                as_json(&task.card),
                text::tail(evidence, EVIDENCE_BYTES)
            );
        }
        for card in self.below.iter().take(SHOWN) {
            let _ = writeln!(text, "\n### Waiting on it: {}\n{}", card.id, as_json(card));
        }
        if !self.rest.tasks.is_empty() {
            let _ = writeln!(
                text,
                "\nOther tasks, which you may depend on and cannot change: {}",
                list(self.rest.tasks.iter().map(|card| &card.id))
            );
        }
        text
    }
}

fn has_task(plan: &Plan, id: &TaskId) -> bool {
    plan.tasks.iter().any(|card| card.id == *id)
}
