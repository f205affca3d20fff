//! Any agent that speaks the Agent Client Protocol (ACP).

mod codex;
mod connection;
mod failure;
mod meter;
mod policy;
mod preset;
mod program;
mod record;
mod setup;
mod shell;
mod transcript;
mod turn;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use cohort_worker::{
    Access, Backend, BackendError, EventSink, Host, Launcher, Prompt, Reply, Session, SessionId,
    SessionSpec, Turns, Usage, async_trait,
};
use tokio::sync::RwLock;

use crate::lock;
pub use preset::AcpPreset;
use program::Program;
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
    turns: Turns,
    findings: Mutex<HashMap<Access, Findings>>,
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
            turns: Turns::default(),
            findings: Mutex::default(),
            probing: tokio::sync::Mutex::default(),
            processes: RwLock::default(),
        }
    }

    /// The backend for `claude`, `codex` or `gemini`.
    pub fn preset(name: &str) -> Option<Self> {
        let preset = Self::PRESETS.iter().find(|preset| preset.name == name)?;
        Some(Self::new(preset.command()))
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
        let turn = turn::Turn {
            program: &self.program,
            findings: &findings,
            session,
            prompt,
            events,
            running: &running,
        };
        let outcome = turn.run().await;
        if let Err(BackendError::Unusable { .. }) = outcome {
            lock(&self.findings).remove(&host.access);
        }
        outcome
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

    async fn shutdown(&self) {
        self.turns.abort_all();
        let _all_ended = self.processes.write().await;
        lock(&self.findings).clear();
    }
}
