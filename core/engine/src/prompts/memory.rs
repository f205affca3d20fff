//! Project memory as prose: all that people wrote there, and a few lines on the latest runs.

use std::collections::HashSet;

use cohort_model::text::{fenced, head, list};
use serde_json::Value;

use super::{LINE_BYTES, Prompts, section};
use crate::{error::Result, system::blocking};

/// How many other runs a prompt speaks of, and how many of their failed tasks.
const RECENT: usize = 2;

impl Prompts {
    /// `contract_refs` are the contracts that the reader's card names.
    pub(crate) fn memory(&self, contract_refs: &[String]) -> Result<String> {
        let mut sections = self.memory.sections();
        // That section describes some run's board, which the briefing covers better.
        sections.retain(|section| section != "task-graph");
        let planned = self.journal.store.read(|tx| tx.planned_contracts())?;
        let planned = HashSet::<_>::from_iter(&planned);
        let is_shown = |contract: &Value| {
            let has_id = |id: &String| contract["id"] == **id;
            match self.rules.plan.contracts.iter().any(|it| has_id(&it.id)) {
                // The cards that it binds have it in full.
                true => false,
                false => contract_refs.iter().any(has_id) || !planned.contains(contract),
            }
        };
        let mut history = History {
            current: self.journal.id().as_str(),
            runs: Vec::new(),
            failures: HashSet::new(),
        };
        let tokens = self.settings.config.memory.max_context_tokens_per_handoff;
        let bundle = blocking(|| {
            self.memory
                .worded_bundle(&sections, tokens, |section, entry| {
                    let line = match section.name() {
                        "contracts" => is_shown(entry).then(|| prose(entry)),
                        _ => history.word(entry),
                    };
                    line.filter(|it| !it.is_empty()).map(|it| format!("- {it}"))
                })
        })?;
        Ok(section(
            "Project memory",
            (!bundle.text.is_empty()).then(|| fenced(&bundle.text)),
        ))
    }
}

/// Words the logs' entries, newest first and outcomes before failures.
struct History<'a> {
    current: &'a str,
    /// The runs that are spoken of, and whether each left tasks undone in the end.
    runs: Vec<(String, bool)>,
    /// The failed tasks that are spoken of.
    failures: HashSet<String>,
}

impl History<'_> {
    /// Tells the entries of [`MemoryWriter`](crate::memory::MemoryWriter) from a person's by their
    /// type and fields.
    fn word(&mut self, entry: &Value) -> Option<String> {
        let has = |fields: [&str; 2]| fields.iter().all(|field| entry.get(field).is_some());
        match entry["type"].as_str() {
            Some("run") if has(["runId", "tasksTotal"]) => self.outcome(entry),
            Some("failed-task") if has(["runId", "taskId"]) => self.failure(entry),
            Some("judges-change-approved") if has(["runId", "commit"]) => None,
            Some("replan") if has(["affectedTaskIds", "newTaskIds"]) => None,
            _ => {
                let mut entry = entry.clone();
                if let Some(fields) = entry.as_object_mut() {
                    fields.retain(|name, _| name != "ts");
                }
                Some(prose(&entry))
            }
        }
    }

    fn outcome(&mut self, entry: &Value) -> Option<String> {
        let id = entry["runId"].as_str().filter(|id| *id != self.current)?;
        if self.runs.len() == RECENT || self.runs.iter().any(|(known, _)| known == id) {
            return None;
        }
        let is_unfinished = entry["tasksDone"] != entry["tasksTotal"];
        self.runs.push((id.to_owned(), is_unfinished));
        let verb = match (entry["landed"] == true, is_unfinished) {
            (true, false) => "landed",
            (true, true) => "landed in part",
            (false, _) => "did not land",
        };
        let subject = match entry["objective"].as_str() {
            Some(objective) => objective.to_owned(),
            None => list(entry["done"].as_array()?.iter().map(prose)),
        };
        (!subject.is_empty()).then(|| format!("An earlier run {verb}: {}", one_line(&subject)))
    }

    fn failure(&mut self, entry: &Value) -> Option<String> {
        let stands =
            |(id, is_unfinished): &(String, bool)| *is_unfinished && entry["runId"] == **id;
        let title = prose(&entry["title"]);
        let is_shown = self.runs.iter().any(stands)
            && self.failures.len() < RECENT
            && self.failures.insert(title.clone());
        let reason = one_line(&prose(&entry["reason"]));
        is_shown.then(|| format!("The earlier task \"{title}\" failed: {reason}"))
    }
}

fn one_line(text: &str) -> String {
    head(
        &Vec::from_iter(text.split_whitespace()).join(" "),
        LINE_BYTES,
    )
}

/// A JSON value with its words and without its syntax.
fn prose(value: &Value) -> String {
    let inner = |value: &Value| match value {
        Value::Object(_) => format!("({})", prose(value)),
        _ => prose(value),
    };
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(inner)).join(", "),
        Value::Object(fields) => {
            let fields = fields
                .iter()
                .map(|(name, it)| format!("{name}: {}", inner(it)));
            Vec::from_iter(fields).join("; ")
        }
        _ => value.to_string(),
    }
}
