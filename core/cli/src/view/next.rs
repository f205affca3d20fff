//! The commands that take a run further.

use cohort_engine::{Engine, Gate, Mode, Page, Result, Run, RunId, RunState, Status, TaskStatus};

use crate::term::Line;

/// `cohort VERB`, naming the run unless it is the latest.
pub(crate) fn command(engine: &Engine, id: &RunId, verb: &str) -> Result<String> {
    Ok(match engine.run(None)?.id == *id {
        true => format!("cohort {verb}"),
        false => format!("cohort {verb} {id}"),
    })
}

/// What a person can do now, a line each.
pub(super) fn steps(engine: &Engine, run: &Run, status: &Status) -> Result<Vec<Line>> {
    let mut steps = Vec::new();
    let mut step = |verb, flags: &str, purpose: &'static str| -> Result<()> {
        steps.push((command(engine, &run.id, verb)? + flags, purpose));
        Ok(())
    };
    if run.state != RunState::Cancelled
        && let Some(failed) = engine
            .tasks(&run.id, Some(TaskStatus::Failed), Page::first(1))?
            .pop()
    {
        step(
            "logs",
            &format!(" --task {}", failed.card.id),
            "see what went wrong",
        )?;
        step("retry", "", "try the failed tasks again")?;
    }
    match status
        .decision
        .as_ref()
        .map(|decision| (decision.gate, &decision.task_id))
    {
        Some((Gate::Plan, _)) => step("approve", "", "approve the plan")?,
        Some((_, Some(task))) => {
            step("diff", &format!(" --task {task}"), "read the change")?;
            step(
                "approve",
                &format!(" --task {task}"),
                "approve it, at a terminal",
            )?;
        }
        Some((_, None)) => {
            step("diff", "", "read the change")?;
            let is_whole = status.counts.done == status.counts.total;
            step(
                "approve",
                "",
                if is_whole {
                    "land it"
                } else {
                    "land the tasks that are done"
                },
            )?;
        }
        None => {}
    }
    match run.state {
        RunState::AwaitingPlanApproval => {
            step("resume", "", "see the plan and, at a terminal, edit it")?;
            step("cancel", "", "refuse it")?;
        }
        RunState::Held if status.decision.is_none() => {
            step("resume", "", "ask the reviewers again")?
        }
        RunState::Rejected(_) | RunState::Parked(_) => {
            step("resume", "", "go on, once that is mended")?
        }
        RunState::Failed(_) if status.counts.failed == 0 => step("resume", "", "try again")?,
        RunState::Paused => step("resume", "", "go on")?,
        RunState::Landed => step("report", "", "see the evidence")?,
        _ if run.mode == Mode::Manual || !run.state.is_active() => {}
        _ if engine.is_supervised(&run.id) => step("logs", " -f", "follow it")?,
        _ => step("resume", "", "go on")?,
    }
    let width = steps
        .iter()
        .map(|(command, _)| command.len())
        .max()
        .unwrap_or(0);
    Ok(steps
        .iter()
        .map(|(command, purpose)| Line::plain(format!("  {command:width$}  # {purpose}")))
        .collect())
}
