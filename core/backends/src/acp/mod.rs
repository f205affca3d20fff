//! Any agent that speaks the Agent Client Protocol (ACP).

mod claude;
mod codex;
mod connection;
mod failure;
mod gemini;
mod meter;
mod policy;
mod preset;
mod program;
mod recap;
mod record;
mod session_log;
mod setup;
mod shell;
mod transcript;
mod turn;

use std::{collections::HashMap, path::PathBuf, sync::Mutex, time::Duration};

use cohort_worker::{
    Access, Account, Backend, BackendError, EventSink, Host, Launcher, Prompt, Reply, Session,
    SessionId, SessionSpec, Turns, Usage, async_trait,
};
use tokio::sync::{RwLock, mpsc};

use crate::{lock, provider_error::STALL_LIMIT};
pub use preset::AcpPreset;
use program::Program;
use recap::Recap;
use record::Record;
use setup::Findings;

/// Drives an ACP agent over its standard streams.
///
/// Each turn has a process of its own, which continues the agent's stored session. So a turn gets
/// its own variables, nothing outlives it, and an idle session holds no memory.
///
/// Permission requests are answered at once: a denied command is refused, a read-only session may
/// only read and search, and all else is allowed. The [presets](Self::PRESETS) are set up to ask.
/// Any other agent is bound only where it chooses to ask.
#[derive(Debug)]
pub struct AcpBackend {
    program: Program,
    stall_limit: Duration,
    turns: Turns,
    findings: Mutex<HashMap<Access, Findings>>,
    /// For each session whose last turn did not finish, until it is released.
    recaps: Mutex<HashMap<SessionId, Mutex<Recap>>>,
    /// The way to each session's latest turn, which closes when that ends.
    interjections: Mutex<HashMap<SessionId, mpsc::UnboundedSender<String>>>,
    probing: tokio::sync::Mutex<()>,
    /// Held for reading while a process runs, so that `shutdown` can wait for all of them.
    processes: RwLock<()>,
}

impl AcpBackend {
    /// The agents that [`preset`](Self::preset) knows.
    pub const PRESETS: &[AcpPreset] = preset::PRESETS;

    /// A backend for a program and its arguments. A preset's program or npm package, at any path
    /// or version, gets that preset's set-up.
    pub fn new(command: Vec<String>) -> Self {
        Self {
            program: Program::new(command),
            stall_limit: STALL_LIMIT,
            turns: Turns::default(),
            findings: Mutex::default(),
            recaps: Mutex::default(),
            interjections: Mutex::default(),
            probing: tokio::sync::Mutex::default(),
            processes: RwLock::default(),
        }
    }

    /// The backend for `claude`, `codex` or `gemini`.
    pub fn preset(name: &str) -> Option<Self> {
        let preset = Self::PRESETS.iter().find(|preset| preset.name == name)?;
        Some(Self::new(preset.command()))
    }

    /// Lets Claude Code use the provider that the settings in this folder name, in every role.
    /// The folder is only read.
    #[must_use]
    pub fn with_project(mut self, directory: impl Into<PathBuf>) -> Self {
        self.program.project = Some(directory.into());
        self
    }

    /// Sets how long the model may say nothing, while no tool runs, before the turn ends as a
    /// [`BackendError::Outage`]. The default is 10 minutes.
    #[must_use]
    pub fn with_stall_limit(mut self, limit: Duration) -> Self {
        self.stall_limit = limit;
        self
    }

    fn known(&self, host: &Host) -> Option<Findings> {
        lock(&self.findings).get(&host.access).cloned()
    }

    async fn findings(&self, host: &Host) -> Result<Findings, BackendError> {
        if let Some(findings) = self.known(host) {
            return Ok(findings);
        }
        let _alone = self.probing.lock().await;
        if let Some(findings) = self.known(host) {
            return Ok(findings);
        }
        let _running = self.processes.read().await;
        let findings = setup::probe(&self.program, host).await?;
        lock(&self.findings).insert(host.access, findings.clone());
        Ok(findings)
    }
}

#[async_trait]
impl Backend for AcpBackend {
    fn own_files(&self) -> Vec<String> {
        self.program.own_files()
    }

    fn state_folders(&self, launcher: &dyn Launcher) -> Vec<PathBuf> {
        crate::state::of_command(&self.program.words, launcher)
    }

    async fn ensure_server(&self, host: &Host) -> Result<(), BackendError> {
        self.findings(host).await.map(drop)
    }

    async fn ping(&self, host: &Host) -> Result<(), BackendError> {
        self.known(host).map(drop).ok_or_else(|| {
            BackendError::Infrastructure(format!("{} has not been started yet", self.program))
        })
    }

    /// Agents forget a session that has had no prompt, so theirs is opened by the first turn.
    async fn create_session(&self, spec: &SessionSpec) -> Result<SessionId, BackendError> {
        Record::create(&spec.host)
    }

    async fn prompt(
        &self,
        session: &Session,
        prompt: &Prompt,
        events: &dyn EventSink,
    ) -> Result<Reply, BackendError> {
        let running = self.turns.begin(&session.id)?;
        let host = &session.spec.host;
        let findings = self.findings(host).await?;
        let _running = self.processes.read().await;
        let recap = lock(&self.recaps).remove(&session.id).unwrap_or_default();
        let turn = turn::Turn {
            program: &self.program,
            findings: &findings,
            session,
            prompt,
            events,
            running: &running,
            recap: &recap,
            stall_limit: self.stall_limit,
        };
        let (sender, interjections) = mpsc::unbounded_channel();
        lock(&self.interjections).insert(session.id.clone(), sender);
        let outcome = turn.run(interjections).await;
        if outcome.is_err() {
            lock(&self.recaps).insert(session.id.clone(), recap);
        }
        // The user may now log in again, or to another account.
        if let Err(BackendError::Unusable { .. } | BackendError::Quota(_)) = outcome {
            lock(&self.findings).remove(&host.access);
        }
        outcome
    }

    fn interject(&self, session: &Session, text: &str) -> bool {
        let turns = lock(&self.interjections);
        turns
            .get(&session.id)
            .is_some_and(|turn| turn.send(text.to_owned()).is_ok())
    }

    async fn release(&self, session: &Session) {
        lock(&self.interjections).remove(&session.id);
        lock(&self.recaps).remove(&session.id);
    }

    fn turns(&self) -> Option<&Turns> {
        Some(&self.turns)
    }

    async fn usage(&self, session: &Session) -> Result<Usage, BackendError> {
        match Record::read(session) {
            Err(BackendError::UnknownSession) => Ok(session.earlier_usage),
            record => Ok(record?.usage),
        }
    }

    fn keeps_history(&self) -> bool {
        lock(&self.findings)
            .values()
            .all(|findings| findings.keeps_history)
    }

    async fn default_model(&self, host: &Host) -> Result<Option<String>, BackendError> {
        Ok(self.findings(host).await?.model)
    }

    async fn account(
        &self,
        host: &Host,
        _model: Option<&str>,
    ) -> Result<Option<Account>, BackendError> {
        Ok(self.findings(host).await?.account)
    }

    async fn shutdown(&self) {
        self.turns.abort_all();
        let _all_ended = self.processes.write().await;
        lock(&self.findings).clear();
    }
}
