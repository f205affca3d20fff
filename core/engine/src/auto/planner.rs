//! The planner: a read-only agent that turns an objective into a plan.

use std::fmt::Write;

use cohort_worker::AgentFiles;

use super::adopt;
use crate::{
    Plan, PlanErrors, RedBase, Result, Run, RunState,
    agents::{Part, Reader, Rejection},
    context::Context,
    text::list,
};

pub(super) const REPLY_FORMAT: &str = include_str!("planner.md");

/// A planner that wants more than this has lost its way, and every task costs money.
const MOST_TASKS: usize = 100;

const CRAFT: &str = "\
You plan work for coding agents that run in parallel. Study the project in the current directory, \
and change nothing. Use as few tasks as the objective needs. Each must leave the project's checks \
passing, with tests for what it adds. Tasks run at the same time unless one depends on the other \
or their fileOwnership overlaps, and a change outside a task's fileOwnership is refused, so list \
every file or folder that it will touch.\n";

impl Context {
    pub(super) async fn plan(&self) -> Result<()> {
        self.survey().await?;
        let (_, base) =
            tokio::try_join!(self.cast(self.about(), Part::Planner), self.check_base())?;
        let run = self.run()?;
        let mut briefing = self.planner_briefing()?;
        if self.rules.for_preflight().is_empty() {
            briefing += "\nThe project has no checks yet, so the plan must bring them: \
                         `\"suites\": {\"full\": [{\"name\": \"test\", \"command\": \"...\"}]}`. \
                         They may fail at first, and must pass at the end.\n";
        }
        if !base.failed.is_empty() {
            let _ = writeln!(
                briefing,
                "\nThese checks already fail: {}. If the objective is to mend them, set \
                 `\"redBase\": \"fix\"`.",
                list(&base.failed)
            );
        }
        let reader = Reader {
            about: self.about(),
            part: Part::Planner,
            commit: &run.tip,
            briefing,
            format: REPLY_FORMAT,
            attempt: 1,
        };
        let plan = self
            .consult(reader, |reply| {
                let plan = parse(reply)?;
                if plan.red_base == Some(RedBase::Ignore) {
                    return Err(Rejection::Invalid(
                        "redBase: only a person may choose `ignore`".to_owned(),
                    ));
                }
                self.vet(
                    &run,
                    Plan {
                        objective: None,
                        ..plan
                    },
                    &Plan::default(),
                )
            })
            .await?;
        self.store.write(|tx| {
            adopt(tx, &self.id, &plan)?;
            tx.move_active_run(&self.id, RunState::Preflight).map(drop)
        })
    }

    /// What any planner is told about the project.
    pub(super) fn planner_briefing(&self) -> Result<String> {
        let mut text = format!(
            "{CRAFT}{}{}\n## What there is to work with\n",
            self.describe_memory()?,
            self.describe_objective()
        );
        for check in self.rules.for_preflight() {
            let _ = writeln!(
                text,
                "- The check {}: `{}`",
                check.spec.name,
                self.hide(&check.spec.command)
            );
        }
        let _ = writeln!(
            text,
            "- Reviewers: {}",
            list(cohort_review::built_in_reviewers().map(|(id, _)| id))
        );
        let agents = AgentFiles::new(self.engine.project()).list()?;
        if !agents.is_empty() {
            let _ = writeln!(
                text,
                "- Agent files in .opencode/agent/, for `agentId` or `reviewers`: {}",
                list(agents.iter().map(|agent| &agent.id))
            );
        }
        Ok(text)
    }

    /// A planner's plan with keys hidden, if it is a sound addition to `board`.
    pub(super) fn vet(&self, run: &Run, plan: Plan, board: &Plan) -> Result<Plan, Rejection> {
        let invalid = |errors: PlanErrors| Rejection::Invalid(errors.to_string());
        plan.validate(board, &self.rules.project_suites())
            .map_err(invalid)?;
        let mut whole = self.rules.plan.clone();
        whole.absorb(&plan);
        let mut run = run.clone();
        run.claimed_suites
            .extend(plan.tasks.iter().flat_map(|card| card.check_suites.clone()));
        self.engine
            .require_workable(&self.rules.with_plan(whole), &run, &plan)
            .map_err(invalid)?;
        plan.map_text(|text| self.engine.hide_keys(text))
            .map_err(invalid)
    }
}

pub(super) fn parse(reply: &str) -> Result<Plan, Rejection> {
    let json = cohort_review::trailing_json(reply).ok_or_else(|| {
        Rejection::Malformed("the reply does not end with a JSON object".to_owned())
    })?;
    let plan: Plan = cohort_config::yaml::from_json(json, "the plan")
        .map_err(|error| Rejection::Malformed(error.to_string()))?;
    if plan.tasks.len() > MOST_TASKS {
        return Err(Rejection::Invalid(format!(
            "the plan has {} tasks, and a planner may make at most {MOST_TASKS}. Use fewer, larger \
             tasks",
            plan.tasks.len()
        )));
    }
    Ok(plan)
}
