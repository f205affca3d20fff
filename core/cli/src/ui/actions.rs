//! What the page's buttons do.

use std::sync::{Arc, MutexGuard, PoisonError};

use axum::{Json, extract::State, http::StatusCode};
use cohort_engine::{Approver, Decision, EngineError, Gate, Mode, Result, RunId, RunOptions};
use cohort_report::{Audience, text::printable};
use cohort_worker::TaskId;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use super::App;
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

pub(super) fn button(run: &RunId, action: Action, label: &str) -> Markup {
    let approves = matches!(action, Action::Approve { .. });
    let is_primary = approves || matches!(action, Action::Resume);
    let question = matches!(action, Action::Cancel)
        .then_some("Cancel this run for good? Its work is kept under refs/cohort/.");
    let order = Order {
        run: run.clone(),
        action,
    };
    let order = serde_json::to_string(&order).expect("an order is plain data");
    // Keyed by the order, so that a button for a new subject does not inherit the old one's focus.
    html! {
        button.primary[is_primary] data-key=(order) data-order=(order) data-confirm=[question]
            data-approves[approves] {
            (label)
        }
    }
}

pub(super) async fn act(
    State(app): State<Arc<App>>,
    Json(order): Json<Order>,
) -> (StatusCode, String) {
    let only_stops = matches!(order.action, Action::Pause | Action::Cancel);
    if let Some(mistake) = app.mistake.as_ref().filter(|_| !only_stops) {
        return (StatusCode::CONFLICT, printable(mistake));
    }
    // In a task of its own, so that closing the tab does not cut a landing short.
    match tokio::spawn(async move { app.carry_out(order).await }).await {
        // A landing was cancelled, which the page shows.
        Ok(Ok(()) | Err(EngineError::Halted)) => (StatusCode::OK, String::new()),
        Ok(Err(error)) => (
            StatusCode::CONFLICT,
            printable(&Audience::Page.explain(&error, error.hint())),
        ),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
    }
}

impl App {
    async fn carry_out(&self, Order { run: id, action }: Order) -> Result<()> {
        let (engine, is_resume) = (&self.engine, matches!(action, Action::Resume));
        let run = match action {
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
                engine.approve(&id, &shown, Approver::Browser).await?;
                engine.run(Some(&id))?
            }
            Action::Pause => engine.pause(&id)?,
            Action::Resume => engine.resume(&id, RunOptions::default()).await?,
            Action::Cancel => engine.cancel(&id).await?,
            Action::Retry { task } => engine.retry(&id, task.as_slice()).await?,
        };
        if run.state.is_active() && (run.mode == Mode::Automatic || is_resume) {
            self.supervise(id);
        }
        Ok(())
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
