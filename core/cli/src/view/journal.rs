//! Events in words.

use cohort_checks::{CheckResult, SuiteResult};
use cohort_engine::{AgentEventKind, Approver, CheckPhase, Entry, Event, RunState, TaskStatus};
use cohort_review::{Review, Verdict};
use cohort_worker::{Role, StateName};

use super::{caption, count, duration, gist, hanging, joined, local_time};
use crate::term::{Line, Tone};

/// How many lines of a failed check's output a log shows.
const OUTPUT_LINES: usize = 30;

/// How much an event matters to someone who watches a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Weight {
    /// Only a log shows it.
    Detail,
    /// A live line makes it needless.
    Step,
    /// Every view shows it.
    News,
}

/// An event in full, for a log.
pub(crate) fn in_full(entry: &Entry) -> Option<Line> {
    let (_, tone, text) = describe(&entry.event)?;
    Some(Line::new(tone, stamped(entry, &hanging(&text, 11))))
}

/// An event in one line, if it matters at least as much as `least`.
pub(crate) fn in_brief(entry: &Entry, least: Weight) -> Option<Line> {
    let (weight, tone, text) = describe(&entry.event)?;
    let text = match entry.event {
        Event::Note { .. } => hanging(&text, 11),
        _ => gist(&text),
    };
    (weight >= least).then(|| Line::new(tone, stamped(entry, &text)))
}

/// What an event says that a task is doing, if it says more than the task's phase does.
pub(super) fn action(entry: &Entry) -> Option<String> {
    match &entry.event {
        Event::ClientEvent {
            kind: AgentEventKind::Idle,
            ..
        } => None,
        Event::ClientEvent { summary, .. } => Some(caption(summary)),
        Event::State { reason: None, .. } | Event::Task { .. } | Event::Run { .. } => None,
        event => describe(event).map(|(_, _, text)| caption(&text)),
    }
}

fn stamped(entry: &Entry, text: &str) -> String {
    let time = local_time(entry.ts, "%H:%M:%S");
    match &entry.task_id {
        Some(task) => format!("{time} {task}: {text}"),
        None => format!("{time} {text}"),
    }
}

fn describe(event: &Event) -> Option<(Weight, Tone, String)> {
    use Weight::{Detail, News, Step};
    let because = |what: &str, reason: Option<&str>| match reason {
        Some(reason) => format!("{what}: {reason}"),
        None => what.to_owned(),
    };
    Some(match event {
        Event::Run { to } => {
            let weight = if to.is_active() { Step } else { Detail };
            let what = format!("run: {}", to.name().replace('_', " "));
            (weight, run_tone(to), because(&what, to.reason()))
        }
        Event::Task { status, reason } => {
            let weight = match status {
                TaskStatus::Done | TaskStatus::Failed | TaskStatus::Blocked => News,
                _ => Detail,
            };
            (
                weight,
                task_tone(*status),
                because(&status.to_string(), reason.as_deref()),
            )
        }
        Event::State {
            to: StateName::VerificationFailed,
            reason,
            ..
        } => (News, Tone::Warning, because("refused", reason.as_deref())),
        Event::State { to, reason, .. } => (
            Detail,
            Tone::Quiet,
            because(&format!("worker: {to}"), reason.as_deref()),
        ),
        Event::Turn {
            role,
            agent,
            attempt,
            backend,
            model,
        } => {
            let name = agent
                .as_ref()
                .map_or_else(String::new, |name| format!(" {name}"));
            let on = joined([backend].into_iter().chain(model));
            let turn = if *role == Role::Reviewer {
                "starts".to_owned()
            } else {
                format!("starts attempt {attempt}")
            };
            (
                Step,
                Tone::Plain,
                format!("{}{name} {turn} ({on})", role.as_str()),
            )
        }
        Event::ClientEvent {
            role,
            kind,
            summary,
            ..
        } => {
            let tone = if *kind == AgentEventKind::Error {
                Tone::Warning
            } else {
                Tone::Plain
            };
            if summary.trim().is_empty() {
                return None;
            }
            (Detail, tone, format!("{}> {summary}", role.as_str()))
        }
        Event::Span { .. } | Event::Verify { .. } => return None,
        Event::Checks {
            phase,
            result,
            already_red,
            ..
        } => {
            let tone = if result.failed.is_empty() {
                Tone::Plain
            } else {
                Tone::Warning
            };
            (Step, tone, checks(*phase, result, already_red))
        }
        Event::Judges(change) => (News, Tone::Warning, format!("changes its checks: {change}")),
        Event::Review { review } => match review.opinion.verdict() {
            Verdict::Pass => (Step, Tone::Plain, verdict(review)),
            _ => (Step, Tone::Warning, verdict(review)),
        },
        Event::Merge {
            merged: true,
            merge_sha,
            ..
        } => {
            let commit = merge_sha.as_ref().map(|commit| commit.short());
            (Detail, Tone::Plain, because("merged", commit))
        }
        Event::Merge {
            conflict_files,
            error,
            ..
        } => {
            let conflict = format!("it conflicts in {}", joined(conflict_files));
            (
                Detail,
                Tone::Warning,
                because("not merged", error.as_deref().or(Some(&conflict))),
            )
        }
        Event::Approval { gate, subject, by } => (
            News,
            Tone::Plain,
            format!("{gate} {subject:.8} is approved {}", approver(*by)),
        ),
        Event::Replan {
            iteration,
            reason,
            affected_task_ids,
            new_task_ids,
        } => {
            let (old, new) = (joined(affected_task_ids), joined(new_task_ids));
            (
                News,
                Tone::Warning,
                format!("replan {iteration} for {old}: new tasks {new}\n{reason}"),
            )
        }
        Event::Landed { branch, commit } => {
            let branch = branch.as_deref().unwrap_or("HEAD");
            (
                News,
                Tone::Good,
                format!("landed on {branch} as {}", commit.short()),
            )
        }
        Event::Note { text } => (News, Tone::Warning, format!("note: {text}")),
    })
}

