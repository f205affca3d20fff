//! From text to a [`Node`], within limits of depth and of what aliases may expand to.

use std::cell::Cell;
use std::fmt;

use indexmap::IndexMap;
use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::Value;

use super::extent::{self, Excess, MAX_DEPTH};
use super::position::CheckedKey;
use super::{Node, check_size, without_bom};
use crate::ConfigError;
use crate::error::excerpt;

/// What one value counts for, beside its text, against the limit on expansion.
const VALUE_BYTES: usize = 32;
/// A document may expand, through aliases, to this many times its size limit.
const MAX_EXPANSION: usize = 4;
/// A small one gets less, so that a few lines of aliases cannot take much memory.
const EXPANSION_ALLOWANCE: usize = 4 << 20;
const EXPANSION_PER_BYTE: usize = 64;

pub(crate) fn tree(text: &str, origin: &str, max_mib: usize) -> Result<Node, ConfigError> {
    check_size(text.len(), origin, max_mib)?;
    let text = without_bom(text);
    let for_its_size = EXPANSION_ALLOWANCE + text.len() * EXPANSION_PER_BYTE;
    let max_bytes = for_its_size.min((max_mib * MAX_EXPANSION) << 20);
    let refusal = |Excess { problem, line }| ConfigError::Invalid {
        origin: origin.to_owned(),
        line,
        key: None,
        problem,
    };
    // JSON has its own parser because YAML's rejects escaped emoji and very long keys.
    let mut as_json = None;
    if serde_json::from_str::<IgnoredAny>(text).is_ok() {
        extent::check_json(text).map_err(refusal)?;
        let mut json = serde_json::Deserializer::from_str(text);
        as_json = Builder::new(&Usage::new(max_bytes))
            .deserialize(&mut json)
            .ok();
    }
    let mut node = match as_json {
        Some(node) => node,
        None => {
            extent::check_yaml(text).map_err(refusal)?;
            from_yaml(text, max_bytes).map_err(|error| syntax_error(&error, text, origin))?
        }
    };
    node.resolve_merge_keys()
        .map_err(|fault| fault.located(origin, Some(text)))?;
    Ok(node.without_extensions())
}

fn from_yaml(text: &str, max_bytes: usize) -> Result<Node, serde_yaml::Error> {
    let usage = Usage::new(max_bytes);
    let mut node = Builder::new(&usage).deserialize(serde_yaml::Deserializer::from_str(text))?;
    if usage.has_plain.get() {
        Respell(&mut node).deserialize(serde_yaml::Deserializer::from_str(text))?;
    }
    Ok(node)
}

fn syntax_error(error: &serde_yaml::Error, text: &str, origin: &str) -> ConfigError {
    let line = error.location().map(|location| location.line());
    let source = line
        .and_then(|line| text.lines().nth(line.saturating_sub(1)))
        .unwrap_or_default();
    let message = error.to_string().replace(char::is_control, " ");
    let advice = if source.trim_start_matches(' ').starts_with('\t') {
        "; indent with spaces, not tabs"
    } else if source.starts_with("```") {
        "; remove the Markdown fence lines"
    } else if text.contains(":\u{a0}") {
        "; a colon is followed by a no-break space, which must be an ordinary one"
    } else if source.contains("${") && message.contains("flow") {
        "; inside [ ] or { }, put \"${VAR}\" in quotes"
    } else if message.starts_with("mapping values are not allowed") {
        "; check the indentation, and put a value that holds \": \" in quotes"
    } else {
        ""
    };
    ConfigError::Invalid {
        origin: origin.to_owned(),
        line,
        key: None,
        problem: message + advice,
    }
}

struct Usage {
    bytes_left: Cell<usize>,
    has_plain: Cell<bool>,
}

impl Usage {
    fn new(max_bytes: usize) -> Self {
        Self {
            bytes_left: Cell::new(max_bytes),
            has_plain: Cell::new(false),
        }
    }

    fn spend<E: de::Error>(&self, bytes: usize) -> Result<(), E> {
        let left = self.bytes_left.get().checked_sub(bytes);
        self.bytes_left.set(
            left.ok_or_else(|| E::custom("holds too many values, counting what aliases repeat"))?,
        );
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Builder<'a> {
    usage: &'a Usage,
    depth: usize,
}

impl<'a> Builder<'a> {
    fn new(usage: &'a Usage) -> Self {
        Self { usage, depth: 0 }
    }

    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        if self.depth == MAX_DEPTH {
            return Err(E::custom(extent::too_deep()));
        }
        Ok(Self {
            depth: self.depth + 1,
            ..self
        })
    }

    fn plain<E>(self, value: impl Into<Value>) -> Result<Node, E> {
        self.usage.has_plain.set(true);
        Ok(value.into().into())
    }
}

impl<'de> DeserializeSeed<'de> for Builder<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        self.usage.spend(VALUE_BYTES)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Builder<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_none<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        self.plain(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        self.plain(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        self.plain(value)
    }

    fn visit_i128<E>(self, value: i128) -> Result<Node, E> {
        self.plain(value as f64)
    }

    fn visit_u128<E>(self, value: u128) -> Result<Node, E> {
        self.plain(value as f64)
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        if value.is_finite() {
            self.plain(value)
        } else {
            self.plain(value.to_string())
        }
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Node, E> {
        self.usage.spend(text.len())?;
        Ok(Node::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let inner = self.deeper()?;
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(Node::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Node, A::Error> {
        let inner = self.deeper()?;
        let mut map = IndexMap::new();
        while let Some(key) = entries.next_key_seed(CheckedKey(|key: &str| {
            map.contains_key(key)
                .then(|| format!("the key `{}` is given twice", excerpt(key)))
        }))? {
            self.usage.spend(key.len())?;
            map.insert(key, entries.next_value_seed(inner)?);
        }
        Ok(Node::Map(map))
    }

    fn visit_enum<A: de::EnumAccess<'de>>(self, _: A) -> Result<Node, A::Error> {
        Err(de::Error::custom(
            "YAML reads a leading `!` as a tag; put the value in quotes",
        ))
    }
}

/// A second reading, for numbers and booleans as typed. The parser gives a scalar's type or its
/// text but not both, and `1.10` must not turn into the id `1.1`.
struct Respell<'a>(&'a mut Node);

impl<'de> DeserializeSeed<'de> for Respell<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match self.0 {
            Node::Plain(plain) => {
                String::deserialize(deserializer).map(|text| plain.spelling = text)
            }
            Node::List(_) | Node::Map(_) => deserializer.deserialize_any(self),
            Node::Null | Node::Text(_) => IgnoredAny::deserialize(deserializer).map(drop),
        }
    }
}

impl<'de> Visitor<'de> for Respell<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the list or map of the first reading")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let Node::List(items) = self.0 else {
            return Ok(());
        };
        items
            .iter_mut()
            .try_for_each(|item| list.next_element_seed(Respell(item)).map(drop))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let Node::Map(map) = self.0 else {
            return Ok(());
        };
        map.values_mut().try_for_each(|value| {
            entries.next_key::<IgnoredAny>()?;
            entries.next_value_seed(Respell(value))
        })
    }
}
