use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ConfigFile, Contents};
use crate::closest;
use crate::error::{Fault, Step};
use crate::interpolate::is_variable_name;
use crate::layers::Layers;
use crate::suggest::fold;

/// Model providers and agent backends.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Providers {
    /// Providers by name, which is the first half of `provider/model`.
    pub providers: BTreeMap<String, Provider>,
    /// Agent programs by name, on top of the built-in ones.
    pub backends: BTreeMap<String, BackendSpec>,
    /// The OpenCode program: a name to find on PATH, or a path.
    pub opencode_binary_path: String,
}

/// A source of models.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Provider {
    /// The name of the variable that holds the key. Never the key itself.
    pub api_key_env: String,
    /// The address of an OpenAI-compatible API.
    pub base_url: Option<String>,
    /// Its models by name, with prices and limits.
    #[serde(default)]
    pub models: BTreeMap<String, ModelSpec>,
    /// Any other keys, for a custom backend to read.
    #[serde(flatten)]
    pub extra: BTreeMap<String, Value>,
}

/// What is known of a model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelSpec {
    /// Its price. Without one, its cost is unknown.
    pub cost: Option<Cost>,
    /// Its size.
    pub limit: Option<Limit>,
}

/// US dollars per million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Cost {
    /// For tokens sent.
    pub input: f64,
    /// For tokens generated, thinking included.
    pub output: f64,
    /// For tokens sent that the provider reads from its cache. A tenth of `input` unless set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
}

impl Cost {
    /// A price with the usual rate for cached tokens.
    pub fn new(input: f64, output: f64) -> Self {
        Self {
            input,
            output,
            cache_read: None,
        }
    }

    /// The price of a million tokens read from the cache.
    pub fn of_cache_read(&self) -> f64 {
        self.cache_read.unwrap_or(self.input / 10.0)
    }
}

/// A model's size, in tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    /// The context window.
    pub context: u64,
    /// The longest reply.
    pub output: u64,
}

/// An agent program.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BackendSpec {
    /// How Cohort talks to it.
    pub kind: BackendKind,
    /// The program, then its arguments. No shell reads them.
    pub command: Vec<String>,
}

/// How Cohort talks to an agent program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BackendKind {
    /// The Agent Client Protocol, on stdin and stdout.
    Acp,
    /// The prompt on stdin, the reply on stdout.
    Command,
}

impl Providers {
    /// The configured price of `provider/model`, or of a bare name that just one provider has.
    pub fn price(&self, model: &str) -> Option<Cost> {
        let qualified = model
            .split_once('/')
            .and_then(|(provider, name)| Some((self.providers.get(provider)?, name)));
        if let Some((provider, name)) = qualified {
            return provider.models.get(name)?.cost;
        }
        let mut found = self
            .providers
            .values()
            .filter_map(|provider| provider.models.get(model));
        found.next().filter(|_| found.next().is_none())?.cost
    }
}

impl Contents for Providers {
    const FILE: ConfigFile = ConfigFile::Providers;

    fn check_raw(layers: &Layers) -> Result<(), Fault> {
        refuse_literal_keys(&layers.raw(&["providers"]))
            .map_err(|fault| fault.under(Step::Key("providers".into())))
    }

    fn settle(&mut self, layers: &mut Layers) -> Result<(), Fault> {
        for (name, provider) in &mut self.providers {
            provider.settle(name, layers)?;
        }
        for (name, backend) in &self.backends {
            let keys = &["backends", name, "command"];
            let program = backend.command.first().map_or("", |program| program.trim());
            if program.is_empty() {
                return Err(Fault::at(
                    keys,
                    "is empty; give the program and its arguments",
                ));
            }
            if layers.raw(keys).is_string() && program.contains(' ') {
                return Err(Fault::at(
                    keys,
                    "is not read by a shell; give the program and its arguments as a list: [sh, \
                     agent.sh]",
                ));
            }
        }
        if self.opencode_binary_path.is_empty() {
            return Err(Fault::at(
                &["opencode_binary_path"],
                "is empty; name the program or remove the key",
            ));
        }
        Ok(())
    }

    /// Extra keys are allowed, so a misspelt known key gets a warning and not an error.
    fn notes(&self, layers: &Layers) -> Vec<String> {
        let extras = self
            .providers
            .iter()
            .flat_map(|(name, provider)| provider.extra.keys().map(move |key| (name, key)));
        extras
            .map(|(name, key)| {
                let meant = closest(key, ["apiKeyEnv", "baseUrl", "models"]);
                let hint = meant
                    .map(|meant| format!("; did you mean `{meant}`?"))
                    .unwrap_or_default();
                layers.note(
                    &["providers", name, key],
                    &format!("has no effect on the built-in backends{hint}"),
                )
            })
            .collect()
    }
}

impl Provider {
    fn settle(&mut self, name: &str, layers: &Layers) -> Result<(), Fault> {
        self.base_url.take_if(|url| url.is_empty());
        if self
            .base_url
            .as_ref()
            .is_some_and(|url| !url.starts_with("http://") && !url.starts_with("https://"))
        {
            return Err(Fault::at(
                &["providers", name, "baseUrl"],
                "must start with http:// or https://",
            ));
        }
        // `models: { small: }` declares a model, although its key has no value.
        if let Value::Object(models) = layers.raw(&["providers", name, "models"]) {
            for (model, _) in models {
                self.models.entry(model).or_default();
            }
        }
        for (model, spec) in &self.models {
            if spec
                .cost
                .is_some_and(|cost| cost.input.min(cost.output).min(cost.of_cache_read()) < 0.0)
            {
                return Err(Fault::at(
                    &["providers", name, "models", model, "cost"],
                    "a price cannot be negative",
                ));
            }
        }
        Ok(())
    }
}

/// Config is committed and stored with runs, so a key may only be named in it.
fn refuse_literal_keys(value: &Value) -> Result<(), Fault> {
    for (key, value) in value.as_object().into_iter().flatten() {
        let checked = match (fold(key).as_str(), value.as_str()) {
            ("apikeyenv", Some(text)) if !is_variable_name(text) || looks_random(text) => {
                Err(Fault::new(
                    "takes the name of a variable, such as MYLLM_KEY, with no ${ } around it. If \
                     this is the key itself, move it into that variable, and replace it if it was \
                     committed",
                ))
            }
            ("apikey" | "xapikey", Some(text)) if !is_placeholder(text) => Err(Fault::new(
                "a key must not be written in config. Put it in a variable and name that in \
                 `apiKeyEnv`, and replace the key if it was committed",
            )),
            _ => refuse_literal_keys(value),
        };
        checked.map_err(|fault| fault.under(Step::Key(key.clone())))?;
    }
    Ok(())
}

fn is_placeholder(text: &str) -> bool {
    text.strip_prefix("${")
        .and_then(|rest| rest.strip_suffix('}'))
        .is_some_and(is_variable_name)
}

/// Some vendors' keys, such as `gsk_…`, are also well-formed variable names.
fn looks_random(name: &str) -> bool {
    let kinds = |text: &str| {
        [
            char::is_ascii_lowercase,
            char::is_ascii_uppercase,
            char::is_ascii_digit,
        ]
        .into_iter()
        .filter(|is_kind| text.chars().any(|c| is_kind(&c)))
        .count()
    };
    (name.len() >= 30 && kinds(name) == 3)
        || name
            .split('_')
            .any(|word| word.len() >= 20 && kinds(word) >= 2)
}
