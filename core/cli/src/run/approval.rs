//! Asking the person at the terminal, if there is one, for the approval that a run waits for.

use cohort_engine::{Approver, Decision, Engine, EngineError, Gate, RunId, RunState};
use cohort_report::{Line, Tone};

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
            return Ok(false);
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
                        Ok(()) | Err(EngineError::Landing(_) | EngineError::Halted) => {}
                        Err(error @ EngineError::NotNow(_)) => complain(&CliError::from(error)),
                        Err(error) => return Err(error.into()),
                    }
                }
            }
            return Ok(true);
        }
    }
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
    use Answer::{Approve, Diff, Edit, Later, Refuse};
    let (question, choices): (_, &[_]) = match gate {
        Gate::Plan => (
            "Run this plan?",
            &[
                ("yes", Approve),
                ("edit", Edit),
                ("no", Refuse),
                ("later", Later),
            ],
        ),
        Gate::Task => (
            "Approve this task?",
            &[("yes", Approve), ("diff", Diff), ("no", Later)],
        ),
        Gate::Landing => (
            "Land it?",
            &[("yes", Approve), ("diff", Diff), ("no", Later)],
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
