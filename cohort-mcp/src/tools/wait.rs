//! Waiting for a run to need someone.

use std::time::Duration;

use cohort_engine::{
    Decision, Engine, Mode, Page, Run, RunId, Status, TaskCounts, TaskLine, TaskStatus,
};
use cohort_report::{next, text::middle};
use rmcp::{RoleServer, model::ProgressNotificationParam, service::RequestContext};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::{Call, Effect, Tool, proposal::ProposalView};
use crate::{
    bounds::{NOTE_BYTES, PAGE_BYTES, first_fitting, next_offset},
    error::Result,
};

/// Under the shortest limit that a host puts on a call.
const DEFAULT_WAIT: Duration = Duration::from_secs(45);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);
/// Hosts end a call that is silent for too long.
const HEARTBEAT: Duration = Duration::from_secs(10);
/// A landing ends by letting go of a lock, which raises no change.
const LANDING_POLL: Duration = Duration::from_millis(200);
const PAGE_TASKS: u32 = 100;
const FAILURES_SHOWN: u32 = 5;

/// Wait until a run needs a decision or ends, and show what is to be decided or how it ended.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct RunWait {
    /// Default: the latest run.
    #[schemars(with = "Option<String>")]
    run_id: Option<RunId>,
    /// Default 45000. Ask for as long as your host lets a call take, up to a day.
    timeout_ms: Option<u64>,
    /// The `nextOffset` of the page of tasks before.
    #[serde(default)]
    offset: u32,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Waited {
    #[schemars(with = "String")]
    run_id: RunId,
    state: &'static str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    timed_out: bool,
    counts: TaskCounts,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    cost_incomplete: bool,
    #[serde(flatten)]
    details: Option<Details>,
    next: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Details {
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    base_branch: String,
    integration_branch: String,
    landed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<Decision>,
    #[serde(flatten)]
    proposal: ProposalView,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tasks: Vec<TaskLine>,
    /// The first failed tasks, where `tasks` is not all of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    failures: Vec<TaskLine>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
}

impl Tool for RunWait {
    const NAME: &'static str = "run_wait";
    // It may restart a supervisor, but only for work that has been asked for.
    const EFFECT: Effect = Effect::Reads;
    type Reply = Waited;

    async fn run(self, call: &Call) -> Result<Waited> {
        let engine = call.engine();
        let id = engine.run(self.run_id.as_ref())?.id;
        let limit = self
            .timeout_ms
            .map_or(DEFAULT_WAIT, Duration::from_millis)
            .min(LONGEST_WAIT);
        let is_at_rest = wait(call, &id, limit).await?;
        let page = Page {
            offset: self.offset,
            limit: if is_at_rest { PAGE_TASKS } else { 0 },
        };
        let (status, run) = (engine.status(Some(&id), page)?, engine.run(Some(&id))?);
        if let Some(decision) = status
            .decision
            .clone()
            .filter(|_| is_at_rest && run.mode == Mode::Automatic)
        {
            engine.mark_shown(&id, decision);
        }
        Ok(Waited {
            run_id: id,
            state: status.state,
            timed_out: !is_at_rest,
            counts: status.counts,
            cost_usd: status.cost_usd,
            cost_incomplete: status.cost_incomplete,
            next: if is_at_rest {
                next::for_host(&run, &status)
            } else {
                "Call run_wait again.".to_owned()
            },
            details: match is_at_rest {
                true => Some(details(engine, &run, status, self.offset).await?),
                false => None,
            },
        })
    }
}

/// Whether the run came to rest within `limit`, and before the host gave up.
async fn wait(call: &Call, id: &RunId, limit: Duration) -> Result<bool> {
    let (engine, context, mut progress) =
        (call.engine(), call.context.clone(), Progress::default());
    let report = async move |status: &Status| progress.report(&context, status).await;
    let rest = async {
        call.server.supervision.watch(engine, id, report).await?;
        while engine.is_landing(&engine.run(Some(id))?) {
            sleep(LANDING_POLL).await;
        }
        Ok(true)
    };
    tokio::select! {
        biased;
        () = call.context.ct.cancelled() => Ok(false),
        rested = rest => rested,
        () = sleep(limit) => {
            let run = engine.run(Some(id))?;
            Ok(!engine.is_under_way(&run)? && !engine.is_landing(&run))
        }
    }
}

#[derive(Default)]
struct Progress {
    sent: u32,
    last: Option<(String, Instant)>,
}

impl Progress {
    async fn report(&mut self, context: &RequestContext<RoleServer>, status: &Status) {
        let Some(token) = context.meta.get_progress_token() else {
            return;
        };
        let (state, TaskCounts { total, done, .. }) = (status.state, status.counts);
        let TaskCounts { active, failed, .. } = status.counts;
        let message =
            format!("{state}: {done} of {total} tasks done, {active} active, {failed} failed");
        if self
            .last
            .as_ref()
            .is_some_and(|(said, when)| *said == message && when.elapsed() < HEARTBEAT)
        {
            return;
        }
        // The protocol wants a number that always grows, and tasks done does not.
        self.sent += 1;
        let notification =
            ProgressNotificationParam::new(token, self.sent.into()).with_message(&message);
        // A host that has gone is noticed by the wait itself.
        let _ = context.peer.notify_progress(notification).await;
        self.last = Some((message, Instant::now()));
    }
}

async fn details(engine: &Engine, run: &Run, status: Status, offset: u32) -> Result<Details> {
    let proposal = match &status.decision {
        Some(decision) => ProposalView::new(run, engine.proposal(run, decision).await?, offset),
        None => ProposalView::default(),
    };
    let shorten = |line: TaskLine| TaskLine {
        reason: line.reason.map(|reason| middle(&reason, NOTE_BYTES)),
        last_words: line.last_words.map(|words| middle(&words, NOTE_BYTES)),
        ..line
    };
    let (tasks, (shown, total)) = match proposal.planned_tasks() {
        Some(page) => (Vec::new(), page),
        None => {
            let tasks = first_fitting(status.tasks.into_iter().map(shorten), PAGE_BYTES / 3);
            let page = (
                tasks.len(),
                status.counts.total + status.counts.replaced + status.counts.dropped,
            );
            (tasks, page)
        }
    };
    let wanted = if shown < total { FAILURES_SHOWN } else { 0 };
    let failed = engine.tasks(&run.id, Some(TaskStatus::Failed), Page::first(wanted))?;
    let failures = failed.into_iter().map(TaskLine::from);
    Ok(Details {
        reason: status.reason.map(|reason| middle(&reason, 6 * NOTE_BYTES)),
        base_branch: status.base_branch,
        integration_branch: status.integration_branch,
        landed: status.landed,
        decision: status.decision,
        proposal,
        tasks,
        failures: failures.map(shorten).collect(),
        next_offset: next_offset(offset, shown, total),
    })
}
