//! Which backend, model and persona does a job.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex},
};

use cohort_config::{Candidate, Config, Cost, Job, ModelChoice};
use cohort_model::{Card, Specialist, text::list};
use cohort_review::ReviewerId;
use cohort_worker::{
    Access, Account, AgentDefinition, AgentFiles, Backend, BackendError, Host, ModelInfo, Role,
};
use serde_json::json;

use crate::{
    error::{Result, invalid},
    refused,
    settings::Settings,
    system::lock,
};

/// Gives the backend with this name, or `None` if there is none. It must start nothing.
pub type BackendFactory = Arc<dyn Fn(&str, &Config) -> Option<Arc<dyn Backend>> + Send + Sync>;

/// The backends in use. Each is kept under the config that it was made from, so that runs with
/// different configs never share one.
pub(crate) struct BackendRegistry {
    factory: BackendFactory,
    entries: Mutex<HashMap<String, Arc<Entry>>>,
}

/// A backend, and its successful look-ups.
struct Entry {
    backend: Arc<dyn Backend>,
    models: Mutex<Option<Option<Arc<[ModelInfo]>>>>,
    default_model: Mutex<Option<Option<String>>>,
}

/// What an agent is wanted for.
#[derive(Debug, Clone)]
pub(crate) enum Assignment {
    /// A card, and the plan's specialist that it names, if any.
    Worker(Box<Card>, Option<Specialist>),
    Reviewer(ReviewerId),
    Planner,
}

/// The agent that was chosen for a job.
#[derive(Clone)]
pub struct ResolvedAgent {
    /// The backend's name.
    pub backend_name: String,
    /// The model that will serve it, if that is known.
    pub model: Option<String>,
    /// Who will pay, if that is known.
    pub account: Option<Account>,
    /// The model to ask for. `None` leaves the choice to the agent's own set-up.
    pub(super) requested_model: Option<String>,
    pub(crate) role: Role,
    pub(super) persona: Option<AgentDefinition>,
    pub(crate) backend: Arc<dyn Backend>,
    pub(super) host: Host,
}

impl ResolvedAgent {
    /// Words to follow its backend and model that say who will pay, or none if that is not known.
    pub fn payment(&self) -> String {
        match &self.account {
            Some(it) if it.is_subscription => {
                format!(", covered by {} (only budget.maxTokens limits it)", it.name)
            }
            Some(it) => format!(", billed to {}", it.name),
            None => String::new(),
        }
    }

    pub(super) fn is_subscription(&self) -> bool {
        self.account.as_ref().is_some_and(|it| it.is_subscription)
    }
}

impl Assignment {
    pub(crate) fn worker(card: &Card, specialists: &[Specialist]) -> Self {
        let is_named = |it: &&Specialist| Some(&it.agent_id) == card.agent_id.as_ref();
        Self::Worker(
            Box::new(card.clone()),
            specialists.iter().find(is_named).cloned(),
        )
    }

    pub(crate) fn role(&self) -> Role {
        match self {
            Self::Worker(..) => Role::Worker,
            Self::Reviewer(_) => Role::Reviewer,
            Self::Planner => Role::Planner,
        }
    }

    /// The agent's standing instructions. An agent file wins over a plan's specialist.
    pub(crate) fn persona(&self, project: &Path) -> Result<Option<AgentDefinition>> {
        let (id, specialist) = match self {
            Self::Reviewer(id) => return Ok(Some(cohort_review::reviewer(project, id)?)),
            Self::Worker(card, specialist) => (card.agent_id.as_ref(), specialist.as_ref()),
            Self::Planner => (None, None),
        };
        let Some(id) = id else { return Ok(None) };
        match (AgentFiles::new(project).load(id)?, specialist) {
            (None, Some(it)) => {
                let front = json!({"role": it.role, "description": it.description});
                let file = format!("---\n{front}\n---\n{}", it.system_prompt);
                Ok(Some(AgentDefinition::parse(id, &file)?))
            }
            (None, None) => Err(invalid(format!(
                "agentId {id:?} names no agent. Write .opencode/agent/{id}.md, or make it with the \
                 specialist tool"
            ))),
            (found, _) => Ok(found),
        }
    }
}

impl BackendRegistry {
    pub(crate) fn new(factory: BackendFactory) -> Self {
        let entries = Mutex::default();
        Self { factory, entries }
    }

    pub(crate) async fn shutdown(&self) {
        let entries = Vec::from_iter(lock(&self.entries).values().cloned());
        futures::future::join_all(entries.iter().map(|it| it.backend.shutdown())).await;
    }

