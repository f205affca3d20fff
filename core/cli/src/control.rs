//! `approve`, `pause`, `cancel`, `retry` and `gc`: commands that change a record and return.

use cohort_engine::{Approver, Engine, Gate, Mode, Run, RunState};

use crate::{
    args::{ApproveArgs, RetryArgs, WhichRun},
    error::{CliError, Exit, Result},
    inspect::print_status_object,
    person::Person,
    term::{self, Line, Stream, Tone},
    view::{self, count, next},
};

pub(crate) async fn approve(engine: &Engine, args: ApproveArgs) -> Result {
    let (id, stream) = (args.run.find(engine)?.id, Stream::for_people(args.json));
    let mut decision = engine.decision(
        &id,
        args.landing.then_some(Gate::Landing),
        args.task.as_ref(),
    )?;
    let mut by = Approver::Script;
    if let Some(person) = Person::present(stream) {
        by = Approver::Terminal;
        person
            .screen
            .print(&view::gates::subject(engine, &id, &decision).await?);
        if decision.gate == Gate::Task
            && person
                .choose("Approve this task?", &[("yes", true), ("no", false)])
                .await
                != Some(true)
        {
            stream.print(&[Line::plain("Nothing was approved.")]);
            if args.json {
                print_status_object(engine, &id)?;
            }
            return Ok(Exit::Waiting);
        }
        person.screen.print(&[Line::blank()]);
    }
    if let Some(subject) = args.subject {
        decision.subject = subject;
    }
    let outcome = engine.approve(&id, &decision, by).await;
    engine.shutdown().await;
    let printed = if args.json {
        print_status_object(engine, &id)
    } else {
        Ok(())
    };
    outcome?;

    let run = engine.run(Some(&id))?;
    let said = match (decision.gate, &decision.task_id, &run.landed) {
        (Gate::Landing, _, Some(landed)) => format!(
            "Landed on {} as {}.",
            run.landing_name(),
            landed.commit.short()
        ),
        (_, Some(task), _) => format!("Approved task {task}.{}", how_it_goes_on(engine, &run)?),
        (gate, ..) => format!("Approved {gate}.{}", how_it_goes_on(engine, &run)?),
    };
    stream.print(&[Line::new(Tone::Good, said)]);
    printed.map(|()| Exit::Done)
}

pub(crate) fn pause(engine: &Engine, which: &WhichRun) -> Result {
    let run = engine.pause(&which.find(engine)?.id)?;
    let (id, resume) = (&run.id, next::command(engine, &run.id, "resume")?);
    match run.state {
        RunState::Paused => term::out(format_args!("Paused {id}. Go on with `{resume}`.")),
        state => term::out(format_args!(
            "Nothing of {id} is running: its state is {}.",
            state.name()
        )),
    }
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

pub(crate) fn retry(engine: &Engine, args: &RetryArgs) -> Result {
    let id = args.run.find(engine)?.id;
    let failed = engine.task_counts(&id)?.failed;
    if failed == 0 && args.tasks.is_empty() {
        return Err(CliError::rejected(format!(
            "{id} has no failed task. `cohort status` says what it needs"
        )));
    }
    let run = engine.retry(&id, &args.tasks)?;
    let reopened = count(
        failed.saturating_sub(engine.task_counts(&id)?.failed),
        "task",
    );
    term::out(format_args!(
        "Reopened {reopened}.{}",
        how_it_goes_on(engine, &run)?
    ));
    Ok(Exit::Done)
}

pub(crate) async fn gc(engine: &Engine, prune: bool) -> Result {
    let collected = engine.collect_garbage(prune).await?;
    term::out(format_args!(
        "Removed {}, {}, {} and {}.",
        count(collected.workspaces, "workspace"),
        count(collected.session_files, "session file"),
        count(collected.branches, "integration branch"),
        count(collected.refs, "kept attempt"),
    ));
    if collected.workspaces_in_use > 0 {
        term::out(format_args!(
            "Left {} in use.",
            count(collected.workspaces_in_use, "workspace")
        ));
    }
    Ok(Exit::Done)
}

/// A sentence to add, for a run that has just been given more to do.
fn how_it_goes_on(engine: &Engine, run: &Run) -> Result<String> {
    Ok(if run.mode == Mode::Manual {
        String::new()
    } else if engine.is_supervised(&run.id) {
        " The process that runs it goes on.".to_owned()
    } else {
        format!(
            " Go on with `{}`.",
            next::command(engine, &run.id, "resume")?
        )
    })
}
