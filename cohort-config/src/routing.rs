//! Chooses the backend and model for a job.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Config, Cost, Target};

pub(crate) const AUTO_FREE: &str = "auto:free";
pub(crate) const DEFAULT: &str = "default";
pub(crate) const PLANNER: &str = "planner";
pub(crate) const REVIEWER: &str = "reviewer";

/// Work that needs an agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Job<'a> {
    /// A task, with its type if it has one.
    Task(Option<&'a str>),
    /// A review, with the reviewer's id.
    Reviewer(&'a str),
    /// Planning or replanning.
    Planner,
}

/// Who does a job.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Route {
    /// The backend's name.
    pub backend: String,
    /// The model to ask it for.
    pub model: ModelChoice,
}

/// The model to ask a backend for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ModelChoice {
    /// Whichever the agent's user has set up.
    AgentDefault,
    /// The [best free one](best_free_model) that the backend lists.
    AutoFree,
    /// The model with this name.
    Named(String),
}

impl Config {
    /// The keys under `routing` that a card's `taskType` may name.
    pub fn task_types(&self) -> impl Iterator<Item = &str> {
        let keys = self.models.routing.keys().map(String::as_str);
        keys.filter(|key| {
            ![DEFAULT, PLANNER].contains(key) && key.split('.').next() != Some(REVIEWER)
        })
    }

    /// The backend and model for `job`.
    ///
    /// An explicit `backend` or `model` wins. Then come the small model if `past_soft_cap`, the
    /// job's routing keys from most to least specific, and `default`. A configured model is only
    /// used on the backend that it was written for.
    pub fn route(
        &self,
        job: Job<'_>,
        backend: Option<&str>,
        model: Option<&str>,
        past_soft_cap: bool,
    ) -> Route {
        let explicit = Target::new(model, backend);
        let keys = match job {
            Job::Task(task_type) => Vec::from_iter(task_type.map(str::to_owned)),
            Job::Reviewer(id) => vec![REVIEWER.to_owned(), format!("{REVIEWER}.{id}")],
            Job::Planner => vec![PLANNER.to_owned()],
        };

        // Least specific first. Each entry is on its own backend, or on that of the one before.
        let default = self.models.routing.get(DEFAULT);
        let default_backend = default
            .and_then(|target| target.backend.as_ref())
            .unwrap_or(&self.orchestrator.worker.backend);
        let mut routed = default_backend;
        let mut offers = Vec::new();
        for target in default
            .into_iter()
            .chain(keys.iter().filter_map(|key| self.models.routing.get(key)))
        {
            routed = target.backend.as_ref().unwrap_or(routed);
            offers.push((routed, &target.model));
        }
        // The small model serves every job, so it cannot take its backend from this job's keys.
        if let Some(small) = self
            .models
            .downgrade()
            .filter(|_| past_soft_cap && explicit.model.is_none())
        {
            routed = small.backend.as_ref().unwrap_or(default_backend);
            offers.push((routed, &small.model));
        }

        let backend = explicit.backend.unwrap_or_else(|| routed.clone());
        let configured = || {
            offers
                .iter()
                .rev()
                .filter(|(on, _)| **on == backend)
                .find_map(|(_, model)| (*model).clone())
        };
        let model = match explicit.model.or_else(configured) {
            None => ModelChoice::AgentDefault,
            Some(model) if model == AUTO_FREE => ModelChoice::AutoFree,
            Some(model) => ModelChoice::Named(model),
        };
        Route { backend, model }
    }
}

/// A model that a backend offers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Candidate {
    /// `provider/model`.
    pub id: String,
    /// Its price, if known.
    pub price: Option<Cost>,
    /// Whether it can call tools, without which it cannot edit files.
    pub calls_tools: bool,
    /// `YYYY-MM-DD`, if known.
    pub release_date: Option<String>,
    /// Its context window, if known.
    pub context_tokens: Option<u64>,
}

/// The choice for `auto:free`: of the models that call tools and are known to cost nothing, the
/// newest, then the one with the most context, then the first by id.
pub fn best_free_model(candidates: &[Candidate]) -> Option<&Candidate> {
    candidates
        .iter()
        .filter(|model| {
            model.calls_tools
                && model
                    .price
                    .is_some_and(|it| it.input == 0.0 && it.output == 0.0)
        })
        .max_by_key(|model| {
            (
                &model.release_date,
                model.context_tokens,
                Reverse(&model.id),
            )
        })
}
