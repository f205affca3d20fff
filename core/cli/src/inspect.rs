//! `status`, `logs` and `diff`: commands that only read.

use cohort_engine::{Engine, EngineError, Entry, EventFilter, Mode, Page, RunId};
use cohort_report::{Line, Tone, events};
use cohort_worker::{TaskId, WorkerId};

use crate::{
    args::{DiffArgs, LogsArgs, StatusArgs, Subject},
    error::{CliError, Exit, Result},
    report::diff::{cut_notice, cut_place, remarks},
    term::{self, Stream},
    view,
};

const PAGE: u32 = 1_000;
const LARGEST_SHOWN_DIFF: usize = 4 << 20;

pub(crate) fn status(engine: &Engine, args: &StatusArgs) -> Result {
    let id = args.run.find(engine)?.id;
    if args.json {
        print_status_object(engine, &id)?;
    } else {
        let overview = view::overview(engine, &id, true)?;
        Stream::Out.try_print(&overview.lines(view::is_latest(engine, &id)?))?;
    }
    Ok(Exit::Done)
}

pub(crate) fn runs(engine: &Engine, json: bool) -> Result {
    let (mut lines, mut objects) = (Vec::new(), Vec::new());
    for run in engine.runs(Page::ALL)? {
        let status = engine.status(Some(&run.id), Page::first(0))?;
        lines.push(cohort_report::overview::listing(
            &run,
            &status,
            &view::local_time(run.created_at, "%F %R"),
        ));
        let mut object = serde_json::json!(status);
        (object["objective"], object["createdAt"]) = (run.objective.into(), run.created_at.into());
        object
            .as_object_mut()
            .map(|fields| fields.shift_remove("tasks"));
        objects.push(object);
    }
    match json {
        true => lines = vec![Line::plain(term::json(&objects)?)],
        false if lines.is_empty() => term::err("This project has no run yet."),
        false => {}
    }
    Stream::Out.try_print(&lines)?;
    Ok(Exit::Done)
}

/// Prints the status object if `json` asks for it, even after a failure, whose error then stands.
pub(crate) fn with_json(engine: &Engine, id: &RunId, json: bool, outcome: Result) -> Result {
    let printed = json.then(|| print_status_object(engine, id)).transpose();
    let exit = outcome?;
    printed.map(drop).or_else(CliError::unless_reader_left)?;
    Ok(exit)
}

fn print_status_object(engine: &Engine, id: &RunId) -> Result<()> {
    let object = term::json(&engine.status(Some(id), Page::ALL)?)?;
    Ok(Stream::Out.try_print(&[Line::plain(object)])?)
}

pub(crate) async fn logs(engine: &Engine, args: &LogsArgs) -> Result {
    let Scope(run, task, worker) = Scope::find(engine, &args.subject)?;
    let filter = task.map_or(EventFilter::All, EventFilter::Task);
    let line = |entry: &Entry| match args.json {
        true => Some(term::json(entry).map(Line::plain)),
        false => events::in_full(entry, &view::time_of(entry)).map(Ok),
    };
    let (mut changes, mut seen) = (engine.changes()?, 0);
    loop {
        // Asked first, so that the events which end a run are read before stopping.
        let may_go_on = args.follow && is_at_work(engine, &run)?;
        let entries = match &worker {
            Some(worker) => engine.worker_events(worker, seen, PAGE)?,
            None => engine.events(&run, &filter, Some(seen), PAGE)?,
        };
        match entries.last() {
            Some(last) => seen = last.seq,
            None if may_go_on => changes.next().await,
            None => return Ok(Exit::Done),
        }
        let lines: Result<Vec<_>, _> = entries.iter().filter_map(line).collect();
        Stream::Out.try_print(&lines?)?;
    }
}

fn is_at_work(engine: &Engine, id: &RunId) -> Result<bool> {
    let run = engine.run(Some(id))?;
    Ok(run.state.is_active() || run.mode == Mode::Manual && !run.state.has_ended())
}

pub(crate) async fn diff(engine: &Engine, args: &DiffArgs) -> Result {
    let Scope(run, task, _) = Scope::find(engine, &args.subject)?;
    if args.stat {
        let stat = engine.diffstat(&run, task.as_ref()).await?;
        Stream::Out.try_print(&stat.lines().map(Line::plain).collect::<Vec<_>>())?;
    } else {
        print_diff(engine, &run, task.as_ref(), Stream::Out).await?;
    }
    Ok(Exit::Done)
}

/// Prints a diff: to be read on a terminal, and to the byte for a file or a program.
pub(crate) async fn print_diff(
    engine: &Engine,
    run: &RunId,
    task: Option<&TaskId>,
    stream: Stream,
) -> Result<()> {
    if !stream.is_terminal() {
        return Ok(stream.write(engine.patch(run, task).await?)?);
    }
    let tone = |line: &str| match line.as_bytes() {
        [b'+', ..] => Tone::Good,
        [b'-', ..] => Tone::Bad,
        [b'@', ..] => Tone::Quiet,
        _ => Tone::Plain,
    };
    let files = engine.diff(run, task, LARGEST_SHOWN_DIFF).await?;
    let warning = |text| Line::new(Tone::Warning, text);
    let cut = files.iter().filter(|file| file.cut_at.is_some()).count();
    let mut lines = Vec::from_iter(cut_notice(cut).map(warning));
    for file in &files {
        let (path, added, removed) = (&file.path, file.added, file.removed);
        let heading = format!("{path} +{added} −{removed} {}", remarks(file));
        lines.push(Line::new(
            Tone::Heading,
            heading.trim_end().replace('\n', " "),
        ));
        lines.extend(file.text.lines().map(|line| Line::new(tone(line), line)));
        lines.extend(file.cut_at.map(cut_place).map(warning));
    }
    Ok(stream.try_print(&lines)?)
}

/// The part of a run that a command is about.
struct Scope(RunId, Option<TaskId>, Option<WorkerId>);

impl Scope {
    fn find(engine: &Engine, subject: &Subject) -> Result<Self> {
        let latest = engine.run(None)?.id;
        let scope = match &subject.id {
            Some(id) => Self::named(engine, id, latest)?,
            None => Self(latest, None, None),
        };
        match (scope, &subject.task) {
            (scope, None) => Ok(scope),
            (Self(run, None, _), Some(task)) => {
                let task = engine.task(&run, task)?.card.id;
                Ok(Self(run, Some(task), None))
            }
            _ => Err(CliError::rejected(
                "with --task, the other id must be a run's",
            )),
        }
    }

    /// A run, a task of the latest run, or a worker.
    fn named(engine: &Engine, id: &str, latest: RunId) -> Result<Self> {
        if let Some(run) = found(id.parse().ok().map(|id| engine.run(Some(&id))))? {
            Ok(Self(run.id, None, None))
        } else if let Some(task) = found(id.parse().ok().map(|id| engine.task(&latest, &id)))? {
            Ok(Self(latest, Some(task.card.id), None))
        } else if let Some(worker) = found(id.parse().ok().map(|id| engine.worker(&id)))? {
            Ok(Self(worker.run, Some(worker.task), Some(worker.id)))
        } else {
            Err(CliError::rejected(format!(
                "{id} is no run, no worker and no task of the latest run. `cohort status` lists \
                 the tasks"
            )))
        }
    }
}

fn found<T>(lookup: Option<Result<T, EngineError>>) -> Result<Option<T>> {
    match lookup.transpose() {
        Err(
            EngineError::UnknownRun(_)
            | EngineError::UnknownTask(_)
            | EngineError::UnknownWorker(_),
        ) => Ok(None),
        other => Ok(other?),
    }
}
