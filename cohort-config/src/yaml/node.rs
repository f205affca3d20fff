use std::cell::Cell;

use indexmap::IndexMap;
use serde_json::Value;

use crate::error::{Fault, Step};

/// A parsed document, in which a scalar's type is still open.
#[derive(Debug, Clone)]
pub(crate) enum Node {
    Null,
    Text(String),
    Plain(Box<Plain>),
    List(Vec<Node>),
    Map(IndexMap<String, Node>),
}

/// An unquoted number or boolean, which is text if the key wants text.
#[derive(Debug, Clone)]
pub(crate) struct Plain {
    pub(super) value: Value,
    pub(super) spelling: String,
    /// Lets a stored copy keep `1.10` where it was text, and a number where it was not.
    pub(super) read_as_text: Cell<bool>,
}

impl Node {
    /// The text of a scalar, as typed.
    pub(crate) fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Plain(plain) => Some(&plain.spelling),
            _ => None,
        }
    }

    /// The node at `path`, unless it is absent or has no value.
    pub(crate) fn at(&self, path: &[Step]) -> Option<&Self> {
        let found = path.iter().try_fold(self, |node, step| match (node, step) {
            (Self::Map(map), Step::Key(key)) => map.get(key),
            (Self::List(items), Step::Index(index)) => items.get(*index),
            (Self::Text(_) | Self::Plain(_), Step::Index(0)) => Some(node),
            _ => None,
        });
        found.filter(|node| !node.is_null())
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Maps merge, lists and scalars replace, and a key with no value changes nothing.
    pub(crate) fn overlay(&mut self, upper: &Self) {
        match (self, upper) {
            (_, Self::Null) => {}
            (Self::Map(lower), Self::Map(upper)) => {
                for (key, value) in upper {
                    lower
                        .entry(key.clone())
                        .or_insert(Self::Null)
                        .overlay(value);
                }
            }
            (lower, upper) => *lower = upper.clone(),
        }
    }

    pub(crate) fn to_json(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Text(text) => text.as_str().into(),
            Self::Plain(plain) if plain.read_as_text.get() => plain.spelling.as_str().into(),
            Self::Plain(plain) => plain.value.clone(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(map) => map
                .iter()
                .map(|(key, value)| (key.clone(), value.to_json()))
                .collect(),
        }
    }

    pub(super) fn without_extensions(mut self) -> Self {
        if let Self::Map(map) = &mut self {
            map.retain(|key, _| !key.starts_with("x-") && key != "$schema");
        }
        self
    }

    /// Resolves `<<` keys, innermost first, so that a merged map may itself merge another.
    pub(super) fn resolve_merge_keys(&mut self) -> Result<(), Fault> {
        match self {
            Self::List(items) => items.iter_mut().enumerate().try_for_each(|(index, item)| {
                item.resolve_merge_keys()
                    .map_err(|fault| fault.under(Step::Index(index)))
            }),
            Self::Map(map) => {
                for (key, value) in map.iter_mut() {
                    value
                        .resolve_merge_keys()
                        .map_err(|fault| fault.under(Step::Key(key.clone())))?;
                }
                let sources = match map.shift_remove("<<") {
                    Some(Self::List(sources)) => sources,
                    source => Vec::from_iter(source),
                };
                for source in sources {
                    let Self::Map(source) = source else {
                        return Err(Fault::at(
                            &["<<"],
                            "a merge key takes a map or a list of maps",
                        ));
                    };
                    for (key, value) in source {
                        map.entry(key).or_insert(value);
                    }
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::String(text) => Self::Text(text),
            Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Value::Object(map) => Self::Map(
                map.into_iter()
                    .map(|(key, value)| (key, value.into()))
                    .collect(),
            ),
            value => Self::Plain(Box::new(Plain {
                spelling: value.to_string(),
                value,
                read_as_text: Cell::new(false),
            })),
        }
    }
}