    /// Routes a job, and starts its backend on the host that `host_for` gives it. It spends no token.
    pub(crate) async fn resolve(
        &self,
        assignment: &Assignment,
        settings: &Settings,
        host_for: impl FnOnce(Access, &dyn Backend) -> Host,
        past_soft_cap: bool,
    ) -> Result<ResolvedAgent> {
        let (job, card) = match assignment {
            Assignment::Worker(card, _) => (Job::Task(card.task_type.as_deref()), Some(card)),
            Assignment::Reviewer(id) => (Job::Reviewer(id.as_str()), None),
            Assignment::Planner => (Job::Planner, None),
        };
        let persona = assignment.persona(&settings.project)?;
        let own_model = card.and_then(|card| card.model.as_deref());
        let own_model = own_model.or(persona.as_ref().and_then(|it| it.model.as_deref()));
        let own_backend = card.and_then(|card| card.backend.as_deref());
        let route = settings
            .config
            .route(job, own_backend, own_model, past_soft_cap);
        let entry = self.entry(&route.backend, &settings.config)?;
        let backend = entry.backend.clone();
        let host = host_for(assignment.role().access(), &*backend);
        backend
            .ensure_server(&host)
            .await
            .map_err(refused::with_hint)?;
        let requested_model = match &route.model {
            ModelChoice::AgentDefault => None,
            choice => {
                let models = async { Ok(backend.models(&host).await?.map(Arc::from)) };
                let offered = remembered(&entry.models, models).await?;
                let pinned = persona
                    .as_ref()
                    .filter(|it| it.model.is_some() && card.is_none_or(|it| it.model.is_none()));
                let pinned = pinned
                    .map(|it| format!("`model` in the agent file {}.md under .opencode/", it.id));
                let chosen = choose_model(
                    &route.backend,
                    choice,
                    offered.as_deref(),
                    settings,
                    pinned.as_deref(),
                );
                // What is missing now may be there after a login.
                Some(chosen.inspect_err(|_| {
                    lock(&entry.models).take();
                    backend.forget_models(&host);
                })?)
            }
        };
        let model = match &requested_model {
            Some(model) => Some(model.clone()),
            None => remembered(&entry.default_model, backend.default_model(&host)).await?,
        };
        Ok(ResolvedAgent {
            backend_name: route.backend,
            account: backend.account(&host, model.as_deref()).await?,
            model,
            requested_model,
            role: assignment.role(),
            persona,
            backend,
            host,
        })
    }

    fn entry(&self, name: &str, config: &Config) -> Result<Arc<Entry>> {
        let (snapshot, worker) = (config.snapshot(), &config.orchestrator.worker);
        let key = json!([name, name == worker.backend, snapshot["providers"]]);
        let mut entries = lock(&self.entries);
        if let Some(entry) = entries.get(&key.to_string()) {
            return Ok(entry.clone());
        }
        let backend = (self.factory)(name, config).ok_or_else(|| {
            invalid(format!(
                "there is no backend {name:?}. Correct worker.backend, the route or the card, or \
                 define it under backends in .cohort/config/providers.yaml"
            ))
        })?;
        let (models, default_model) = Default::default();
        let entry = Arc::new(Entry {
            backend,
            models,
            default_model,
        });
        entries.insert(key.to_string(), entry.clone());
        Ok(entry)
    }
}

async fn remembered<T: Clone>(
    known: &Mutex<Option<T>>,
    look_up: impl Future<Output = Result<T, BackendError>>,
) -> Result<T> {
    if let Some(known) = lock(known).clone() {
        return Ok(known);
    }
    let found = look_up.await?;
    Ok(lock(known).insert(found).clone())
}

/// `pinned` names the agent file that made the choice, if one did.
fn choose_model(
    backend: &str,
    choice: &ModelChoice,
    offered: Option<&[ModelInfo]>,
    settings: &Settings,
    pinned: Option<&str>,
) -> Result<String, BackendError> {
    let unusable = |cause, fix: &str| BackendError::Unusable {
        cause,
        fix: fix.to_owned(),
    };
    let ModelChoice::Named(model) = choice else {
        let candidates: Vec<_> = offered.unwrap_or_default().iter().map(candidate).collect();
        let free = cohort_config::best_free_model(&candidates).map(|free| free.id.clone());
        return free.ok_or(unusable(
            format!("auto:free found no free model that calls tools on the backend {backend}"),
            "Log in to a provider that has one, or name a model under routing in \
             .cohort/config/models.yaml",
        ));
    };
    let Some(offered) = offered.filter(|all| all.iter().all(|known| known.id != *model)) else {
        return Ok(model.clone());
    };
    let (name, _) = model.split_once('/').unwrap_or_default();
    let variable = settings
        .config
        .providers
        .providers
        .get(name)
        .map(|it| &it.api_key_env);
    Err(
        match variable.filter(|it| settings.env.get(*it).is_none_or(String::is_empty)) {
            Some(variable) => unusable(
                format!(
                    "the model {model} needs the variable {variable}, which is not set \
                 (providers.{name}.apiKeyEnv in .cohort/config/providers.yaml)"
                ),
                &format!(
                    "Export it, or under an MCP host add it to the `env` of the host's cohort server{}",
                    pinned
                        .map(|it| format!(". Or correct {it}"))
                        .unwrap_or_default()
                ),
            ),
            None => unusable(
                format!(
                    "the backend {backend} has no usable model {model}; it offers: {}",
                    list(offered.iter().map(|known| &known.id))
                ),
                &format!(
                    "Log in to its provider, or correct {}",
                    pinned.unwrap_or("the card's model or routing in .cohort/config/models.yaml")
                ),
            ),
        },
    )
}

fn candidate(model: &ModelInfo) -> Candidate {
    Candidate {
        id: model.id.clone(),
        price: model
            .price
            .map(|price| Cost::new(price.input, price.output)),
        calls_tools: model.calls_tools,
        release_date: model.release_date.clone(),
        context_tokens: model.context_tokens,
    }
}
