//! Comments on the lines of a diff, as notes for the agents that wrote them.

use std::collections::{BTreeMap, HashMap};

use cohort_engine::{Engine, Run, RunId};
use cohort_report::text::{counted, list, middle};
use cohort_worker::TaskId;
use serde::{Deserialize, Serialize};

use super::actions::{Refusal, whom};

/// The most that is quoted of a line.
const QUOTE_BYTES: usize = 500;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Comment {
    path: String,
    /// In the new file, or in the old one for a line that was removed.
    line: usize,
    /// The line as the diff has it, with its sign.
    quote: String,
    text: String,
}

/// Sends all of `comments` or none, and says to whom. Those on a task's diff go to that task, and
/// the others to the task that last changed their file, or else to the planner.
pub(super) async fn send(
    engine: &Engine,
    run: &RunId,
    task: Option<&TaskId>,
    comments: &[Comment],
) -> Result<(Run, String), Refusal> {
    if comments.iter().any(|it| it.text.trim().is_empty()) {
        return Err(Refusal::input(
            "A comment is empty. Fill it in, or remove it",
        ));
    }
    let authors = match task {
        Some(_) => HashMap::new(),
        None => {
            let paths = comments.iter().map(|it| it.path.as_str());
            engine.last_changed_by(run, paths.collect()).await?
        }
    };
    let mut notes = BTreeMap::new();
    for comment in comments {
        let reader = task.or(authors.get(&comment.path)).cloned();
        let opening = || "I have read the diff, and have comments on these lines.".to_owned();
        *notes.entry(reader).or_insert_with(opening) += &comment.quoted();
    }
    let readers = notes.keys().map(|task| whom(task.as_ref()));
    let said = format!(
        "Sent {} to {}.",
        counted(comments.len(), "comment"),
        list(readers)
    );
    Ok((engine.tell_each(run, &Vec::from_iter(notes)).await?, said))
}

impl Comment {
    fn quoted(&self) -> String {
        let Self { path, line, .. } = self;
        let (sign, quote) = self.quote.split_at_checked(1).unwrap_or_default();
        let which = if sign == "-" { "removed line" } else { "line" };
        let (quote, text) = (middle(quote, QUOTE_BYTES), self.text.trim());
        format!("\n\n{path}, {which} {line}:\n> {quote}\n{text}")
    }
}
