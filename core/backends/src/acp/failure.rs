//! Sorts the ways in which an agent fails by what Cohort should do about them.

use agent_client_protocol::{Error, is_incoming_transport_closed};
use cohort_worker::{BackendError, Exit};

use super::program::Program;

pub(super) const AUTH_REQUIRED: i32 = -32000;
const MAX_MESSAGE_BYTES: usize = 2000;

/// A failure whose explanation may need the process's exit and stderr.
#[derive(Debug)]
pub(super) enum Fault {
    /// The connection closed.
    Gone,
    /// A request got no answer in time.
    Silent(String),
    /// The agent reported an error. The code is JSON-RPC's, an HTTP status, or 0 for none.
    Reported {
        code: i32,
        text: String,
    },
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
        let text = match &json["data"] {
            serde_json::Value::Null => message.to_owned(),
            data => format!("{message} {data}"),
        };
        Self::Reported { code, text }
    }
}

impl Fault {
    /// Whether the agent turned a request down for a reason other than login, quota or an outage.
    pub(super) fn is_rejection(&self) -> bool {
        matches!(self, Self::Reported { code, text } if Cause::of(*code, text) == Cause::Other)
    }

    pub(super) fn explain(self, program: &Program, termination: &Termination) -> BackendError {
        let stderr = match termination.stderr.as_str() {
            "" => String::new(),
            stderr => format!(": {stderr}"),
        };
        match self {
            Self::Classified(error) => error,
            Self::Reported { code, text } => sort(program, code, &text),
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

fn sort(program: &Program, code: i32, text: &str) -> BackendError {
    let cause = Cause::of(code, text);
    let text = cohort_worker::text::head_words(text, MAX_MESSAGE_BYTES);
    let unusable = |what: &str, fix: &str| BackendError::Unusable {
        cause: format!("{program} {what}: {}", text.trim_end_matches('.')),
        fix: fix.into(),
    };
    match cause {
        Cause::Lost => BackendError::UnknownSession,
        Cause::Login => unusable("is not logged in", program.login_hint()),
        Cause::Model => unusable(
            "cannot use the model",
            "Name a model that this agent offers.",
        ),
        Cause::Quota => BackendError::Quota(text),
        Cause::Outage => BackendError::Infrastructure(format!("{program} failed: {text}")),
        Cause::Other => BackendError::Agent(format!("{program} failed: {text}")),
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Cause {
    Lost,
    Login,
    Model,
    Quota,
    Outage,
    Other,
}

/// ACP has a code for login alone, so the rest goes by wording. The first match decides.
#[rustfmt::skip]
const WORDING: &[(Cause, &[&str])] = &[
    // Codex resumes a session that it has lost, and says so at the prompt.
    (Cause::Lost, &["thread not found"]),
    (Cause::Quota, &[
        "quota", "usage limit", "usagelimit", "spend limit", "hit your", "credit balance",
        "billing_error", "resource_exhausted", "exhausted your",
    ]),
    (Cause::Login, &[
        "authentication", "unauthorized", "invalid api key", "api key not valid", "not logged in",
        "missing environment variable",
    ]),
    (Cause::Model, &["model_not_found", "model not found", "status 404", "entity was not found"]),
    (Cause::Outage, &[
        "rate_limit", "rate limit", "too many requests", "server_error", "overloaded", "high demand",
        "at capacity", "status 5", "status: 5", "stream disconnected", "connection", "timed out",
        "fetch failed", "econn", "error sending request", "exited", "terminated", "was killed",
    ]),
];

impl Cause {
    fn of(code: i32, text: &str) -> Self {
        let text = text.to_lowercase();
        let worded = WORDING
            .iter()
            .find(|(_, phrases)| phrases.iter().any(|it| text.contains(it)));
        match (code, worded) {
            (_, Some((cause, _))) if *cause == Self::Quota => Self::Quota,
            (AUTH_REQUIRED | 401 | 403, _) => Self::Login,
            (_, Some((cause, _))) => *cause,
            (402, None) => Self::Quota,
            (404, None) => Self::Model,
            (408 | 429 | 500..=599, None) => Self::Outage,
            _ => Self::Other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Cause::{self, *};

    #[test]
    fn the_agents_own_messages_are_sorted() {
        for (code, text, cause) in [
            (
                -32000,
                "Gemini API key is missing or not configured.",
                Login,
            ),
            (
                -32603,
                r#"Credit balance is too low {"errorKind":"billing_error"}"#,
                Quota,
            ),
            (
                -32603,
                "Request rejected (429) · You exceeded your current quota",
                Quota,
            ),
            (
                -32603,
                r#"API Error: 500 oops {"errorKind":"server_error"}"#,
                Outage,
            ),
            (
                -32603,
                r#"API Error: 400 bad thing {"errorKind":"unknown"}"#,
                Other,
            ),
            (
                -32603,
                r#"There's an issue {"errorKind":"model_not_found"}"#,
                Model,
            ),
            (
                0,
                "exceeded retry limit, last status: 429 Too Many Requests",
                Outage,
            ),
            (0, "stream disconnected before completion", Outage),
            (0, "unexpected status 404 Not Found", Model),
            (500, "model not found", Model),
            (503, "try later", Outage),
            (401, "invalid x-api-key", Login),
        ] {
            assert_eq!(Cause::of(code, text), cause, "{text}");
        }
    }
}
