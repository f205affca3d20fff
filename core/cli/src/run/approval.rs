//! Asking the person at the terminal, if there is one, for the approval that a run waits for.

use cohort_engine::{
    Approver, Decision, Engine, EngineError, Gate, Page, RunId, RunState, TaskStatus,
};
use cohort_report::{Line, Tone, text::list};

use super::{edit::Draft, interrupt::Interrupt, progress::Progress};
use crate::{
    error::{CliError, Result},
    inspect::print_diff,
    person::Person,
    term::Stream,
    view,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Answer {
    Approve,
    Edit,
    Tell,
    Diff,
    Refuse,
    Later,
    /// It was settled somewhere else, such as in the browser.
    Overtaken,
}

/// The approvals of one run.
pub(super) struct Approvals<'a> {
    engine: &'a Engine,
    id: &'a RunId,
    stream: Stream,
    draft: Draft,
}

impl<'a> Approvals<'a> {
    pub(super) fn new(engine: &'a Engine, id: &'a RunId, stream: Stream) -> Self {
        Self {
            engine,
            id,
            stream,
            draft: Draft::default(),
        }
    }

    /// Shows what the run waits for, and asks if it can. True if the run has moved.
    pub(super) async fn ask(
        &mut self,
        interrupt: &mut Interrupt,
        progress: &mut Progress<'_>,
    ) -> Result<bool> {
        let (engine, id) = (self.engine, self.id);
        let Some(decision) = waiting(engine, id)? else {
            return self.pass_on_question(interrupt).await;
        };
        let subject = view::proposal(engine, id, &decision).await?;
        // A job moves between foreground and background, so look again each time.
        let Some(person) = Person::present(self.stream) else {
            self.stream.print(&subject);
            return Ok(false);
        };
        let screen = person.screen;
        let complain = |error: &dyn std::fmt::Display| screen.print(&[Line::new(Tone::Bad, error)]);
        screen.print(&subject);
        loop {
            let answer = tokio::select! {
                biased;
                () = interrupt.comes() => Answer::Later,
                answer = choose(&person, decision.gate) => answer,
                settled = settled(engine, id, &decision) => settled?,
            };
            match answer {
                Answer::Later => return Ok(false),
                Answer::Overtaken => {
                    screen.print(&[Line::plain("\nThat was settled somewhere else.")])
                }
                Answer::Refuse => drop(engine.cancel(id).await?),
                Answer::Diff => {
                    print_diff(engine, id, decision.task_id.as_ref(), screen).await?;
                    continue;
                }
                Answer::Tell => {
                    let told = tokio::select! {
                        () = interrupt.comes() => return Ok(false),
                        told = tell(engine, id, &person, &decision) => told,
                    };
                    if !told.inspect_err(|error| complain(error)).unwrap_or(false) {
                        continue;
                    }
                }
                Answer::Edit => {
                    if let Err(error) = self.draft.edit(engine, id).await {
                        complain(&format_args!(
                            "{error}\nThe plan above still stands. Edit again to mend your version."
                        ));
                        continue;
                    }
                }
                Answer::Approve => {
                    let (engine, id) = (engine.clone(), id.clone());
                    let approval =
                        async move { engine.approve(&id, &decision, Approver::Terminal).await };
                    match progress.during(approval).await? {
                        // The run's state says why a landing failed.
                        Ok(())
                        | Err(
                            EngineError::Landing(_)
                            | EngineError::LandingNeedsRepair(_)
                            | EngineError::ApprovalNeeded(_)
                            | EngineError::Halted,
                        ) => {}
                        Err(error @ EngineError::NotNow(_)) => complain(&CliError::from(error)),
                        Err(error) => return Err(error.into()),
                    }
                }
            }
            return Ok(true);
        }
    }

    /// Puts an agent's question to the person, if the run is held for one. True if they answer.
    async fn pass_on_question(&self, interrupt: &mut Interrupt) -> Result<bool> {
        let (engine, id) = (self.engine, self.id);
        let (run, task) = (
            engine.run(Some(id))?,
            engine.status(Some(id), Page::first(0))?.asking,
        );
        let question = match &task {
            Some(task) => engine
                .task(id, task)?
                .reason()
                .map(|it| format!("Task {task} asks: {it}")),
            None => run.question.map(|it| format!("The planner says: {it}")),
        };
        let question = question.filter(|_| run.state == RunState::Held);
        let Some((question, person)) = question.zip(Person::present(self.stream)) else {
            return Ok(false);
        };
        person
            .screen
            .print(&[Line::plain(""), Line::new(Tone::Warning, question)]);
        let answer = tokio::select! {
            () = interrupt.comes() => None,
            answer = person.say("Your answer (or nothing, for later)") => answer,
        };
        match answer {
            Some(text) => Ok(engine.tell(id, task.as_ref(), &text).await.map(|_| true)?),
            None => Ok(false),
        }
    }
}

/// Asks what to change, and tells the agent that `decision` is about. False if nothing is said.
async fn tell(engine: &Engine, id: &RunId, person: &Person, decision: &Decision) -> Result<bool> {
    let mut task = decision.task_id.clone();
    if decision.gate == Gate::Landing {
        let tasks = engine.tasks(id, Some(TaskStatus::Done), Page::first(20))?;
        task = match tasks.as_slice() {
            [only] => Some(only.card.id.clone()),
            _ => {
                let ids = list(tasks.iter().map(|task| &task.card.id));
                let named = person
                    .say(&format!("Which task ({ids}; or nothing, for the planner)"))
                    .await;
                named
                    .map(|id| id.parse())
                    .transpose()
                    .map_err(CliError::rejected)?
            }
        };
    }
    let Some(text) = person.say("What should change").await else {
        return Ok(false);
    };
    Ok(engine.tell(id, task.as_ref(), &text).await.map(|_| true)?)
}

/// What the run has stopped for. A failed run may be landed in part, but nobody is asked to.
fn waiting(engine: &Engine, id: &RunId) -> Result<Option<Decision>> {
    let gate = match engine.run(Some(id))?.state {
        RunState::AwaitingPlanApproval => Gate::Plan,
        RunState::Held => Gate::Task,
        RunState::AwaitingLandingApproval => Gate::Landing,
        _ => return Ok(None),
    };
    match engine.decision(id, Some(gate), None) {
        Err(EngineError::NotNow(_)) => Ok(None),
        decision => Ok(Some(decision?)),
    }
}

async fn choose(person: &Person, gate: Gate) -> Answer {
    use Answer::{Approve, Diff, Edit, Later, Refuse, Tell};
    let (question, choices): (_, &[_]) = match gate {
        Gate::Plan => (
            "Run this plan?",
            &[
                ("yes", Approve),
                ("edit", Edit),
                ("tell", Tell),
                ("no", Refuse),
                ("later", Later),
            ],
        ),
        Gate::Task => (
            "Approve this task?",
            &[
                ("yes", Approve),
                ("diff", Diff),
                ("tell", Tell),
                ("no", Later),
            ],
        ),
        Gate::Landing => (
            "Land it?",
            &[
                ("yes", Approve),
                ("diff", Diff),
                ("tell", Tell),
                ("no", Later),
            ],
        ),
    };
    person.choose(question, choices).await.unwrap_or(Later)
}

async fn settled(engine: &Engine, id: &RunId, decision: &Decision) -> Result<Answer> {
    let mut changes = engine.changes()?;
    while waiting(engine, id)?.as_ref() == Some(decision) {
        changes.next().await;
    }
    Ok(Answer::Overtaken)
}
