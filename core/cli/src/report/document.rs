//! A report as one HTML file, with no script and nothing to fetch.

use cohort_git::FileDiff;
use cohort_report::Report;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{RenderContext, STYLE, badge, diff, evidence, graph, overview, panel, tasks, timeline};

pub(super) fn document(report: &Report, files: &cohort_engine::Result<Vec<FileDiff>>) -> Markup {
    let context = RenderContext {
        report,
        task_link: "#task-".to_owned(),
        selected: None,
        is_filtered: false,
        listed: report.tasks.iter().collect(),
    };
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; style-src 'unsafe-inline'";
                title { (overview::title(report)) }
                style { (PreEscaped(STYLE)) }
            }
            body.document { main {
                (overview::heading(report, html! {}, html! {}))
                (overview::landed_part(&context))
                @if let Some(reason) = &report.reason { p.notice.prose { (reason) } }
                (overview::cards(&context))
                (graph::graph(&context))
                (timeline::timeline(&context))
                (tasks::table(&context))
                (evidence::evidence(&context))
                (panel("details", "Each task", html! {
                    @for task in &report.tasks {
                        details.task {
                            summary { (badge(task)) " " (task.title) }
                            div id={ "task-" (task.id) } {
                                (tasks::details(&context, task)) (tasks::checks(task))
                            }
                        }
                    }
                }))
                (panel("changes", "Changes", diff::diff(files, &[])))
            } }
        }
    }
}
