//! What the planner is told.

use std::path::Path;

use cohort_model::{
    Card, Check, FailedPart, Notes, Plan, Run, Task, TaskStatus,
    text::{self, counted, fenced, list},
};
use cohort_worker::AgentFiles;
use serde_json::{Value, json};

use super::{Prompts, files_of, notes_under, outline, quoted, section};
use crate::{error::Result, store::Page};

pub(crate) const PLAN_FORMAT: &str = include_str!("planner.md");

const EVIDENCE_BYTES: usize = 6_000;
/// How many cards of each kind are shown in full, and how many as one line.
const SHOWN: usize = 50;
const LISTED: usize = 200;

const CRAFT: &str = "\
You plan work for coding agents that run in parallel. Study the project in the current directory, \
and change nothing.
- Use as few tasks as the objective needs: each costs an agent, a review and a run of the checks.
- Each task must leave the checks passing, and bring the tests for what it adds.
- Tasks run at the same time unless one depends on the other or their fileOwnership overlaps.
- An agent must ask before it changes a file outside its fileOwnership. So be generous: give \
folders or globs, with the tests and docs, and name single files only to keep two tasks apart. A \
task with no fileOwnership may change any file.
";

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

const EARLIER: &str = "What the user has said since";

impl Prompts {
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
        self.with_notes(text, notes)
    }

    /// For a plan in place of one that waits for approval.
    pub(crate) fn revise(&self, project: &Path, plan: &Plan, notes: &Notes) -> Result<String> {
        let mut plan = json!(Plan {
            objective: None,
            ..plan.clone()
        });
        let cards = plan["tasks"].as_array_mut().into_iter().flatten();
        for card in cards.filter_map(Value::as_object_mut) {
            // An empty ownership would read as leave to change nothing.
            card.retain(|key, value| key != "fileOwnership" || *value != json!([]));
        }
        let plan = fenced(&format!("{plan:#}"));
        self.with_notes(format!("{}{REVISE}{plan}\n", self.project(project)?), notes)
    }

    /// For further tasks beside those on the `board`.
    pub(crate) fn extend(&self, project: &Path, board: &[Task], notes: &Notes) -> Result<String> {
        let tasks = board.iter().take(LISTED);
        let tasks = tasks.map(|task| format!("- {}: {}\n", outline(&task.card), task.status()));
        let text = self.project(project)? + EXTEND + &String::from_iter(tasks) + &self.dropped()?;
        self.with_notes(text, notes)
    }

    /// For tasks in place of those that failed.
    pub(crate) fn replan(&self, project: &Path, part: &FailedPart) -> Result<String> {
        let notes = self.journal.run()?.planner_notes;
        let mut text = self.project(project)? + &notes_under(EARLIER, notes.heard()) + REPLAN;
        text.extend(part.failed.iter().take(SHOWN).map(failure));
        for card in part.below.iter().take(SHOWN) {
            text += &format!("\n### Waiting on it: {}", describe(card));
        }
        let others = part.rest.tasks.iter().take(LISTED);
        text += &section(
            "Other tasks, which you may depend on and cannot change",
            others.map(|card| format!("- {}", outline(card))),
        );
        Ok((text + &self.dropped()?).trim_end().to_owned())
    }

    fn project(&self, project: &Path) -> Result<String> {
        let (run, mut means) = (self.journal.run()?, Vec::new());
        let slots = self.settings.config.orchestrator.worker.max_concurrent;
        means.push(format!("- Up to {} at a time", counted(slots, "agent")));
        for check in self.rules.for_preflight().iter() {
            let time = self.time_of(&run, check)?.unwrap_or_default();
            means.push(format!("- The check {}{time}", self.command(check)));
        }
        let objective = self.rules.plan.objective.iter();
        Ok([
            CRAFT.to_owned(),
            self.memory(&[])?,
            section("What there is to work with", means),
            section(
                "Further keys that a task may have",
                self.keys(&run, project)?,
            ),
            section("The objective", objective.map(|it| it.trim().to_owned())),
        ]
        .concat())
    }

    /// How long a check took on the base, if it passed there.
    fn time_of(&self, run: &Run, check: &Check) -> Result<Option<String>> {
        let (store, command) = (&self.journal.store, &check.spec.command);
        let pass = store.read(|tx| tx.pass(&run.id, &run.base.tree, command))?;
        Ok(pass.map(|it| match it.duration_ms / 1_000 {
            ..10 => ", which takes under 10 seconds".to_owned(),
            seconds @ ..120 => format!(", which takes about {seconds} seconds"),
            seconds => format!(", which takes about {} minutes", seconds / 60),
        }))
    }

    /// The optional keys of a card for which this project has values, with those values.
    fn keys(&self, run: &Run, project: &Path) -> Result<Vec<String>> {
        let usual = match list(self.rules.default_reviewers(run.mode)) {
            none if none.is_empty() => "none".to_owned(),
            some => some,
        };
        let reviewers = list(cohort_review::built_in_reviewers().map(|(id, _)| id));
        let agents = list(AgentFiles::new(project).list()?.iter().map(|it| &it.id));
        let usage = self.rules.usage();
        let always = [&*usage.verify, &usage.integration, &usage.regression];
        let suites = self.rules.project_suites().into_iter();
        let suites = list(suites.filter(|name| !always.contains(name)));
        let types = list(self.settings.config.task_types());
        let keys = [
            (
                &*format!("`reviewers`, in place of the default ({usual})"),
                reviewers,
            ),
            (
                "`agentId` or `reviewers`, from the files in .opencode/agent/",
                agents,
            ),
            (
                "`checkSuites`, further suites that it must make pass",
                suites,
            ),
            ("`taskType`, which picks its model", types),
        ]
        .map(|(key, values)| (!values.is_empty()).then(|| format!("- {key}: {values}")));
        Ok(keys.into_iter().flatten().collect())
    }

    /// What the objective may still call for, and the user no longer wants.
    fn dropped(&self) -> Result<String> {
        let (store, page) = (&self.journal.store, Page::first(SHOWN as u32));
        let tasks =
            store.read(|tx| tx.tasks_with_status(self.journal.id(), TaskStatus::Dropped, page))?;
        Ok(section(
            "Tasks that the user dropped\nDo not bring their work back unless you are asked to.",
            tasks
                .iter()
                .map(|task| format!("- {}", outline(&task.card))),
        ))
    }

    /// `text`, then the talk with the user so far.
    fn with_notes(&self, text: String, notes: &Notes) -> Result<String> {
        let question = self.journal.run()?.answered_question;
        let parts = [
            text,
            notes_under(EARLIER, notes.heard()),
            section(
                "What you last said to the user",
                question.as_deref().and_then(quoted),
            ),
            notes_under("What the user now says", notes.unheard()),
        ];
        Ok(parts.concat().trim_end().to_owned())
    }
}

