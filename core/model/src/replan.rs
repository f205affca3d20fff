//! What a planner may do with the part of a plan that failed.

use std::collections::BTreeSet;

use crate::{Card, Mode, Plan, Rules, Task, TaskId};

/// The failed tasks, what depends on them, and the rest of the board.
#[derive(Debug, Clone)]
pub struct FailedPart {
    /// The tasks that a new plan might get round.
    pub failed: Vec<Task>,
    /// The cards that wait on them.
    pub below: Vec<Card>,
    /// The plan with all its other cards, which cannot change.
    pub rest: Plan,
}

impl FailedPart {
    /// The whole new part: the planner's cards, held to the old ones' reviewers and suites, and the
    /// waiting cards that it left as they were. The error is for the planner.
    pub fn graft(&self, mut plan: Plan, rules: &Rules) -> Result<Plan, &'static str> {
        require_no_new_command(&plan, rules)?;
        plan.tasks.retain(|card| !has_task(&self.rest, &card.id));
        if plan.tasks.is_empty() {
            return Err("the plan has no task in place of the failed ones");
        }
        let dropped = Vec::from_iter(self.replaced_by(&plan).into_iter().map(|task| &task.card));
        let is_below = |id: &TaskId| self.below.iter().any(|card| card.id == *id);
        let is_successor =
            |card: &&Card| !is_below(&card.id) && !card.depends_on.iter().any(is_below);
        let successors = || plan.tasks.iter().filter(is_successor);
        let needed = BTreeSet::from_iter(successors().flat_map(|card| card.depends_on.clone()));
        let successors = Vec::from_iter(successors().map(|card| card.id.clone()));

        for card in &mut plan.tasks {
            let same = self.old_card(&card.id);
            let failed = self.failed.iter().map(|task| &task.card);
            let replaced = same.map_or_else(|| failed.collect(), |old| vec![old]);
            let old_reviewers =
                (replaced.iter()).flat_map(|old| rules.reviewers(Mode::Automatic, old));
            let reviewers = card.reviewers.iter().flatten().chain(old_reviewers);
            card.reviewers = Some(sorted(reviewers));
            // A replaced card's suites fall to the last of the cards that take its place.
            let is_last = successors.contains(&card.id) && !needed.contains(&card.id);
            let inherited = same
                .into_iter()
                .chain(dropped.iter().copied().filter(|_| is_last));
            let inherited = inherited.flat_map(|old| &old.check_suites);
            card.check_suites = sorted(card.check_suites.iter().chain(inherited));
            // Where code is sent is the person's choice, not the planner's.
            card.backend = replaced.first().and_then(|old| old.backend.clone());
            card.model = replaced.first().and_then(|old| old.model.clone());
        }
        let untouched = self.below.iter().filter(|card| !has_task(&plan, &card.id));
        for mut card in Vec::from_iter(untouched.cloned()) {
            let before = card.depends_on.len();
            (card.depends_on).retain(|id| dropped.iter().all(|old| old.id != *id));
            if card.depends_on.len() < before {
                card.depends_on.extend_from_slice(&successors);
            }
            plan.tasks.push(card);
        }
        Ok(plan)
    }

    /// The card that `id` had before the replan.
    pub fn old_card(&self, id: &TaskId) -> Option<&Card> {
        let failed = self.failed.iter().map(|task| &task.card);
        failed.chain(&self.below).find(|card| card.id == *id)
    }

    /// The failed tasks that `plan` does not give again.
    pub fn replaced_by(&self, plan: &Plan) -> Vec<&Task> {
        Vec::from_iter(
            self.failed
                .iter()
                .filter(|task| !has_task(plan, &task.card.id)),
        )
    }
}

/// The planner's further tasks for a run under way, held to the run's own reviewers and routing.
/// The error is for the planner.
pub fn as_addition(mut plan: Plan, rules: &Rules) -> Result<Plan, &'static str> {
    require_no_new_command(&plan, rules)?;
    for card in &mut plan.tasks {
        let usual = rules.default_reviewers(Mode::Automatic);
        card.reviewers = Some(sorted(card.reviewers.iter().flatten().chain(usual)));
        (card.backend, card.model) = (None, None);
    }
    Ok(plan)
}

/// Nobody approves what the planner adds later, so it can bring no command that nobody has seen.
fn require_no_new_command(plan: &Plan, rules: &Rules) -> Result<(), &'static str> {
    let is_known = |(name, checks)| rules.plan.suites.get(name) == Some(checks);
    match plan.suites.iter().all(is_known) && plan.red_base.is_none_or(|it| it == rules.red_base())
    {
        true => Ok(()),
        false => {
            Err("tasks for a run that is under way cannot change suites or redBase. Leave them out")
        }
    }
}

fn has_task(plan: &Plan, id: &TaskId) -> bool {
    plan.tasks.iter().any(|card| card.id == *id)
}

fn sorted<'a, T: Ord + Clone + 'a>(items: impl Iterator<Item = &'a T>) -> Vec<T> {
    Vec::from_iter(BTreeSet::from_iter(items.cloned()))
}
