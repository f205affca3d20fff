//! The planner: a read-only agent that makes a plan, and replaces the part of one that failed.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use cohort_git::Repo;
use cohort_model::{
    Appeal, Card, Event, FailedPart, Kept, Plan, PlanErrors, RedBase, Rules, Run, RunMove,
    RunState, TaskId, TaskState,
    text::{head, list},
};

use crate::{
    agents::Assignment,
    error::{EngineError, Result},
    executor::{AskJob, Executor, Rejection, ask_for},
    journal::Journal,
    memory::MemoryWriter,
    preflight::{Preflight, require_workable},
    prompts::{PLAN_FORMAT, Prompts},
    store::Tx,
};

/// A planner that wants more than this has lost its way, and every task costs money.
const MOST_TASKS: usize = 100;

pub(crate) struct Planner {
    pub(crate) journal: Journal,
    pub(crate) rules: Arc<Rules>,
    pub(crate) repo: Repo,
    pub(crate) project: PathBuf,
    pub(crate) prompts: Arc<Prompts>,
    pub(crate) executor: Arc<dyn Executor>,
    pub(crate) preflight: Arc<Preflight>,
    pub(crate) memory: MemoryWriter,
}

impl Planner {
    pub(crate) async fn plan(&self) -> Result<()> {
        self.preflight.survey().await?;
        let proof = self.executor.prove(&Assignment::Planner);
        let (_, base) = tokio::try_join!(proof, self.preflight.check_base())?;
        let run = self.journal.run()?;
        let briefing = self
            .prompts
            .plan(&self.project, &base.failed, &run.planner_notes)?;
        self.write_plan(&run, briefing, &Plan::default()).await
    }

    /// Has the plan that waits for approval rewritten as the person's notes ask.
    pub(crate) async fn revise(&self) -> Result<()> {
        let (run, old) = self
            .journal
            .store
            .read(|tx| Ok((tx.run(self.journal.id())?, tx.plan(self.journal.id())?)))?;
        let briefing = self
            .prompts
            .revise(&self.project, &old, &run.planner_notes)?;
        self.write_plan(&run, briefing, &old).await
    }

    /// Asks for a whole plan, and puts it in place of `old`.
    async fn write_plan(&self, run: &Run, briefing: String, old: &Plan) -> Result<()> {
        let adjust = |plan: Plan| match plan.red_base {
            Some(RedBase::Ignore) if plan.red_base != old.red_base => {
                Err("redBase: only a person may choose `ignore`")
            }
            _ => Ok(plan),
        };
        let reply = self
            .ask(run, briefing, number(run), &Plan::default(), adjust)
            .await?;
        self.journal.store.write(|tx| {
            // What the person has said or done meanwhile comes first, and the planner is asked again.
            let now = tx.run(&run.id)?;
            if now.planner_notes != run.planner_notes || now.plan_id != run.plan_id {
                return Ok(());
            }
            let Some(plan) = take(tx, run, reply)? else {
                return Ok(());
            };
            tx.replace_plan(&run.id, plan.clone())?;
            tx.mark_planned(&run.id, &plan)?;
            tx.move_run(&run.id, RunMove::Settle(RunState::Preflight))
                .map(drop)
        })
    }

    /// Adds the tasks that the person's notes ask for to a run that is under way.
    pub(crate) async fn extend(&self) -> Result<()> {
        let (store, id) = (&self.journal.store, self.journal.id());
        let (run, board, old) = store.read(|tx| Ok((tx.run(id)?, tx.board(id)?, tx.plan(id)?)))?;
        let briefing = self
            .prompts
            .extend(&self.project, &board, &run.planner_notes)?;
        let adjust = |plan| cohort_model::as_addition(plan, &self.rules);
        let reply = match self.ask(&run, briefing, number(&run), &old, adjust).await {
            Err(error) if self.journal.parks_on(&error)? => return Err(EngineError::Halted),
            // The run must not land as if nothing had been asked.
            Err(error) => Err(self.journal.hide(&error.to_string())),
            Ok(reply) => reply,
        };
        store.write(|tx| {
            let is_outdated = |plan: &Plan| {
                Ok::<_, EngineError>(
                    plan.validate(&tx.plan(id)?, &self.rules.project_suites())
                        .is_err(),
                )
            };
            if reply.as_ref().map_or(Ok(false), is_outdated)? {
                return Ok(());
            }
            let Some(plan) = take(tx, &run, reply)? else {
                return Ok(());
            };
            tx.extend_board(id, &plan)?;
            tx.mark_planned(id, &plan)?;
            tx.note(
                id,
                None,
                format!(
                    "the planner added {}",
                    list(plan.tasks.iter().map(|it| &it.id))
                ),
            )?;
            tx.note_plan_change(id)
        })
    }