pub(super) fn run_tone(state: &RunState) -> Tone {
    match state {
        RunState::Landed | RunState::Finished => Tone::Good,
        _ if state.has_ended() => Tone::Bad,
        _ if state.is_active() => Tone::Plain,
        _ => Tone::Warning,
    }
}

pub(super) fn task_tone(status: TaskStatus) -> Tone {
    match status {
        TaskStatus::Done => Tone::Good,
        TaskStatus::Failed => Tone::Bad,
        TaskStatus::Blocked => Tone::Warning,
        TaskStatus::Pending | TaskStatus::Assigned | TaskStatus::Running => Tone::Plain,
    }
}

fn checks(phase: CheckPhase, result: &SuiteResult, already_red: &[String]) -> String {
    let subject = match phase {
        CheckPhase::Preflight => "on the base",
        CheckPhase::Verify => "on the change",
        CheckPhase::BaseTests => "with the base's tests",
        CheckPhase::NewTests => "on the base with the new tests",
        CheckPhase::Integration => "on the merge",
        CheckPhase::Regression => "before landing",
        CheckPhase::Fresh => "in a fresh workspace",
    };
    let mut text = match result.failed.as_slice() {
        [] => format!("{} passed {subject}", count(result.checks.len(), "check")),
        failed => format!("{} failed {subject}", joined(failed)),
    };
    text += &format!(" ({})", duration(result.duration_ms));
    let flaky = result.checks.iter().filter(|check| check.flaky);
    for (label, names) in [
        ("flaky", joined(flaky.map(|check| &check.name))),
        ("already red", joined(already_red)),
    ] {
        if !names.is_empty() {
            text += &format!("; {label}: {names}");
        }
    }
    text.extend(
        result
            .checks
            .iter()
            .filter(|check| !check.passed)
            .map(failure),
    );
    text
}

fn failure(check: &CheckResult) -> String {
    let ending = match check.exit_code {
        _ if check.timed_out => "timed out".to_owned(),
        Some(code) => format!("exited with {code}"),
        None => "was killed".to_owned(),
    };
    let output: Vec<_> = check.output_excerpt.lines().collect();
    let tail = &output[output.len().saturating_sub(OUTPUT_LINES)..];
    format!("\n{} {ending}\n{}", check.name, tail.join("\n"))
}

fn verdict(review: &Review) -> String {
    let opinion = &review.opinion;
    let mut text = format!("reviewer {} says {}", review.reviewer_id, opinion.verdict());
    text.extend(opinion.summary().map(|summary| format!(": {summary}")));
    text.extend(
        opinion
            .findings()
            .iter()
            .map(|finding| format!("\n{finding}")),
    );
    text
}

fn approver(by: Approver) -> &'static str {
    match by {
        Approver::Terminal => "at a terminal",
        Approver::Elicitation => "by a person through the MCP host",
        Approver::Browser => "in the browser",
        Approver::Host => "by the MCP host",
        Approver::Script => "by a script",
        Approver::Flag => "by --yes",
    }
}
