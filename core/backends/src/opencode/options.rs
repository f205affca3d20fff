//! How the OpenCode backend is set up.

use std::collections::BTreeMap;

use cohort_worker::{BackendError, Host, Price};

use crate::process::variable;

/// What [`OpenCodeBackend`](crate::OpenCodeBackend) adds to the user's own OpenCode set-up.
#[derive(Debug, Clone, PartialEq)]
pub struct OpenCodeOptions {
    /// The OpenCode program: a path, or a name to find on `PATH`.
    pub binary: String,
    /// Further sources of models.
    pub providers: Vec<CompatibleProvider>,
}

impl Default for OpenCodeOptions {
    fn default() -> Self {
        Self {
            binary: "opencode".into(),
            providers: Vec::new(),
        }
    }
}

/// An OpenAI-compatible API. Its models are named `id/name`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CompatibleProvider {
    /// The first part of its models' names.
    pub id: String,
    /// The API's address, such as `http://127.0.0.1:8080/v1`.
    pub base_url: String,
    /// The name of the variable that holds its key.
    pub api_key_env: String,
    /// The models that it serves, by bare name.
    pub models: BTreeMap<String, CompatibleModel>,
}

/// What is known of a [`CompatibleProvider`]'s model.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct CompatibleModel {
    /// Without a price, the cost is unknown.
    pub price: Option<Price>,
    /// The price of a million input tokens read from the cache. Without one they cost as much as
    /// other input.
    pub cache_read_price: Option<f64>,
    /// Without limits, OpenCode compacts a conversation only once it overflows.
    pub limits: Option<ModelLimits>,
}

/// A model's size, in tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ModelLimits {
    /// The context window.
    pub context: u64,
    /// The longest reply.
    pub output: u64,
}

impl CompatibleProvider {
    pub(super) fn key(&self, host: &Host) -> Option<String> {
        variable(host, &self.api_key_env)
    }

    pub(super) fn missing_key(&self) -> BackendError {
        let (id, name) = (&self.id, &self.api_key_env);
        BackendError::Unusable {
            cause: format!("the provider {id} has no key, because {name} is not set"),
            fix: format!("Set {name}, or choose another model."),
        }
    }
}
