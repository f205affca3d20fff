//! Events in words.

use cohort_checks::SuiteResult;
use cohort_model::{AgentEventKind, CheckPhase, Entry, Event, Proof, RunState, TaskStatus};
use cohort_review::Verdict;
use cohort_worker::{Role, StateName};

use crate::{
    Line, Tone, ending, manner, occasion,
    standing::CANCELLED,
    text::{Elapsed, brief, caption, counted, gist, hanging, joined},
};

/// How many lines of a failed check's output a log shows.
const OUTPUT_LINES: usize = 30;

/// How much an event matters to someone who watches a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// Only a log shows it.
    Detail,
    /// A live line makes it needless.
    Step,
    /// Every view shows it.
    News,
}

/// An event in full, for a log. `time` is its time as the reader's clock shows it.
pub fn in_full(entry: &Entry, time: &str) -> Option<Line> {
    let (_, tone, text) = describe(&entry.event)?;
    Some(Line::new(tone, stamped(entry, time, &text)))
}

/// An event in one line, if it matters at least as much as `least`.
pub fn in_brief(entry: &Entry, time: &str, least: Weight) -> Option<Line> {
    let (weight, tone, text) = describe(&entry.event)?;
    let text = match entry.event {
        Event::Note { .. } => text,
        Event::Run { .. } | Event::Task { .. } | Event::State { .. } => brief(&text),
        _ => gist(&text),
    };
    (weight >= least).then(|| Line::new(tone, stamped(entry, time, &text)))
}

/// The last of `recent` events that says more about a task than its phase does.
pub(crate) fn last_action(recent: &[Entry]) -> String {
    let action = |entry: &Entry| match &entry.event {
        Event::ClientEvent { kind, summary, .. } => {
            (*kind != AgentEventKind::Idle).then(|| caption(summary))
        }
        Event::State { reason: None, .. } | Event::Task { .. } | Event::Run { .. } => None,
        event => describe(event).map(|(_, _, text)| caption(&text)),
    };
    recent.iter().rev().find_map(action).unwrap_or_default()
}

fn stamped(entry: &Entry, time: &str, text: &str) -> String {
    let task = entry.task_id.as_ref().map(|id| format!("{id}: "));
    format!("{time} {}{}", task.unwrap_or_default(), hanging(text, 11))
}

fn describe(event: &Event) -> Option<(Weight, Tone, String)> {
    use {
        Tone::{Good, Plain, Quiet, Warning},
        Weight::{Detail, News, Step},
    };
    let warning_if = |is_bad| if is_bad { Warning } else { Plain };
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
        Event::Task {
            reason: Some(reason),
            ..
        } if reason == CANCELLED => (News, Quiet, "cancelled".to_owned()),
        Event::Task { status, reason } => {
            let (tone, text) = (
                task_tone(*status),
                because(&status.to_string(), reason.as_deref()),
            );
            (if tone == Plain { Detail } else { News }, tone, text)
        }
        Event::State { to, reason, .. } => match (to, reason.as_deref()) {
            (StateName::VerificationFailed, why) => (News, Warning, because("refused", why)),
            (_, why) => (Detail, Quiet, because(worker_news(*to)?, why)),
        },
        Event::Turn {
            role,
            agent,
            attempt,
            is_free,
            backend,
            model,
        } => {
            let mut text = role.as_str().to_owned();
            text.extend(agent.iter().map(|name| format!(" {name}")));
            text += " starts";
            text += &match role {
                Role::Reviewer => String::new(),
                _ if *is_free => " a turn that costs no attempt".to_owned(),
                _ => format!(" attempt {attempt}"),
            };
            let on = joined([backend].into_iter().chain(model));
            (Step, Plain, format!("{text} ({on})"))
        }
        Event::ClientEvent { summary, .. } if summary.trim().is_empty() => return None,
        Event::ClientEvent {
            role,
            kind,
            summary,
            ..
        } => {
            let tone = warning_if(*kind == AgentEventKind::Error);
            (Detail, tone, format!("{}> {summary}", role.as_str()))
        }
        Event::Span { .. } | Event::Verify { .. } => return None,
        Event::Checks {
            phase,
            result,
            already_red,
            ..
        } => {
            let tone = warning_if(!result.failed.is_empty());
            (Step, tone, checks(*phase, result, already_red))
        }
        Event::TestChange(change) if change.concerns.is_empty() => {
            (Step, Plain, change.to_string())
        }
        Event::TestChange(change) => (News, Warning, format!("needs a sign-off: {change}")),
        Event::Proof {
            proof: proof @ (Proof::Unknown | Proof::NotNeeded),
        } => (Detail, Quiet, proof.to_string()),
        Event::Proof { proof } => (News, proof_tone(*proof), proof.to_string()),
        Event::Review { review } => {
            let (opinion, verdict) = (&review.opinion, review.opinion.verdict());
            let says = format!("reviewer {} says {verdict}", review.reviewer_id);
            let mut text = because(&says, opinion.summary());
            text.extend(opinion.findings().iter().map(|it| format!("\n{it}")));
            (Step, warning_if(verdict != Verdict::Pass), text)
        }
        Event::Merge {
            merged,
            merge_sha,
            conflict_files,
            error,
        } => {
            let conflict = format!("it conflicts in {}", joined(conflict_files));
            let text = match merged {
                true => because("merged", merge_sha.as_ref().map(|commit| commit.short())),
                false => format!("not merged: {}", error.as_ref().unwrap_or(&conflict)),
            };
            (Detail, warning_if(!merged), text)
        }
        Event::Approval { gate, subject, by } => {
            let (_, how) = manner(*by);
            (
                News,
                Plain,
                format!("{gate} {subject:.8} is approved {how}"),
            )
        }
        Event::Replan {
            iteration,
            reason,
            affected_task_ids,
            new_task_ids,
        } => {
            let (old, new) = (joined(affected_task_ids), joined(new_task_ids));
            let text = format!("replan {iteration} for {old}: new tasks {new}\n{reason}");
            (News, Warning, text)
        }
        Event::Landed { branch, commit } => {
            let (branch, commit) = (branch.as_deref().unwrap_or("HEAD"), commit.short());
            (News, Good, format!("landed on {branch} as {commit}"))
        }
        Event::Told { text } => (News, Plain, format!("you said: {text}")),
        Event::Note { text } => (News, Warning, format!("note: {text}")),
    })
}