    pub(crate) async fn replan(&self) -> Result<()> {
        let (store, run) = (&self.journal.store, self.journal.run()?);
        let (part, iteration) = (store.read(|tx| self.failed_part(tx))?, run.replans + 1);
        let briefing = self.prompts.replan(&self.project, &part)?;
        let graft = |plan| part.graft(plan, &self.rules);
        let plan = match self.ask(&run, briefing, iteration, &part.rest, graft).await {
            Err(error) if self.journal.parks_on(&error)? => return Err(EngineError::Halted),
            Err(error) => return self.give_up(&error.to_string()),
            Ok(Err(words)) => return self.give_up(&format!("the planner says: {words}")),
            Ok(Ok(plan)) => plan,
        };
        let heirs = self.heirs(&part, &plan).await?;
        let failed = part.failed.iter();
        let reasons = failed
            .clone()
            .map(|it| format!("{}: {}", it.card.id, it.reason().unwrap_or_default()));
        let event = Event::Replan {
            iteration,
            reason: head(&list(reasons), 2_000),
            affected_task_ids: failed.map(|task| task.card.id.clone()).collect(),
            new_task_ids: plan.tasks.iter().map(|card| card.id.clone()).collect(),
        };
        let is_applied = store.write(|tx| {
            for failed in &part.failed {
                // A person has retried it meanwhile, and that comes first.
                if tx.task(&run.id, &failed.card.id)?.state != failed.state {
                    return Ok(false);
                }
            }
            // A person has dropped or added a task that the new ones are at odds with.
            if tx.run(&run.id)?.steered != run.steered {
                return Ok(false);
            }
            for old in part.replaced_by(&plan) {
                let reason = format!(
                    "replan {iteration} replaced it, after: {}",
                    old.reason().unwrap_or_default()
                );
                tx.put_state(&run.id, &mut old.clone(), TaskState::Replaced(reason))?;
            }
            tx.extend_board(&run.id, &plan)?;
            let mut written = plan.clone();
            written.tasks.retain(|card| {
                part.old_card(&card.id)
                    .is_none_or(|old| old.file_ownership != card.file_ownership)
            });
            tx.mark_planned(&run.id, &written)?;
            let replaced = part.replaced_by(&plan);
            for card in plan
                .tasks
                .iter()
                .filter(|card| part.old_card(&card.id).is_none())
            {
                let notes = replaced.iter().flat_map(|old| old.notes.all()).cloned();
                tx.update_task(&run.id, &card.id, |task| {
                    notes.for_each(|it| task.notes.push(it))
                })?;
            }
            for (heir, kept) in heirs {
                tx.update_task(&run.id, &heir, |task| task.kept = Some(kept))?;
            }
            tx.log(&self.journal.about, &event)?;
            tx.update_run(&run.id, |run| run.replans = iteration)
                .map(|_| true)
        })?;
        if is_applied {
            self.memory.replan(&event)?;
        }
        Ok(())
    }

    /// Asks until the reply, as `adjust` leaves it, is a sound addition to `board`. Keys are hidden.
    /// The inner error is what the planner said in place of a plan.
    async fn ask(
        &self,
        run: &Run,
        briefing: String,
        number: u32,
        board: &Plan,
        adjust: impl Fn(Plan) -> Result<Plan, &'static str> + Sync,
    ) -> Result<Result<Plan, String>> {
        let (about, commit) = (self.journal.about.clone(), run.tip.clone());
        let job = AskJob {
            about,
            assignment: Assignment::Planner,
            commit,
            briefing,
            format: PLAN_FORMAT,
            number,
        };
        let vet = |plan: Plan| {
            plan.validate(board, &self.rules.project_suites())?;
            let (mut rules, mut run) = (Rules::clone(&self.rules), run.clone());
            rules.plan.absorb(&plan);
            run.claimed_suites
                .extend(plan.tasks.iter().flat_map(|it| it.check_suites.clone()));
            require_workable(&self.project, &rules, &run, &plan)?;
            plan.map_text(|text| self.journal.secrets().hide_keys(text))
        };
        let accept = |reply: &str| {
            if let Some(appeal) = Appeal::in_reply(reply) {
                return Ok(Err(self.journal.hide(&appeal.note)));
            }
            let plan = adjust(parse(reply)?).map_err(|why| Rejection::Invalid(why.to_owned()))?;
            vet(Plan {
                objective: None,
                ..plan
            })
            .map(Ok)
            .map_err(|it: PlanErrors| Rejection::Invalid(it.to_string()))
        };
        ask_for(&*self.executor, job, accept).await
    }

