//! The one table that tells an account's trouble from an agent's bad work.

use std::{
    sync::LazyLock,
    time::{Duration, SystemTime},
};

use cohort_worker::{BackendError, text::head_words};
use jiff::{SignedDuration, Timestamp, ZonedDateTime, civil::Time};
use regex::Regex;

/// ACP's own error codes.
pub(crate) const AUTH_REQUIRED: i32 = -32000;
const QUOTA_EXCEEDED: i32 = -32003;

const MAX_MESSAGE_BYTES: usize = 2000;
/// For a rate limit that names no time.
const DEFAULT_WAIT: Duration = Duration::from_secs(10);

/// An error as an agent passes it on.
#[derive(Debug, Default)]
pub(crate) struct ProviderError {
    /// An ACP error code or an HTTP status, or 0 for none.
    pub(crate) code: i32,
    pub(crate) message: String,
    /// The provider's whole answer or the error's data, which is searched but not shown.
    pub(crate) details: String,
    pub(crate) retry_at: Option<SystemTime>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    Quota,
    RateLimit,
    Login,
    Account,
    Model,
    Outage,
    Crash,
    LostSession,
    /// The request itself was at fault.
    Other,
}

enum Sign {
    Code(&'static [i32]),
    /// Any of these in lower case: a provider's name for the error, or its wording.
    Text(&'static [&'static str]),
}

/// The first match decides. Codes that have one meaning come first, then wording, and last the
/// codes that agents and providers use for several causes.
#[rustfmt::skip]
const TABLE: &[(Sign, Cause)] = &[
    (Sign::Code(&[QUOTA_EXCEEDED, 402]), Cause::Quota),
    (Sign::Code(&[AUTH_REQUIRED, 401]), Cause::Login),
    (Sign::Code(&[404]), Cause::Model),
    (Sign::Code(&[408, 409, 502, 503, 504, 529]), Cause::Outage),
    (Sign::Text(&["billing_error", "insufficient_quota", "usage_limit_reached", "usagelimit"]), Cause::Quota),
    (Sign::Text(&["oauth_org_not_allowed", "account_on_hold", "verification_required"]), Cause::Account),
    (Sign::Text(&["authentication_failed", "cloud_credential_error", "providerautherror"]), Cause::Login),
    (Sign::Text(&["model_not_found"]), Cause::Model),
    (Sign::Text(&["\"server_error\""]), Cause::Outage),

    // Codex resumes a session that it has lost, and says so at the prompt.
    (Sign::Text(&["thread not found"]), Cause::LostSession),
    (Sign::Text(&["perday", "per day", "daily quota"]), Cause::Quota),
    // Some providers call their limit for one minute a quota too.
    (Sign::Text(&["not your usage limit", "per minute", "perminute", "please retry in"]), Cause::RateLimit),
    (Sign::Text(&[
        "exceeded your current quota", "quota exceeded", "usage limit", "spend limit", "spending cap",
        "hit your", "reached your", "exhausted your", "out of usage", "out of extra usage",
        "out of credits", "usage credits", "usage allocation", "seat type", "credit balance",
        "insufficient credit", "insufficient balance",
    ]), Cause::Quota),
    (Sign::Text(&[
        "organization has been disabled", "disabled for your org", "account has been suspended",
        "account_deactivated",
    ]), Cause::Account),
    (Sign::Text(&["not supported when using", "model not found", "entity was not found"]), Cause::Model),
    (Sign::Text(&[
        "invalid api key", "api key not valid", "api key expired", "not logged in", "invalid_grant",
        "sign in again", "missing environment variable",
    ]), Cause::Login),
    (Sign::Code(&[400, 413, 422]), Cause::Other),
    (Sign::Text(&["quota"]), Cause::Quota),
    (Sign::Text(&["authentication", "unauthorized"]), Cause::Login),

    (Sign::Code(&[403]), Cause::Login),
    (Sign::Code(&[429]), Cause::RateLimit),
    (Sign::Text(&["rate_limit", "rate limit", "too many requests"]), Cause::RateLimit),
    (Sign::Text(&["exited", "was killed", "transport_lost", "worker_shutdown"]), Cause::Crash),
    (Sign::Code(&[500, 501, 520, 521, 522, 523, 524]), Cause::Outage),
    (Sign::Text(&[
        "overloaded", "high demand", "at capacity", "stream disconnected", "connect", "timed out",
        "timeout", "fetch failed", "econn", "error sending request", "terminated",
    ]), Cause::Outage),
];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

static STATUS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:API Error|status|refresh failed):? ([45]\d\d)\b"));
static DELAY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(?:retry in|try again in|reset after) ((?:[\d.]+(?:ms|[hms]))+)\b")
});
static CLOCK_TIME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(?:resets|try again at) (\d\d?)(?::(\d\d))? ?([ap])m\b"));

