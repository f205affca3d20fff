//! What a run needs from a person, and the buttons that give it.

use cohort_engine::{Decision, Engine, EngineError, Gate, Report, Result, RunId, TaskStatus};
use cohort_worker::TaskId;
use maud::{Markup, html};

use super::{
    actions::{Action, button},
    page::{Place, Tab, View, lines},
};
use crate::{
    report::{Scene, badge, clip},
    term::{Line, Tone},
    view::{self, count},
};

const SHOWN_STOPPED: usize = 5;
const APPROVE_TASK: &str = "Approve this task";

pub(super) fn controls(report: &Report) -> Markup {
    let run = &report.summary.run_id;
    html! {
        @if is_moving(report) { (button(run, Action::Pause, "Pause")) }
        @if !matches!(report.state, "landed" | "cancelled") {
            (button(run, Action::Cancel, "Cancel"))
        }
    }
}

pub(super) fn is_moving(report: &Report) -> bool {
    matches!(report.state, "planning" | "preflight" | "running")
}

pub(super) async fn needs(engine: &Engine, scene: &Scene<'_>, place: &Place) -> Result<Markup> {
    let gate = match &scene.report.decision {
        Some(decision) => gate(engine, scene, decision, place).await?,
        None => html! {},
    };
    Ok(html! { (trouble(scene)) (gate) })
}

/// What a task waits to have approved, with its button. Nothing if it does not wait.
pub(super) async fn task_gate(engine: &Engine, run: &RunId, task: &TaskId) -> Result<Markup> {
    let decision = match engine.decision(run, Some(Gate::Task), Some(task)) {
        Err(EngineError::NotNow(_)) => return Ok(html! {}),
        decision => decision?,
    };
    let mut shown = view::gates::subject(engine, run, &decision).await?;
    shown.retain(|line| !line.text.is_empty());
    Ok(html! {
        section #task-gate .panel.needs aria-label="Needs your approval" {
            div.lines.short tabindex="0" { (lines(&shown)) }
            (button(run, decision.into(), APPROVE_TASK))
        }
    })
}

async fn gate(
    engine: &Engine,
    scene: &Scene<'_>,
    decision: &Decision,
    place: &Place,
) -> Result<Markup> {
    let (report, run) = (scene.report, &scene.report.summary.run_id);
    let shown = view::gates::subject(engine, run, decision).await?;
    let shown: Vec<Line> = shown
        .into_iter()
        .filter(|line| !line.text.is_empty())
        .collect();
    let mut sections = shown.chunk_by(|_, next| next.tone != Tone::Heading);
    let (first, rest) = (sections.next().unwrap_or_default(), sections);
    let (label, diff) = match (decision.gate, &decision.task_id) {
        (Gate::Plan, _) => ("Approve the plan".to_owned(), None),
        (_, Some(task)) => (
            APPROVE_TASK.to_owned(),
            Some(place.of_task(task, Tab::Diff)),
        ),
        (_, None) => {
            let label = match report.counts {
                counts if counts.done == counts.total => "Approve and land".to_owned(),
                counts => format!("Land only the {} done", count(counts.done, "task")),
            };
            (label, Some(place.of_view(View::Changes)))
        }
    };
    // An open task has its own button. One for another task must not stand beside it.
    let has_button = decision.gate != Gate::Task || scene.selected.is_none();
    Ok(html! {
        section #gate
            .panel.needs.partial[report.counts.failed > 0 && decision.gate == Gate::Landing]
            aria-label="Needs your approval" {
            header {
                div {
                    h2 { "Needs your approval" }
                    @if let Some(line) = first.first() { h3 { (line.text) } }
                }
                div.controls {
                    @if let Some(href) = diff { a.button href=(href) { "Read the diff" } }
                    @if has_button { (button(run, decision.clone().into(), &label)) }
                }
            }
            div.columns.two {
                // Only the list of tasks or files scrolls. Commands and warnings are never out of
                // sight.
                div.lines.short tabindex="0" { (lines(first.get(1..).unwrap_or_default())) }
                @if rest.clone().next().is_some() {
                    div.lines { @for section in rest { (lines(section)) } }
                }
            }
        }
    })
}

fn trouble(scene: &Scene) -> Markup {
    let (report, run) = (scene.report, &scene.report.summary.run_id);
    let asked_about = report.decision.as_ref().and_then(|it| it.task_id.as_ref());
    let stopped = report.tasks.iter().filter(|task| {
        task.status == TaskStatus::Failed || task.held && asked_about != Some(&task.id)
    });
    let stopped: Vec<_> = stopped.collect();
    let resume = match report.state {
        "cancelled" => return html! {},
        "paused" => Some("The run is paused."),
        "interrupted" => Some("The process that ran it has gone. Nothing is lost."),
        "parked" | "rejected" => Some("The run can go on once this is mended."),
        "held" if report.decision.is_none() => Some("Resuming asks the reviewers again."),
        "failed" if report.counts.failed == 0 => Some("The run failed."),
        _ => None,
    };
    if resume.is_none() && stopped.is_empty() {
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
                            (count(stopped.len(), "task")) " cannot go on"
                        }
                    }
                }
                div.controls {
                    @if report.counts.failed > 0 {
                        (button(run, Action::Retry { task: None }, "Retry all failed"))
                    }
                    @if resume.is_some() { (button(run, Action::Resume, "Resume")) }
                }
            }
            @if let (Some(reason), Some(_)) = (&report.reason, resume) {
                pre tabindex="0" { (reason) }
            }
            @for task in stopped.iter().take(SHOWN_STOPPED) {
                p id={ "stopped-" (task.id) } {
                    (badge(task)) " " a href=(scene.href(&task.id)) { (task.title) } " "
                    span.quiet { (clip(task.reason.as_deref().unwrap_or_default(), 140)) }
                }
            }
            @if stopped.len() > SHOWN_STOPPED {
                p.quiet { "and " (stopped.len() - SHOWN_STOPPED) " more" }
            }
        }
    }
}
