//! A backend that follows a script, for testing what drives backends.

use std::{
    collections::HashMap,
    fs, future, io,
    path::{Path, PathBuf},
    pin::Pin,
    sync::Mutex,
};

use async_trait::async_trait;

use crate::{
    Backend, BackendError, Event, EventSink, Host, Prompt, Reply, Session, SessionId, SessionSpec,
    Turns, Usage, turns::lock,
};

type Script = dyn Fn(&Session, &Prompt) -> Turn + Send + Sync;

/// Runs no agent and no process: a closure says what each turn does.
///
/// ```
/// use cohort_worker::{Role, ScriptedBackend, Turn};
///
/// let backend = ScriptedBackend::new(|session, _prompt| match session.spec.role {
///     Role::Worker => Turn::new().write("src/a.txt", "done").cost(0.25).reply("Added a.txt"),
///     _ => Turn::new().reply(r#"{"verdict": "pass"}"#),
/// });
/// assert!(backend.prompts().is_empty());
/// ```
pub struct ScriptedBackend {
    script: Box<Script>,
    turns: Turns,
    usage: Mutex<HashMap<SessionId, Usage>>,
    prompts: Mutex<Vec<(Session, Prompt)>>,
}

/// What a scripted agent does in one turn, in the order given.
#[must_use]
pub struct Turn {
    actions: Vec<Action>,
    outcome: Result<Reply, BackendError>,
}

enum Action {
    Write(PathBuf, Vec<u8>),
    Remove(PathBuf),
    Emit(Event),
    Spend(Usage),
    Wait(Pin<Box<dyn Future<Output = ()> + Send>>),
}

impl Default for Turn {
    fn default() -> Self {
        Self::new()
    }
}

impl Turn {
    /// A turn that does nothing and ends with an empty reply.
    pub fn new() -> Self {
        Self {
            actions: Vec::new(),
            outcome: Ok(Reply::default()),
        }
    }

    /// Writes a file in the session's directory, with its parent folders.
    pub fn write(self, path: impl Into<PathBuf>, content: impl Into<Vec<u8>>) -> Self {
        self.then(Action::Write(path.into(), content.into()))
    }

    /// Removes a file from the session's directory.
    pub fn remove(self, path: impl Into<PathBuf>) -> Self {
        self.then(Action::Remove(path.into()))
    }

    /// Reports an event, such as a step.
    pub fn emit(self, event: Event) -> Self {
        self.then(Action::Emit(event))
    }

    /// Adds to the session's usage. Its cost is unknown until some turn gives one.
    pub fn usage(self, usage: Usage) -> Self {
        self.then(Action::Spend(usage))
    }

    /// Adds this many US dollars to the session's usage.
    pub fn cost(self, usd: f64) -> Self {
        self.usage(Usage {
            cost_usd: Some(usd),
            ..Usage::default()
        })
    }

    /// Goes on once `condition` completes, unless the turn is aborted first.
    pub fn wait(self, condition: impl Future<Output = ()> + Send + 'static) -> Self {
        self.then(Action::Wait(Box::pin(condition)))
    }

    /// Goes no further until the turn is aborted.
    pub fn hang(self) -> Self {
        self.wait(future::pending())
    }

    /// Ends with this closing message.
    pub fn reply(mut self, text: impl Into<String>) -> Self {
        self.outcome = Ok(Reply { text: text.into() });
        self
    }

    /// Ends with this error.
    pub fn fail(mut self, error: BackendError) -> Self {
        self.outcome = Err(error);
        self
    }

    fn then(mut self, action: Action) -> Self {
        self.actions.push(action);
        self
    }
}

impl ScriptedBackend {
    /// A backend that calls `script` at the start of each turn.
    pub fn new(script: impl Fn(&Session, &Prompt) -> Turn + Send + Sync + 'static) -> Self {
        Self {
            script: Box::new(script),
            turns: Turns::default(),
            usage: Mutex::default(),
            prompts: Mutex::default(),
        }
    }

    /// Every prompt so far with its session, oldest first.
    pub fn prompts(&self) -> Vec<(Session, Prompt)> {
        lock(&self.prompts).clone()
    }

    async fn act(&self, action: Action, session: &Session, sink: &dyn EventSink) -> io::Result<()> {
        let directory = &session.spec.directory;
        match action {
            Action::Write(path, content) => write(&directory.join(path), &content)?,
            Action::Remove(path) => fs::remove_file(directory.join(path))?,
            Action::Emit(event) => sink.emit(event),
            Action::Spend(more) => sink.emit(Event::Usage(self.spend(session, more))),
            Action::Wait(condition) => condition.await,
        }
        Ok(())
    }

    fn spend(&self, session: &Session, more: Usage) -> Usage {
        let mut usage = lock(&self.usage);
        let total = usage.entry(session.id.clone());
        let total = total.or_insert(session.earlier_usage);
        total.input_tokens += more.input_tokens;
        total.output_tokens += more.output_tokens;
        if let Some(cost) = more.cost_usd {
            *total.cost_usd.get_or_insert(0.0) += cost;
        }
        *total
    }
}

fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, content)
}

#[async_trait]
impl Backend for ScriptedBackend {
    async fn ensure_server(&self, _host: &Host) -> Result<(), BackendError> {
        Ok(())
    }

    async fn ping(&self, _host: &Host) -> Result<(), BackendError> {
        Ok(())
    }

    async fn create_session(&self, _spec: &SessionSpec) -> Result<SessionId, BackendError> {
        Ok(SessionId::random("scripted"))
    }

    async fn prompt(
        &self,
        session: &Session,
        prompt: &Prompt,
        events: &dyn EventSink,
    ) -> Result<Reply, BackendError> {
        let running = self.turns.begin(&session.id)?;
        lock(&self.prompts).push((session.clone(), prompt.clone()));
        let turn = (self.script)(session, prompt);
        for action in turn.actions {
            tokio::select! {
                biased;
                () = running.aborted() => return Err(BackendError::Aborted),
                done = self.act(action, session, events) => done.map_err(|error| {
                    BackendError::Agent(format!("the script could not change a file: {error}"))
                })?,
            }
        }
        turn.outcome
    }

    fn turns(&self) -> Option<&Turns> {
        Some(&self.turns)
    }

    async fn usage(&self, session: &Session) -> Result<Usage, BackendError> {
        Ok(self.spend(session, Usage::default()))
    }
}
