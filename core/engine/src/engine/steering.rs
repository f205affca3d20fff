//! Steering a run: notes for its agents, and changes to its plan.
//!
//! Each call records its effect in one transaction and returns. A supervisor then acts on it.

use std::collections::{BTreeSet, HashMap};

use cohort_model::{
    Card, Event, Hint, MAX_NOTE_BYTES, Mode, Plan, Run, RunId, RunState, TaskId, TaskStatus,
    WorkerId,
};

use super::Engine;
use crate::{
    delivery::has_landed_unrecorded,
    error::{Result, invalid, not_now},
    locks::Guarded,
    preflight::require_workable,
    project::RunParts,
    store::{About, Tx},
};

const CARD_CHANGED: &str = "I have changed this task. It now reads:";

impl Engine {
    /// Gives a note to a task's agent, whatever the task's state, or else to the planner.
    pub async fn tell(&self, id: &RunId, task: Option<&TaskId>, text: &str) -> Result<Run> {
        self.tell_each(id, &[(task.cloned(), text.to_owned())])
            .await
    }

    /// Like [`tell`](Self::tell), for several notes that take effect together or not at all.
    pub async fn tell_each(&self, id: &RunId, notes: &[(Option<TaskId>, String)]) -> Result<Run> {
        let is_unfit = |text: &str| text.trim().is_empty() || text.len() > MAX_NOTE_BYTES;
        if notes.is_empty() || notes.iter().any(|(_, text)| is_unfit(text)) {
            return Err(invalid(
                "the note is empty, or longer than 64 KiB. Commit a longer text, and name its file",
            ));
        }
        let parts = self.steerable(id).await?;
        for task in notes.iter().filter_map(|(task, _)| task.as_ref()) {
            self.keep_edits(&parts, task).await?;
        }
        self.steer(&parts, |tx, _| {
            for (task, text) in notes {
                let text = parts.journal.secrets().hide_keys(text.trim());
                let Some(task) = task else {
                    tx.log(&About::run(id), &Event::Told { text: text.clone() })?;
                    tx.update_run(id, |run| run.tell_planner(text))?;
                    continue;
                };
                tx.tell(id, tx.task(id, task)?, text)?;
            }
            Ok(Vec::new())
        })
        .await
    }

    /// Adds a task to a run.
    pub async fn add_task(&self, id: &RunId, card: Card) -> Result<Run> {
        let parts = self.steerable(id).await?;
        self.steer(&parts, |tx, run| {
            let addition = Plan {
                tasks: vec![card],
                ..Plan::default()
            };
            let addition = vet(self, &parts, run, &addition, &tx.plan(id)?)?;
            tx.extend_board(id, &addition)?;
            tx.note(
                id,
                Some(&addition.tasks[0].id),
                "you added this task".to_owned(),
            )?;
            tx.note_plan_change(id).map(|()| Vec::new())
        })
        .await
    }

    /// Takes a task out of a run, with all that depends on it, and gives their ids. None of their
    /// work will land, even if it is done.
    pub async fn drop_task(&self, id: &RunId, task: &TaskId) -> Result<(Run, Vec<TaskId>)> {
        let (parts, mut dropped) = (self.steerable(id).await?, vec![task.clone()]);
        let run = self.steer(&parts, |tx, run| {
            tx.task(id, task)?.require_on_board()?;
            dropped.extend(tx.descendants(id, task)?);
            let ended = tx.drop_tasks(run, &dropped)?;
            tx.note_plan_change(id).map(|()| ended)
        });
        Ok((run.await?, dropped))
    }

