//! What a worker is told.
//!
//! A prompt ends in Cohort's own words, so an agent that echoes it gives no status.

use cohort_model::{Card, Mode, TurnKind, Worker, text::list};

use super::{Prompts, added_by_user, notes_under, quoted, section};
use crate::error::Result;

const GROUND_RULES: &str = "\
Do the task below in the current directory, which is your own copy of the project. Other agents \
may be at work in theirs.
- Leave your changes in the files: they are committed for you. Do not push or publish anything.
- For each behaviour that you add or mend, add a test that fails without your change.
- Do not delete, skip or weaken tests or checks to make them pass.
- If you start a server, use the port in $COHORT_PORT.
- End with a short summary of what you changed, and of anything that you could not do or check. \
It becomes the commit's message, and reviewers and later tasks read it.
";

const WAYS_OUT: &str = "
## If the task cannot be done as it stands
Decide small things for yourself, but invent no change. End your reply with \
{\"status\": STATUS, \"note\": \"your question or reason\", \"files\": [...]}, where STATUS is:
- \"question\" if only the user can decide;
- \"no_change\" if the project already does all that the task asks;
- \"needs_files\" if you must change files that are not this task's. List them in `files`.
None of these counts against you.
";

const SUMMARIES: usize = 30;

impl Prompts {
    /// All that a new session needs to know of its task.
    pub(crate) fn briefing(&self, card: &Card, worker: &Worker) -> Result<String> {
        let (run, task, dependencies) = self.journal.store.read(|tx| {
            let ids = card.depends_on.iter().take(SUMMARIES);
            let tasks = Result::<Vec<_>>::from_iter(ids.map(|id| tx.task(&worker.run, id)))?;
            Ok((
                tx.run(&worker.run)?,
                tx.task(&worker.run, &worker.task)?,
                tasks,
            ))
        })?;
        let checks = self
            .rules
            .all_for_task(&run, card, worker.verify_command.as_ref());
        let ways_out = match worker.mode {
            Mode::Automatic => WAYS_OUT,
            Mode::Manual => "- Nobody can answer questions, so decide for yourself.\n",
        };
        let finished = dependencies.iter().map(|task| {
            let summary = quoted(&task.summary).map(|it| format!(". Its agent said:\n{it}"));
            format!("- {}{}", task.card.id, summary.unwrap_or_default())
        });
        let follow_up = task.merged_at.map(|_| {
            "The task was done once, and that work is in your files. Build on it.".to_owned()
        });
        let parts = [
            GROUND_RULES.to_owned(),
            ways_out.to_owned(),
            self.memory(&card.contract_refs)?,
            self.background(card),
            self.card(card),
            added_by_user(task.notes.heard()),
            section(
                "The checks that will judge your work\nRun them before you finish.",
                checks
                    .iter()
                    .map(|check| format!("- {}", self.command(check))),
            ),
            self.other_tasks(card)?,
            section(
                "Finished tasks that you build on\nTheir work is already in your files.",
                finished,
            ),
            section("This is a follow-up", follow_up),
            // A new session would otherwise get an answer without its question.
            section(
                "How your last turn on this task ended",
                quoted(&task.summary),
            ),
        ];
        Ok(parts.concat().trim_end().to_owned())
    }

    /// What follows the briefing: why the agent is asked, after the `attempts` of its task.
    pub(crate) fn this_turn(&self, worker: &Worker, attempts: u32) -> String {
        let attempt = &worker.attempt;
        let turn = attempt.state.turn().cloned().unwrap_or_default();
        let conflicts = (!attempt.base.conflicts.is_empty()).then(|| {
            format!(
                "The other work has been merged into your files. Resolve the conflict markers in: \
                 {}. Keep what both sides meant.",
                list(&attempt.base.conflicts)
            )
        });
        let granted = (!turn.granted.is_empty()).then(|| {
            format!(
                "You may now change {}. Go on with the task.",
                list(&turn.granted)
            )
        });
        let interrupted = turn
            .used
            .map(|_| "What you had done so far is in your files. Go on from there.".to_owned());
        let allowed = self.settings.config.orchestrator.worker.max_repairs;
        let (number, left) = (
            attempts + 1,
            allowed.saturating_sub(attempt.charged_turns()),
        );
        let count = match (worker.mode, turn.kind) {
            (Mode::Manual, _) => format!("This is attempt {number}."),
            (_, TurnKind::Charged) => {
                format!(
                    "This is attempt {number} of {}.",
                    number.saturating_add(left)
                )
            }
            _ => "It does not count as an attempt.".to_owned(),
        };
        let summary = attempt
            .commit
            .as_ref()
            .filter(|it| it.tree != attempt.base.commit.tree);
        let summary = summary.map(|_| {
            "Your summary takes the place of the last one, so cover the whole change.".to_owned()
        });
        let parts = [
            section(
                "The last attempt was refused\nWhatever it changed is in your files.\n",
                turn.feedback,
            ),
            section("Merge conflicts", conflicts),
            section("You have the files that you asked for", granted),
            section("You were interrupted", interrupted),
            section("This turn", [count].into_iter().chain(summary)),
        ];
        parts.concat().trim_start().to_owned()
    }
}

/// The notes that an agent has not acted on.
pub(crate) fn told(notes: &[String]) -> String {
    match notes_under("The user says", notes) {
        text if text.is_empty() => text,
        text => {
            text + "\nWhere that differs from your other instructions, it holds. Anything that you \
                    have done so far is in your files.\n"
        }
    }
}
