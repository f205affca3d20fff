//! The trait that connects Cohort to an agent program.

use std::path::PathBuf;

use async_trait::async_trait;

use crate::{
    BackendError, EventSink, Host, Launcher, Prompt, Reply, Session, SessionId, SessionSpec,
    SessionStatus, Turns, Usage,
};

/// An agent program that Cohort can hand work to.
///
/// One value serves many sessions at once. Every call gets the whole [`Session`], so a backend
/// needs no table of its own to continue a session that an earlier process created.
///
/// Cohort enforces time, step and money limits, retries [`BackendError::Infrastructure`], and
/// commits whatever the agent leaves in its directory. A backend does none of that.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Makes the backend ready to serve sessions on `host`, without spending a token.
    ///
    /// It is called before every turn, so it must be cheap once ready, and it must replace a
    /// server that has died. Processes are started through `host.launcher`.
    async fn ensure_server(&self, host: &Host) -> Result<(), BackendError>;

    /// Succeeds if the backend answers on `host` right now. It starts nothing.
    async fn ping(&self, host: &Host) -> Result<(), BackendError>;

    /// Opens a conversation. The id differs from that of every other session.
    async fn create_session(&self, spec: &SessionSpec) -> Result<SessionId, BackendError>;

    /// Runs one turn to its end and returns the agent's closing message.
    ///
    /// Progress goes to `events` as it happens. Once this returns, nothing of the turn is still
    /// running. A turn that [`abort`](Self::abort) ended gives [`BackendError::Aborted`].
    async fn prompt(
        &self,
        session: &Session,
        prompt: &Prompt,
        events: &dyn EventSink,
    ) -> Result<Reply, BackendError>;

    /// The running turns, if [`prompt`](Self::prompt) registers them with a [`Turns`]. That serves
    /// [`abort`](Self::abort) and [`session_status`](Self::session_status), which a backend without
    /// one must implement itself.
    fn turns(&self) -> Option<&Turns> {
        None
    }

    /// Gives the session's running turn a further message, in place of what the agent is doing, and
    /// says whether it could. After a true, the turn replies only once the agent has acted on it.
    /// After a false, Cohort aborts the turn and prompts again.
    fn interject(&self, _session: &Session, _text: &str) -> bool {
        false
    }

    /// Ends the session's running turn. With no turn running, a second call included, it does
    /// nothing, and the session takes further prompts as usual.
    async fn abort(&self, session: &Session) -> Result<(), BackendError> {
        self.turns().ok_or_else(no_turns)?.abort(&session.id);
        Ok(())
    }

    /// Whether a turn is running.
    async fn session_status(&self, session: &Session) -> Result<SessionStatus, BackendError> {
        Ok(self.turns().ok_or_else(no_turns)?.status(&session.id))
    }

    /// What the session has used since it was created, sub-agents included. It never decreases.
    ///
    /// It is polled about once a second during a turn, and once after it.
    async fn usage(&self, session: &Session) -> Result<Usage, BackendError>;

    /// Whether a later prompt sees the earlier ones. If not, Cohort repeats the task each time.
    fn keeps_history(&self) -> bool {
        true
    }

    /// Files, folders and globs in a project that decide how this agent behaves: its settings,
    /// its standing instructions, or the script that it is.
    ///
    /// Reviewers and planners get these as they were when the run began, so that a worker cannot
    /// rewrite its own reviewer.
    fn own_files(&self) -> Vec<String> {
        Vec::new()
    }

    /// The folders in which the agent keeps its logins, settings and history. It can read and
    /// write them, and nothing else in the home folder but the package caches.
    ///
    /// `launcher` has the agent's environment. A file may be listed too. Cohort creates what is
    /// missing, as a folder.
    fn state_folders(&self, _launcher: &dyn Launcher) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The models that can be used now, or `None` if the backend cannot list them.
    async fn models(&self, _host: &Host) -> Result<Option<Vec<ModelInfo>>, BackendError> {
        Ok(None)
    }

    /// The model that serves a prompt which names none, if the backend knows it.
    ///
    /// It fails with [`BackendError::Unusable`] if such a prompt could not be served.
    async fn default_model(&self, _host: &Host) -> Result<Option<String>, BackendError> {
        Ok(None)
    }

    /// Who pays for turns with `model`, if the backend knows it.
    async fn account(
        &self,
        _host: &Host,
        _model: Option<&str>,
    ) -> Result<Option<Account>, BackendError> {
        Ok(None)
    }

    /// Cohort has told the user that [`models`](Self::models) lacks the one it needs. A backend
    /// that keeps that list should let go of it, so that the next call sees a new login or config.
    fn forget_models(&self, _host: &Host) {}

    /// Frees what an idle session holds, such as a process or a cache of its directory.
    ///
    /// Cohort calls it after each turn. The session may still get another prompt later, and
    /// other sessions may use its directory in between.
    async fn release(&self, _session: &Session) {}

    /// Stops every process of the backend. A later [`ensure_server`](Self::ensure_server) starts
    /// anew.
    async fn shutdown(&self) {
        if let Some(turns) = self.turns() {
            turns.abort_all();
        }
    }
}

fn no_turns() -> BackendError {
    BackendError::Unusable {
        cause: "the backend does not track its turns".into(),
        fix: "Implement `Backend::turns`, or both `abort` and `session_status`.".into(),
    }
}

/// The login or key that an agent's turns are charged to.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Account {
    /// What to call it for the user, such as `Claude Max`. Never a key.
    pub name: String,
    /// Whether it has a flat fee. Its turns' costs are then list prices, which are shown but do not
    /// count toward a dollar cap.
    pub is_subscription: bool,
}

impl Account {
    /// An account that is billed for each token.
    pub fn metered(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            is_subscription: false,
        }
    }

    /// An account with a flat fee.
    pub fn subscription(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            is_subscription: true,
        }
    }
}

/// A model that a backend offers.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ModelInfo {
    /// The name to put in [`Prompt::model`], such as `provider/model`.
    pub id: String,
    /// `None` means unknown, which is not the same as free.
    pub price: Option<Price>,
    /// Whether the model can call tools, which a worker needs.
    pub calls_tools: bool,
    /// As `YYYY-MM-DD`.
    pub release_date: Option<String>,
    /// The context window, in tokens.
    pub context_tokens: Option<u64>,
}

/// A price in US dollars per million tokens.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Price {
    /// For tokens sent to the model.
    pub input: f64,
    /// For tokens that the model writes.
    pub output: f64,
}
