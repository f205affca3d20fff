//! Where a run stands: what is happening, what it has cost and what it needs.

use cohort_engine::{
    Engine, Page, Result, Run, RunId, RunState, Status, Task, TaskCounts, TaskStatus,
};

use super::{activity, gist, hanging, joined, journal, next, rest, section, title};
use crate::term::{Line, Tone};

/// How many tasks of one kind are listed. The first lines must stay on the screen.
const LISTED: u32 = 8;
/// A blocked task says little that the failed one has not.
const BLOCKED_LISTED: u32 = 3;
/// Up to this size, a run's pending and done tasks are listed too.
const SMALL_RUN: u32 = 12;

/// How much a summary says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    /// What went wrong, for someone who has just watched the run.
    Closing,
    /// What is going on as well.
    Whole,
}

/// A run summed up, in a bounded number of lines.
pub(crate) fn of(engine: &Engine, id: &RunId, extent: Extent) -> Result<Vec<Line>> {
    let (status, run) = (
        engine.status(Some(id), Page::first(0))?,
        engine.run(Some(id))?,
    );
    let field = |name: &str, text: &str| Line::plain(format!("  {name:9} {}", hanging(text, 12)));
    let tone = if status.is_interrupted() {
        Tone::Warning
    } else {
        journal::run_tone(&run.state)
    };
    let is_working = run.state.is_active() && !status.is_interrupted();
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
        lines.push(field("Tasks", &progress(&status.counts, is_working)));
    }
    lines.push(field("Cost", &activity::cost(engine, id)?));
    if run.has_unlanded_work() {
        lines.push(field(
            "Work",
            &format!("on {}, not landed", status.integration_branch),
        ));
    }

    lines.extend(setbacks(engine, id, &status.counts)?);
    if extent == Extent::Whole {
        lines.extend(others(engine, id, &status.counts, is_working)?);
    }
    lines.extend(section("Next", next::steps(engine, &run, &status)?));
    Ok(lines)
}

fn setbacks(engine: &Engine, id: &RunId, counts: &TaskCounts) -> Result<Vec<Line>> {
    let mut held = engine.live_tasks(id)?;
    held.retain(|task| task.held);
    let failed = engine.tasks(id, Some(TaskStatus::Failed), Page::first(LISTED))?;
    let mut blocked = engine.tasks(
        id,
        Some(TaskStatus::Blocked),
        Page::first(BLOCKED_LISTED + held.len() as u32),
    )?;
    blocked.retain(|task| !task.held);
    blocked.truncate(BLOCKED_LISTED as usize);
    Ok([
        section(
            "Held",
            listed(&held[..held.len().min(LISTED as usize)], held.len()),
        ),
        section("Failed", listed(&failed, counts.failed)),
        section(
            "Blocked",
            listed(&blocked, counts.blocked.saturating_sub(held.len())),
        ),
    ]
    .concat())
}

fn others(engine: &Engine, id: &RunId, counts: &TaskCounts, is_working: bool) -> Result<Vec<Line>> {
    let heading = if is_working { "Active" } else { "Stopped" };
    let mut lines = section(heading, activity::tasks(engine, id, LISTED as usize)?);
    if counts.total <= SMALL_RUN as usize {
        for (heading, status) in [("Pending", TaskStatus::Pending), ("Done", TaskStatus::Done)] {
            let tasks = engine.tasks(id, Some(status), Page::ALL)?;
            lines.extend(section(heading, listed(&tasks, tasks.len())));
        }
    }
    Ok(lines)
}

fn standing(run: &Run, status: &Status) -> String {
    let branch = run.landing_name();
    match run.state {
        _ if status.is_interrupted() => "has work to do, and nothing is running it".to_owned(),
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

fn progress(counts: &TaskCounts, is_working: bool) -> String {
    let others = [
        (counts.active, if is_working { "active" } else { "stopped" }),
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
        let about = task
            .reason
            .as_deref()
            .map_or_else(|| title(&task.card), gist);
        let text = format!("  {:width$}  {about}", task.card.id);
        Line::new(journal::task_tone(task.status), text)
    };
    tasks
        .iter()
        .map(line)
        .chain(rest(total, tasks.len()))
        .collect()
}
