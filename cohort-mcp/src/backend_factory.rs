//! Which backend answers to a name.

use std::{collections::HashMap, path::Path, sync::Arc};

use cohort_backends::{
    AcpBackend, CommandBackend, CompatibleModel, CompatibleProvider, ModelLimits, OpenCodeBackend,
    OpenCodeOptions,
};
use cohort_config::{BackendKind, Config, ModelSpec, Providers};
use cohort_worker::{Backend, Price};

/// The backends that were given at construction.
#[derive(Clone, Default)]
pub(crate) struct Backends {
    pub(crate) default: Option<Arc<dyn Backend>>,
    pub(crate) named: HashMap<String, Arc<dyn Backend>>,
}

impl Backends {
    /// A given backend, else a configured one, else a built-in one. Nothing starts.
    pub(crate) fn get(
        &self,
        name: &str,
        config: &Config,
        project: &Path,
    ) -> Option<Arc<dyn Backend>> {
        let is_default = name == config.orchestrator.worker.backend;
        let default = self.default.as_ref().filter(|_| is_default);
        if let Some(given) = self.named.get(name).or(default) {
            return Some(given.clone());
        }
        Some(match config.providers.backends.get(name) {
            Some(spec) => match spec.kind {
                BackendKind::Acp => {
                    Arc::new(AcpBackend::new(spec.command.clone()).with_project(project))
                }
                BackendKind::Command => Arc::new(CommandBackend::new(spec.command.clone())),
            },
            None if name == "opencode" => Arc::new(opencode(&config.providers, project)),
            None => Arc::new(AcpBackend::preset(name)?.with_project(project)),
        })
    }
}

fn opencode(config: &Providers, project: &Path) -> OpenCodeBackend {
    let providers = config.providers.iter().filter_map(|(id, provider)| {
        let models = provider.models.iter();
        Some(CompatibleProvider {
            id: id.clone(),
            base_url: provider.base_url.clone()?,
            api_key_env: provider.api_key_env.clone(),
            models: models
                .map(|(name, spec)| (name.clone(), model(spec)))
                .collect(),
        })
    });
    // The server starts elsewhere, so a relative path is tied to the project here.
    let binary = match &config.opencode_binary_path {
        path if path.contains('/') => project.join(path).to_string_lossy().into_owned(),
        name => name.clone(),
    };
    let providers = providers.collect();
    OpenCodeBackend::new(OpenCodeOptions { binary, providers }).with_project(project)
}

fn model(spec: &ModelSpec) -> CompatibleModel {
    CompatibleModel {
        price: spec.cost.map(|cost| Price {
            input: cost.input,
            output: cost.output,
        }),
        cache_read_price: spec.cost.map(|cost| cost.of_cache_read()),
        limits: spec.limit.map(|limit| ModelLimits {
            context: limit.context,
            output: limit.output,
        }),
    }
}
