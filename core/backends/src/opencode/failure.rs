//! Sorts the ways in which a turn can end.

use std::{
    io,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use cohort_worker::{BackendError, Reply};
use serde_json::Value;

use crate::{
    json::{items, text},
    provider_error::{Cause, ProviderError},
};

pub(super) const AGENT: &str = "OpenCode";
const LOG_IN: &str = "Check the provider's key, or run `opencode auth login`.";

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
    let said = data["message"].as_str().unwrap_or(name);
    let status = data["statusCode"]
        .as_i64()
        .and_then(|it| it.try_into().ok());
    let error = ProviderError {
        code: status.unwrap_or_default(),
        message: status.map_or(said.into(), |it| {
            format!("the provider answered {it}: {said}")
        }),
        details: format!("{name} {}", text(&data["responseBody"])),
        retry_at: None,
    };
    match (name, status, error.classify(AGENT, LOG_IN)) {
        ("ContextOverflowError", ..) => BackendError::Agent(error.message),
        ("APIError", None, BackendError::Agent(cause)) => BackendError::Outage(cause),
        ("UnknownError" | "MessageAbortedError", None, BackendError::Agent(cause)) => {
            BackendError::Infrastructure(cause)
        }
        (.., classified) => classified,
    }
}

/// Why not to wait for a retry that OpenCode has announced. It would wait for days in silence.
pub(super) fn hopeless_retry(status: &Value) -> Option<BackendError> {
    let due = UNIX_EPOCH + Duration::from_millis(status["next"].as_f64().unwrap_or(0.0) as u64);
    let mut error = ProviderError::new(429, text(&status["message"]));
    error.retry_at = (due > SystemTime::now() + LONGEST_WAIT).then_some(due);
    // OpenCode's own provider offers the user an action, such as to subscribe.
    if status["action"].is_object() {
        error.code = 402;
    }
    let is_passing = matches!(error.cause(), Cause::RateLimit | Cause::Outage);
    (error.retry_at.is_some() || !is_passing).then(|| error.classify(AGENT, LOG_IN))
}

pub(super) fn disk(error: io::Error) -> BackendError {
    BackendError::Infrastructure(format!("cannot set up or tidy OpenCode's files: {error}"))
}
