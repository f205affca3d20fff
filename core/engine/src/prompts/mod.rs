//! What agents are told. The parts that many prompts share come first, so that providers can cache
//! them.

mod diff;
mod planner;
mod reviewer;
mod worker;

use std::sync::Arc;

use cohort_memory::Memory;
use cohort_model::{Card, Rules, text::fenced};

pub(crate) use self::{
    planner::PLAN_FORMAT,
    reviewer::earlier_findings,
    worker::{follow_up, granted, told},
};
use crate::{error::Result, journal::Journal, system::blocking};

pub(crate) struct Prompts {
    pub(crate) journal: Journal,
    pub(crate) rules: Arc<Rules>,
    pub(crate) memory: Arc<Memory>,
    pub(crate) memory_tokens: usize,
}

impl Prompts {
    fn objective(&self) -> String {
        let objective = self.rules.plan.objective.iter();
        objective
            .map(|it| format!("\n## The overall objective\n{it}\n"))
            .collect()
    }

    pub(crate) fn memory(&self) -> Result<String> {
        let mut sections = self.memory.sections();
        // That section describes some run's board, which the briefing covers better.
        sections.retain(|section| section != "task-graph");
        let bundle = blocking(|| self.memory.bundle(&sections, self.memory_tokens))?;
        Ok(section(
            "Project memory",
            (!bundle.text.is_empty()).then(|| fenced(&bundle.text)),
        ))
    }

    /// A card's instructions, files and contracts, for its worker and its reviewers.
    fn card(&self, card: &Card) -> String {
        let title = String::from_iter(card.title.iter().map(|_| format!(": {}", card.subject())));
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

/// What the user has said since, which counts as part of the instructions.
fn added_by_user(notes: &[String]) -> String {
    let heading = "What the user has added since\nIt comes before the instructions above.";
    section(heading, notes.iter().map(|note| format!("\n{note}")))
}

/// `lines` under a heading, or nothing if there are none.
fn section(heading: &str, lines: impl IntoIterator<Item = String>) -> String {
    match String::from_iter(lines.into_iter().map(|line| line + "\n")) {
        body if body.is_empty() => body,
        body => format!("\n## {heading}\n{body}"),
    }
}
