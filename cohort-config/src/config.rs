use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::files::{Agents, Memory, Models, Orchestrator, Providers};
use crate::interpolate::Variables;
use crate::layers::Layers;
use crate::{ConfigError, ConfigFile, ConfigSource, DirectorySource, Env, Setting, detect};

const SHARED_DIR_VARIABLE: &str = "AGENTIC_CONFIG_DIR";

/// The five files, merged, expanded and checked.
///
/// `Debug` and `Serialize` give the [snapshot](Self::snapshot), so they show no variable's value.
/// The public fields do hold those values.
#[derive(Clone)]
pub struct Config {
    /// `orchestrator.yaml`: budget, gates, workers, workspaces and checks.
    pub orchestrator: Orchestrator,
    /// `models.yaml`. [`Config::route`] applies it.
    pub models: Models,
    /// `agents.yaml`: specialists and denied commands.
    pub agents: Agents,
    /// `memory.yaml`: sections and bundle size.
    pub memory: Memory,
    /// `providers.yaml`: model providers and agent backends.
    pub providers: Providers,
    provenance: Arc<Provenance>,
}

struct Provenance {
    snapshot: Value,
    settings: Vec<Setting>,
    secrets: Vec<(String, String)>,
    notes: Vec<String>,
}

impl Config {
    /// Merges, lowest first: the defaults, what `project_dir`'s manifests imply, the folder
    /// `AGENTIC_CONFIG_DIR` if `env` names one, and `source`. Runs nothing and writes nothing.
    pub fn load(
        project_dir: &Path,
        source: &dyn ConfigSource,
        env: &Env,
    ) -> Result<Self, ConfigError> {
        let shared = shared_source(env)?;
        let shared = shared.as_ref().map(|shared| shared as &dyn ConfigSource);
        Self::assemble(env, |file, layers| {
            if file == ConfigFile::Orchestrator {
                layers.add_value("detected", detect::layer(project_dir));
            }
            for source in shared.into_iter().chain([source]) {
                if let Some(document) = source.read(file)? {
                    layers.add_document(document)?;
                }
            }
            Ok(())
        })
    }

    /// The config that gave `snapshot`, with variables taken afresh from `env`. Reads no file.
    pub fn from_snapshot(snapshot: &Value, env: &Env) -> Result<Self, ConfigError> {
        Self::assemble(env, |file, layers| {
            let origin = format!("the run's stored {}.yaml", file.name());
            let stored = snapshot
                .get(file.name())
                .ok_or_else(|| ConfigError::whole(&origin, "is missing"))?;
            layers.add_value(&origin, stored.clone());
            Ok(())
        })
    }

    fn assemble(
        env: &Env,
        add_layers: impl Fn(ConfigFile, &mut Layers) -> Result<(), ConfigError>,
    ) -> Result<Self, ConfigError> {
        let variables = Variables::new(env);
        let mut provenance = Provenance {
            snapshot: Value::Null,
            settings: Vec::new(),
            secrets: Vec::new(),
            notes: Vec::new(),
        };
        let orchestrator: Orchestrator = provenance.load(&add_layers, &variables)?;
        let models = provenance.load(&add_layers, &variables)?;
        let agents = provenance.load(&add_layers, &variables)?;
        let memory = provenance.load(&add_layers, &variables)?;
        let providers: Providers = provenance.load(&add_layers, &variables)?;

        let mut names = variables.into_used();
        names.extend(
            providers
                .providers
                .values()
                .map(|provider| provider.api_key_env.clone()),
        );
        provenance.secrets = names
            .into_iter()
            .filter_map(|name| {
                env.get(&name)
                    .filter(|value| !value.is_empty())
                    .cloned()
                    .map(|value| (name, value))
            })
            .collect();
        let orchestrator = orchestrator.with_home(env.get("HOME"));
        Ok(Self {
            orchestrator,
            models,
            agents,
            memory,
            providers,
            provenance: Arc::new(provenance),
        })
    }

    /// The merged files by name, as loaded, with detected suites and with `${VAR}` unexpanded.
    pub fn snapshot(&self) -> Value {
        self.provenance.snapshot.clone()
    }

    /// Name and value of each variable that was expanded, or is a provider's key, unless empty.
    pub fn secrets(&self) -> Vec<(String, String)> {
        self.provenance.secrets.clone()
    }

    /// Remarks for the user on settings that load but do not do what they seem to.
    pub fn notes(&self) -> &[String] {
        &self.provenance.notes
    }

    /// Every merged value and where it came from.
    pub fn explain(&self) -> Vec<Setting> {
        self.provenance.settings.clone()
    }
}

impl Provenance {
    fn load<T: crate::files::Contents>(
        &mut self,
        add_layers: impl Fn(ConfigFile, &mut Layers) -> Result<(), ConfigError>,
        variables: &Variables<'_>,
    ) -> Result<T, ConfigError> {
        let mut layers = Layers::defaults(T::FILE)?;
        add_layers(T::FILE, &mut layers)?;
        T::check_raw(&layers).map_err(|fault| layers.blame(fault))?;
        let mut contents: T = layers.read(variables)?;
        contents
            .settle(&mut layers)
            .map_err(|fault| layers.blame(fault))?;
        self.notes.extend(contents.notes(&layers));
        self.settings.extend(layers.settings());
        self.snapshot[T::FILE.name()] = layers.raw(&[]);
        Ok(contents)
    }
}

fn shared_source(env: &Env) -> Result<Option<DirectorySource>, ConfigError> {
    match env.get(SHARED_DIR_VARIABLE).filter(|dir| !dir.is_empty()) {
        Some(dir) if !Path::new(dir).is_dir() => Err(ConfigError::whole(
            SHARED_DIR_VARIABLE,
            format!("{dir} is not a folder; correct the variable or unset it"),
        )),
        dir => Ok(dir.map(DirectorySource::new)),
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Config({})", self.provenance.snapshot)
    }
}

impl Serialize for Config {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.provenance.snapshot.serialize(serializer)
    }
}
