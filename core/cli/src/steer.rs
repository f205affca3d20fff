//! `tell`, `add`, `drop`, `plan`, `open` and `submit`: commands that steer a run and return.

use cohort_engine::{Card, Engine, Run};
use cohort_report::{Line, text::list};

use crate::{
    args::{AddArgs, PlanArgs, TaskArgs, TellArgs},
    control::how_it_goes_on,
    error::{CliError, Exit, Result},
    run::Draft,
    term::{self, Stream},
};

pub(crate) async fn tell(engine: &Engine, args: TellArgs) -> Result {
    let id = engine.run(args.run.as_ref())?.id;
    if args.run.is_none() && args.text == id.as_str() {
        return Err(CliError::rejected(
            "the note is missing. Give it after the run's id",
        ));
    }
    let run = engine.tell(&id, args.task.as_ref(), &args.text).await?;
    let whom = args
        .task
        .map_or("the planner".to_owned(), |task| format!("task {task}"));
    done(engine, &run, format!("Told {whom}."))
}

pub(crate) async fn add(engine: &Engine, args: AddArgs) -> Result {
    let (id, said) = (
        engine.run(args.run.as_ref())?.id,
        format!("Added task {}.", args.id),
    );
    let card = Card {
        depends_on: args.after,
        ..Card::titled(args.id, args.prompt)
    };
    done(engine, &engine.add_task(&id, card).await?, said)
}

pub(crate) async fn drop(engine: &Engine, args: &TaskArgs) -> Result {
    let (run, dropped) = engine
        .drop_task(&args.run.find(engine)?.id, &args.task)
        .await?;
    done(engine, &run, format!("Dropped {}.", list(dropped)))
}

pub(crate) async fn plan(engine: &Engine, args: &PlanArgs) -> Result {
    let id = args.run.find(engine)?.id;
    let plan = engine.plan(&id)?;
    if !args.edit {
        // YAML escapes whatever a terminal would act on.
        let text = serde_yaml::to_string(&plan).map_err(CliError::failed)?;
        Stream::Out.try_print(&[Line::plain(text.trim_end())])?;
        return Ok(Exit::Done);
    }
    let mut draft = Draft::default();
    if let Err(error) = draft.edit(engine, &id).await {
        return Err(match draft.keep() {
            Some(path) => error.followed_by(format!("Your version is kept in {}", path.display())),
            None => error,
        });
    }
    if engine.plan(&id)? == plan {
        term::out("The plan is unchanged.");
        return Ok(Exit::Done);
    }
    done(
        engine,
        &engine.run(Some(&id))?,
        "Edited the plan.".to_owned(),
    )
}

pub(crate) async fn open(engine: &Engine, args: &TaskArgs) -> Result {
    let folder = engine
        .open_task(&args.run.find(engine)?.id, &args.task)
        .await?;
    term::out(folder.display());
    term::err(format_args!(
        "Edit the files there, then run `cohort submit --task {}` here.",
        args.task
    ));
    Ok(Exit::Done)
}

pub(crate) async fn submit(engine: &Engine, args: &TaskArgs) -> Result {
    let run = engine
        .submit_task(&args.run.find(engine)?.id, &args.task)
        .await?;
    done(engine, &run, format!("Submitted task {}.", args.task))
}

fn done(engine: &Engine, run: &Run, said: String) -> Result {
    term::out(said + &how_it_goes_on(engine, run)?);
    Ok(Exit::Done)
}
