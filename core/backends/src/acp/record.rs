//! What must be known of a session in a later process.

use std::{fs, io, path::PathBuf};

use cohort_worker::{BackendError, Breakdown, Host, InvalidId, Session, SessionId, Usage};
use serde::{Deserialize, Serialize};

use crate::atomic;

/// A small file in the host's scratch folder.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    /// The agent's id for the session, once it has something stored under it.
    pub(super) agent_session: Option<String>,
    /// Prompts whose turn ended before the agent kept them. The next turn repeats them.
    pub(super) unheard: Vec<String>,
    pub(super) usage: Usage,
    #[serde(default)]
    pub(super) breakdown: Breakdown,
    /// The agent's own running total, which starts again if it loses count.
    pub(super) reported_cost: f64,
    #[serde(skip)]
    path: PathBuf,
}

impl Record {
    pub(super) fn create(host: &Host) -> Result<SessionId, BackendError> {
        let id = SessionId::random("acp");
        let record = Self {
            path: path(host, &id)?,
            ..Self::default()
        };
        record.save()?;
        Ok(id)
    }

    pub(super) fn read(session: &Session) -> Result<Self, BackendError> {
        let path = path(&session.spec.host, &session.id)?;
        let text = fs::read(&path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => BackendError::UnknownSession,
            _ => BackendError::Infrastructure(format!("cannot read {}: {error}", path.display())),
        })?;
        let record: Self =
            serde_json::from_slice(&text).map_err(|_| BackendError::UnknownSession)?;
        Ok(Self {
            usage: record.usage.at_least(session.earlier_usage),
            path,
            ..record
        })
    }

    pub(super) fn save(&self) -> Result<(), BackendError> {
        let text = serde_json::to_string(self).map_err(io::Error::from);
        text.and_then(|text| atomic::write(&self.path, &text, 0o600))
            .map_err(|error| {
                BackendError::Infrastructure(format!(
                    "cannot write {}: {error}",
                    self.path.display()
                ))
            })
    }
}

fn path(host: &Host, id: &SessionId) -> Result<PathBuf, BackendError> {
    let name = InvalidId::check(id.to_string()).map_err(|_| BackendError::UnknownSession)?;
    Ok(host.scratch.join(name + ".json"))
}
