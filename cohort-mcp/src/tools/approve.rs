//! Giving an approval.

use cohort_engine::{Approver, Decision, Gate, Mode, RunId};
use cohort_report::approval;
use cohort_worker::TaskId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Call, Effect, Tool};
use crate::{arguments::given, error::Result};

const DECLINED: &str = "The user did not approve, and the run still waits. Ask what they want \
    changed. They can also run `cohort approve`.";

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
    next: String,
}

impl Tool for Approve {
    const NAME: &'static str = "approve";
    const EFFECT: Effect = Effect::Runs;
    type Reply = Approved;

    async fn run(self, call: &Call) -> Result<Approved> {
        let engine = call.engine();
        let id = engine.run(self.run_id.as_ref())?.id;
        engine.take_in_commits(&id).await?;
        let run = engine.run(Some(&id))?;
        let (task, subject) = (self.task_id.as_ref(), given(self.subject));
        let decision = engine.decision_as_shown(&run.id, self.gate, task, subject.as_deref())?;
        let by = if call.can_ask() {
            let question = approval::question(&run, &engine.proposal(&run, &decision).await?);
            call.ask(json!([run.id, decision]).to_string(), question)
                .await?
        } else {
            Some(Approver::Host)
        };
        if let Some(by) = by {
            engine.approve(&run.id, &decision, by).await?;
        }
        let run = engine.run(Some(&run.id))?;
        let next = match by {
            Some(_) => call.next(&run)?,
            None => DECLINED.to_owned(),
        };
        if by.is_some() && run.mode == Mode::Automatic {
            call.supervise(&run).await?;
        }
        Ok(Approved {
            approved: by.is_some(),
            decision,
            by,
            state: run.state.name(),
            landed: run.has_landed(),
            next,
            commit: run
                .landed
                .as_ref()
                .filter(|_| run.has_landed())
                .map(|landed| landed.commit.to_string()),
            run_id: run.id,
        })
    }
}
