//! What a worker is told. The parts that all tasks share come first, so that providers can cache
//! them.

use std::fmt::Write;

use crate::{Card, Result, Worker, context::Context, text};

const GROUND_RULES: &str = "\
You are one of several agents who work on this project at the same time, each in a copy of its \
own. Do your task in the current directory and leave your changes in its files: they are committed \
for you. Nobody can answer questions, so decide for yourself. Do not push or publish anything. Do \
not delete, skip or weaken tests or checks to make them pass. If you start a server, use the port \
in $COHORT_PORT. End with a short summary of what you changed, for the tasks that build on yours.";

const SUMMARY_BYTES: usize = 2_000;
const SUMMARIES: usize = 30;

impl Context {
    pub(super) fn briefing(&self, card: &Card, worker: &Worker) -> Result<String> {
        let mut text = format!(
            "{GROUND_RULES}\n{}{}",
            self.describe_objective(),
            self.describe_memory()?
        );
        text += &describe_card(self, card);
        let run = self.run()?;
        let checks = self
            .rules
            .all_for_task(&run, card, worker.verify_command.as_ref());
        if !checks.is_empty() {
            text += "\n## The commands that will judge your work\n";
            for check in checks {
                let _ = writeln!(
                    text,
                    "- {}: `{}`",
                    check.spec.name,
                    self.hide(&check.spec.command)
                );
            }
        }
        if !card.depends_on.is_empty() {
            text += "\n## Finished work that you build on\nIt is already in your files.\n";
            for id in card.depends_on.iter().take(SUMMARIES) {
                let dependency = self.store.read(|tx| tx.task(&self.id, id))?;
                let _ = writeln!(
                    text,
                    "- {}: {}",
                    dependency.card.subject(),
                    text::tail(dependency.summary.trim(), SUMMARY_BYTES)
                );
            }
        }
        Ok(text.trim_end().to_owned())
    }

    pub(crate) fn describe_objective(&self) -> String {
        let objective = self.rules.plan.objective.as_ref();
        objective
            .map(|objective| format!("\n## The overall objective\n{objective}\n"))
            .unwrap_or_default()
    }

    pub(crate) fn describe_memory(&self) -> Result<String> {
        let memory = self.engine.memory();
        let mut sections = memory.sections();
        // It describes some run's board, which the briefing covers better.
        sections.retain(|section| section != "task-graph");
        let bundle = memory.bundle(
            &sections,
            self.engine.config().memory.max_context_tokens_per_handoff,
        )?;
        Ok(if bundle.text.is_empty() {
            String::new()
        } else {
            format!("\n## Project memory\n{}\n", text::fenced(&bundle.text))
        })
    }
}

/// A card's instructions, files and contracts, for its worker and its reviewers.
pub(crate) fn describe_card(context: &Context, card: &Card) -> String {
    let title = card
        .title
        .as_ref()
        .map(|_| format!(": {}", card.subject()))
        .unwrap_or_default();
    let mut text = format!("\n## Task {}{title}\n{}\n", card.id, card.prompt.trim_end());
    if !card.file_ownership.is_empty() {
        text += "\n## The files that this task may change\nA change to any other file is refused, \
                 shared manifests and lock files apart.\n";
        text.extend(
            card.file_ownership
                .iter()
                .map(|pattern| format!("- {pattern}\n")),
        );
    }
    for contract in &context.rules.plan.contracts {
        let produces = contract.producer_task_id.as_ref() == Some(&card.id);
        if produces
            || contract.consumer_task_ids.contains(&card.id)
            || card.contract_refs.contains(&contract.id)
        {
            let duty = if produces { "provides" } else { "must keep to" };
            let _ = writeln!(
                text,
                "\n## A contract that this task {duty}: {}\n{}",
                contract.name, contract.description
            );
            text.extend(
                contract
                    .interface
                    .iter()
                    .map(|interface| text::fenced(interface) + "\n"),
            );
        }
    }
    text
}

/// What follows the briefing: why the agent is being asked again, if it is.
pub(super) fn follow_up(worker: &Worker, was_interrupted: bool) -> String {
    let mut text = String::new();
    if let Some(feedback) = &worker.feedback {
        let _ = writeln!(
            text,
            "## The last attempt was refused\nIts work is in your files. Mend it.\n\n{feedback}\n"
        );
    }
    if !worker.conflicts.is_empty() {
        let files = text::list(&worker.conflicts);
        let _ = writeln!(
            text,
            "## Merge conflicts\nOther tasks' work has been merged into your files. Resolve the \
             conflict markers in: {files}. Keep what both sides meant.\n"
        );
    }
    if was_interrupted {
        text += "## You were interrupted\nWhat you had done so far is in your files. Go on from \
                 there.\n";
    }
    text
}
