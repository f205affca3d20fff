//! Drives a backend as Cohort does, checking what must hold after every turn.

use std::{
    error::Error,
    fs, io,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use tempfile::TempDir;

use super::{Subject, watched::Watched};
use crate::{
    Backend, BackendError, Event, Host, Prompt, Reply, Role, Session, SessionSpec, SessionStatus,
    Usage, ids::random_name, turns::lock,
};

pub(super) type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

/// The value of `COHORT_PORT` in every prompt. Nothing listens there.
pub(super) const PORT: &str = "43117";

pub(super) fn require(holds: bool, problem: impl Into<String>) -> Outcome {
    holds.then_some(()).ok_or_else(|| problem.into().into())
}

pub(super) struct Rig<'a> {
    pub(super) subject: &'a dyn Subject,
    pub(super) backend: Arc<dyn Backend>,
    pub(super) host: Host,
    pub(super) launcher: Arc<Watched>,
    root: TempDir,
}

impl<'a> Rig<'a> {
    pub(super) fn new(subject: &'a dyn Subject) -> io::Result<Self> {
        let mut host = subject.host();
        let launcher = Arc::new(Watched::new(host.launcher));
        host.launcher = launcher.clone();
        Ok(Self {
            subject,
            backend: subject.backend(),
            host,
            launcher,
            root: TempDir::new()?,
        })
    }

    pub(super) async fn open(&self) -> Outcome<Session> {
        let directory = self.root.path().canonicalize()?.join(random_name());
        fs::create_dir(&directory)?;
        self.open_in(directory).await
    }

    pub(super) async fn open_in(&self, directory: PathBuf) -> Outcome<Session> {
        let spec = SessionSpec {
            host: self.host.clone(),
            role: Role::Worker,
            title: "conformance".into(),
            directory,
            agent: None,
            denied_commands: Vec::new(),
            mcp_servers: Vec::new(),
        };
        self.backend.ensure_server(&self.host).await?;
        Ok(Session {
            id: self.backend.create_session(&spec).await?,
            spec,
            earlier_usage: Usage::default(),
        })
    }

    /// Runs a turn. The outer error is a broken guarantee, and the inner one is the turn's own.
    pub(super) async fn turn(
        &self,
        session: &mut Session,
        text: String,
    ) -> Outcome<Result<Reply, BackendError>> {
        let prompt = Prompt {
            text,
            model: self.subject.model(),
            env: [("COHORT_PORT".to_owned(), PORT.to_owned())].into(),
        };
        let totals = Mutex::new(vec![session.earlier_usage]);
        let sink = |event| {
            if let Event::Usage(usage) = event {
                lock(&totals).push(usage);
            }
        };
        self.backend.ensure_server(&self.host).await?;
        let outcome = self.backend.prompt(session, &prompt, &sink).await;
        if outcome == Err(BackendError::UnknownSession) {
            return Ok(outcome);
        }
        let idle = self.backend.session_status(session).await? == SessionStatus::Idle;
        require(idle, "the session is still busy after `prompt` returned")?;
        session.earlier_usage = self.backend.usage(session).await?;
        let mut totals = lock(&totals);
        totals.push(session.earlier_usage);
        require(
            totals.is_sorted_by(never_decreases),
            format!("the session's usage decreased: {totals:?}"),
        )?;
        Ok(outcome)
    }

    pub(super) async fn expect_reply(&self, session: &mut Session) -> Outcome {
        let word = format!("word{}", random_name());
        let reply = self.turn(session, self.subject.reply(&word)).await??;
        let problem = format!("the reply {:?} lacks {word:?}", reply.text);
        require(reply.text.contains(&word), problem)
    }

    /// After a restart a backend may admit that it has lost the session, but must serve a new one.
    pub(super) async fn expect_reply_or_unknown(&self, session: &mut Session) -> Outcome {
        match self.expect_reply(session).await {
            Err(error) if error.downcast_ref() == Some(&BackendError::UnknownSession) => {
                let mut fresh = self.open_in(session.spec.directory.clone()).await?;
                self.expect_reply(&mut fresh).await
            }
            outcome => outcome,
        }
    }

    pub(super) async fn expect_write(&self, session: &mut Session, file: &str) -> Outcome {
        let word = format!("word{}", random_name());
        self.turn(session, self.subject.write(file, &word))
            .await??;
        expect_content(session, file, &word)
    }
}

pub(super) fn expect_content(session: &Session, file: &str, text: &str) -> Outcome {
    let found = fs::read_to_string(session.spec.directory.join(file));
    require(
        found.as_ref().is_ok_and(|found| found.trim() == text),
        format!("{file} in the session's directory should hold {text:?}, but gives {found:?}"),
    )
}

fn never_decreases(before: &Usage, after: &Usage) -> bool {
    let costs = before.cost_usd.zip(after.cost_usd);
    before.input_tokens <= after.input_tokens
        && before.output_tokens <= after.output_tokens
        && costs.is_none_or(|(before, after)| before <= after)
}
