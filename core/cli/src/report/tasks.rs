//! Tasks as a table, and one task in full.

use cohort_engine::Proof;
use cohort_report::{
    TaskReport, Tone,
    events::proof_tone,
    text::{Elapsed, middle},
};
use cohort_review::{Finding, Review, Verdict};
use maud::{Markup, html};

use super::{RenderContext, badge, evidence::check_run, panel};

const WORDS_BYTES: usize = 600;

pub(crate) fn table(context: &RenderContext) -> Markup {
    panel(
        "tasks",
        "Tasks",
        html! {
            div.scroll { table {
                thead { tr {
                    th { "Task" } th { "Status" } th { "Commit" } th { "Checks" } th { "Verdicts" }
                    th.number { "Attempts" } th.number { "Cost" } th.number { "Time" }
                } }
                tbody data-roving { @for task in &context.listed { (row(context, task)) } }
            } }
        },
    )
}

fn row(context: &RenderContext, task: &TaskReport) -> Markup {
    let has_started = !task.timeline.is_empty();
    html! {
        tr id={ "line-" (task.id) } {
            td {
                a id={ "link-" (task.id) } href=(context.href(&task.id))
                    aria-current=[context.is_selected(task).then_some("true")] {
                    (task.title)
                }
                @if task.title != task.id.as_str() { " " code.quiet { (task.id) } }
                @let outlook = task.outlook();
                @if !outlook.is_empty() { p.quiet { (outlook) } }
                (last_words(task))
            }
            td { (badge(task)) }
            td { @if let Some(commit) = &task.commit { code { (commit.short()) } } }
            td {
                @if let Some(run) = task.deciding_checks().last() {
                    @if run.result.failed.is_empty() { (run) } @else { b.failed { (run.occasion()) ": " (run) } }
                }
                @if let Some(proof) = task.proof.filter(|it| *it != Proof::Unknown) { div { (proof_line(proof)) } }
                @if task.test_change.iter().any(|it| !it.concerns.is_empty()) { div { b.held { "Sign-off on tests" } } }
            }
            td { @for review in task.standing_reviews() { div { (task.describe(review)) } } }
            td.number data-label="Attempts" { (task.charged_attempts()) }
            td.number data-label="Cost" { @if has_started { (task.cost) } }
            td.number { @if has_started { (Elapsed(task.time.total())) } }
        }
    }
}

/// What the agent of a failed or held task said last, in short.
pub(crate) fn last_words(task: &TaskReport) -> Markup {
    html! {
        @if let Some(words) = &task.last_words {
            p.words.prose { span.quiet { "Its agent says: " } (middle(words, WORDS_BYTES)) }
        }
    }
}

fn proof_line(proof: Proof) -> Markup {
    let class = match proof_tone(proof) {
        Tone::Good => "done",
        Tone::Warning => "held",
        _ => "pending",
    };
    html! { b class=(class) { (proof) } }
}

/// What happened to a task, apart from its checks.
pub(crate) fn details(context: &RenderContext, task: &TaskReport) -> Markup {
    html! {
        @if let Some(reason) = &task.reason { p.notice.prose { (reason) } }
        @if let Some(words) = &task.last_words {
            p.words.prose { span.quiet { "Its agent says: " } (words) }
        }
        @if let Some(change) = task.describe_test_change() {
            p.notice[task.test_change.iter().any(|it| !it.concerns.is_empty())] { b { "Protected tests. " } (change) }
        }
        dl {
            dt { "Id" } dd { code { (task.id) } }
            @if !task.depends_on.is_empty() {
                dt { "After" }
                dd { @for id in &task.depends_on { a href=(context.href(id)) { (id) } " " } }
            }
            @if let Some(proof) = task.proof { dt { "Tests" } dd { (proof_line(proof)) } }
            @if let Some(what) = &task.waits.waits_for { dt { "Waits for" } dd { (what) } }
            @if !task.waits.blocks.is_empty() {
                dt { "Blocks" }
                dd { @for id in &task.waits.blocks { a href=(context.href(id)) { (id) } " " } }
            }
            dt { "Owns" }
            dd {
                @if task.file_ownership.is_empty() { "any file" }
                @for pattern in &task.file_ownership { code { (pattern) } " " }
            }
            @if !task.granted.is_empty() {
                dt { "Granted" } dd { @for file in &task.granted { code { (file) } " " } }
            }
            @if let Some(domain) = &task.domain { dt { "Domain" } dd { (domain) } }
            @if let Some(work) = &task.work {
                dt { "Commit" }
                dd {
                    code { (work.short()) }
                    @if let Some(merged) = &task.commit { ", merged as " code { (merged.short()) } }
                }
            }
            @if !task.timeline.is_empty() {
                dt { "Cost" } dd { (task.cost) }
                dt { "Time" }
                dd.legend {
                    @for (phase, ms) in task.time.iter() {
                        span { i.(phase) {} (phase) " " (Elapsed(ms)) }
                    }
                }
            }
        }
        @if !task.attempts.is_empty() {
            h3 { "Turns" }
            ol { @for attempt in &task.attempts { li {
                (attempt.backend)
                @for name in attempt.model.iter().chain(&attempt.agent) { " · " (name) }
                @if let Some(refusal) = &attempt.refusal {
                    p.prose.quiet { b.failed { "✕ " } (refusal) }
                }
            } } }
        }
        @if !task.told.is_empty() {
            h3 { "You said" }
            ul { @for note in &task.told { li.prose { (note) } } }
        }
        @if !task.summary.trim().is_empty() && task.last_words.is_none() {
            h3 { "Its agent says" }
            p.prose { (task.summary.trim()) }
        }
        @if !task.reviews.is_empty() {
            h3 { "Verdicts" }
            @for review in task.reviews.iter().rev() { (verdict(task, review)) }
        }
        @if !task.notes.is_empty() {
            h3 { "Notes" }
            ul { @for note in &task.notes { li.prose { (note) } } }
        }
        h3 { "Instructions" }
        p.prose.quiet { (task.prompt) }
    }
}

pub(crate) fn checks(task: &TaskReport) -> Markup {
    html! {
        @if task.checks.is_empty() { p.quiet { "No check has run on it." } }
        @for run in task.checks.iter().rev() { (check_run(run)) }
    }
}

fn verdict(task: &TaskReport, review: &Review) -> Markup {
    html! {
        div.verdict {
            @if review.opinion.verdict() == Verdict::Pass {
                b.done { "✓ " }
            } @else {
                b.failed { "✕ " }
            }
            (task.describe(review))
            @if let Some(summary) = review.opinion.summary() { p.prose.quiet { (summary) } }
            @for found in review.opinion.findings() { (finding(review, found)) }
        }
    }
}

pub(super) fn finding(review: &Review, finding: &Finding) -> Markup {
    html! { p.finding.prose { b { (review.reviewer_id) } " " (finding) } }
}