/// A failed task, and all that is known of why.
fn failure(task: &Task) -> String {
    let evidence = |text: &str| fenced(&text::tail(text, EVIDENCE_BYTES));
    let reason = task.reason().unwrap_or_default();
    let mut text = format!("\n### Failed: {}", describe(&task.card));
    if !task.notes.all().is_empty() {
        text += &format!(
            "The user told its agent:\n{}\n",
            evidence(&task.notes.all().join("\n\n"))
        );
    }
    text += &format!("Why it failed:\n{}\n", evidence(reason));
    let feedback = task.kept.iter().map(|kept| &kept.feedback);
    let feedback = feedback.filter(|it| !reason.contains(*it));
    text.extend(feedback.map(|it| format!("What a retry would be told:\n{}\n", evidence(it))));
    text.extend(quoted(&task.summary).map(|it| format!("Its agent's last words:\n{it}\n")));
    text
}

fn describe(card: &Card) -> String {
    let title = card
        .title
        .iter()
        .map(|_| format!("Title: {}\n", card.subject()));
    let mut text = format!(
        "{}\n{}Files: {}\n",
        card.id,
        String::from_iter(title),
        files_of(card)
    );
    if !card.depends_on.is_empty() {
        text += &format!("Depends on: {}\n", list(&card.depends_on));
    }
    text + &format!(
        "Prompt:\n{}\n",
        fenced(&text::head(&card.prompt, EVIDENCE_BYTES))
    )
}