    /// Makes in a run's plan the changes that a person made from `original` to `edited`. A task
    /// that is left out is dropped. One that is done cannot change.
    pub async fn edit_plan(&self, id: &RunId, original: &Plan, edited: Plan) -> Result<Run> {
        if edited == *original {
            return self.run(Some(id));
        }
        let parts = self.steerable(id).await?;
        self.steer(&parts, |tx, run| {
            if tx.plan(id)? != *original {
                let cause = "the plan has changed since you opened it, so nothing was edited";
                return Err(not_now(cause, Hint::SeeStatus));
            }
            let mut plan = vet(self, &parts, run, &edited, &Plan::default())?;
            if run.is_revisable() && run.awaits_plan_approval() {
                return tx.replace_plan(id, plan).map(|()| Vec::new());
            }
            plan.objective = plan.objective.or(original.objective.clone());
            let old = HashMap::<_, _>::from_iter(original.tasks.iter().map(|it| (&it.id, it)));
            let staying = BTreeSet::from_iter(plan.tasks.iter().map(|card| card.id.clone()));
            let gone = original.tasks.iter().map(|card| card.id.clone());
            let gone = Vec::from_iter(gone.filter(|id| !staying.contains(id)));
            let ended = tx.drop_tasks(run, &gone)?;
            let mut restarted = Plan::default();
            for card in std::mem::take(&mut plan.tasks) {
                let task = match old.get(&card.id) {
                    Some(old) if **old == card => continue,
                    Some(_) => Some(tx.task(id, &card.id)?),
                    None => None,
                };
                match task {
                    Some(task) if task.status() == TaskStatus::Done => {
                        let id = &card.id;
                        let cause = format!("task {id} is done, so its card cannot change");
                        return Err(not_now(cause, Hint::Tell(id.clone())));
                    }
                    Some(mut task) if task.is_live() => {
                        if task.card.depends_on != card.depends_on {
                            let cause =
                                format!("task {} has started, so dependsOn cannot change", card.id);
                            return Err(not_now(cause, None));
                        }
                        let note =
                            format!("{CARD_CHANGED}\n\n{}", crate::prompts::instructions(&card));
                        task.card = card;
                        tx.tell(id, task, note)?;
                    }
                    _ => restarted.tasks.push(card),
                }
            }
            tx.set_plan(id, &plan)?;
            tx.extend_board(id, &restarted)?;
            tx.note(id, None, "you edited the plan".to_owned())?;
            tx.note_plan_change(id).map(|()| ended)
        })
        .await
    }

    /// The parts of a run that a person may steer.
    pub(super) async fn steerable(&self, id: &RunId) -> Result<std::sync::Arc<RunParts>> {
        let project = self.for_a_person()?;
        require_open(&self.run(Some(id))?)?;
        project.recovered_store()?;
        project.parts(id).await
    }

    /// Records a `change`, which gives the workers that it ends. No landing comes in between.
    pub(super) async fn steer(
        &self,
        parts: &RunParts,
        change: impl FnOnce(&Tx, &Run) -> Result<Vec<WorkerId>>,
    ) -> Result<Run> {
        let (id, landing) = (
            parts.journal.id(),
            parts.locks.take(Guarded::Landing).await?,
        );
        if has_landed_unrecorded(&parts.repo, &parts.journal.run()?).await? {
            let cause =
                format!("{id} was stopped just after it had landed, and has yet to record that");
            return Err(not_now(cause, Hint::Resume));
        }
        let (run, ended) = parts.journal.store.write(|tx| {
            let run = tx.run(id)?;
            require_open(&run)?;
            let ended = change(tx, &run)?;
            Ok((tx.steer(id)?, ended))
        })?;
        drop(landing);
        self.wind_up(id, &ended).await.map(|()| run)
    }
}

fn require_open(run: &Run) -> Result<()> {
    let id = &run.id;
    match run.state {
        RunState::Landed => Err(not_now(
            format!("{id} has landed, so it cannot change"),
            Hint::StartRun,
        )),
        RunState::Cancelled => Err(not_now(format!("{id} was cancelled"), Hint::StartRun)),
        _ if run.mode == Mode::Manual => Err(not_now(
            format!("{id} is scheduled by hand, so it cannot be steered"),
            Hint::SpawnWorker,
        )),
        _ => Ok(()),
    }
}

/// `plan` with keys hidden, if the run could work on it beside `board`.
fn vet(engine: &Engine, parts: &RunParts, run: &Run, plan: &Plan, board: &Plan) -> Result<Plan> {
    if run.plan_id.is_none() {
        return Err(not_now("the run has no plan yet", Hint::TellPlanner));
    }
    let mut rules = cohort_model::Rules::clone(&parts.rules);
    plan.validate(board, &rules.project_suites())?;
    rules.plan.absorb(plan);
    require_workable(engine.project(), &rules, run, plan)?;
    Ok(plan.map_text(|text| parts.journal.secrets().hide_keys(text))?)
}
