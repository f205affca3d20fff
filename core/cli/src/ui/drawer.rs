//! The panel that shows one task.

use cohort_engine::{Engine, EventFilter, Result, RunId, TaskStatus};
use cohort_report::{Report, TaskReport, next::Step, text::list};
use cohort_worker::TaskId;
use maud::{Markup, html};

use super::{
    actions::{Action, button, wary_button},
    forms::{commentable, form, is_steerable},
    page::{Place, Tab, log},
    pending::{task_approval, tell_task},
};
use crate::report::{RenderContext, badge, diff, tasks};

pub(super) async fn drawer(
    engine: &Engine,
    context: &RenderContext<'_>,
    task: &TaskReport,
    place: &Place,
) -> Result<Markup> {
    let (report, run) = (context.report, &context.report.summary.run_id);
    let can_steer = is_steerable(report) && task.status.is_on_board();
    // Read before the diff, so that the button is never for a later commit than the one shown.
    let approval = task_approval(engine, run, &task.id).await?;
    let body = match place.tab {
        Tab::Summary => html! {
            (tasks::details(context, task))
            @if can_steer { (by_hand(run, &task.id)) }
        },
        Tab::Log => log(engine, run, &EventFilter::Task(task.id.clone()))?,
        Tab::Checks => tasks::checks(task),
        Tab::Diff => {
            let mut reviews = task.standing_reviews();
            reviews.retain(|review| task.is_current(review));
            let files = engine.diff(run, Some(&task.id), diff::MOST_BYTES).await;
            match diff::diff(&files, &reviews) {
                diff if can_steer => commentable(run, Some(&task.id), diff),
                diff => diff,
            }
        }
    };
    Ok(html! {
        aside #drawer aria-label={ "Task " (task.id) } tabindex="-1" {
            header {
                div {
                    h1 { (task.title) }
                    p {
                        (badge(task))
                        @if let Some(phase) = task.phase { span.quiet { " " (phase) } }
                    }
                }
                div.controls {
                    @if task.status == TaskStatus::Failed
                        && report.next.contains(&Step::Retry) {
                        (button(run, Action::Retry { task: Some(task.id.clone()) }, "Retry"))
                    }
                    @if can_steer { (drop_button(report, &task.id)) }
                    a #close .button href=(place.of_view(place.view)) aria-keyshortcuts="Escape" {
                        "Close"
                    }
                }
            }
            (approval)
            @if can_steer { (tell_task(run, task)) }
            nav.tabs aria-label="About the task" {
                @for tab in Tab::ALL {
                    a href=(place.of_task(&task.id, tab))
                        aria-current=[(tab == place.tab).then_some("page")] {
                        (format!("{tab:?}"))
                    }
                }
            }
            div.body data-key=(format!("{}-{:?}", task.id, place.tab))
                data-follow[place.tab == Tab::Log] tabindex="0" {
                (body)
            }
        }
    })
}

fn drop_button(report: &Report, task: &TaskId) -> Markup {
    let question = match report.dependents(task).as_slice() {
        [] => format!("Drop {task}? None of its work will land."),
        below => format!(
            "Drop {task}, and with it {}? None of their work will land.",
            list(below)
        ),
    };
    let action = Action::Drop { task: task.clone() };
    wary_button(&report.summary.run_id, action, "Drop", &question)
}

fn by_hand(run: &RunId, task: &TaskId) -> Markup {
    let step = |verb, action, label| {
        form(
            run,
            &format!("{verb}/{task}"),
            action,
            html! {},
            html! { button { (label) } },
        )
    };
    html! {
        h3 { "By hand" }
        p.quiet { "Edit its files in a folder of your own, then send them through its checks and review." }
        div.by-hand {
            (step("open", Action::Open { task: task.clone() }, "Open its files"))
            (step("submit", Action::Submit { task: task.clone() }, "Submit my edits"))
        }
    }
}
