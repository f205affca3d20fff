//! Waiting for a run to need someone.

use std::time::Duration;

use cohort_engine::{
    Decision, Engine, Mode, Page, Run, RunId, Status, TaskCounts, TaskLine, TaskStatus,
};
use rmcp::model::ProgressNotificationParam;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep_until};

use super::{Call, Effect, Tool, briefing::Briefing, runs::next_step};
use crate::{
    bounds::{NOTE_BYTES, PAGE_BYTES, clip, first_fitting, next_offset},
    error::{Result, ToolError},
};

/// Under the shortest limit that a host puts on a call.
const DEFAULT_WAIT: Duration = Duration::from_secs(45);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);
/// A supervisor that dies changes no record, so it is looked for this often.
const LOOK: Duration = Duration::from_secs(1);
/// Hosts end a call that is silent for too long.
const HEARTBEAT: Duration = Duration::from_secs(10);
const MAX_RESTARTS: u32 = 5;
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
    next: &'static str,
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
    briefing: Briefing,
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
        let is_at_rest = wait(call, &id, Instant::now() + limit).await?;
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
            call.server.shown().insert(id.clone(), decision);
        }
        Ok(Waited {
            run_id: id,
            state: status.state,
            timed_out: !is_at_rest,
            counts: status.counts,
            cost_usd: status.cost_usd,
            cost_incomplete: status.cost_incomplete,
            next: if is_at_rest {
                next_step(&run)
            } else {
                "Call run_wait again."
            },
            details: match is_at_rest {
                true => Some(details(engine, &run, status, self.offset).await?),
                false => None,
            },
        })
    }
}

/// Whether the run came to rest before `deadline`, and before the host gave up.
async fn wait(call: &Call, id: &RunId, deadline: Instant) -> Result<bool> {
    let engine = call.engine();
    let (mut changes, mut progress, mut restarts) = (engine.changes()?, Progress::default(), 0);
    loop {
        let status = engine.status(Some(id), Page::first(0))?;
        let run = engine.run(Some(id))?;
        if !engine.is_under_way(&run)? {
            return Ok(true);
        }
        if status.is_interrupted() {
            restarts += 1;
            if restarts > MAX_RESTARTS {
                return Err(ToolError::new(format!(
                    "the process that carries {id} on keeps stopping. Run `cohort resume` to see \
                     why"
                )));
            }
            call.server.supervision.start(engine, &run).await?;
        }
        progress.report(call, &status).await;
        tokio::select! {
            biased;
            () = call.context.ct.cancelled() => return Ok(false),
            () = sleep_until(deadline) => return Ok(!engine.is_under_way( &engine.run(Some(id))?)?),
            () = changes.next() => {}
            () = tokio::time::sleep(LOOK) => {}
        }
    }
}

#[derive(Default)]
struct Progress {
    sent: u32,
    last: Option<(String, Instant)>,
}

impl Progress {
    async fn report(&mut self, call: &Call, status: &Status) {
        let Some(token) = call.context.meta.get_progress_token() else {
            return;
        };
        let TaskCounts {
            total,
            done,
            active,
            failed,
            ..
        } = status.counts;
        let message = format!(
            "{}: {done} of {total} tasks done, {active} active, {failed} failed",
            status.state
        );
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
        let _ = call.context.peer.notify_progress(notification).await;
        self.last = Some((message, Instant::now()));
    }
}

async fn details(engine: &Engine, run: &Run, status: Status, offset: u32) -> Result<Details> {
    let briefing = match &status.decision {
        Some(decision) => Briefing::of(engine, run, decision, offset).await?,
        None => Briefing::default(),
    };
    let shorten = |line: TaskLine| TaskLine {
        reason: line
            .reason
            .map(|reason| clip(&reason, NOTE_BYTES).into_owned()),
        ..line
    };
    let (tasks, shown) = match briefing.planned_tasks() {
        Some(shown) => (Vec::new(), shown),
        None => {
            let tasks = first_fitting(status.tasks.into_iter().map(shorten), PAGE_BYTES / 3);
            let shown = tasks.len();
            (tasks, shown)
        }
    };
    let wanted = if shown < status.counts.total {
        FAILURES_SHOWN
    } else {
        0
    };
    let failed = engine.tasks(&run.id, Some(TaskStatus::Failed), Page::first(wanted))?;
    let failures = failed.into_iter().map(TaskLine::from);
    Ok(Details {
        reason: status
            .reason
            .map(|reason| clip(&reason, 6 * NOTE_BYTES).into_owned()),
        base_branch: status.base_branch,
        integration_branch: status.integration_branch,
        landed: status.landed,
        decision: status.decision,
        briefing,
        tasks,
        failures: failures.map(shorten).collect(),
        next_offset: next_offset(offset, shown, status.counts.total),
    })
}
