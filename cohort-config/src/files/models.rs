use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, value::MapAccessDeserializer};
use serde::{Deserialize, Deserializer, Serialize};

use super::{ConfigFile, Contents};
use crate::error::Fault;
use crate::layers::Layers;
use crate::routing::{AUTO_FREE, DEFAULT, PLANNER, REVIEWER};
use crate::suggest::{fold, hint};

const SMALL_MODEL: &str = "small_model";

/// Which model and backend does which job.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Models {
    /// By job: `default`, a task type, `planner`, `reviewer` or `reviewer.ID`.
    pub routing: BTreeMap<String, Target>,
    /// The key whose model takes over past the soft cap: `small_model`, a routing key, or "" for none.
    pub downgrade_on_soft_cap: String,
    /// A cheaper model for work past the soft cap.
    pub small_model: Option<Target>,
}

/// A model, a backend or both. Written as `provider/model` or `{model, backend}`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Target {
    /// A model as the backend names it, or `auto:free`.
    pub model: Option<String>,
    /// A backend's name.
    pub backend: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TargetKeys {
    /// A model as the backend names it, or `auto:free`.
    model: Option<String>,
    /// A backend's name.
    backend: Option<String>,
}

impl Target {
    /// Empty text, as `${MODEL:-}` gives, is not set.
    pub(crate) fn new(model: Option<&str>, backend: Option<&str>) -> Self {
        let given = |text: Option<&str>| {
            text.map(str::trim)
                .filter(|text| !text.is_empty())
                .map(str::to_owned)
        };
        Self {
            model: given(model),
            backend: given(backend),
        }
    }

    fn check(&self, keys: &[&str]) -> Result<(), Fault> {
        match self.model.as_deref() {
            Some(model) if model != AUTO_FREE && model.to_lowercase().starts_with("auto:") => Err(
                Fault::at(keys, format!("the only automatic choice is `{AUTO_FREE}`")),
            ),
            _ => Ok(()),
        }
    }
}

impl<'de> Deserialize<'de> for Target {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Target;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("\"provider/model\", or the keys `model` and `backend`")
            }

            fn visit_str<E>(self, model: &str) -> Result<Target, E> {
                Ok(Target::new(Some(model), None))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Target, A::Error> {
                let keys = TargetKeys::deserialize(MapAccessDeserializer::new(map))?;
                Ok(Target::new(keys.model.as_deref(), keys.backend.as_deref()))
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}

impl JsonSchema for Target {
    fn schema_name() -> Cow<'static, str> {
        "Target".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, TargetKeys::json_schema(generator)] })
    }
}

impl Models {
    /// Where work goes past the soft cap, if anywhere.
    pub(crate) fn downgrade(&self) -> Option<&Target> {
        let target = match self.downgrade_on_soft_cap.as_str() {
            SMALL_MODEL => self.small_model.as_ref(),
            key => self
                .routing
                .get(key.strip_prefix("routing.").unwrap_or(key)),
        };
        target.filter(|target| **target != Target::default())
    }
}

impl Contents for Models {
    const FILE: ConfigFile = ConfigFile::Models;

    fn settle(&mut self, layers: &mut Layers) -> Result<(), Fault> {
        for (key, target) in &self.routing {
            target.check(&["routing", key])?;
        }
        if let Some(target) = &self.small_model {
            target.check(&[SMALL_MODEL])?;
        }
        let key = self.downgrade_on_soft_cap.as_str();
        let known: Vec<&str> = [SMALL_MODEL]
            .into_iter()
            .chain(self.routing.keys().map(String::as_str))
            .collect();
        if key.is_empty() || known.contains(&key.strip_prefix("routing.").unwrap_or(key)) {
            return Ok(());
        }
        let keys = &["downgrade_on_soft_cap"];
        let (typed, hint) = (layers.quote(keys), hint(key, &known));
        Err(Fault::at(
            keys,
            format!("names a key of this file, or \"\" for none, and `{typed}` is neither; {hint}"),
        ))
    }

    /// Any key may be a task type, so a misspelt reserved key gets a warning and not an error.
    fn notes(&self, layers: &Layers) -> Vec<String> {
        let note = |key: &String| {
            let head = key.split('.').next()?;
            let meant = [DEFAULT, PLANNER, REVIEWER].into_iter().find(|reserved| {
                head != *reserved && strsim::osa_distance(&fold(head), reserved) <= 1
            })?;
            Some(layers.note(
                &["routing", key],
                &format!("is read as a task type; did you mean `{meant}`?"),
            ))
        };
        self.routing.keys().filter_map(note).collect()
    }
}
