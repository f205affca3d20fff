//! Checks that a backend keeps the guarantees written on [`Backend`].
//!
//! Implement [`Subject`] and call [`check`] from a test. The crate's front page has an example.

mod checks;
mod rig;
mod watched;

use std::{sync::Arc, time::Duration};

use crate::{Backend, Host};
use rig::{Outcome, Rig};

/// How long one check may take before the backend counts as stuck.
const TIMEOUT: Duration = Duration::from_secs(300);

/// A backend under test, with the prompts that make its agent do what the checks need.
///
/// File names are relative to the session's directory. Names and texts are plain words.
pub trait Subject: Sync {
    /// A new backend value, as a new process would build it.
    fn backend(&self) -> Arc<dyn Backend>;

    /// Where to run it, such as [`Host::local`].
    fn host(&self) -> Host;

    /// A prompt that makes the agent end its turn with a message that contains `text`.
    fn reply(&self, text: &str) -> String;

    /// A prompt that makes the agent write `text` to `file` and end its turn.
    fn write(&self, file: &str, text: &str) -> String;

    /// A prompt whose turn does not end until it is aborted.
    fn hang(&self) -> String;

    /// A prompt that makes the agent run a shell command and end its turn, if it can run any.
    fn run(&self, _command: &str) -> Option<String> {
        None
    }

    /// The model to name in every prompt.
    fn model(&self) -> Option<String> {
        None
    }
}

/// A guarantee that the backend broke.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the backend fails the check `{check}`: {problem}")]
pub struct Violation {
    /// The check's name.
    pub check: &'static str,
    /// What happened.
    pub problem: String,
}

/// Runs the checks in order up to the first that fails, then shuts the backend down.
pub async fn check(subject: &dyn Subject) -> Result<(), Violation> {
    let mut rig = Rig::new(subject).map_err(|error| Violation {
        check: "set_up",
        problem: error.to_string(),
    })?;
    let outcome = run_all(&mut rig).await;
    outcome.and(run("shutdown", checks::shutdown_stops_processes(&mut rig)).await)
}

async fn run_all(rig: &mut Rig<'_>) -> Result<(), Violation> {
    macro_rules! run {
        ($($check:ident,)*) => { $(run(stringify!($check), checks::$check(rig)).await?;)* };
    }
    run! {
        starts_once_and_answers,
        session_ids_differ,
        replies_and_writes,
        abort_without_a_turn_does_nothing,
        abort_ends_only_its_own_turn,
        commands_get_the_environment_and_end_with_the_turn,
        continues_after_release,
        replaces_a_dead_server,
        continues_in_a_new_process,
    }
    Ok(())
}

async fn run(check: &'static str, body: impl Future<Output = Outcome>) -> Result<(), Violation> {
    let problem = match tokio::time::timeout(TIMEOUT, body).await {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(problem)) => problem.to_string(),
        Err(_) => format!("a call did not return in {} s", TIMEOUT.as_secs()),
    };
    Err(Violation { check, problem })
}
