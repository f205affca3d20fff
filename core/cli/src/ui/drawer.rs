//! The panel that shows one task.

use cohort_engine::{Engine, EventFilter, Result, TaskStatus};
use cohort_report::{TaskReport, next::Step};
use maud::{Markup, html};

use super::{
    actions::{Action, button},
    page::{Place, Tab, log},
    pending::task_approval,
};
use crate::report::{RenderContext, badge, diff, tasks};

pub(super) async fn drawer(
    engine: &Engine,
    context: &RenderContext<'_>,
    task: &TaskReport,
    place: &Place,
) -> Result<Markup> {
    let run = &context.report.summary.run_id;
    // Read before the diff, so that the button is never for a later commit than the one shown.
    let approval = task_approval(engine, run, &task.id).await?;
    let body = match place.tab {
        Tab::Summary => tasks::details(context, task),
        Tab::Log => log(engine, run, &EventFilter::Task(task.id.clone()))?,
        Tab::Checks => tasks::checks(task),
        Tab::Diff => {
            let mut reviews = task.standing_reviews();
            reviews.retain(|review| task.is_current(review));
            let files = engine.diff(run, Some(&task.id), diff::MOST_BYTES).await;
            diff::diff(&files, &reviews)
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
                        && context.report.next.contains(&Step::Retry) {
                        (button(run, Action::Retry { task: Some(task.id.clone()) }, "Retry"))
                    }
                    a #close .button href=(place.of_view(place.view)) aria-keyshortcuts="Escape" {
                        "Close"
                    }
                }
            }
            (approval)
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
