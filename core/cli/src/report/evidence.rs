//! The evidence that belongs to a run as a whole, and its accounts.

use cohort_checks::CheckResult;
use cohort_engine::OrgNode;
use cohort_report::{CheckRun, ModelCost, Report, approval::AGENTS_SAY, ending, text::Elapsed};
use maud::{Markup, html};

use super::{RenderContext, moment, panel, tasks::finding};

const SHOWN_ON_PATH: usize = 40;

pub(crate) fn evidence(context: &RenderContext) -> Markup {
    let report = context.report;
    html! {
        div #evidence .columns.two {
            (panel("gates", "Approvals and notes", approvals(context)))
            (panel("caveats", AGENTS_SAY, caveats(context)))
            (panel("run-checks", "Checks on the whole", html! {
                @if report.checks.is_empty() { p.quiet { "None has run." } }
                @for run in report.checks.iter().rev() { (check_run(run)) }
            }))
            (panel("models", "Cost by model", models(report)))
            (panel("time", "Where the time went", time(context)))
            @if !report.domains.is_empty() {
                (panel("domains", "Domains", html! { dl { @for domain in &report.domains {
                    dt { (domain.name) } dd { (domain.description.as_deref().unwrap_or_default()) }
                } } }))
            }
            @if let Some(chart) = &report.org_chart {
                (panel("roles", "Org chart", html! { ul { (role(&chart.root)) } }))
            }
        }
    }
}

fn approvals(context: &RenderContext) -> Markup {
    let report = context.report;
    let changes = report
        .tasks
        .iter()
        .filter_map(|task| Some((&task.id, task.describe_test_change()?)));
    html! {
        dl {
            dt { "Base" } dd { code { (report.base.short()) } " on " (report.base_branch) }
            dt { "Integrated" }
            dd { code { (report.tip.short()) } " on " (report.integration_branch) }
            @if let Some(landing) = &report.landing {
                dt { "Landed" } dd { code { (landing.commit.short()) } " at " (moment(landing.at)) }
            }
        }
        ul.marked {
            @for approval in &report.approvals {
                li { b.done { "✓" } span { (approval) span.quiet { " " (moment(approval.at)) } } }
            }
            @for (id, change) in changes {
                li {
                    b.held { "!" }
                    span {
                        a href=(context.href(id)) { (id) }
                        " changes the checks that judge it. " (change)
                    }
                }
            }
            @for (id, files) in report.granted() {
                li {
                    b.held { "!" }
                    span { a href=(context.href(id)) { (id) } " was granted " (files.join(", ")) }
                }
            }
            @for replan in &report.replans {
                li { b { "↻" } span.prose {
                    "Replan " (replan.iteration) ": " (replan.reason)
                    @for id in &replan.new_task_ids { " " a href=(context.href(id)) { (id) } }
                } }
            }
            @for note in &report.notes { li { b.held { "!" } span.prose { (note) } } }
        }
    }
}

/// Reviewers' open findings, and the closing messages of the done tasks.
fn caveats(context: &RenderContext) -> Markup {
    let report = context.report;
    let link = |id| html! { a href=(context.href(id)) { (id) } };
    html! {
        div.scroll.tall { dl {
            @for task in &report.tasks { @for (review, found) in task.open_findings() {
                dt { (link(&task.id)) } dd { (finding(review, found)) }
            } }
            @for (id, said) in report.last_words() { dt { (link(id)) } dd.prose { (said) } }
        } }
        @if report.last_words().next().is_none() { p.quiet { "No done task has a closing message." } }
    }
}

pub(super) fn check_run(run: &CheckRun) -> Markup {
    html! {
        div data-key=(format!("{}-{}", run.at, run.occasion())) {
            h3 { (run.occasion()) }
            @for result in &run.result.checks { (check(result)) }
            @for name in &run.already_red {
                p { b.held { "! " } (name) " was already red, and does not count" }
            }
        }
    }
}

fn check(result: &CheckResult) -> Markup {
    html! {
        details.check open[!result.passed] {
            summary {
                @if result.passed { b.done { "✓ " } } @else { b.failed { "✕ " } }
                (result.name) " "
                @if result.flaky { span.badge.held { "flaky" } " " }
                span.quiet {
                    (ending(result)) " · " (Elapsed(result.duration_ms))
                    @if let Some(tests) = &result.tests { " · " (tests) }
                    @if result.truncated { " · output cut short" }
                }
            }
            @for failure in result.tests.iter().flat_map(|tests| &tests.failures) {
                p { b.failed { (failure.test) } " " (failure.message) }
            }
            @match result.output_excerpt.trim_end() {
                "" => p.quiet { "It printed nothing." },
                output => pre tabindex="0" { (output) },
            }
        }
    }
}

fn models(report: &Report) -> Markup {
    html! {
        div.scroll { table {
            thead { tr { @for (at, name) in ModelCost::COLUMNS.iter().enumerate() {
                th.number[at > 2] { (name) }
            } } }
            tbody { @for used in &report.cost.by_model { tr {
                @for (at, cell) in used.cells().iter().enumerate() { td.number[at > 2] { (cell) } }
            } } }
        } }
    }
}

fn time(context: &RenderContext) -> Markup {
    let time = &context.report.time;
    let path = &time.critical_path;
    html! {
        table {
            thead {
                tr { th { "Spent on" } th.number { "In all" } th.number { "On the critical path" } }
            }
            tbody { @for (phase, ms) in time.spent.iter() { tr {
                td { i.(phase) {} (phase) }
                td.number { (Elapsed(ms)) }
                td.number { (Elapsed(time.on_critical_path.on(phase))) }
            } } }
        }
        @if !path.is_empty() {
            p {
                "Critical path: "
                @for (place, id) in path.iter().take(SHOWN_ON_PATH).enumerate() {
                    @if place > 0 { " → " }
                    a href=(context.href(id)) { (id) }
                }
                @if path.len() > SHOWN_ON_PATH { " and " (path.len() - SHOWN_ON_PATH) " more" }
            }
        }
    }
}

fn role(node: &OrgNode) -> Markup {
    html! {
        li {
            (node.role)
            @if let Some(domain) = &node.domain { " " span.quiet { (domain) } }
            @if !node.children.is_empty() { ul { @for child in &node.children { (role(child)) } } }
        }
    }
}
