//! Pending actions: what a run needs from a person, and the buttons that give it.

use cohort_engine::{Decision, Engine, EngineError, Gate, Proposal, Result, RunId, TaskStatus};
use cohort_report::{Line, Report, TaskReport, Tone, approval, next::Step, text::counted};
use cohort_worker::TaskId;
use maud::{Markup, html};

use super::{
    actions::{Action, button, wary_button},
    forms::{is_steerable, tell},
    page::{Place, Tab, View, lines},
};
use crate::report::{RenderContext, badge, tasks::last_words};

const SHOWN_STOPPED: usize = 5;
const CANCEL: &str = "Cancel this run for good? Its work is kept under refs/cohort/.";
const UNDO: &str =
    "Take back what this run landed? A new run checks the revert, and lands it as any other.";

pub(super) fn controls(report: &Report) -> Markup {
    let run = &report.summary.run_id;
    html! {
        @if is_moving(report) && report.state != "landing" { (button(run, Action::Pause, "Pause")) }
        @if !matches!(report.state, "landed" | "cancelled") {
            (wary_button(run, Action::Cancel, "Cancel", CANCEL))
        }
        @if report.landing.is_some() && !is_moving(report) {
            (wary_button(run, Action::Undo, "Undo", UNDO))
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
    let run = engine.run(Some(&context.report.summary.run_id))?;
    let questions = questions(context, run.question.as_deref(), place);
    Ok(html! { (questions) (trouble(context)) (approval) })
}

/// The form for a note to a task, in the words that suit its state.
pub(super) fn tell_task(run: &RunId, task: &TaskReport) -> Markup {
    let (label, hint) = match task.status {
        _ if task.asks => ("Answer", "Its agent goes on with your answer."),
        _ if task.held => (
            "Send back with a note",
            "Or say what its agent should do instead.",
        ),
        TaskStatus::Failed => ("Retry with a note", "Its agent goes on from what was kept."),
        TaskStatus::Done => (
            "Ask for a change",
            "The follow-up goes through the same checks and review.",
        ),
        TaskStatus::Assigned | TaskStatus::Running => (
            "Tell its agent",
            "Its agent stops to read your note, and keeps its files.",
        ),
        _ => ("Tell its agent", "Your note joins its prompt."),
    };
    tell(run, Some(&task.id), label, hint)
}

/// What there is to read before `decision`, and whether that is an agent's request.
async fn proposal(engine: &Engine, run: &RunId, decision: &Decision) -> Result<(Vec<Line>, bool)> {
    let run = engine.run(Some(run))?;
    let proposal = engine.proposal(&run, decision).await?;
    let mut shown = approval::lines(&run, decision, &proposal);
    shown.retain(|line| !line.text.is_empty());
    Ok((shown, matches!(proposal, Proposal::Task(_, None))))
}

fn task_label(is_request: bool) -> &'static str {
    if is_request {
        "Grant its request"
    } else {
        "Approve this task"
    }
}

/// What a task waits to have approved, with its button. Nothing if it does not wait.
pub(super) async fn task_approval(engine: &Engine, run: &RunId, task: &TaskId) -> Result<Markup> {
    let decision = match engine.decision(run, Some(Gate::Task), Some(task)) {
        Err(EngineError::NotNow(_)) => return Ok(html! {}),
        decision => decision?,
    };
    let (shown, is_request) = proposal(engine, run, &decision).await?;
    Ok(html! {
        section #task-gate .panel.needs aria-label="Needs your approval" {
            div.lines.short tabindex="0" { (lines(&shown)) }
            (button(run, decision.into(), task_label(is_request)))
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
    let (shown, is_request) = proposal(engine, run, decision).await?;
    let mut sections = shown.chunk_by(|_, next| next.tone != Tone::Heading);
    let (first, rest) = (sections.next().unwrap_or_default(), sections);
    let changes = Some(place.of_view(View::Changes));
    let (label, diff) = match &decision.task_id {
        Some(task) => (task_label(is_request), Some(place.of_task(task, Tab::Diff))),
        None if report.next.contains(&Step::ApprovePlan) => ("Approve the plan", None),
        None if report.next.contains(&Step::Land) => ("Approve and land", changes),
        None => (
            &*format!("Land only the {} done", counted(report.counts.done, "task")),
            changes,
        ),
    };
    // An open task has its own button. One for another task must not stand beside it.
    let has_button = decision.gate != Gate::Task || context.selected.is_none();
    let note = match report
        .tasks
        .iter()
        .find(|it| decision.task_id.as_ref() == Some(&it.id))
    {
        Some(task) => has_button.then(|| tell_task(run, task)),
        // The planner has one form on a page.
        None if place.view == View::Plan || report.next.contains(&Step::Answer(None)) => None,
        None => Some(tell(
            run,
            None,
            "Tell the planner",
            "Or say what should change first.",
        )),
    };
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
            @if let Some(note) = note.filter(|_| is_steerable(report)) { (note) }
        }
    })
}

/// The agents' questions, each with a box for its answer unless that is elsewhere on the page.
fn questions(context: &RenderContext, planner: Option<&str>, place: &Place) -> Markup {
    let (report, run) = (context.report, &context.report.summary.run_id);
    let asking = Vec::from_iter(report.tasks.iter().filter(|task| task.asks));
    html! {
        @if is_steerable(report) && (planner.is_some() || !asking.is_empty()) {
            section #questions .panel.needs aria-label="Needs your answer" {
                h2 { "Needs your answer" }
                @if let Some(question) = planner {
                    div.question {
                        h3 { "The planner says" }
                        p.prose tabindex="0" { (question) }
                        @if place.view != View::Plan {
                            (tell(run, None, "Answer", "It goes on with your answer."))
                        }
                    }
                }
                @for task in asking.iter().take(SHOWN_STOPPED) {
                    div.question data-key=(task.id) {
                        h3 { a href=(context.href(&task.id)) { (task.title) } " asks" }
                        p.prose tabindex="0" { (task.reason.as_deref().unwrap_or_default()) }
                        @if context.selected != Some(&task.id) { (tell_task(run, task)) }
                    }
                }
                (more(asking.len()))
            }
        }
    }
}

/// How many of `total` tasks are not shown, if any.
fn more(total: usize) -> Markup {
    html! { @if total > SHOWN_STOPPED { p.quiet { "and " (total - SHOWN_STOPPED) " more" } } }
}

fn trouble(context: &RenderContext) -> Markup {
    let (report, run) = (context.report, &context.report.summary.run_id);
    let asked_about = report.decision.as_ref().and_then(|it| it.task_id.as_ref());
    let stopped = report.tasks.iter().filter(|task| {
        task.status == TaskStatus::Failed
            || task.held && !task.asks && asked_about != Some(&task.id)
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
                (last_words(task))
            }
            (more(stopped.len()))
        }
    }
}
