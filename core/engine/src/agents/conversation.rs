//! One agent's session in one workspace, whatever its role.

use std::{pin::pin, time::Duration};

use cohort_worker::{Backend, BackendError, Prompt, Role, Session, SessionId, SessionSpec, Usage};

use super::{Casting, Part, monitor::Monitor};
use crate::{
    Activity, Budget, EngineError, Event, Result, RunState, Tier, context::Context,
    record::TurnProgress, store::About, workspaces::Site,
};

/// How often, and how far apart, a backend is asked to abort before its turn is simply dropped.
const ABORT_TRIES: u32 = 5;
const ABORT_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Conversation<'a> {
    pub(super) context: &'a Context,
    pub(super) about: About<'a>,
    pub(super) casting: &'a Casting,
    site: &'a Site,
    session: Option<SessionId>,
    /// Part of the ledger's key, so that no backend's choice of session ids can merge two accounts.
    payer: cohort_worker::WorkerId,
    /// Whether the session is known to hold the briefing.
    pub(super) is_briefed: bool,
    pub(super) progress: TurnProgress,
}

impl Context {
    /// Chooses an agent, once the budget is known to allow one.
    pub(crate) async fn cast(&self, about: About<'_>, part: Part<'_>) -> Result<Casting> {
        self.require_going(about, RunState::stops_agents)?;
        let budget = self.require_budget()?;
        // A reservation is a guess, and no reason to send code to another provider.
        let past_soft_cap =
            budget.committed_usd >= self.engine.config().orchestrator.budget.soft_cap_usd;
        self.retrying(about, || self.engine.cast(part, past_soft_cap))
            .await
    }

    pub(crate) fn require_budget(&self) -> Result<Budget> {
        let config = self.engine.config();
        let (spend, budget) = self
            .store
            .read(|tx| Ok((tx.spend(&self.id)?, Budget::of(tx, &self.id, &config)?)))?;
        match spend.exhaustion(&config) {
            Some(_) => Err(EngineError::Budget(Budget {
                tier: Tier::Hard,
                ..budget
            })),
            None => Ok(budget),
        }
    }
}

impl<'a> Conversation<'a> {
    pub(super) fn new(
        context: &'a Context,
        about: About<'a>,
        casting: &'a Casting,
        site: &'a Site,
        session: Option<SessionId>,
    ) -> Self {
        let owner = about.worker.filter(|_| casting.role == Role::Worker);
        let payer = owner.cloned().unwrap_or_else(crate::ids::random_id);
        Self {
            context,
            about,
            casting,
            site,
            session,
            payer,
            is_briefed: false,
            progress: TurnProgress::default(),
        }
    }

