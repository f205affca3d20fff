//! One agent's session in one workspace, whatever its role.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    pin::pin,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use cohort_config::Config;
use cohort_model::{Activity, Budget, Event, Move, RunState, Tier, TurnKind, TurnUsage, WorkerId};
use cohort_worker::{Backend, BackendError, Prompt, Role, Session, SessionId, SessionSpec, Usage};

use super::{ResolvedAgent, monitor::Monitor};
use crate::{
    error::{EngineError, Result},
    journal::{Journal, Retries},
    prompts, refused,
};

/// How often, and how far apart, a backend is asked to abort before its turn is simply dropped.
const ABORT_TRIES: u32 = 5;
const ABORT_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Conversation<'a> {
    pub(super) journal: &'a Journal,
    pub(super) config: &'a Config,
    pub(super) agent: &'a ResolvedAgent,
    directory: PathBuf,
    env: BTreeMap<String, String>,
    /// Part of the ledger's key, so that no backend's choice of session ids can merge two accounts.
    payer: String,
    pub(crate) session: Option<SessionId>,
    /// Whether the session is known to hold the briefing.
    pub(crate) is_briefed: bool,
    pub(crate) used: TurnUsage,
    /// How many of its task's notes the current turn has been given.
    pub(crate) notes_given: AtomicUsize,
}

/// The run's budget, if it allows an agent to work.
pub(crate) fn require_budget(journal: &Journal) -> Result<Budget> {
    journal.store.read(|tx| {
        let budget = tx.budget(journal.id())?;
        match tx.exhaustion(journal.id())? {
            Some(_) => Err(EngineError::Budget(Budget {
                tier: Tier::Hard,
                ..budget
            })),
            None => Ok(budget),
        }
    })
}

impl<'a> Conversation<'a> {
    pub(crate) fn new(
        journal: &'a Journal,
        config: &'a Config,
        agent: &'a ResolvedAgent,
        directory: PathBuf,
        env: BTreeMap<String, String>,
    ) -> Self {
        let payer = match (&journal.about.worker, agent.role) {
            (Some(worker), Role::Worker) => worker.to_string(),
            _ => format!("{:016x}", fastrand::u64(..)),
        };
        let (session, is_briefed, used, notes_given) = Default::default();
        Self {
            journal,
            config,
            agent,
            directory,
            env,
            payer,
            session,
            is_briefed,
            used,
            notes_given,
        }
    }

