//! `approve`, `pause`, `cancel`, `retry`, `gc` and `repair`: commands that change a record and return.

use cohort_engine::{
    Approver, Decision, Engine, Event, EventFilter, Gate, Mode, Run, RunId, RunState,
};
use cohort_report::{Line, Tone, text::counted};

use crate::{
    args::{ApproveArgs, RetryArgs, WhichRun},
    error::{CliError, Exit, Result},
    inspect::with_json,
    person::Person,
    term::{self, Stream},
    view,
};

pub(crate) async fn approve(engine: &Engine, args: ApproveArgs) -> Result {
    let (id, stream) = (args.run.find(engine)?.id, Stream::for_people(args.json));
    let gate = args.landing.then_some(Gate::Landing);
    engine.take_in_commits(&id).await?;
    let mut decision = engine.decision(&id, gate, args.task.as_ref())?;
    let mut by = Approver::Script;
    if let Some(person) = Person::present(stream) {
        by = Approver::Terminal;
        let (screen, choices) = (person.screen, [("yes", true), ("no", false)]);
        screen.print(&view::proposal(engine, &id, &decision).await?);
        let question = person.choose("Approve this task?", &choices);
        if decision.gate == Gate::Task && question.await != Some(true) {
            stream.print(&[Line::plain("Nothing was approved.")]);
            return with_json(engine, &id, args.json, Ok(Exit::Waiting));
        }
        screen.print(&[Line::plain("")]);
    }
    if let Some(subject) = args.subject {
        decision.subject = subject;
    }
    let outcome = engine.approve(&id, &decision, by).await;
    engine.shutdown().await;
    let said = outcome
        .map_err(CliError::from)
        .and_then(|()| approved(engine, &id, &decision));
    let outcome = said.map(|said| stream.print(&[Line::new(Tone::Good, said)]));
    with_json(engine, &id, args.json, outcome.map(|()| Exit::Done))
}

fn approved(engine: &Engine, id: &RunId, decision: &Decision) -> Result<String> {
    let run = engine.run(Some(id))?;
    Ok(match (decision.gate, &decision.task_id, &run.landed) {
        (Gate::Landing, _, Some(at)) => {
            format!("Landed on {} as {}.", run.landing_name(), at.commit.short())
        }
        (_, Some(task), _) => format!("Approved task {task}.{}", how_it_goes_on(engine, &run)?),
        (gate, ..) => format!("Approved {gate}.{}", how_it_goes_on(engine, &run)?),
    })
}

pub(crate) fn pause(engine: &Engine, which: &WhichRun) -> Result {
    let run = engine.pause(&which.find(engine)?.id)?;
    let (id, resume) = (&run.id, resume_command(engine, &run.id)?);
    term::out(match run.state {
        RunState::Paused => format!("Paused {id}. Go on with `{resume}`."),
        state => format!("Nothing of {id} is running: its state is {}.", state.name()),
    });
    Ok(Exit::Done)
}

pub(crate) async fn cancel(engine: &Engine, which: &WhichRun) -> Result {
    let run = engine.cancel(&which.find(engine)?.id).await?;
    term::out(format_args!(
        "Cancelled {}. Any work of it is kept under refs/cohort/.",
        run.id
    ));
    Ok(Exit::Done)
}

pub(crate) async fn retry(engine: &Engine, args: &RetryArgs) -> Result {
    let id = args.run.find(engine)?.id;
    let failed = engine.task_counts(&id)?.failed;
    if failed == 0 && args.tasks.is_empty() {
        return Err(CliError::rejected(format!(
            "{id} has no failed task. `cohort status` says what it needs"
        )));
    }
    let seen = engine
        .events(&id, &EventFilter::All, None, 1)?
        .pop()
        .map(|entry| entry.seq);
    let run = engine.retry(&id, &args.tasks).await?;
    for entry in engine.events(&id, &EventFilter::Steps, seen, u32::MAX)? {
        if let Event::Note { text } = entry.event {
            let task = String::from_iter(entry.task_id.map(|id| format!("{id}: ")));
            Stream::Out.print(&[Line::plain(format!("Note: {task}{text}."))]);
        }
    }
    let left = engine.task_counts(&id)?.failed;
    let reopened = counted(failed.saturating_sub(left), "task");
    let next = how_it_goes_on(engine, &run)?;
    term::out(format_args!("Reopened {reopened}.{next}"));
    Ok(Exit::Done)
}

pub(crate) async fn gc(engine: &Engine, prune: bool) -> Result {
    let collected = engine.collect_garbage(prune).await?;
    term::out(format_args!(
        "Removed {}, {}, {} and {}.",
        counted(collected.workspaces, "workspace"),
        counted(collected.session_files, "session file"),
        counted(collected.branches, "integration branch"),
        counted(collected.refs, "kept attempt"),
    ));
    for (verb, number, noun, rest) in [
        (
            "Closed",
            collected.closed_runs,
            "manual run",
            " with nothing left to do",
        ),
        ("Dropped", collected.events, "old event", ""),
        (
            "Dropped",
            collected.refs_with_keys,
            "ref",
            " with a key, which `git gc --prune=now` now erases",
        ),
        ("Left", collected.workspaces_in_use, "workspace", " in use"),
    ] {
        if number > 0 {
            term::out(format_args!("{verb} {}{rest}.", counted(number, noun)));
        }
    }
    Ok(Exit::Done)
}

pub(crate) async fn repair(engine: &Engine) -> Result {
    let repaired = engine.repair_state().await?;
    let Some(path) = repaired.set_aside else {
        term::out("The state is sound, so nothing was done.");
        return Ok(Exit::Done);
    };
    let (path, cleared) = (path.display(), counted(repaired.workspaces, "workspace"));
    term::out(format_args!(
        "Set the damaged state aside as {path}, and cleared {cleared}."
    ));
    if !repaired.kept.is_empty() {
        term::out(format_args!(
            "Work is kept in:\n  {}",
            repaired.kept.join("\n  ")
        ));
    }
    term::out("Its runs cannot be resumed. Start another with `cohort run`.");
    Ok(Exit::Done)
}

fn resume_command(engine: &Engine, id: &RunId) -> Result<String> {
    Ok(match view::is_latest(engine, id)? {
        true => "cohort resume".to_owned(),
        false => format!("cohort resume {id}"),
    })
}

/// A sentence to add, for a run that has just been given more to do.
pub(crate) fn how_it_goes_on(engine: &Engine, run: &Run) -> Result<String> {
    Ok(match run.mode {
        Mode::Manual => String::new(),
        _ if run.state == RunState::AwaitingPlanApproval => {
            " The plan still waits for approval.".to_owned()
        }
        _ if engine.is_supervised(&run.id) => " The process that runs it goes on.".to_owned(),
        _ => format!(" Go on with `{}`.", resume_command(engine, &run.id)?),
    })
}
