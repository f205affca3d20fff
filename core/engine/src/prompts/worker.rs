//! What a worker is told.

use cohort_model::{Attempt, Card, Mode, Worker, text};

use super::{Prompts, added_by_user, section};
use crate::error::Result;

const GROUND_RULES: &str = "\
You are one of several agents who work on this project at the same time, each in a copy of its \
own. Do your task in the current directory and leave your changes in its files: they are committed \
for you. Do not push or publish anything. Do \
not delete, skip or weaken tests or checks to make them pass. If you start a server, use the port \
in $COHORT_PORT. End with a short summary of what you changed, for the tasks that build on yours.";

const WAYS_OUT: &str = "\
Decide small things for yourself. If the task cannot honestly be done as it stands, invent nothing. \
End your reply with a JSON object instead: {\"status\": STATUS, \"note\": \"why\", \"files\": [...]}. \
STATUS is \"question\" if only the user can decide, \"no_change\" if nothing needs changing, or \
\"needs_files\" if you must change files that are not yours. That costs you no attempt.";

const SUMMARY_BYTES: usize = 2_000;
const SUMMARIES: usize = 30;

impl Prompts {
    pub(crate) fn briefing(&self, card: &Card, worker: &Worker) -> Result<String> {
        let (run, task, dependencies) = self.journal.store.read(|tx| {
            let tasks = card
                .depends_on
                .iter()
                .take(SUMMARIES)
                .map(|id| tx.task(&worker.run, id));
            Ok((
                tx.run(&worker.run)?,
                tx.task(&worker.run, &worker.task)?,
                tasks.collect::<Result<Vec<_>>>()?,
            ))
        })?;
        let checks = self
            .rules
            .all_for_task(&run, card, worker.verify_command.as_ref());
        let checks = section(
            "The commands that will judge your work",
            checks.iter().map(|check| {
                format!(
                    "- {}: `{}`",
                    check.spec.name,
                    self.journal.hide(&check.spec.command)
                )
            }),
        );
        let finished = section(
            "Finished work that you build on\nIt is already in your files.",
            dependencies.iter().map(|task| {
                let summary = text::tail(task.summary.trim(), SUMMARY_BYTES);
                format!("- {}: {summary}", task.card.subject())
            }),
        );
        let parts = [
            self.objective(),
            self.memory()?,
            self.card(card),
            added_by_user(task.notes.heard()),
            section(
                "This is a follow-up",
                task.merged_at.map(|_| {
                    "The task was done once, and that work is in your files. Build on it."
                        .to_owned()
                }),
            ),
            checks,
            finished,
        ];
        let ways_out = match worker.mode {
            Mode::Automatic => &format!("\n{WAYS_OUT}\n"),
            Mode::Manual => "Nobody can answer questions, so decide for yourself.\n",
        };
        Ok(format!(
            "{GROUND_RULES}\n{ways_out}{}",
            parts.concat().trim_end()
        ))
    }
}

/// What follows the briefing: why the agent is being asked again, if it is.
pub(crate) fn follow_up(attempt: &Attempt) -> String {
    let (turn, mut text) = (
        attempt.state.turn().cloned().unwrap_or_default(),
        String::new(),
    );
    text.extend(turn.feedback.map(|feedback| match feedback.starts_with("## ") {
        true => format!("{feedback}\n\n"),
        false => format!("## The last attempt was refused\nIts work is in your files. Mend it.\n\n{feedback}\n\n"),
    }));
    if !attempt.base.conflicts.is_empty() {
        text += &format!(
            "## Merge conflicts\nOther tasks' work has been merged into your files. Resolve the \
             conflict markers in: {}. Keep what both sides meant.\n\n",
            text::list(&attempt.base.conflicts)
        );
    }
    if turn.used.is_some() {
        text += "## You were interrupted\nWhat you had done so far is in your files. Go on from there.\n";
    }
    text
}

/// The notes that an agent has not acted on.
pub(crate) fn told(notes: &[String]) -> String {
    let heading = "The user says\nThis comes before your other instructions. What you have done so \
                   far is in your files.";
    section(heading, notes.iter().map(|note| format!("\n{note}")))
}

/// What an agent is told when it gets the `files` that it asked for.
pub(crate) fn granted(files: &[String]) -> String {
    format!(
        "## Granted\nYou may now change {}. Go on with the task.",
        text::list(files)
    )
}