    fn failed_part(&self, tx: &Tx) -> Result<FailedPart> {
        let (id, mut below_ids) = (self.journal.id(), BTreeSet::new());
        let failed = tx.tasks_to_replan(id)?;
        for task in &failed {
            below_ids.extend(tx.descendants(id, &task.card.id)?);
        }
        let mut rest = tx.plan(id)?;
        rest.tasks
            .retain(|card| failed.iter().all(|task| task.card.id != card.id));
        let below = rest
            .tasks
            .extract_if(.., |card| below_ids.contains(&card.id))
            .collect();
        Ok(FailedPart {
            failed,
            below,
            rest,
        })
    }

    fn give_up(&self, error: &str) -> Result<()> {
        let outcome = "no new plan could be made, so the failed tasks are yours to decide on";
        self.journal.note(&format!("{outcome}: {error}"))?;
        let id = self.journal.id();
        self.journal.store.write(|tx| {
            for mut task in tx.tasks_to_replan(id)? {
                let failed = TaskState::Failed(task.reason().unwrap_or_default().to_owned());
                tx.put_state(id, &mut task, failed)?;
            }
            tx.update_run(id, |run| run.replans += 1).map(drop)
        })
    }

    /// For each replaced task's kept work, the first new task that owns all of it.
    async fn heirs(&self, part: &FailedPart, plan: &Plan) -> Result<Vec<(TaskId, Kept)>> {
        let mut heirs: Vec<(TaskId, Kept)> = Vec::new();
        for kept in Vec::from_iter(
            part.replaced_by(plan)
                .iter()
                .filter_map(|it| it.kept.clone()),
        ) {
            let changes = self.repo.changes(&kept.start.tree, &kept.work.tree).await?;
            let paths = Vec::from_iter(changes.into_iter().map(|change| change.path));
            let can_inherit = |card: &&Card| {
                part.old_card(&card.id).is_none()
                    && heirs.iter().all(|(heir, _)| *heir != card.id)
                    && self
                        .rules
                        .strays(card, self.repo.prefix(), &paths)
                        .is_empty()
            };
            let heir = plan.tasks.iter().find(can_inherit);
            heirs.extend(heir.map(|card| (card.id.clone(), kept)));
        }
        Ok(heirs)
    }
}

/// The number of the planner's turn, for the notes that it is about to hear.
fn number(run: &Run) -> u32 {
    1 + run.planner_notes.all().len() as u32
}

/// Records that the planner has answered the notes of `run`, and gives its plan if it made one.
fn take(tx: &Tx, run: &Run, reply: Result<Plan, String>) -> Result<Option<Plan>> {
    let (heard, question) = (run.planner_notes.all().len(), reply.as_ref().err().cloned());
    if let Some(words) = &question {
        tx.note(&run.id, None, format!("the planner says: {words}"))?;
    }
    tx.update_run(&run.id, |run| {
        run.planner_notes.mark_heard(heard);
        run.answered_question = None;
        run.question = question.filter(|_| !run.has_notes_for_planner());
    })?;
    Ok(reply.ok())
}

fn parse(reply: &str) -> Result<Plan, Rejection> {
    let unfinished =
        || Rejection::Malformed("the reply does not end with a JSON object".to_owned());
    let json = cohort_review::trailing_json(reply).ok_or_else(unfinished)?;
    let plan: Plan = cohort_config::yaml::from_json(json, "the plan")
        .map_err(|error| Rejection::Malformed(error.to_string()))?;
    match plan.tasks.len() {
        ..=MOST_TASKS => Ok(plan),
        count => Err(Rejection::Invalid(format!(
            "the plan has {count} tasks, and a planner may make at most {MOST_TASKS}. Use fewer, \
             larger tasks"
        ))),
    }
}
