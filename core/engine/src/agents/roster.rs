//! Which backend, model and persona does a job.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use cohort_config::{Candidate, Cost, Job, ModelChoice};
use cohort_review::ReviewerId;
use cohort_worker::{AgentDefinition, AgentFiles, Backend, BackendError, Host, ModelInfo, Role};

use crate::{BackendFactory, Card, Engine, EngineError, Plan, Result, engine::lock, text};

/// The backends in use. Only successful look-ups are remembered.
pub(crate) struct Roster {
    factory: BackendFactory,
    backends: Mutex<HashMap<String, Arc<dyn Backend>>>,
    models: Mutex<HashMap<String, Option<Arc<[ModelInfo]>>>>,
    default_models: Mutex<HashMap<String, Option<String>>>,
}

/// A job to cast an agent for.
#[derive(Clone, Copy)]
pub(crate) enum Part<'a> {
    Worker(&'a Card, &'a Plan),
    Reviewer(&'a ReviewerId),
    Planner,
}

/// The agent that was chosen for a job.
#[derive(Clone)]
pub struct Casting {
    /// The backend's name.
    pub backend_name: String,
    /// The model that will serve it, if that is known.
    pub model: Option<String>,
    /// The model to ask for. `None` leaves the choice to the agent's own set-up.
    pub(crate) requested_model: Option<String>,
    pub(crate) role: Role,
    pub(crate) persona: Option<AgentDefinition>,
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) host: Host,
}

impl Roster {
    pub(crate) fn new(factory: BackendFactory) -> Self {
        Self {
            factory,
            backends: Mutex::default(),
            models: Mutex::default(),
            default_models: Mutex::default(),
        }
    }

    pub(crate) async fn shutdown(&self) {
        let backends: Vec<_> = lock(&self.backends).values().cloned().collect();
        futures::future::join_all(backends.iter().map(|backend| backend.shutdown())).await;
    }

    async fn models(
        &self,
        name: &str,
        backend: &dyn Backend,
        host: &Host,
    ) -> Result<Option<Arc<[ModelInfo]>>> {
        if let Some(models) = lock(&self.models).get(name) {
            return Ok(models.clone());
        }
        let models: Option<Arc<[ModelInfo]>> = backend.models(host).await?.map(Arc::from);
        lock(&self.models).insert(name.to_owned(), models.clone());
        Ok(models)
    }

    async fn default_model(
        &self,
        name: &str,
        backend: &dyn Backend,
        host: &Host,
    ) -> Result<Option<String>> {
        if let Some(model) = lock(&self.default_models).get(name) {
            return Ok(model.clone());
        }
        let model = backend.default_model(host).await?;
        lock(&self.default_models).insert(name.to_owned(), model.clone());
        Ok(model)
    }
}

impl Engine {
    /// The agent that `job` is routed to. It starts the backend, and spends no token.
    pub async fn casting(&self, job: Job<'_>) -> Result<Casting> {
        match job {
            Job::Task(task_type) => {
                let card = Card {
                    task_type: task_type.map(str::to_owned),
                    ..Card::new(crate::ids::random_id(), "")
                };
                self.cast(Part::Worker(&card, &Plan::default()), false)
                    .await
            }
            Job::Reviewer(id) => self.cast(Part::Reviewer(&id.parse()?), false).await,
            Job::Planner => self.cast(Part::Planner, false).await,
        }
    }

    pub(crate) async fn cast(&self, part: Part<'_>, past_soft_cap: bool) -> Result<Casting> {
        let (role, job, card) = match part {
            Part::Worker(card, _) => (
                Role::Worker,
                Job::Task(card.task_type.as_deref()),
                Some(card),
            ),
            Part::Reviewer(id) => (Role::Reviewer, Job::Reviewer(id.as_str()), None),
            Part::Planner => (Role::Planner, Job::Planner, None),
        };
        let persona = self.persona(part)?;
        let own_model = card.and_then(|card| card.model.as_deref()).or(persona
            .as_ref()
            .and_then(|persona| persona.model.as_deref()));
        let route = self.config().route(
            job,
            card.and_then(|card| card.backend.as_deref()),
            own_model,
            past_soft_cap,
        );
        let (name, backend) = (route.backend.as_str(), self.backend(&route.backend)?);
        let host = self.sandboxes(self.repo().await?)?.host(role.access());
        backend.ensure_server(&host).await?;

        let roster = &self.0.roster;
        let requested_model = match &route.model {
            ModelChoice::AgentDefault => None,
            choice => {
                let offered = roster.models(name, &*backend, &host).await?;
                let chosen = self.choose_model(name, choice, offered.as_deref());
                // What is missing now may be there after a login.
                Some(chosen.inspect_err(|_| {
                    lock(&roster.models).remove(name);
                    backend.forget_models(&host);
                })?)
            }
        };
        let model = match &requested_model {
            Some(model) => Some(model.clone()),
            None => roster.default_model(name, &*backend, &host).await?,
        };
        Ok(Casting {
            backend_name: route.backend,
            model,
            requested_model,
            role,
            persona,
            backend,
            host,
        })
    }

