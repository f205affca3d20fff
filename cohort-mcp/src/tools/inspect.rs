//! Looking at workers.

use cohort_engine::{Budget, Engine, EngineError, Entry, Event, Page, RunId, Worker};
use cohort_report::text::middle;
use cohort_worker::{FailureKind, StateName, TaskId, WorkerId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Call, Effect, Tool};
use crate::{
    bounds::{NOTE_BYTES, PAGE_BYTES, first_fitting, next_offset},
    error::Result,
};

/// The most workers or events in one reply.
const PAGE_ITEMS: u32 = 200;
pub(super) const DIFFSTAT_BYTES: usize = 6_000;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Summary {
    #[schemars(with = "String")]
    worker_id: WorkerId,
    #[schemars(with = "String")]
    task_id: TaskId,
    #[schemars(with = "String")]
    state: StateName,
    age_seconds: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_error: Option<LastError>,
}

#[derive(Serialize, JsonSchema)]
struct LastError {
    message: String,
    #[schemars(with = "String")]
    classification: FailureKind,
}

impl Summary {
    fn of(engine: &Engine, worker: Worker, message_bytes: usize) -> Result<Self> {
        Ok(Self {
            state: worker.state(),
            age_seconds: engine.now().saturating_sub(worker.created_at) / 1000,
            cost_usd: engine
                .worker_spend(&worker.id)?
                .and_then(|spend| spend.cost_usd()),
            last_error: worker.attempt.state.failure().map(|failure| LastError {
                message: middle(&failure.message, message_bytes),
                classification: failure.classification,
            }),
            worker_id: worker.id,
            task_id: worker.task,
        })
    }
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Listing {
    workers: Vec<Summary>,
    total: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
}

impl Listing {
    fn of(engine: &Engine, run: &RunId, state: Option<StateName>, offset: u32) -> Result<Self> {
        let limit = PAGE_ITEMS;
        let page = engine
            .workers(run, state, Page { offset, limit })?
            .into_iter();
        let summaries = page.map(|worker| Summary::of(engine, worker, NOTE_BYTES));
        let workers = first_fitting(summaries.collect::<Result<Vec<_>>>()?, PAGE_BYTES);
        let counts = engine.worker_counts(run)?.into_iter();
        let wanted = counts.filter(|(name, _)| state.is_none_or(|state| state == *name));
        let total = wanted.map(|(_, count)| count as usize).sum();
        Ok(Self {
            next_offset: next_offset(offset, workers.len(), total),
            workers,
            total,
        })
    }
}

/// The run that is named, or the latest, or `None` in a project that has had none.
fn run_if_any(engine: &Engine, named: Option<RunId>) -> Result<Option<RunId>> {
    match engine.run(named.as_ref()) {
        Err(EngineError::NoRun) if named.is_none() => Ok(None),
        found => Ok(Some(found?.id)),
    }
}

/// One worker's state and cost, or those of the latest run's workers, with the budget.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct WorkerStatus {
    #[schemars(with = "Option<String>")]
    worker_id: Option<WorkerId>,
    /// The `nextOffset` of the page before.
    #[serde(default)]
    offset: u32,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Overview {
    #[serde(skip_serializing_if = "Option::is_none")]
    worker: Option<Summary>,
    #[serde(flatten)]
    listing: Option<Listing>,
    budget: Funds,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Funds {
    #[serde(flatten)]
    budget: Budget,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    cost_incomplete: bool,
}

impl Funds {
    fn of(engine: &Engine, run: &RunId) -> Result<Self> {
        Ok(Self {
            budget: engine.budget(run)?,
            cost_incomplete: engine.spend(run)?.is_incomplete(),
        })
    }
}

impl Tool for WorkerStatus {
    const NAME: &'static str = "worker_status";
    const EFFECT: Effect = Effect::Reads;
    type Reply = Overview;

    async fn run(self, call: &Call) -> Result<Overview> {
        let engine = call.engine();
        if let Some(id) = &self.worker_id {
            let worker = engine.worker(id)?;
            let budget = Funds::of(engine, &worker.run)?;
            return Ok(Overview {
                worker: Some(Summary::of(engine, worker, PAGE_BYTES)?),
                listing: None,
                budget,
            });
        }
        let (listing, budget) = match run_if_any(engine, None)? {
            Some(run) => (
                Listing::of(engine, &run, None, self.offset)?,
                Funds::of(engine, &run)?,
            ),
            None => Default::default(),
        };
        Ok(Overview {
            worker: None,
            listing: Some(listing),
            budget,
        })
    }
}

/// A run's workers, oldest first.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ListWorkers {
    /// Only those in this state.
    #[schemars(with = "Option<String>", extend("enum" = [
        "created", "worktree_provisioning", "worktree_ready", "session_starting", "running",
        "completed", "failed", "timeout", "aborted", "orphaned", "verifying", "verified",
        "verification_failed", "merged", "discarded",
    ]))]
    state: Option<StateName>,
    /// Default: the latest run.
    #[schemars(with = "Option<String>")]
    run_id: Option<RunId>,
    /// The `nextOffset` of the page before.
    #[serde(default)]
    offset: u32,
}

