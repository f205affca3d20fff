//! Sorts the ways in which an agent fails by what Cohort should do about them.

use agent_client_protocol::{Error, is_incoming_transport_closed};
use cohort_worker::{BackendError, Exit};

use super::program::Program;
use crate::provider_error::{Cause, ProviderError};

/// A failure whose explanation may need the process's exit and stderr.
#[derive(Debug)]
pub(super) enum Fault {
    /// The connection closed.
    Gone,
    /// A request got no answer in time.
    Silent(String),
    Reported(ProviderError),
    Classified(BackendError),
}

/// How an agent's process ended.
pub(super) struct Termination {
    /// `None` if it had to be stopped.
    pub(super) exit: Option<Exit>,
    pub(super) stderr: String,
}

impl From<BackendError> for Fault {
    fn from(error: BackendError) -> Self {
        Self::Classified(error)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        if is_incoming_transport_closed(&error) {
            return Self::Gone;
        }
        let code = error.code.into();
        let json = serde_json::to_value(&error).unwrap_or_default();
        let message = error.message.trim_start_matches("Internal error: ");
        let data = &json["data"];
        let resets = data["resetsAt"]
            .as_str()
            .and_then(|it| it.parse::<jiff::Timestamp>().ok());
        // Some errors have their whole explanation in the data.
        let is_vague = !data.is_null() && data["errorKind"].is_null() && resets.is_none();
        Self::Reported(ProviderError {
            code,
            message: if is_vague {
                format!("{message} {data}")
            } else {
                message.into()
            },
            details: data["errorKind"].to_string(),
            retry_at: resets.and_then(|it| it.try_into().ok()),
        })
    }
}

impl Fault {
    /// Whether the agent turned a request down for a reason other than login, quota or an outage.
    pub(super) fn is_rejection(&self) -> bool {
        matches!(self, Self::Reported(error) if error.cause() == Cause::Other)
    }

    pub(super) fn explain(self, program: &Program, termination: &Termination) -> BackendError {
        let stderr = match termination.stderr.as_str() {
            "" => String::new(),
            stderr => format!(": {stderr}"),
        };
        match self {
            Self::Classified(error) => error,
            Self::Reported(error) => error.classify(&program.to_string(), program.login_hint()),
            Self::Silent(method) => {
                BackendError::Infrastructure(format!("{program} did not answer `{method}`{stderr}"))
            }
            Self::Gone => {
                let ending = termination
                    .exit
                    .map_or("closed its connection".into(), crate::process::ending);
                BackendError::Infrastructure(format!("{program} {ending}{stderr}"))
            }
        }
    }
}
