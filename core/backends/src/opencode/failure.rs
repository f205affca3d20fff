//! Sorts the ways in which a turn can end.

use std::{
    io,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use cohort_worker::{BackendError, Reply};
use serde_json::Value;

use super::client::{items, text};

/// OpenCode's own backoff stays well below this, so a longer wait is the provider's demand.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// The outcome that a turn's last message shows. OpenCode answers 200 whatever it is.
pub(super) fn outcome(message: &Value) -> Result<Reply, BackendError> {
    let info = &message["info"];
    if info["error"].is_object() {
        return Err(classify(&info["error"]));
    }
    let agent = |problem: &str| Err(BackendError::Agent(problem.into()));
    let completed = info["role"] == "assistant" && info["time"]["completed"].is_number();
    match text(&info["finish"]) {
        "stop" if completed => Ok(reply(message)),
        "length" => agent("the model's reply was cut off at its length limit"),
        "tool-calls" => agent("the agent stopped at a tool call that was refused"),
        _ => Err(BackendError::Infrastructure(
            "OpenCode ended the turn without a final message".into(),
        )),
    }
}

/// The reply in an aborted turn's last message, if the model had already given its final answer.
pub(super) fn finished_despite_abort(message: &Value) -> Option<Reply> {
    let (info, parts) = (&message["info"], items(&message["parts"]));
    let is_final = info["finish"] == "stop"
        && info["summary"] != true
        && ["", "MessageAbortedError"].contains(&text(&info["error"]["name"]))
        && parts.iter().all(|part| part["type"] != "tool");
    is_final.then(|| reply(message))
}

fn reply(message: &Value) -> Reply {
    let parts = items(&message["parts"]).iter();
    let said = parts.filter(|part| part["type"] == "text" && part["synthetic"] != true);
    let said: Vec<_> = said.map(|part| text(&part["text"])).collect();
    let text = said.join("\n").trim().to_owned();
    Reply { text }
}

pub(super) fn classify(error: &Value) -> BackendError {
    let (name, data) = (text(&error["name"]), &error["data"]);
    let status = data["statusCode"].as_u64();
    let said = cohort_worker::text::head_words(data["message"].as_str().unwrap_or(name), 1000);
    let message = match status {
        Some(status) => format!("the provider answered {status}: {said}"),
        None => said,
    };
    let unusable = |cause, fix: &str| BackendError::Unusable {
        cause,
        fix: fix.into(),
    };
    match (name, status) {
        ("ProviderAuthError", _) | (_, Some(401)) => unusable(message, LOG_IN),
        (_, Some(402)) => BackendError::Quota(message),
        ("APIError", _) if is_quota(&format!("{message} {}", text(&data["responseBody"]))) => {
            BackendError::Quota(message)
        }
        (_, Some(403)) => unusable(message, LOG_IN),
        (_, Some(404)) => unusable(
            message,
            "Check the model's name and the provider's address.",
        ),
        (_, Some(408 | 409 | 429 | 500..))
        | ("APIError" | "UnknownError" | "MessageAbortedError", None) => {
            BackendError::Infrastructure(message)
        }
        _ => BackendError::Agent(message),
    }
}

const LOG_IN: &str = "Check the provider's key, or run `opencode auth login`.";

/// Why not to wait for a retry that OpenCode has announced. It would wait for days in silence.
pub(super) fn hopeless_retry(status: &Value) -> Option<BackendError> {
    let message = text(&status["message"]);
    let due = UNIX_EPOCH + Duration::from_millis(status["next"].as_f64().unwrap_or(0.0) as u64);
    let wait = due.duration_since(SystemTime::now()).unwrap_or_default();
    if wait > LONGEST_WAIT {
        let minutes = wait.as_secs().div_ceil(60);
        let message = format!("{message} (it asks to wait {minutes} minutes)");
        return Some(BackendError::Quota(message));
    }
    (status["action"].is_object() || is_quota(message)).then(|| BackendError::Quota(message.into()))
}

fn is_quota(message: &str) -> bool {
    let message = message.to_lowercase();
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    // Some providers call their limit for one minute a quota too.
    has(&[
        "quota",
        "usage limit",
        "usagelimit",
        "credit balance",
        "insufficient credit",
        "insufficient balance",
    ]) && !has(&["per minute", "perminute", "retry in"])
}

pub(super) fn disk(error: io::Error) -> BackendError {
    BackendError::Infrastructure(format!("cannot set up or tidy OpenCode's files: {error}"))
}
