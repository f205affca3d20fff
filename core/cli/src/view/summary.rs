//! Where a run stands: what is happening, what it has cost and what it needs.

use cohort_engine::{
    Engine, Page, Result, Run, RunId, RunState, Status, Task, TaskCounts, TaskStatus,
};

use super::{activity, gist, hanging, joined, journal, next, rest, section};
use crate::term::{Line, Tone};

/// How many tasks of one kind are listed.
const LISTED: u32 = 10;

/// How much a summary says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    /// What went wrong, for someone who has just watched the run.
    Closing,
    /// Some tasks of every kind.
    Whole,
}

/// A run summed up, in a bounded number of lines.
pub(crate) fn of(engine: &Engine, id: &RunId, extent: Extent) -> Result<Vec<Line>> {
    let (status, run) = (
        engine.status(Some(id), Page::first(0))?,
        engine.run(Some(id))?,
    );
    let field = |name: &str, text: &str| Line::plain(format!("  {name:9} {}", hanging(text, 12)));
    let tone = if status.state == run.state.name() {
        journal::run_tone(&run.state)
    } else {
        Tone::Warning
    };
    let mut lines = vec![Line::new(tone, format!("{id} {}", standing(&run, &status)))];
    // A command that ends in a rejection gives the reason as its error.
    let is_said_elsewhere = extent == Extent::Closing && matches!(run.state, RunState::Rejected(_));
    lines.extend(
        status
            .reason
            .iter()
            .filter(|_| !is_said_elsewhere)
            .map(|reason| field("Why", reason)),
    );
    lines.extend(
        run.objective
            .iter()
            .map(|objective| field("Objective", &gist(objective))),
    );
    if status.counts.total > 0 {
        lines.push(field("Tasks", &progress(&status.counts)));
    }
    lines.push(field("Cost", &activity::cost(engine, id)?));
    if run.has_unlanded_work() {
        lines.push(field(
            "Work",
            &format!("on {}, not landed", status.integration_branch),
        ));
    }

    let mut held = engine.live_tasks(id)?;
    held.retain(|task| task.held);
    let shown = &held[..held.len().min(LISTED as usize)];
    lines.extend(section("Held", listed(shown, held.len())));
    let counts = &status.counts;
    let of_status = |status| engine.tasks(id, Some(status), Page::first(LISTED));
    lines.extend(section(
        "Failed",
        listed(&of_status(TaskStatus::Failed)?, counts.failed),
    ));
    let mut blocked = of_status(TaskStatus::Blocked)?;
    blocked.retain(|task| !task.held);
    lines.extend(section(
        "Blocked",
        listed(&blocked, counts.blocked.saturating_sub(held.len())),
    ));
    if extent == Extent::Whole {
        if counts.active > 0 {
            lines.extend(section(
                "Active",
                activity::tasks(engine, id, 2 * LISTED as usize)?,
            ));
        }
        lines.extend(section(
            "Pending",
            listed(&of_status(TaskStatus::Pending)?, counts.pending),
        ));
        lines.extend(section(
            "Done",
            listed(&of_status(TaskStatus::Done)?, counts.done),
        ));
    }
    lines.extend(section("Next", next::steps(engine, &run, &status)?));
    Ok(lines)
}

fn standing(run: &Run, status: &Status) -> String {
    let branch = run.landing_branch().unwrap_or("HEAD");
    match run.state {
        _ if status.state != run.state.name() => {
            "has work to do, and nothing is running it".to_owned()
        }
        RunState::Planning => "is being planned".to_owned(),
        RunState::Preflight => "is in preflight".to_owned(),
        RunState::Rejected(_) => "was rejected before any work".to_owned(),
        RunState::AwaitingPlanApproval => "waits for you to approve its plan".to_owned(),
        RunState::Running => "is running".to_owned(),
        RunState::Held => "waits for you to look at a held task".to_owned(),
        RunState::AwaitingLandingApproval => {
            format!("waits for you to approve landing on {branch}")
        }
        RunState::Paused => "is paused".to_owned(),
        RunState::Parked(_) => "is parked".to_owned(),
        RunState::Finished => "has finished without landing".to_owned(),
        RunState::Landed => format!("has landed on {branch}"),
        RunState::Failed(_) => "has failed".to_owned(),
        RunState::Cancelled => "was cancelled".to_owned(),
    }
}

fn progress(counts: &TaskCounts) -> String {
    let others = [
        (counts.active, "active"),
        (counts.failed, "failed"),
        (counts.blocked, "blocked"),
        (counts.pending, "pending"),
    ];
    let others = others.into_iter().filter(|(number, _)| *number > 0);
    let done = format!("{} of {} done", counts.done, counts.total);
    joined(
        [done]
            .into_iter()
            .chain(others.map(|(number, word)| format!("{number} {word}"))),
    )
}

fn listed(tasks: &[Task], total: usize) -> Vec<Line> {
    let width = activity::id_width(tasks);
    let line = |task: &Task| {
        let about = task.reason.as_ref().or(task.card.title.as_ref());
        let text = format!(
            "  {:width$}  {}",
            task.card.id,
            gist(about.unwrap_or(&task.card.prompt))
        );
        Line::new(journal::task_tone(task.status), text)
    };
    tasks
        .iter()
        .map(line)
        .chain(rest(total, tasks.len(), "tasks"))
        .collect()
}
