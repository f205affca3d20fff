//! Reading from the engine what `cohort-report` puts into words.

use cohort_engine::{
    Decision, Engine, Entry, EventFilter, Page, Result, RunId, Status, Task, TaskStatus,
};
use cohort_report::{
    Line, Report, approval,
    overview::{LISTED, Overview, SMALL_RUN},
};

/// How many of the latest events are searched for what is being done now.
const RECENT: u32 = 8;

/// Where a run stands, with the tasks that went wrong. If `is_whole`, the others are there too.
pub(crate) fn overview(engine: &Engine, id: &RunId, is_whole: bool) -> Result<Overview> {
    let status = engine.status(Some(id), Page::first(0))?;
    let mut overview = read(engine, status, if is_whole { LISTED } else { 0 })?;
    let page = Page::first((SMALL_RUN + overview.tasks.len()) as u32);
    let mut wanted = vec![TaskStatus::Failed, TaskStatus::Blocked];
    if is_whole && overview.status.counts.total <= SMALL_RUN {
        wanted.extend([TaskStatus::Pending, TaskStatus::Done, TaskStatus::Dropped]);
    }
    for status in wanted {
        // Any blocked task may be the one that a listed task blocks.
        let page = if status == TaskStatus::Blocked {
            Page::ALL
        } else {
            page
        };
        let tasks = engine.tasks(id, Some(status), page)?.into_iter();
        overview.tasks.extend(tasks.filter(|task| !task.is_held()));
    }
    if overview.status.counts.replaced > 0 {
        let mut tasks = Report::new(engine.records(Some(id))?).tasks;
        tasks.retain(|task| task.status == TaskStatus::Replaced);
        overview.replaced = tasks;
    }
    if overview.status.is_interrupted() {
        overview.supervisor_log = engine.supervisor_log(id);
    }
    Ok(overview)
}

/// The foot of the screen while a run works, in at most `rows` lines.
pub(crate) fn live(engine: &Engine, id: &RunId, since: u64, rows: usize) -> Result<Vec<Line>> {
    let run = engine.run(Some(id))?;
    let status = Status::new(&run, engine.task_counts(id)?, engine.spend(id)?, true);
    let recent = engine.events(id, &EventFilter::All, None, RECENT)?;
    Ok(read(engine, status, rows.saturating_sub(2))?.live(since, &recent))
}

/// An overview with the held tasks, and with up to `most` of those under way.
fn read(engine: &Engine, status: Status, most: usize) -> Result<Overview> {
    let id = &status.run_id;
    let (tasks, moving): (_, Vec<_>) = engine.live_tasks(id)?.into_iter().partition(Task::is_held);
    let mut active = Vec::new();
    for task in moving.into_iter().take(most) {
        let (worker, spend) = match &task.worker {
            Some(id) => (Some(engine.worker(id)?), engine.worker_spend(id)?),
            None => (None, None),
        };
        let recent = engine.events(id, &EventFilter::Task(task.card.id.clone()), None, RECENT)?;
        active.push((task, worker, spend, recent));
    }
    Ok(Overview {
        run: engine.run(Some(id))?,
        tier: engine.budget(id)?.tier,
        status,
        tasks,
        active,
        replaced: Vec::new(),
        supervisor_log: None,
        now: engine.now(),
    })
}

/// The report on a run, by default the latest.
pub(crate) async fn report(engine: &Engine, id: Option<&RunId>) -> Result<Report> {
    let records = engine.records(id)?;
    let head = engine.moved_branch(&records.run).await?;
    Ok(Report::new(records).with_moved_branch(head))
}

/// What `decision` is about, with the evidence for it.
pub(crate) async fn proposal(
    engine: &Engine,
    id: &RunId,
    decision: &Decision,
) -> Result<Vec<Line>> {
    let run = engine.run(Some(id))?;
    let proposal = engine.proposal(&run, decision).await?;
    Ok(approval::lines(&run, decision, &proposal))
}

/// Whether a command that names no run is about this one.
pub(crate) fn is_latest(engine: &Engine, id: &RunId) -> Result<bool> {
    Ok(engine.run(None)?.id == *id)
}

/// When an event happened, for a log.
pub(crate) fn time_of(entry: &Entry) -> String {
    local_time(entry.ts, "%H:%M:%S")
}

/// A record's time in the local time zone, in a `strftime` format.
pub(crate) fn local_time(at: u64, format: &str) -> String {
    let time = jiff::Timestamp::from_millisecond(at.cast_signed()).unwrap_or_default();
    let time = time.to_zoned_datetime(jiff::tz::TimeZone::system());
    time.strftime(format).to_string()
}
