//! A Cohort backend whose agent takes its prompt literally.
//!
//! It obeys these lines anywhere in a prompt, and ignores the rest:
//!
//! | Line | Effect |
//! |---|---|
//! | `echo TEXT` | Adds `TEXT` to the reply |
//! | `echo TEXT > FILE` | Writes `TEXT` to `FILE` in the workspace |
//! | `wait` | Waits until the turn is aborted |
//!
//! As a reviewer it passes everything, which suits an example and nothing else.

use std::{
    collections::HashMap,
    fs, io,
    path::{Component, Path},
    sync::Mutex,
};

use cohort_worker::{
    Backend, BackendError, Event, EventSink, Host, Prompt, Reply, Role, Session, SessionId,
    SessionSpec, SessionStatus, Turns, Usage, async_trait,
};

/// What each turn pretends to cost, in US dollars.
pub const TURN_COST_USD: f64 = 0.042;

/// The backend. Its session ids start with `echo-`.
#[derive(Default)]
pub struct EchoBackend {
    turns: Turns,
    usage: Mutex<HashMap<SessionId, Usage>>,
}

impl EchoBackend {
    fn charge(&self, session: &Session, prompt: &Prompt) -> Usage {
        let mut usage = self.usage.lock().unwrap();
        // A session from an earlier process goes on from what Cohort remembers of it.
        let total = usage
            .entry(session.id.clone())
            .or_insert(session.earlier_usage);
        total.input_tokens += prompt.text.split_whitespace().count() as u64;
        *total.cost_usd.get_or_insert(0.0) += TURN_COST_USD;
        *total
    }
}

/// This runs in Cohort's own process, outside any confinement, so it checks the path itself.
fn write(directory: &Path, file: &str, text: &str) -> io::Result<()> {
    let mut path = directory.to_owned();
    for component in Path::new(file).components() {
        path.push(component);
        if !matches!(component, Component::Normal(_)) || path.is_symlink() {
            return Err(io::Error::other("it is not a plain path in the workspace"));
        }
    }
    fs::create_dir_all(path.parent().unwrap_or(directory))?;
    fs::write(path, format!("{text}\n"))
}

#[async_trait]
impl Backend for EchoBackend {
    async fn ensure_server(&self, _host: &Host) -> Result<(), BackendError> {
        Ok(())
    }

    async fn ping(&self, _host: &Host) -> Result<(), BackendError> {
        Ok(())
    }

    async fn create_session(&self, _spec: &SessionSpec) -> Result<SessionId, BackendError> {
        Ok(SessionId::random("echo"))
    }

    async fn prompt(
        &self,
        session: &Session,
        prompt: &Prompt,
        events: &dyn EventSink,
    ) -> Result<Reply, BackendError> {
        let turn = self.turns.begin(&session.id)?;
        events.emit(Event::Step);
        events.emit(Event::Usage(self.charge(session, prompt)));
        if session.spec.role == Role::Reviewer {
            let text = r#"{"verdict": "pass"}"#.into();
            return Ok(Reply { text });
        }
        let mut said = Vec::new();
        for line in prompt.text.lines().map(str::trim) {
            if line == "wait" {
                turn.aborted().await;
                return Err(BackendError::Aborted);
            }
            let Some(words) = line.strip_prefix("echo ") else {
                continue;
            };
            let Some((text, file)) = words.rsplit_once(" > ") else {
                said.push(words);
                continue;
            };
            events.emit(Event::Tool(format!("write {file}")));
            write(&session.spec.directory, file, text)
                .map_err(|error| BackendError::Agent(format!("cannot write {file}: {error}")))?;
        }
        let text = said.join("\n");
        Ok(Reply { text })
    }

    async fn abort(&self, session: &Session) -> Result<(), BackendError> {
        self.turns.abort(&session.id);
        Ok(())
    }

    async fn session_status(&self, session: &Session) -> Result<SessionStatus, BackendError> {
        Ok(self.turns.status(&session.id))
    }

    async fn usage(&self, session: &Session) -> Result<Usage, BackendError> {
        let seen = self.usage.lock().unwrap().get(&session.id).copied();
        Ok(seen.unwrap_or(session.earlier_usage))
    }

    fn keeps_history(&self) -> bool {
        false
    }
}
