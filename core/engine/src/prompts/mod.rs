//! What agents are told. The parts that many prompts share come first, so that providers can cache
//! them.

mod diff;
mod memory;
mod planner;
mod reviewer;
mod worker;

use std::sync::Arc;

use cohort_memory::Memory;
use cohort_model::{
    Card, Check, Rules,
    text::{self, fenced, list},
};

pub(crate) use self::{planner::PLAN_FORMAT, reviewer::earlier_findings, worker::told};
use crate::{error::Result, journal::Journal, settings::Settings};

/// How many tasks on each side of one in its plan are described to its agents.
const NEIGHBOURS: u32 = 15;
const LINE_BYTES: usize = 300;
const SUMMARY_BYTES: usize = 2_000;

pub(crate) struct Prompts {
    pub(crate) journal: Journal,
    pub(crate) rules: Arc<Rules>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) memory: Arc<Memory>,
}

impl Prompts {
    /// The objective, unless it only repeats `card`.
    fn background(&self, card: &Card) -> String {
        let objective = self.rules.plan.objective.as_deref().map(str::trim);
        let objective = objective.filter(|it| *it != card.prompt.trim());
        section(
            "The overall objective\nThis is background. Where the task differs from it, the task holds.\n",
            objective.map(str::to_owned),
        )
    }

    /// What the rest of the plan covers. It quotes no prompt, which an agent might act on.
    fn other_tasks(&self, card: &Card) -> Result<String> {
        let id = self.journal.id();
        let (others, counts) = self.journal.store.read(|tx| {
            Ok((
                tx.neighbours(id, &card.id, NEIGHBOURS)?,
                tx.task_counts(id)?,
            ))
        })?;
        let unnamed = counts.total.saturating_sub(others.len() + 1);
        let lines = others.iter().map(|other| format!("- {}", outline(other)));
        Ok(section(
            "What other tasks cover\nThat work is no part of this task.",
            lines.chain((unnamed > 0).then(|| format!("- and {unnamed} more"))),
        ))
    }

    fn command(&self, check: &Check) -> String {
        let (name, command) = (&check.spec.name, self.journal.hide(&check.spec.command));
        format!("{name}: `{command}`")
    }

    /// A card's instructions, files and contracts, for its worker and its reviewers.
    fn card(&self, card: &Card) -> String {
        let title = card
            .title
            .iter()
            .filter(|it| text::first_line(&card.prompt) != Some(it));
        let title = String::from_iter(title.map(|_| format!(": {}", card.subject())));
        let mut text = format!("\n## Task {}{title}\n{}", card.id, instructions(card));
        for contract in &self.rules.plan.contracts {
            let produces = contract.producer_task_id.as_ref() == Some(&card.id);
            let consumes = contract.consumer_task_ids.contains(&card.id);
            if produces || consumes || card.contract_refs.contains(&contract.id) {
                let duty = if produces { "provides" } else { "must keep to" };
                let heading = format!("A contract that this task {duty}: {}", contract.name);
                let interface = contract.interface.as_deref().map(fenced);
                text += &section(
                    &heading,
                    [contract.description.clone()].into_iter().chain(interface),
                );
            }
        }
        text
    }
}

/// A card's prompt and files.
pub(crate) fn instructions(card: &Card) -> String {
    let files = section(
        "The files that this task may change\nA change to any other file is refused, shared \
         manifests and lock files apart.",
        card.file_ownership
            .iter()
            .map(|pattern| format!("- {pattern}")),
    );
    format!("{}\n{files}", card.prompt.trim_end())
}

/// A card in one line.
fn outline(card: &Card) -> String {
    let title = String::from_iter(card.title.iter().map(|_| format!(": {}", card.subject())));
    let line = format!("{}{title} ({})", card.id, files_of(card));
    text::head(&line, LINE_BYTES)
}

fn files_of(card: &Card) -> String {
    match card.file_ownership.is_empty() {
        true => "any file".to_owned(),
        false => list(&card.file_ownership),
    }
}

/// An agent's closing words as a quotation, if it had any.
fn quoted(summary: &str) -> Option<String> {
    let summary = summary.trim();
    (!summary.is_empty()).then(|| fenced(&text::tail(summary, SUMMARY_BYTES)))
}

/// `notes` under a heading, a paragraph each.
fn notes_under(heading: &str, notes: &[String]) -> String {
    section(heading, notes.iter().map(|note| format!("\n{note}")))
}

/// What the user has said since, which counts as part of the instructions.
fn added_by_user(notes: &[String]) -> String {
    let heading =
        "What the user has added since\nWhere it differs from the instructions above, it holds.";
    notes_under(heading, notes)
}

/// `lines` under a heading, or nothing if there are none.
fn section(heading: &str, lines: impl IntoIterator<Item = String>) -> String {
    match String::from_iter(lines.into_iter().map(|line| line + "\n")) {
        body if body.is_empty() => body,
        body => format!("\n## {heading}\n{body}"),
    }
}
