//! Opening a gate.

use cohort_engine::{Approver, Decision, Gate, Mode, Run, RunId};
use cohort_worker::TaskId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Call, Effect, Tool, briefing::Briefing, runs::next_step};
use crate::{
    arguments::given,
    error::{Result, ToolError},
};

/// Approve a plan, a held task or a landing, once the user has agreed. Where the host can, the user
/// is asked directly. A landing is complete when this returns.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Approve {
    /// Default: the latest run.
    #[schemars(with = "Option<String>")]
    run_id: Option<RunId>,
    /// Default: the gate that is closed.
    gate: Option<Gate>,
    /// The held task.
    #[schemars(with = "Option<String>")]
    task_id: Option<TaskId>,
    /// The `decision.subject` that the user saw. The call is refused if it has changed.
    subject: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Approved {
    #[schemars(with = "String")]
    run_id: RunId,
    approved: bool,
    #[serde(flatten)]
    decision: Decision,
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<Approver>,
    state: &'static str,
    landed: bool,
    /// Where the user's branch stands after a landing.
    #[serde(skip_serializing_if = "Option::is_none")]
    commit: Option<String>,
    next: &'static str,
}

impl Tool for Approve {
    const NAME: &'static str = "approve";
    const EFFECT: Effect = Effect::Runs;
    type Reply = Approved;

    async fn run(self, call: &Call) -> Result<Approved> {
        let engine = call.engine();
        let run = engine.run(self.run_id.as_ref())?;
        let decision = engine.decision(&run.id, self.gate, self.task_id.as_ref())?;
        require_seen(call, &run, &decision, given(self.subject))?;
        let by = if call.can_ask() {
            let question = Briefing::of(engine, &run, &decision, 0).await?.to_string();
            call.ask(json!([run.id, decision]).to_string(), question)
                .await?
        } else {
            Some(Approver::Host)
        };
        if let Some(by) = by {
            engine.approve(&run.id, &decision, by).await?;
            call.server.shown().remove(&run.id);
        }
        let run = engine.run(Some(&run.id))?;
        if by.is_some() && run.mode == Mode::Automatic {
            call.server.supervision.start(engine, &run).await?;
        }
        Ok(Approved {
            approved: by.is_some(),
            decision,
            by,
            state: run.state.name(),
            landed: run.has_landed(),
            next: match by {
                Some(_) => next_step(&run),
                None => {
                    "The user did not approve, and the run still waits. Ask what they want \
                     changed. They can also run `cohort approve`."
                }
            },
            commit: run
                .landed
                .as_ref()
                .filter(|_| run.has_landed())
                .map(|landed| landed.commit.to_string()),
            run_id: run.id,
        })
    }
}

/// Refuses if the caller names another subject, or was last shown another at this gate.
fn require_seen(call: &Call, run: &Run, now: &Decision, named: Option<String>) -> Result<()> {
    let shown = call.server.shown().get(&run.id).cloned();
    let shown = shown.filter(|shown| (shown.gate, &shown.task_id) == (now.gate, &now.task_id));
    match named.or(shown.map(|shown| shown.subject)) {
        Some(seen) if !now.is_about(&seen) => Err(ToolError::new(format!(
            "{} has changed since it was shown: it is now {}, not {seen}. Call run_wait to see it \
             again",
            now.gate, now.subject
        ))),
        _ => Ok(()),
    }
}