/// What it means that a worker has entered `state`, unless another event says as much.
fn worker_news(state: StateName) -> Option<&'static str> {
    use StateName::*;
    Some(match state {
        Created | WorktreeReady | Running | Merged => return None,
        WorktreeProvisioning => "preparing its workspace",
        SessionStarting => "starting its agent",
        Completed => "waiting to be checked",
        Verifying => "checking its work",
        Verified => "its work passed the checks",
        VerificationFailed => "refused",
        Failed => "its agent cannot go on",
        Timeout => "its agent ran out of time",
        Aborted => "its agent was stopped",
        Orphaned => "its turn was interrupted",
        Discarded => "its work was set aside",
    })
}

pub(crate) fn run_tone(state: &RunState) -> Tone {
    match state {
        RunState::Landed | RunState::Finished => Tone::Good,
        _ if state.has_ended() => Tone::Bad,
        _ if state.is_active() => Tone::Plain,
        _ => Tone::Warning,
    }
}

/// How good the news of a proof is.
pub fn proof_tone(proof: Proof) -> Tone {
    match proof {
        Proof::Proven(_) => Tone::Good,
        Proof::NotNeeded | Proof::Unknown => Tone::Quiet,
        _ => Tone::Warning,
    }
}

pub(crate) fn task_tone(status: TaskStatus) -> Tone {
    match status {
        TaskStatus::Done => Tone::Good,
        TaskStatus::Failed => Tone::Bad,
        TaskStatus::Blocked => Tone::Warning,
        TaskStatus::Replaced | TaskStatus::Dropped => Tone::Quiet,
        TaskStatus::Pending | TaskStatus::Assigned | TaskStatus::Running => Tone::Plain,
    }
}

fn checks(phase: CheckPhase, result: &SuiteResult, already_red: &[String]) -> String {
    let (_, subject) = occasion(phase);
    let mut text = match result.failed.as_slice() {
        [] => format!("{} passed {subject}", counted(result.checks.len(), "check")),
        failed => format!("{} failed {subject}", joined(failed)),
    };
    text += &format!(" ({:#})", Elapsed(result.duration_ms));
    let flaky = result.checks.iter().filter(|check| check.flaky);
    for (label, names) in [
        ("flaky", joined(flaky.map(|check| &check.name))),
        ("already red", joined(already_red)),
    ] {
        if !names.is_empty() {
            text += &format!("; {label}: {names}");
        }
    }
    for check in result.checks.iter().filter(|check| !check.passed) {
        let output = Vec::from_iter(check.output_excerpt.lines());
        let tail = output[output.len().saturating_sub(OUTPUT_LINES)..].join("\n");
        text += &format!("\n{} {}", check.name, ending(check));
        for failure in check.tests.iter().flat_map(|tests| &tests.failures) {
            text += &format!("\n{}: {}", failure.test, gist(&failure.message));
        }
        text += &format!("\n{tail}");
    }
    text
}
