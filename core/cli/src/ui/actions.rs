//! What the page's buttons and forms do.

use std::{
    fmt::Display,
    sync::{Arc, MutexGuard, PoisonError},
};

use axum::{
    Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use cohort_engine::{Approver, Decision, EngineError, Gate, Mode, Run, RunId, RunOptions};
use cohort_report::{Audience, text::printable};
use cohort_worker::TaskId;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use super::{
    App,
    comments::{self, Comment},
    plan,
};
use crate::{error::CliError, term};

/// A button carries one of these, so that it acts on what was shown beside it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Order {
    run: RunId,
    #[serde(flatten)]
    action: Action,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub(super) enum Action {
    Approve {
        gate: Gate,
        subject: String,
        task: Option<TaskId>,
    },
    Pause,
    Resume,
    Cancel,
    /// With no task, all that failed.
    Retry {
        task: Option<TaskId>,
    },
    /// With no task, to the planner.
    Tell {
        task: Option<TaskId>,
        text: String,
    },
    /// On a task's diff, or else on the run's.
    Comment {
        task: Option<TaskId>,
        comments: Vec<Comment>,
    },
    /// The fields are as typed.
    Add {
        task: String,
        after: String,
        prompt: String,
    },
    Drop {
        task: TaskId,
    },
    /// `shown` is the digest of the plan that was edited.
    Edit {
        shown: String,
        yaml: String,
    },
    Open {
        task: TaskId,
    },
    Submit {
        task: TaskId,
    },
    Undo,
}

/// What came of an order that was carried out.
#[derive(Serialize)]
struct Done {
    /// The run to show. Only an undo makes it another.
    run: RunId,
    said: String,
}

/// Why an order was not carried out, in the page's words.
pub(super) struct Refusal(String);

impl Refusal {
    /// A mistake in what was typed.
    pub(super) fn input(mistake: impl Display) -> Self {
        Self(mistake.to_string())
    }
}

impl From<EngineError> for Refusal {
    fn from(error: EngineError) -> Self {
        Self(Audience::Page.explain(&error, error.hint()))
    }
}

impl From<Decision> for Action {
    fn from(decision: Decision) -> Self {
        Self::Approve {
            gate: decision.gate,
            subject: decision.subject,
            task: decision.task_id,
        }
    }
}

/// An order as the script sends it.
pub(super) fn order(run: &RunId, action: Action) -> String {
    let run = run.clone();
    serde_json::to_string(&Order { run, action }).expect("an order is plain data")
}

pub(super) fn button(run: &RunId, action: Action, label: &str) -> Markup {
    let approves = matches!(action, Action::Approve { .. });
    let is_primary = approves || matches!(action, Action::Resume);
    let order = order(run, action);
    // Keyed by the order, so that a button for a new subject does not inherit the old one's focus.
    html! {
        button.primary[is_primary] data-key=(order) data-order=(order) data-approves[approves] {
            (label)
        }
    }
}

/// A button that asks `question` first.
pub(super) fn wary_button(run: &RunId, action: Action, label: &str, question: &str) -> Markup {
    let order = order(run, action);
    html! { button data-key=(order) data-order=(order) data-confirm=(question) { (label) } }
}

/// The reader of a note.
pub(super) fn whom(task: Option<&TaskId>) -> String {
    task.map_or("the planner".to_owned(), |task| format!("task {task}"))
}

pub(super) async fn act(State(app): State<Arc<App>>, Json(order): Json<Order>) -> Response {
    let only_stops = matches!(order.action, Action::Pause | Action::Cancel);
    if let Some(mistake) = app.mistake.as_ref().filter(|_| !only_stops) {
        return (StatusCode::CONFLICT, printable(mistake)).into_response();
    }
    // In a task of its own, so that closing the tab does not cut a landing short.
    match tokio::spawn(async move { app.carry_out(order).await }).await {
        Ok(Ok(done)) => Json(done).into_response(),
        Ok(Err(Refusal(why))) => (StatusCode::CONFLICT, printable(&why)).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

impl App {
    async fn carry_out(&self, Order { run: id, action }: Order) -> Result<Done, Refusal> {
        let (engine, id) = (&self.engine, &id);
        let (is_resume, options) = (matches!(action, Action::Resume), RunOptions::default());
        let (run, said) = match action {
            Action::Approve {
                gate,
                subject,
                task,
            } => {
                let shown = Decision {
                    gate,
                    subject,
                    task_id: task,
                };
                (self.approve(id, &shown).await?, String::new())
            }
            Action::Pause => (engine.pause(id)?, String::new()),
            Action::Resume => (engine.resume(id, options).await?, String::new()),
            Action::Cancel => (engine.cancel(id).await?, String::new()),
            Action::Retry { task } => (engine.retry(id, task.as_slice()).await?, String::new()),
            Action::Undo => (engine.undo(Some(id), options).await?, String::new()),
            Action::Tell { task, text } => {
                let run = engine.tell(id, task.as_ref(), &text).await?;
                (run, format!("Told {}.", whom(task.as_ref())))
            }
            Action::Comment { task, comments } => {
                comments::send(engine, id, task.as_ref(), &comments).await?
            }
            Action::Add {
                task,
                after,
                prompt,
            } => {
                let card = plan::card(&task, &after, prompt)?;
                let said = format!("Added task {}.", card.id);
                (engine.add_task(id, card).await?, said)
            }
            Action::Drop { task } => (engine.drop_task(id, &task).await?.0, String::new()),
            Action::Edit { shown, yaml } => (
                plan::save(engine, id, &shown, &yaml).await?,
                "Saved the plan.".to_owned(),
            ),
            Action::Submit { task } => (
                engine.submit_task(id, &task).await?,
                format!("Submitted task {task}."),
            ),
            // It gives the run nothing to do.
            Action::Open { task } => {
                let said = engine.open_task(id, &task).await?.display().to_string();
                return Ok(Done {
                    run: id.clone(),
                    said,
                });
            }
        };
        if run.state.is_active() && (run.mode == Mode::Automatic || is_resume) {
            self.supervise(run.id.clone());
        }
        Ok(Done { run: run.id, said })
    }

    async fn approve(&self, id: &RunId, shown: &Decision) -> Result<Run, Refusal> {
        if shown.gate == Gate::Landing {
            // Any such commit changes the subject, so that it is shown before it lands.
            self.engine.take_in_commits(id).await?;
        }
        match self.engine.approve(id, shown, Approver::Browser).await {
            // A landing was cancelled, which the page shows.
            Ok(()) | Err(EngineError::Halted) => Ok(self.engine.run(Some(id))?),
            // Without the hint to resume, since that is done here.
            Err(EngineError::LandingNeedsRepair(cause)) => {
                self.supervise(id.clone());
                Err(Refusal(cause))
            }
            Err(error) => Err(error.into()),
        }
    }

    fn supervise(&self, id: RunId) {
        let (engine, mut supervisors) = (self.engine.clone(), self.supervisors());
        while supervisors.try_join_next().is_some() {}
        supervisors.spawn(async move {
            if let Err(error) = engine.supervise(&id).await {
                term::err(format_args!("error: {id}: {}", CliError::from(error)));
            }
        });
    }

    /// Lets go of the runs that this process carries on. They can be resumed at no cost.
    pub(super) async fn stop_supervising(&self) {
        let mut supervisors = std::mem::take(&mut *self.supervisors());
        while supervisors.try_join_next().is_some() {}
        if !supervisors.is_empty() {
            term::err(
                "A run was under way. Unless another process has it, go on with `cohort resume`.",
            );
        }
        supervisors.shutdown().await;
    }

    fn supervisors(&self) -> MutexGuard<'_, JoinSet<()>> {
        self.supervisors
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