impl ProviderError {
    pub(crate) fn new(code: i32, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            code,
            message,
            ..Self::default()
        }
    }

    pub(crate) fn cause(&self) -> Cause {
        // Agents often have no code of their own, and quote the provider's.
        let quoted = STATUS
            .captures(&self.message)
            .and_then(|it| it[1].parse().ok());
        let code = match self.code {
            AUTH_REQUIRED | QUOTA_EXCEEDED | 400.. => self.code,
            _ => quoted.unwrap_or_default(),
        };
        let text = format!("{} {}", self.message, self.details).to_lowercase();
        let found = TABLE.iter().find(|(sign, _)| match sign {
            Sign::Code(codes) => codes.contains(&code),
            Sign::Text(phrases) => phrases.iter().any(|phrase| text.contains(phrase)),
        });
        found.map_or(Cause::Other, |(_, cause)| *cause)
    }

    /// What Cohort should do about it. `login` says how to log in to `agent`.
    pub(crate) fn classify(&self, agent: &str, login: &str) -> BackendError {
        let text = head_words(&self.message, MAX_MESSAGE_BYTES);
        let failed = format!("{agent} failed: {text}");
        let unusable = |what: &str, fix: &str| BackendError::Unusable {
            cause: format!("{agent} {what}: {}", text.trim_end_matches('.')),
            fix: fix.into(),
        };
        let stated = self
            .retry_at
            .or_else(|| stated_time(&self.message, &ZonedDateTime::now()));
        match (self.cause(), stated) {
            (Cause::Quota, None) => BackendError::Quota(text),
            (Cause::Quota | Cause::RateLimit, until) => BackendError::Limited {
                cause: format!("{agent} has reached a limit of its provider: {text}"),
                until: until.unwrap_or(SystemTime::now() + DEFAULT_WAIT),
            },
            (Cause::Login, _) => unusable("is not logged in", login),
            (Cause::Account, _) => unusable(
                "cannot use its account",
                "Ask the provider to restore the account, or log in to another.",
            ),
            (Cause::Model, _) => unusable(
                "cannot use the model",
                "Name a model that this agent and its account offer, and check the provider's address.",
            ),
            (Cause::Outage, _) => BackendError::Outage(failed),
            (Cause::Crash, _) => BackendError::Infrastructure(failed),
            (Cause::LostSession, _) => BackendError::UnknownSession,
            (Cause::Other, _) => BackendError::Agent(failed),
        }
    }
}

/// When `message` says to come back: after a delay, or at the next such time on the local clock.
fn stated_time(message: &str, now: &ZonedDateTime) -> Option<SystemTime> {
    let time: Timestamp = if let Some(delay) = DELAY.captures(message) {
        now.timestamp()
            .checked_add(delay[1].parse::<SignedDuration>().ok()?)
            .ok()?
    } else {
        let clock = CLOCK_TIME.captures(message)?;
        let minutes = clock.get(2).map_or("00", |it| it.as_str());
        let text = format!("{}:{minutes} {}m", &clock[1], &clock[3]);
        let today = now
            .with()
            .time(Time::strptime("%I:%M %p", text).ok()?)
            .build()
            .ok()?;
        // The message leaves out the seconds.
        let today = today.checked_add(SignedDuration::from_mins(1)).ok()?;
        if today > *now {
            today
        } else {
            today.tomorrow().ok()?
        }
        .timestamp()
    };
    time.try_into().ok()
}

/// How long a model may say nothing while no tool runs. Agents give up on one call after five
/// minutes, and then go on retrying for longer than a turn may take.
pub(crate) const STALL_LIMIT: Duration = Duration::from_secs(600);

pub(crate) fn stalled(agent: &str, limit: Duration) -> BackendError {
    let seconds = limit.as_secs();
    BackendError::Outage(format!(
        "{agent} had no answer from its provider in {seconds} s"
    ))
}

#[cfg(test)]
mod tests {
    use super::{Cause::*, *};

    #[test]
    fn codes_outrank_wording_and_wording_splits_a_shared_code() {
        #[rustfmt::skip]
        let cases = [
            (-32003, "Too many requests", Quota),
            (401, "quota service: bad key", Login),
            (503, "the quota service is down", Outage),
            (-32603, "API Error: 400 no such parameter: quota, connection", Other),
            (-32603, "You're out of usage credits", Quota),
            (-32603, "Your seat type doesn't include usage", Quota),
            (-32603, "Your group's usage limit is set to $0", Quota),
            (-32603, "This service is disabled for your org", Account),
            (-32603, "Claude Code process exited with code 1", Crash),
            (429, "Quota exceeded for requests per day. Please retry in 20s.", Quota),
            (429, "Quota exceeded for requests. Please retry in 20s.", RateLimit),
            (0, "exceeded retry limit, last status: 429 Too Many Requests", RateLimit),
            (0, "Token refresh failed: 503", Outage),
            (0, "unexpected status 404 Not Found", Model),
            (500, "model not found", Model),
        ];
        for (code, text, cause) in cases {
            assert_eq!(ProviderError::new(code, text).cause(), cause, "{text}");
        }
    }

    #[test]
    fn a_stated_time_is_the_next_one_to_come() {
        let now: ZonedDateTime = "2030-01-01T15:00:30+02:00[+02:00]".parse().unwrap();
        for (message, seconds) in [
            ("Please retry in 1.5s.", Some(1)),
            ("will reset after 1h2m3s.", Some(3723)),
            ("5-hour limit · resets 4pm (Africa/Cairo)", Some(3630)),
            ("try again at 3:00 PM.", Some(30)),
            ("try again at 2:00 PM.", Some(23 * 3600 + 30)),
            ("resets 99pm", None),
            ("retry in 99999999999999999999h", None),
        ] {
            let wait = stated_time(message, &now)
                .map(|it| it.duration_since(now.timestamp().try_into().unwrap()));
            assert_eq!(wait.map(|it| it.unwrap().as_secs()), seconds, "{message}");
        }
    }
}
