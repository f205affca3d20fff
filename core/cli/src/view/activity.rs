//! What a run is doing right now.

use cohort_engine::{
    Engine, EventFilter, Result, Run, RunId, RunState, Spend, State, Task, TaskCounts, Tier,
    Worker, now_ms,
};

use super::{duration, journal, rest};
use crate::term::{Line, Tone};

const BAR_WIDTH: usize = 20;

/// The foot of the screen while a run works, in at most `rows` lines.
pub(crate) fn live(engine: &Engine, id: &RunId, since: u64, rows: usize) -> Result<Vec<Line>> {
    let (run, counts) = (engine.run(Some(id))?, engine.task_counts(id)?);
    let mut lines = tasks(engine, id, rows.saturating_sub(2))?;
    if lines.is_empty() {
        lines.extend(between_tasks(engine, &run, &counts)?);
    }
    let filled = counts.done * BAR_WIDTH / counts.total.max(1);
    let bar = "█".repeat(filled) + &"░".repeat(BAR_WIDTH - filled);
    let elapsed = duration(now_ms().saturating_sub(since));
    let (done, total) = (counts.done, counts.total);
    let mut whole = format!("{bar} {done}/{total} done");
    if counts.failed > 0 {
        whole += &format!(", {} failed", counts.failed);
    }
    lines.push(Line::new(
        Tone::Heading,
        format!("{whole} · {elapsed} · cost {}", cost(engine, id)?),
    ));
    Ok(lines)
}

/// A line for each of up to `limit` active tasks: its phase, its time in that, its cost and its
/// last action.
pub(super) fn tasks(engine: &Engine, id: &RunId, limit: usize) -> Result<Vec<Line>> {
    let mut live = engine.live_tasks(id)?;
    live.retain(|task| !task.held);
    let shown = &live[..live.len().min(limit)];
    let width = id_width(shown);
    let mut lines = Vec::new();
    for task in shown {
        let worker = task
            .worker
            .as_ref()
            .map(|id| engine.worker(id))
            .transpose()?;
        let phase = worker.as_ref().map_or("assigned", phase);
        let since = worker
            .as_ref()
            .map_or(task.updated_at, |worker| worker.updated_at);
        let time = duration(now_ms().saturating_sub(since));
        let spend = task
            .worker
            .as_ref()
            .map(|id| engine.worker_spend(id))
            .transpose()?
            .flatten();
        let cost = spend.map_or_else(|| "-".to_owned(), |spend| spend.to_string());
        let action = last_action(engine, id, &EventFilter::Task(task.card.id.clone()))?;
        let text = format!(
            "  {:width$}  {phase:9} {time:>6} {cost:>7}  {action}",
            task.card.id
        );
        lines.push(Line::plain(text.trim_end()));
    }
    lines.extend(rest(live.len(), shown.len()));
    Ok(lines)
}

pub(super) fn id_width(tasks: &[Task]) -> usize {
    tasks
        .iter()
        .map(|task| task.card.id.as_str().len())
        .max()
        .unwrap_or(0)
}

/// What a run has cost, against the cap that applies to it.
pub(super) fn cost(engine: &Engine, id: &RunId) -> Result<String> {
    let (spend, config) = (engine.spend(id)?, engine.config());
    let caps = &config.orchestrator.budget;
    if spend == Spend::default() {
        return Ok("none recorded".to_owned());
    }
    let mut text = spend.to_string();
    if spend.cost_usd().is_some() {
        text += &format!(" of ${:.2}", caps.hard_cap_usd);
    }
    if spend.unpriced_tokens > 0 {
        text += &format!(
            " ({} of {} unpriced tokens)",
            spend.unpriced_tokens, caps.max_tokens
        );
    }
    text += match engine.budget(id)?.tier {
        Tier::Ok => "",
        Tier::Soft => ", past the soft cap",
        Tier::Hard => ", at the hard cap",
    };
    Ok(text)
}

fn between_tasks(engine: &Engine, run: &Run, counts: &TaskCounts) -> Result<Option<Line>> {
    let doing = match run.state {
        RunState::Planning => "planning",
        RunState::Preflight => "checking the agents and the base",
        RunState::Running if counts.done == counts.total => "checking the whole",
        RunState::Running => "scheduling",
        RunState::Paused => "pausing",
        _ => return Ok(None),
    };
    Ok(Some(Line::plain(format!(
        "  {doing}  {}",
        last_action(engine, &run.id, &EventFilter::All)?
    ))))
}

fn last_action(engine: &Engine, id: &RunId, filter: &EventFilter) -> Result<String> {
    let recent = engine.events(id, filter, None, 8)?;
    Ok(recent
        .iter()
        .rev()
        .find_map(journal::action)
        .unwrap_or_default())
}

fn phase(worker: &Worker) -> &'static str {
    match worker.state {
        State::Created | State::WorktreeProvisioning | State::SessionStarting => "starting",
        // It stays here only while every agent's seat is taken.
        State::WorktreeReady => "waiting",
        State::Running if worker.turns > 0 => "repairing",
        State::Running => "working",
        State::Completed | State::Verifying => "checking",
        State::Verified(_) if worker.is_queued() => "merging",
        State::Verified(_) => "in review",
        State::VerificationFailed(_) => "refused",
        State::Orphaned => "stopped",
        State::Merged(_) => "merged",
        State::Failed(_) | State::Timeout(_) | State::Aborted(_) | State::Discarded => "ended",
    }
}