    /// The worker whose own session this is. A reviewer's is about a worker, but not its own.
    pub(super) fn owner(&self) -> Option<&'a WorkerId> {
        let worker = self.journal.about.worker.as_ref();
        worker.filter(|_| self.agent.role == Role::Worker)
    }

    pub(super) fn account(&self, session: &SessionId) -> String {
        format!("{}/{}/{session}", self.payer, self.agent.backend_name)
    }

    pub(crate) async fn open(&mut self) -> Result<Session> {
        let (ResolvedAgent { backend, host, .. }, spec) = (self.agent, self.spec());
        let (journal, known) = (self.journal, &self.session);
        let open = || async {
            backend.ensure_server(host).await?;
            Ok(match known {
                Some(id) => id.clone(),
                None => backend.create_session(&spec).await?,
            })
        };
        let id = journal.retrying(open).await?;
        if self.session.replace(id.clone()).is_none() {
            self.is_briefed = false;
            if let Some(owner) = self.owner() {
                let session = Some((self.agent.backend_name.clone(), id.clone()));
                journal
                    .store
                    .write(|tx| tx.update_worker(owner, |it| it.session = session))?;
            }
        }
        let charges = journal
            .store
            .read(|tx| tx.account_charges(journal.id(), &self.account(&id)))?;
        let earlier_usage = total(charges.iter().map(|charge| charge.usage));
        Ok(Session {
            id,
            spec,
            earlier_usage,
        })
    }

    /// Runs one turn under the run's limits and gives the agent's reply, not yet fit to store.
    ///
    /// `briefing` is sent only to an agent that has not had it. `message` follows it, and then
    /// a worker gets the notes that it has not acted on, as they come.
    pub(crate) async fn say(
        &mut self,
        briefing: &str,
        message: &str,
        attempt: u32,
    ) -> Result<String> {
        let (journal, role) = (self.journal, self.agent.role);
        let (backend, model) = (self.agent.backend_name.clone(), self.agent.model.clone());
        let agent = self.agent.persona.as_ref().map(|it| it.id.clone());
        for (name, value) in [
            ("COHORT_ROLE", Some(role.as_str().to_owned())),
            (
                "COHORT_TASK_ID",
                journal.about.task.as_ref().map(ToString::to_string),
            ),
            ("COHORT_AGENT_ID", agent.clone()),
            ("COHORT_MODEL", model.clone()),
            ("COHORT_ATTEMPT", Some(attempt.to_string())),
        ] {
            self.env.insert(name.to_owned(), value.unwrap_or_default());
        }
        let worker = self.owner().map(|id| journal.worker(id)).transpose()?;
        let turn = worker
            .as_ref()
            .and_then(|worker| worker.attempt.state.turn());
        journal.log(&Event::Turn {
            role,
            agent,
            attempt,
            is_free: turn.is_some_and(|turn| turn.kind != TurnKind::Charged),
            backend,
            model,
        })?;
        let activity = match role {
            Role::Worker => Activity::Agent,
            Role::Reviewer => Activity::Review,
            Role::Planner => Activity::Plan,
        };
        let (mut retries, mut has_lost_session, mut tokens) = (Retries::default(), false, 0);
        loop {
            let session = self.open().await?;
            // A rate limit that lets work through is not an outage, however often it comes.
            if session.earlier_usage.tokens() > tokens {
                (tokens, retries.rate_limits) = (session.earlier_usage.tokens(), 0);
            }
            let message = message.to_owned() + &self.take_notes()?;
            let text = match self.is_briefed && self.agent.backend.keeps_history() {
                true => message,
                false => format!("{briefing}\n\n{message}"),
            };
            let prompt = Prompt {
                text: format!("{}\n", text.trim_end()),
                model: self.agent.requested_model.clone(),
                env: self.env.clone(),
            };
            match journal
                .timed(activity, self.within_limits(&session, &prompt))
                .await
            {
                Err(EngineError::Backend(BackendError::UnknownSession)) if !has_lost_session => {
                    (self.session, has_lost_session) = (None, true);
                }
                Err(EngineError::Halted) if self.is_only_recalled()? => {}
                Err(error) => journal.back_off(error, &mut retries).await?,
                Ok(reply) => {
                    self.is_briefed = true;
                    return Ok(reply);
                }
            }
        }
    }

    /// Frees what the session holds between turns.
    pub(crate) async fn release(&self) {
        if let Some(id) = self.session.clone() {
            let (spec, earlier_usage) = (self.spec(), Usage::default());
            self.agent
                .backend
                .release(&Session {
                    id,
                    spec,
                    earlier_usage,
                })
                .await;
        }
    }

    fn spec(&self) -> SessionSpec {
        let (about, role) = (&self.journal.about, self.agent.role);
        let subject = about
            .task
            .as_ref()
            .map_or(about.run.as_str(), |task| task.as_str());
        SessionSpec {
            host: self.agent.host.clone(),
            role,
            title: format!("Cohort {}: {subject}", role.as_str()),
            directory: self.directory.clone(),
            agent: self.agent.persona.clone(),
            denied_commands: self.config.agents.denied_commands(),
            mcp_servers: match role {
                Role::Worker => self.config.orchestrator.worker.mcp_servers.clone(),
                Role::Reviewer | Role::Planner => Vec::new(),
            },
        }
    }

    /// The notes that no finished turn of a worker has had, which ends any recall.
    fn take_notes(&self) -> Result<String> {
        let Some(owner) = self.owner() else {
            return Ok(String::new());
        };
        let notes = self.journal.store.write_quietly(|tx| {
            let worker = tx.move_attempt(owner, Move::Hear)?;
            Ok(tx.task(&worker.run, &worker.task)?.notes)
        })?;
        self.notes_given.store(notes.all().len(), Relaxed);
        Ok(prompts::told(notes.unheard()))
    }

    /// Whether a worker's turn was stopped for a note, and may go on at once.
    fn is_only_recalled(&self) -> Result<bool> {
        let Some(worker) = self.owner().map(|id| self.journal.worker(id)).transpose()? else {
            return Ok(false);
        };
        Ok(worker.attempt.is_recalled
            && !worker.state().has_ended()
            && !self.journal.run()?.state.stops_agents())
    }

    /// Resolves only when the turn must be stopped. A note stops none whose backend can pass it on.
    async fn watch(&self, monitor: &Monitor<'_>, session: &Session) -> Result<()> {
        loop {
            let stop = monitor.watch().await;
            let is_recalled =
                matches!(stop, Err(EngineError::Halted)) && self.is_only_recalled()?;
            let Some(owner) = self.owner().filter(|_| is_recalled) else {
                return stop;
            };
            let (store, worker) = (&self.journal.store, self.journal.worker(owner)?);
            let notes = store.read(|tx| tx.task(&worker.run, &worker.task))?.notes;
            let new = &notes.all()[self.notes_given.load(Relaxed)..];
            if !self
                .agent
                .backend
                .interject(session, prompts::told(new).trim_start())
            {
                return stop;
            }
            self.notes_given.store(notes.all().len(), Relaxed);
            store.write_quietly(
                |tx| match tx.task(&worker.run, &worker.task)?.notes == notes {
                    true => tx.move_attempt(owner, Move::Hear).map(drop),
                    false => Ok(()),
                },
            )?;
        }
    }

    async fn within_limits(&mut self, session: &Session, prompt: &Prompt) -> Result<String> {
        self.journal.require_going(RunState::stops_agents)?;
        require_budget(self.journal)?;
        let backend = &self.agent.backend;
        let monitor = Monitor::new(self, session)?;
        let outcome = {
            let mut turn = pin!(backend.prompt(session, prompt, &monitor));
            tokio::select! {
                biased;
                outcome = &mut turn => outcome.map_err(EngineError::from),
                Err(reason) = self.watch(&monitor, session) => {
                    let ended = tokio::select! {
                        biased;
                        outcome = &mut turn => outcome.ok(),
                        () = insist_on_abort(&**backend, session) => None,
                    };
                    // A turn that finished as it was being stopped is not paid for again.
                    let is_limit = matches!(
                        reason,
                        EngineError::TurnTimeout(_) | EngineError::TooManySteps(_)
                    );
                    ended.filter(|_| !is_limit).ok_or(reason)
                }
            }
        };
        if let Err(EngineError::Backend(
            BackendError::Outage(_) | BackendError::Limited { .. } | BackendError::Quota(_),
        )) = outcome
        {
            monitor.discount_silence();
        }
        self.used = monitor.finish().await?;
        match outcome {
            // Nobody here asked for it, so something outside ended the turn.
            Err(EngineError::Backend(BackendError::Aborted)) => {
                let cause = "the turn was aborted from outside Cohort".to_owned();
                Err(BackendError::Infrastructure(cause).into())
            }
            Err(EngineError::Backend(error)) => Err(refused::with_hint(error).into()),
            outcome => {
                let reply = outcome?.text;
                if let Some(hint) =
                    refused::hint(&reply).filter(|_| self.agent.role == Role::Worker)
                {
                    self.journal
                        .note(&format!("the agent speaks of a refusal. {hint}"))?;
                }
                Ok(reply)
            }
        }
    }
}

/// Resolves only once the backend has had all its chances to end the turn.
async fn insist_on_abort(backend: &dyn Backend, session: &Session) {
    for _ in 0..ABORT_TRIES {
        let abort = tokio::time::timeout(ABORT_PATIENCE, backend.abort(session));
        let _ = tokio::join!(abort, tokio::time::sleep(ABORT_PATIENCE));
    }
}

/// The sum of `usages`, with the cost of those that have one.
pub(super) fn total(usages: impl Iterator<Item = Usage>) -> Usage {
    usages.fold(Usage::default(), |sum, usage| Usage {
        input_tokens: sum.input_tokens + usage.input_tokens,
        output_tokens: sum.output_tokens + usage.output_tokens,
        cost_usd: [sum.cost_usd, usage.cost_usd]
            .into_iter()
            .flatten()
            .reduce(|a, b| a + b),
    })
}