impl Tool for ListWorkers {
    const NAME: &'static str = "list_workers";
    const EFFECT: Effect = Effect::Reads;
    type Reply = Listing;

    async fn run(self, call: &Call) -> Result<Listing> {
        match run_if_any(call.engine(), self.run_id)? {
            Some(run) => Listing::of(call.engine(), &run, self.state, self.offset),
            None => Ok(Listing::default()),
        }
    }
}

/// A page of a worker's events: what its agent said and did, its checks and its states.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct StreamWorkerLog {
    #[schemars(with = "String")]
    worker_id: WorkerId,
    /// The `nextSinceSeq` of the page before.
    #[serde(default)]
    since_seq: u32,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Log {
    #[schemars(with = "String")]
    state: StateName,
    #[schemars(with = "Vec<Map<String, Value>>")]
    events: Vec<Value>,
    next_since_seq: u64,
    truncated: bool,
}

impl Tool for StreamWorkerLog {
    const NAME: &'static str = "stream_worker_log";
    const EFFECT: Effect = Effect::Reads;
    type Reply = Log;

    async fn run(self, call: &Call) -> Result<Log> {
        let (id, since) = (&self.worker_id, self.since_seq.into());
        let state = call.engine().worker(id)?.state();
        let entries = call.engine().worker_events(id, since, PAGE_ITEMS + 1)?;
        let events = first_fitting(
            entries.iter().take(PAGE_ITEMS as usize).map(event),
            PAGE_BYTES,
        );
        Ok(Log {
            state,
            next_since_seq: entries[..events.len()]
                .last()
                .map_or(since, |entry| entry.seq),
            truncated: events.len() < entries.len(),
            events,
        })
    }
}

fn event(entry: &Entry) -> Value {
    let mut event = json!(Entry {
        task_id: None,
        worker_id: None,
        ..entry.clone()
    });
    // Old callers expect the key, but a backend's own payloads are not stored.
    if matches!(entry.event, Event::ClientEvent { .. }) {
        event["raw"] = Value::Null;
    }
    event
}

/// The files that a worker has changed so far.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct CollectWorker {
    #[schemars(with = "String")]
    worker_id: WorkerId,
    /// The `nextOffset` of the page before.
    #[serde(default)]
    offset: u32,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Collected {
    #[serde(flatten)]
    worker: Summary,
    files_changed: Vec<String>,
    file_count: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
    diffstat: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    commit: Option<String>,
}

impl Tool for CollectWorker {
    const NAME: &'static str = "collect_worker";
    const EFFECT: Effect = Effect::Reads;
    type Reply = Collected;

    async fn run(self, call: &Call) -> Result<Collected> {
        let collection = call
            .engine()
            .manual()
            .collect_worker(&self.worker_id)
            .await?;
        let file_count = collection.changes.len();
        let paths = collection.changes.into_iter().map(|change| change.path);
        let files_changed = first_fitting(
            paths.skip(self.offset as usize),
            PAGE_BYTES - DIFFSTAT_BYTES,
        );
        let commit = collection.worker.attempt.commit.as_ref();
        Ok(Collected {
            commit: commit.map(|work| work.id.to_string()),
            worker: Summary::of(call.engine(), collection.worker, NOTE_BYTES)?,
            next_offset: next_offset(self.offset, files_changed.len(), file_count),
            files_changed,
            file_count,
            diffstat: middle(&collection.diffstat, DIFFSTAT_BYTES),
        })
    }
}
