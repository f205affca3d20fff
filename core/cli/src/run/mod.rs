//! `run` and `resume`: supervising a run in the foreground.

mod approval;
mod edit;
mod interrupt;
mod progress;
mod quota;

use std::path::Path;

use cohort_engine::{Engine, EngineError, EventFilter, Plan, Request, RunId, RunState, Source};
use cohort_report::{Line, Tone};

pub(crate) use self::edit::Draft;
use self::{approval::Approvals, interrupt::Interrupt, progress::Progress};
use crate::{
    args::{Manner, ResumeArgs, RunArgs},
    error::{CliError, Exit, Result},
    inspect::with_json,
    term::Stream,
    view,
};

const OBJECTIVE_MIB: usize = 1;

pub(crate) async fn start(engine: &Engine, args: RunArgs) -> Result {
    let source = match &args.plan {
        Some(path) => Source::Plan(Box::new(Plan::read(path).map_err(CliError::rejected)?)),
        None => {
            let text = args
                .file
                .as_deref()
                .map_or_else(|| objective(args.objective.unwrap_or_default()), read)?;
            if args.no_plan {
                Source::Task(text)
            } else {
                Source::Objective(text)
            }
        }
    };
    let request = Request {
        options: args.manner.options(),
        ..Request::new(source)
    };
    let run = match (engine.start(request).await, &args.plan) {
        (Err(error @ EngineError::Plan(_)), Some(path)) => {
            return Err(CliError::rejected(format!("{}: {error}", path.display())));
        }
        (started, _) => started?,
    };
    let outcome = attend(engine, &run.id, 0, args.manner).await;
    let outcome = with_json(engine, &run.id, args.manner.json, outcome);
    outcome.map_err(|error| match &args.plan {
        Some(path) if error.exit == Exit::Rejected => CliError::rejected(format!(
            "{error}\nIf the fix is in {}, run that again: `cohort resume` keeps the plan as it \
             was.",
            path.display()
        )),
        _ => error,
    })
}

pub(crate) async fn resume(engine: &Engine, args: ResumeArgs) -> Result {
    let id = args.run.find(engine)?.id;
    let outcome = async {
        let seen = engine.events(&id, &EventFilter::All, None, 1)?.pop();
        engine.resume(&id, args.manner.options()).await?;
        attend(engine, &id, seen.map_or(0, |entry| entry.seq), args.manner).await
    };
    with_json(engine, &id, args.manner.json, outcome.await)
}

pub(crate) async fn undo(engine: &Engine, args: ResumeArgs) -> Result {
    let id = engine
        .undo(args.run.run.as_ref(), args.manner.options())
        .await?
        .id;
    with_json(
        engine,
        &id,
        args.manner.json,
        attend(engine, &id, 0, args.manner).await,
    )
}

/// The text of a file, or of stdin for `-`.
fn read(path: &Path) -> Result<String> {
    let path = if path == Path::new("-") {
        Path::new("/dev/stdin")
    } else {
        path
    };
    let text = cohort_config::yaml::read_text(path, OBJECTIVE_MIB).map_err(CliError::rejected)?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// Refuses a plan's file name, which would set a planner to work on a typing slip.
fn objective(text: String) -> Result<String> {
    let is_a_plan_name = !text.contains(' ')
        && [".yaml", ".yml", ".json"]
            .iter()
            .any(|ending| text.ends_with(ending));
    if is_a_plan_name {
        return Err(CliError::rejected(format!(
            "{text} names a file, not an objective. Use `cohort run --plan {text}`"
        )));
    }
    Ok(text)
}

/// Sees a run through, showing its events after position `seen`, and sums it up.
async fn attend(engine: &Engine, id: &RunId, seen: u64, manner: Manner) -> Result {
    let stream = Stream::for_people(manner.json);
    let outcome = see_through(engine, id, seen, stream).await;
    engine.shutdown().await;
    outcome?;

    let mut overview = view::overview(engine, id, false)?;
    // A rejection's reason is the command's error, so the overview leaves it out.
    let is_rejected = matches!(overview.run.state, RunState::Rejected(_));
    let rejection = overview.status.reason.take_if(|_| is_rejected);
    stream.print(&[Line::plain("")]);
    stream.print(&overview.lines(view::is_latest(engine, id)?));
    rejection.map_or(Ok(overview.status.outcome.into()), |why| {
        Err(CliError::rejected(why))
    })
}

async fn see_through(engine: &Engine, id: &RunId, seen: u64, stream: Stream) -> Result<()> {
    let mut interrupt = Interrupt::pausing(engine, id)?;
    let mut progress = Progress::new(engine, id, seen, stream, interrupt.clone())?;
    let mut approvals = Approvals::new(engine, id, stream);
    stream.print(&[Line::new(Tone::Heading, id)]);
    if engine.is_supervised(id) {
        stream.print(&[Line::plain(
            "Another process is running it. This one watches, and takes over if that one dies.",
        )]);
    }
    loop {
        let (supervisor, run) = (engine.clone(), id.clone());
        progress
            .during(async move { supervisor.supervise(&run).await })
            .await??;
        if quota::await_reset(engine, id, stream, &mut interrupt).await? {
            continue;
        }
        if interrupt.has_come() || !approvals.ask(&mut interrupt, &mut progress).await? {
            return Ok(());
        }
        if interrupt.has_come() {
            // It came while the run waited for approval, when there was nothing to pause.
            engine.pause(id)?;
        }
    }
}
