//! The top of every view: what is happening, what it has cost, and why to trust it.

use cohort_engine::Tier;
use cohort_report::{
    Costs, Report, TaskReport,
    text::{Elapsed, counted, list},
};
use maud::{Markup, html};

use super::{RenderContext, bar, clip, moment, panel};

/// Replaced and dropped tasks come last, because the bar ends at a total that leaves them out.
const STANDINGS: [&str; 10] = [
    "done",
    "running",
    "stopped",
    "held",
    "failed",
    "blocked",
    "pending",
    "cancelled",
    "replaced",
    "dropped",
];
const SHOWN_ACTIVE: usize = 4;

pub(crate) fn title(report: &Report) -> String {
    format!("{} · {}", report.headline(), clip(report.title(), 80))
}

/// The class that colours a run's state.
pub(crate) fn tone(state: &str) -> &'static str {
    match state {
        "landed" | "finished" => "done",
        "planning" | "preflight" | "running" | "landing" => "running",
        "failed" | "rejected" => "failed",
        "cancelled" => "blocked",
        _ => "held",
    }
}

pub(crate) fn heading(report: &Report, aside: Markup, controls: Markup) -> Markup {
    html! {
        header #heading {
            div {
                p.eyebrow {
                    span.brand { "Cohort" }
                    span { (report.summary.run_id) }
                    span { (moment(report.time.started_at)) }
                    (aside)
                }
                h1 { (clip(report.title(), 200)) }
            }
            div.controls {
                span #state .badge.large.(tone(report.state)) role="status" { (report.headline()) }
                (controls)
            }
        }
    }
}

/// What has landed of a run that has not landed as a whole, task by task.
pub(crate) fn landed_part(context: &RenderContext) -> Markup {
    let report = context.report;
    let (Some(part), Some(landing)) = (&report.landed_part, &report.landing) else {
        return html! {};
    };
    let has_landed = |task: &&TaskReport| {
        task.commit.is_some() && task.timeline.last().is_none_or(|it| it.to <= landing.at)
    };
    let landed = report.tasks.iter().filter(has_landed);
    html! { p #landed-part .notice { (part) ": " (list(landed.map(|task| &task.id))) "." } }
}

pub(crate) fn cards(context: &RenderContext) -> Markup {
    html! {
        div #cards .columns {
            (panel("progress", "Progress", progress(context)))
            (panel("spend", "Cost", spend(&context.report.cost)))
            (panel("trust", "Why trust it", trust(context.report)))
        }
    }
}

fn progress(context: &RenderContext) -> Markup {
    let report = context.report;
    let having = |standing| {
        report
            .tasks
            .iter()
            .filter(move |task| task.standing() == standing)
    };
    let counts = STANDINGS.map(|standing| (standing, having(standing).count() as f64));
    let active: Vec<&TaskReport> = having("running").collect();
    html! {
        p.figure {
            (report.counts.done)
            small { " of " (counted(report.counts.total, "task")) " done" }
            small.aside { (Elapsed(report.summary.duration_ms)) }
        }
        (bar(&counts, report.counts.total as f64, None))
        p.legend {
            @for (standing, number) in counts {
                @if let Some(task) = having(standing).next() {
                    span { b.(standing) { (task.sign()) } " " (number) " " (standing) }
                }
            }
        }
        ul.rows {
            @for task in active.iter().take(SHOWN_ACTIVE) {
                li id={ "now-" (task.id) } {
                    a href=(context.href(&task.id)) { (task.title) }
                    @if let (Some(phase), Some(stretch)) = (task.phase, task.timeline.last()) {
                        span.quiet { (phase) " · " (Elapsed(stretch.ms())) }
                    }
                }
            }
            @if active.len() > SHOWN_ACTIVE {
                li.quiet { "and " (active.len() - SHOWN_ACTIVE) " more" }
            }
        }
    }
}

fn spend(cost: &Costs) -> Markup {
    let (used, class) = (
        cost.total.0,
        match cost.tier {
            Tier::Ok => "running",
            Tier::Soft => "held",
            Tier::Hard => "failed",
        },
    );
    html! {
        p.figure { (cost.total) small { (format!(" of ${:.2}", cost.hard_cap_usd)) } }
        (bar(&[(class, used.billed_usd())], cost.hard_cap_usd, Some(cost.soft_cap_usd)))
        p.legend {
            span { (format!("Soft cap ${:.2}", cost.soft_cap_usd)) }
            @match cost.tier {
                Tier::Ok => {}
                Tier::Soft => b.held { "Soft cap reached" },
                Tier::Hard => b.failed { "Hard cap reached" },
            }
            @if used.limited_tokens() > 0 {
                span {
                    (used.limited_tokens()) " of " (cost.max_tokens) " tokens "
                    @if used.has_list_prices() { "on a subscription or " }
                    "without a price"
                }
            } @else if cost.total.is_incomplete() {
                span { "Some work has reported no cost" }
            }
        }
        ul.rows {
            @for used in &cost.by_model {
                li {
                    span {
                        (used.model.as_ref().unwrap_or(&used.backend))
                        span.quiet { " " (used.role) }
                    }
                    span { (used.cost) }
                }
            }
        }
    }
}

fn trust(report: &Report) -> Markup {
    let assurances = report.assurances();
    html! {
        @if assurances.is_empty() {
            p.quiet { "Nothing is merged yet. A task is merged only once Cohort has checked it." }
        }
        ul.marked {
            @for (is_good, text) in assurances {
                li {
                    @if is_good { b.done { "✓" } } @else { b.held { "!" } }
                    span { (text) }
                }
            }
            @if let Some(approval) = report.approvals.last() {
                li { b.done { "✓" } span { (approval) } }
            }
        }
    }
}
