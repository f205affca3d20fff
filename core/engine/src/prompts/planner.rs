//! What the planner is told.

use std::path::Path;

use cohort_model::{
    Card, FailedPart, Notes, Plan, Task,
    text::{self, fenced, list},
};
use cohort_worker::AgentFiles;

use super::{Prompts, added_by_user, section};
use crate::error::Result;

pub(crate) const PLAN_FORMAT: &str = include_str!("planner.md");

const EVIDENCE_BYTES: usize = 6_000;
/// How many cards of each kind a replan shows.
const SHOWN: usize = 50;

const CRAFT: &str = "\
You plan work for coding agents that run in parallel. Study the project in the current directory, \
and change nothing. Use as few tasks as the objective needs. Each must leave the project's checks \
passing, with tests for what it adds. Tasks run at the same time unless one depends on the other \
or their fileOwnership overlaps, and a change outside a task's fileOwnership is refused, so list \
every file or folder that it will touch.\n";

const REPLAN: &str = "\n## Replan: part of the plan failed\n\
The current directory holds all the work that is done. Give only tasks that take the place of the \
failed ones. A task with a failed task's id starts from that task's files, and may have a new \
prompt or wider fileOwnership. Tasks that wait on the failed ones stay as they are unless you give \
them again.\n";

const REVISE: &str = "\n## Revise the plan\n\
The user has read the plan below and wants it changed. Give the whole plan again.\n";

const EXTEND: &str = "\n## Add to the plan\n\
The run is under way, and the current directory holds the work that is done. Give only new tasks, \
with new ids, that do what the user now asks. They may depend on the tasks below, and change what \
those made.\n";

impl Prompts {
    /// For a plan in place of one that waits for approval.
    pub(crate) fn revise(&self, project: &Path, plan: &Plan, notes: &Notes) -> Result<String> {
        let plan = fenced(&format!("{:#}", serde_json::json!(plan)));
        Ok(format!(
            "{}{REVISE}{plan}\n{}",
            self.project(project)?,
            wishes(notes)
        ))
    }

    /// For further tasks beside those on the `board`.
    pub(crate) fn extend(&self, project: &Path, board: &[Task], notes: &Notes) -> Result<String> {
        let tasks = board.iter().take(4 * SHOWN).map(|task| {
            let (card, status) = (&task.card, task.status());
            format!(
                "- {} ({status}): {}. Files: {}\n",
                card.id,
                card.subject(),
                list(&card.file_ownership)
            )
        });
        Ok(format!(
            "{}{EXTEND}{}{}",
            self.project(project)?,
            String::from_iter(tasks),
            wishes(notes)
        ))
    }

    /// For the first plan. `red` names the checks that fail on the base.
    pub(crate) fn plan(&self, project: &Path, red: &[String], notes: &Notes) -> Result<String> {
        let mut text = self.project(project)?;
        if self.rules.for_preflight().is_empty() {
            text += "\nThe project has no checks yet, so the plan must bring them: \
                     `\"suites\": {\"full\": [{\"name\": \"test\", \"command\": \"...\"}]}`. \
                     They may fail at first, and must pass at the end.\n";
        }
        if !red.is_empty() {
            text += &format!(
                "\nThese checks already fail: {}. If the objective is to mend them, set \
                 `\"redBase\": \"fix\"`.\n",
                list(red)
            );
        }
        Ok(text + &added_by_user(notes.all()))
    }

    pub(crate) fn replan(&self, project: &Path, part: &FailedPart) -> Result<String> {
        let show = |card: &Card| {
            fenced(&text::head(
                &serde_json::json!(card).to_string(),
                EVIDENCE_BYTES,
            ))
        };
        let mut text = self.project(project)? + REPLAN;
        for task in part.failed.iter().take(SHOWN) {
            let evidence = task
                .kept
                .as_ref()
                .map(|kept| &*kept.feedback)
                .or(task.reason());
            let evidence = text::tail(evidence.unwrap_or_default(), EVIDENCE_BYTES);
            text += &format!(
                "\n### Failed: {}\n{}\n{evidence}\n",
                task.card.id,
                show(&task.card)
            );
        }
        for card in part.below.iter().take(SHOWN) {
            text += &format!("\n### Waiting on it: {}\n{}\n", card.id, show(card));
        }
        if !part.rest.tasks.is_empty() {
            let others = list(part.rest.tasks.iter().map(|card| &card.id));
            text +=
                &format!("\nOther tasks, which you may depend on and cannot change: {others}\n");
        }
        Ok(text)
    }

    fn project(&self, project: &Path) -> Result<String> {
        let (checks, agents) = (self.rules.for_preflight(), AgentFiles::new(project).list()?);
        let mut means = Vec::from_iter(checks.iter().map(|check| {
            format!(
                "- The check {}: `{}`",
                check.spec.name,
                self.journal.hide(&check.spec.command)
            )
        }));
        let reviewers = list(cohort_review::built_in_reviewers().map(|(id, _)| id));
        means.push(format!("- Reviewers: {reviewers}"));
        if !agents.is_empty() {
            let ids = list(agents.iter().map(|agent| &agent.id));
            means.push(format!(
                "- Agent files in .opencode/agent/, for `agentId` or `reviewers`: {ids}"
            ));
        }
        let means = section("What there is to work with", means);
        Ok(format!(
            "{CRAFT}{}{}{means}",
            self.memory()?,
            self.objective()
        ))
    }
}

fn wishes(notes: &Notes) -> String {
    let each = |notes: &[String]| Vec::from_iter(notes.iter().map(|note| format!("\n{note}")));
    section("What the user said earlier", each(notes.heard()))
        + &section("What the user now asks", each(notes.unheard()))
}
