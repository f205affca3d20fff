//! Pending actions: what a run needs from a person, and the buttons that give it.

use cohort_engine::{Decision, Engine, EngineError, Gate, Result, RunId, TaskStatus};
use cohort_report::{Report, Tone, next::Step, text::counted};
use cohort_worker::TaskId;
use maud::{Markup, html};

use super::{
    actions::{Action, button},
    page::{Place, Tab, View, lines},
};
use crate::{
    report::{RenderContext, badge},
    view,
};

const SHOWN_STOPPED: usize = 5;
const APPROVE_TASK: &str = "Approve this task";

pub(super) fn controls(report: &Report) -> Markup {
    let run = &report.summary.run_id;
    html! {
        @if is_moving(report) && report.state != "landing" { (button(run, Action::Pause, "Pause")) }
        @if !matches!(report.state, "landed" | "cancelled") {
            (button(run, Action::Cancel, "Cancel"))
        }
    }
}

/// Whether the page can go out of date with no change announced. That includes the moment between
/// a landing's approval and its start.
pub(super) fn is_live(report: &Report) -> bool {
    let last = report.approvals.last();
    let is_approved = last.is_some_and(|it| it.gate == Gate::Landing && it.at == report.time.until);
    is_moving(report) || is_approved && report.decision.is_some()
}

fn is_moving(report: &Report) -> bool {
    matches!(
        report.state,
        "planning" | "preflight" | "running" | "landing"
    )
}

pub(super) async fn actions(
    engine: &Engine,
    context: &RenderContext<'_>,
    place: &Place,
) -> Result<Markup> {
    let approval = match &context.report.decision {
        Some(decision) => approval(engine, context, decision, place).await?,
        None => html! {},
    };
    Ok(html! { (trouble(context)) (approval) })
}

/// What a task waits to have approved, with its button. Nothing if it does not wait.
pub(super) async fn task_approval(engine: &Engine, run: &RunId, task: &TaskId) -> Result<Markup> {
    let decision = match engine.decision(run, Some(Gate::Task), Some(task)) {
        Err(EngineError::NotNow(_)) => return Ok(html! {}),
        decision => decision?,
    };
    let mut shown = view::proposal(engine, run, &decision).await?;
    shown.retain(|line| !line.text.is_empty());
    Ok(html! {
        section #task-gate .panel.needs aria-label="Needs your approval" {
            div.lines.short tabindex="0" { (lines(&shown)) }
            (button(run, decision.into(), APPROVE_TASK))
        }
    })
}

async fn approval(
    engine: &Engine,
    context: &RenderContext<'_>,
    decision: &Decision,
    place: &Place,
) -> Result<Markup> {
    let (report, run) = (context.report, &context.report.summary.run_id);
    let mut shown = view::proposal(engine, run, decision).await?;
    shown.retain(|line| !line.text.is_empty());
    let mut sections = shown.chunk_by(|_, next| next.tone != Tone::Heading);
    let (first, rest) = (sections.next().unwrap_or_default(), sections);
    let changes = Some(place.of_view(View::Changes));
    let (label, diff) = match &decision.task_id {
        Some(task) => (APPROVE_TASK, Some(place.of_task(task, Tab::Diff))),
        None if report.next.contains(&Step::ApprovePlan) => ("Approve the plan", None),
        None if report.next.contains(&Step::Land) => ("Approve and land", changes),
        None => (
            &*format!("Land only the {} done", counted(report.counts.done, "task")),
            changes,
        ),
    };
    // An open task has its own button. One for another task must not stand beside it.
    let has_button = decision.gate != Gate::Task || context.selected.is_none();
    Ok(html! {
        section #gate
            .panel.needs.partial[report.counts.failed > 0 && decision.gate == Gate::Landing]
            .landing[decision.gate == Gate::Landing] aria-label="Needs your approval" {
            header {
                div {
                    h2 { "Needs your approval" }
                    @if let Some(line) = first.first() { h3 { (line.text) } }
                }
                div.controls {
                    @if let Some(href) = diff { a.button href=(href) { "Read the diff" } }
                    @if has_button { (button(run, decision.clone().into(), label)) }
                }
            }
            div.columns.two {
                // A plan's commands are never out of sight. A landing's warnings come first.
                div.lines.short tabindex="0" { (lines(first.get(1..).unwrap_or_default())) }
                @if rest.clone().next().is_some() {
                    div.lines tabindex="0" { @for section in rest { (lines(section)) } }
                }
            }
        }
    })
}

fn trouble(context: &RenderContext) -> Markup {
    let (report, run) = (context.report, &context.report.summary.run_id);
    let asked_about = report.decision.as_ref().and_then(|it| it.task_id.as_ref());
    let stopped = report.tasks.iter().filter(|task| {
        task.status == TaskStatus::Failed || task.held && asked_about != Some(&task.id)
    });
    let stopped: Vec<_> = stopped.collect();
    let resume = report.next.iter().find_map(|step| match step {
        Step::Resume(stop) => Some(stop.for_page()),
        _ => None,
    });
    if report.next.is_empty() || resume.is_none() && stopped.is_empty() {
        return html! {};
    }
    html! {
        section #trouble .panel.needs aria-label="Needs you" {
            header {
                div {
                    h2 { "Needs you" }
                    h3 {
                        @if let Some(text) = resume {
                            (text)
                        } @else {
                            (counted(stopped.len(), "task")) " cannot go on"
                        }
                    }
                }
                div.controls {
                    @if report.next.contains(&Step::Retry) {
                        (button(run, Action::Retry { task: None }, "Retry all failed"))
                    }
                    @if resume.is_some() { (button(run, Action::Resume, "Resume")) }
                }
            }
            @if let Some(reason) = &report.reason { pre tabindex="0" { (reason) } }
            @for task in stopped.iter().take(SHOWN_STOPPED) {
                p id={ "stopped-" (task.id) } {
                    (badge(task)) " " a href=(context.href(&task.id)) { (task.title) } " "
                    span.quiet { (task.outlook()) }
                }
            }
            @if stopped.len() > SHOWN_STOPPED {
                p.quiet { "and " (stopped.len() - SHOWN_STOPPED) " more" }
            }
        }
    }
}
