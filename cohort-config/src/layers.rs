//! One config file as a stack of layers, which remembers the layer that set each key.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Fault, KeyPath, Step, excerpt, path};
use crate::interpolate::Variables;
use crate::source::MAX_CONFIG_MIB;
use crate::yaml::{self, Node};
use crate::{ConfigError, ConfigFile, Document};

const DEFAULT_ORIGIN: &str = "default";

/// One merged value and where it came from.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Setting {
    /// The file's name, then the key's path: `orchestrator.budget.hardCapUsd`.
    pub key: String,
    /// The value, with `${VAR}` as it was typed.
    pub value: Value,
    /// `default`, `detected`, or the origin of the document that set it.
    pub origin: String,
}

struct Layer {
    origin: String,
    text: Option<String>,
    node: Node,
}

pub(crate) struct Layers {
    file: ConfigFile,
    layers: Vec<Layer>,
    merged: Node,
}

impl Layers {
    pub(crate) fn defaults(file: ConfigFile) -> Result<Self, ConfigError> {
        let mut layers = Self {
            file,
            layers: Vec::new(),
            merged: Node::Null,
        };
        let node = yaml::tree(file.defaults(), DEFAULT_ORIGIN, MAX_CONFIG_MIB)?;
        layers.add(Layer {
            origin: DEFAULT_ORIGIN.to_owned(),
            text: None,
            node,
        });
        Ok(layers)
    }

    pub(crate) fn add_document(
        &mut self,
        Document { origin, text }: Document,
    ) -> Result<(), ConfigError> {
        let node = yaml::tree(&text, &origin, MAX_CONFIG_MIB)?;
        self.add(Layer {
            origin,
            text: Some(text),
            node,
        });
        Ok(())
    }

    pub(crate) fn add_value(&mut self, origin: &str, value: Value) {
        self.add(Layer {
            origin: origin.to_owned(),
            text: None,
            node: value.into(),
        });
    }

    fn add(&mut self, layer: Layer) {
        self.merged.overlay(&layer.node);
        self.layers.push(layer);
    }

    pub(crate) fn read<T: DeserializeOwned>(
        &self,
        variables: &Variables<'_>,
    ) -> Result<T, ConfigError> {
        yaml::typed(&self.merged, Some(variables)).map_err(|fault| self.blame(fault))
    }

    /// Names the file and line that set the key at fault.
    pub(crate) fn blame(&self, fault: Fault) -> ConfigError {
        let layer = &self.layers[self.rank_of(&fault.path)];
        fault.located(&layer.origin, layer.text.as_deref())
    }

    /// The position of the top layer that sets a key. The defaults are 0.
    pub(crate) fn rank(&self, keys: &[&str]) -> usize {
        self.rank_of(&path(keys))
    }

    fn rank_of(&self, path: &[Step]) -> usize {
        self.layers
            .iter()
            .rposition(|layer| layer.node.at(path).is_some())
            .unwrap_or(0)
    }

    /// A merged value with its placeholders, which is safe to show.
    pub(crate) fn raw(&self, keys: &[&str]) -> Value {
        self.merged
            .at(&path(keys))
            .map_or(Value::Null, Node::to_json)
    }

    /// A scalar as typed, for a message.
    pub(crate) fn quote(&self, keys: &[&str]) -> String {
        excerpt(
            self.merged
                .at(&path(keys))
                .and_then(Node::text)
                .unwrap_or_default(),
        )
    }

    pub(crate) fn is_default(&self, keys: &[&str]) -> bool {
        self.raw(keys)
            == self.layers[0]
                .node
                .at(&path(keys))
                .map_or(Value::Null, Node::to_json)
    }

    /// A remark on a key, prefixed like an error with its file.
    pub(crate) fn note(&self, keys: &[&str], remark: &str) -> String {
        format!(
            "{}: {} {remark}",
            self.layers[self.rank(keys)].origin,
            KeyPath(&path(keys))
        )
    }

    pub(crate) fn settings(&self) -> Vec<Setting> {
        let mut settings = Vec::new();
        self.collect(&self.merged, &mut Vec::new(), &mut settings);
        settings
    }

    fn collect(&self, node: &Node, path: &mut Vec<Step>, settings: &mut Vec<Setting>) {
        match node {
            Node::Map(map) if !map.is_empty() => {
                for (key, value) in map {
                    path.push(Step::Key(key.clone()));
                    self.collect(value, path, settings);
                    path.pop();
                }
            }
            _ => settings.push(Setting {
                key: format!("{}.{}", self.file.name(), KeyPath(path)),
                value: node.to_json(),
                origin: self.layers[self.rank_of(path)].origin.clone(),
            }),
        }
    }
}
