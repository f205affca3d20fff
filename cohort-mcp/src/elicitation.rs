//! Asking the person behind the host, in both generations of the protocol.

use cohort_engine::Approver;
use rmcp::model::{
    ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationSchema,
    InputRequest, InputRequiredResult, ProtocolVersion,
};
use serde::Deserialize;

use crate::{
    error::{Result, ToolError},
    tools::Call,
};

const FIELD: &str = "approve";

impl Call {
    /// Whether the host can put a question to a person.
    pub(crate) fn can_ask(&self) -> bool {
        let capabilities = self.context.client_capabilities();
        capabilities
            .and_then(|all| all.elicitation)
            .is_some_and(|asks| asks.supports_form())
    }

    /// The approver if the person says yes to `question`. An answer counts only for its `topic`.
    pub(crate) async fn ask(&self, topic: String, question: String) -> Result<Option<Approver>> {
        // A form with no field is one that some hosts accept unseen.
        let form = ElicitationSchema::builder()
            .optional_bool_with(FIELD, |field| field.title("Approve").with_default(true));
        let request = ElicitRequestParams::FormElicitationParams {
            meta: None,
            message: question,
            requested_schema: form.build_unchecked(),
        };
        let version = self.context.protocol_version();
        let answer = if version
            .is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
        {
            self.answer_on_retry(topic, request)?
        } else {
            tokio::select! {
                biased;
                () = self.context.ct.cancelled() => return Ok(None),
                answer = self.context.peer.create_elicitation(request) => {
                    answer.map_err(unanswered)?
                }
            }
        };
        let is_ticked = answer
            .content
            .as_ref()
            .and_then(|form| form.get(FIELD))
            .is_none_or(|tick| *tick == true);
        Ok(match answer.action {
            ElicitationAction::Accept if is_ticked => Some(Approver::Elicitation),
            ElicitationAction::Cancel if self.has_nobody_to_ask() => Some(Approver::Host),
            _ => None,
        })
    }

    /// `claude -p` declares elicitation, and dismisses each question that no hook answers.
    fn has_nobody_to_ask(&self) -> bool {
        let host = self.context.client_info();
        self.server.is_in_print_mode && host.is_some_and(|host| host.name == "claude-code")
    }

    /// Since 2026-07-28 a server sends no requests: it ends the call, and the host repeats it.
    fn answer_on_retry(&self, topic: String, request: ElicitRequestParams) -> Result<ElicitResult> {
        match self.answers.get(FIELD) {
            Some(answer) if self.request_state.as_ref() == Some(&topic) => {
                ElicitResult::deserialize(answer).map_err(unanswered)
            }
            _ => {
                let questions = [(
                    FIELD.to_owned(),
                    InputRequest::Elicitation(ElicitRequest::new(request)),
                )];
                Err(ToolError::InputRequired(
                    InputRequiredResult::new(Some(questions.into()), Some(topic)).into(),
                ))
            }
        }
    }
}

fn unanswered(cause: impl std::fmt::Display) -> ToolError {
    ToolError::new(format!(
        "nothing was approved, because the host could not ask the user: {cause}. Call approve \
         again, or have the user run `cohort approve`"
    ))
}