    /// The worker whose own session this is. A reviewer's is about a worker, but not its own.
    pub(super) fn owner(&self) -> Option<&'a cohort_worker::WorkerId> {
        self.about.worker.filter(|worker| **worker == self.payer)
    }

    pub(super) fn account(&self, session: &SessionId) -> String {
        format!("{}/{}/{session}", self.payer, self.casting.backend_name)
    }

    pub(super) async fn open(&mut self) -> Result<Session> {
        let mut retries = 0;
        loop {
            match self.try_open().await {
                Err(error) => {
                    self.context
                        .back_off(self.about, error, &mut retries)
                        .await?
                }
                opened => return opened,
            }
        }
    }

    async fn try_open(&mut self) -> Result<Session> {
        let (Casting { backend, host, .. }, spec) = (self.casting, self.spec());
        backend.ensure_server(host).await?;
        let id = match self.session.clone() {
            Some(id) => id,
            None => backend.create_session(&spec).await?,
        };
        if self.session.replace(id.clone()).is_none() {
            self.is_briefed = false;
            if let Some(owner) = self.owner() {
                self.context.store.write(|tx| {
                    tx.update_worker(owner, |worker| worker.session = Some(id.clone()))
                })?;
            }
        }
        let charges = self
            .context
            .store
            .read(|tx| tx.account_charges(self.about.run, &self.account(&id)))?;
        Ok(Session {
            id,
            spec,
            earlier_usage: total(charges.iter().map(|charge| charge.usage)),
        })
    }

    /// Runs one turn under the run's limits and gives the agent's reply, not yet fit to store.
    ///
    /// `briefing` is sent only to an agent that has not had it. `message` follows it.
    pub(super) async fn say(
        &mut self,
        briefing: &str,
        message: &str,
        attempt: u32,
    ) -> Result<String> {
        let Casting {
            role,
            persona,
            backend_name,
            model,
            ..
        } = self.casting;
        let agent = persona.as_ref().map(|persona| persona.id.clone());
        let mut env = self.context.site_env(self.site, self.about);
        let about_task = self.about.task.map(ToString::to_string);
        for (name, value) in [
            ("COHORT_ROLE", Some(role.as_str().to_owned())),
            ("COHORT_TASK_ID", about_task),
            ("COHORT_AGENT_ID", agent.clone()),
            ("COHORT_MODEL", model.clone()),
            ("COHORT_ATTEMPT", Some(attempt.to_string())),
        ] {
            env.insert(name.to_owned(), value.unwrap_or_default());
        }
        self.context.log(
            self.about,
            &Event::Turn {
                role: *role,
                agent,
                attempt,
                backend: backend_name.clone(),
                model: model.clone(),
            },
        )?;

        let (mut retries, mut has_lost_session) = (0, false);
        loop {
            let session = self.open().await?;
            let needs_briefing = !self.is_briefed || !self.casting.backend.keeps_history();
            let text = if needs_briefing {
                format!("{briefing}\n\n{message}")
            } else {
                message.to_owned()
            };
            let prompt = Prompt {
                text: format!("{}\n", text.trim_end()),
                model: self.casting.requested_model.clone(),
                env: env.clone(),
            };
            let activity = match role {
                Role::Worker => Activity::Agent,
                Role::Reviewer => Activity::Review,
                Role::Planner => Activity::Plan,
            };
            let (context, about) = (self.context, self.about);
            match context
                .timed(about, activity, self.supervise(&session, &prompt))
                .await
            {
                Err(EngineError::Backend(BackendError::UnknownSession)) if !has_lost_session => {
                    (self.session, has_lost_session) = (None, true);
                }
                Err(error) => context.back_off(about, error, &mut retries).await?,
                Ok(reply) => {
                    self.is_briefed = true;
                    return Ok(reply);
                }
            }
        }
    }

    /// Frees what the session holds between turns.
    pub(super) async fn rest(&self) {
        if let Some(id) = self.session.clone() {
            self.casting
                .backend
                .release(&Session {
                    id,
                    spec: self.spec(),
                    earlier_usage: Usage::default(),
                })
                .await;
        }
    }

    fn spec(&self) -> SessionSpec {
        let Casting {
            host,
            role,
            persona,
            ..
        } = self.casting;
        let subject = self
            .about
            .task
            .map_or(self.about.run.as_str(), |task| task.as_str());
        SessionSpec {
            host: host.clone(),
            role: *role,
            title: format!("Cohort {}: {subject}", role.as_str()),
            directory: self.site.directory.clone(),
            agent: persona.clone(),
            denied_commands: self.context.engine.config().agents.denied_commands(),
        }
    }

    async fn supervise(&mut self, session: &Session, prompt: &Prompt) -> Result<String> {
        self.context
            .require_going(self.about, RunState::stops_agents)?;
        self.context.require_budget()?;
        let backend = &self.casting.backend;
        let monitor = Monitor::new(self, session)?;
        let outcome = {
            let mut turn = pin!(backend.prompt(session, prompt, &monitor));
            tokio::select! {
                biased;
                outcome = &mut turn => outcome.map_err(EngineError::from),
                reason = monitor.watch() => {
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
        self.progress = monitor.finish().await?;
        match outcome {
            Ok(reply) => Ok(reply.text),
            // Nobody here asked for it, so something outside ended the turn.
            Err(EngineError::Backend(BackendError::Aborted)) => Err(BackendError::Infrastructure(
                "the turn was aborted from outside Cohort".to_owned(),
            )
            .into()),
            Err(error) => Err(error),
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