    pub(crate) fn persona(&self, part: Part) -> Result<Option<AgentDefinition>> {
        match part {
            Part::Reviewer(id) => Ok(Some(cohort_review::reviewer(self.project(), id)?)),
            Part::Worker(
                Card {
                    agent_id: Some(id), ..
                },
                plan,
            ) => match (
                AgentFiles::new(self.project()).load(id)?,
                plan.specialists
                    .iter()
                    .find(|specialist| specialist.agent_id == *id),
            ) {
                (None, Some(specialist)) => {
                    let front = serde_json::json!({
                        "role": specialist.role,
                        "description": specialist.description,
                    });
                    Ok(Some(AgentDefinition::parse(
                        id,
                        &format!("---\n{front}\n---\n{}", specialist.system_prompt),
                    )?))
                }
                (None, None) => Err(EngineError::Preflight(format!(
                    "agentId {id:?} names no agent. Write .opencode/agent/{id}.md, or make it with \
                     the specialist tool"
                ))),
                (found, _) => Ok(found),
            },
            Part::Worker(..) | Part::Planner => Ok(None),
        }
    }

    pub(crate) fn backend(&self, name: &str) -> Result<Arc<dyn Backend>> {
        let roster = &self.0.roster;
        let mut backends = lock(&roster.backends);
        if let Some(backend) = backends.get(name) {
            return Ok(backend.clone());
        }
        let backend = (roster.factory)(name, &self.config()).ok_or_else(|| {
            EngineError::Preflight(format!(
                "there is no backend {name:?}. Correct worker.backend, the route or the card, or \
                 define it under backends in .cohort/config/providers.yaml"
            ))
        })?;
        backends.insert(name.to_owned(), backend.clone());
        Ok(backend)
    }

    fn choose_model(
        &self,
        backend: &str,
        choice: &ModelChoice,
        offered: Option<&[ModelInfo]>,
    ) -> Result<String> {
        let unusable = |cause, fix: &str| {
            Err(BackendError::Unusable {
                cause,
                fix: fix.to_owned(),
            }
            .into())
        };
        let ModelChoice::Named(model) = choice else {
            let candidates: Vec<_> = offered.unwrap_or_default().iter().map(candidate).collect();
            return match cohort_config::best_free_model(&candidates) {
                Some(free) => Ok(free.id.clone()),
                None => unusable(
                    format!(
                        "auto:free found no free model that calls tools on the backend {backend}"
                    ),
                    "Log in to a provider that has one, or name a model under routing in \
                     .cohort/config/models.yaml",
                ),
            };
        };
        let Some(offered) =
            offered.filter(|offered| offered.iter().all(|known| known.id != *model))
        else {
            return Ok(model.clone());
        };
        let config = self.config();
        let provider = model
            .split_once('/')
            .and_then(|(name, _)| Some((name, config.providers.providers.get(name)?)));
        match provider.filter(|(_, provider)| {
            self.0
                .env
                .get(&provider.api_key_env)
                .is_none_or(String::is_empty)
        }) {
            Some((name, provider)) => unusable(
                format!(
                    "the model {model} needs the variable {}, which is not set \
                     (providers.{name}.apiKeyEnv in .cohort/config/providers.yaml)",
                    provider.api_key_env
                ),
                "Export it, or under an MCP host add it to the `env` of the host's cohort server",
            ),
            None => unusable(
                format!(
                    "the backend {backend} has no usable model {model}; it offers: {}",
                    text::list(offered.iter().map(|known| &known.id))
                ),
                "Log in to its provider, or correct the card's model or routing in \
                 .cohort/config/models.yaml",
            ),
        }
    }
}

fn candidate(model: &ModelInfo) -> Candidate {
    Candidate {
        id: model.id.clone(),
        price: model.price.map(|price| Cost {
            input: price.input,
            output: price.output,
        }),
        calls_tools: model.calls_tools,
        release_date: model.release_date.clone(),
        context_tokens: model.context_tokens,
    }
}
