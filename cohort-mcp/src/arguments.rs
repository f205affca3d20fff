//! Reading a tool's arguments.

use std::{borrow::Cow, ops::Deref};

use cohort_config::closest;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::error::{Result, ToolError};

/// Other words for keys that would be costly to drop.
const SYNONYMS: &[(&str, &[&str])] = &[
    (
        "dependsOn",
        &[
            "after",
            "blockedBy",
            "dependencies",
            "deps",
            "needs",
            "requires",
        ],
    ),
    ("fileOwnership", &["files", "ownership", "owns"]),
    ("plan", &["tasks"]),
    ("timeoutMs", &["timeoutSeconds"]),
];

/// Reads `arguments`, dropping nulls and keys that `schema` does not know. A key that looks like a
/// slip for a missing one is refused.
pub(crate) fn parse<T: DeserializeOwned>(
    tool: &str,
    schema: &Map<String, Value>,
    arguments: Map<String, Value>,
) -> Result<T> {
    let invalid = |problem| ToolError::invalid(tool, problem);
    let mut arguments = arguments.into();
    prune(&mut arguments, schema).map_err(invalid)?;
    serde_path_to_error::deserialize(arguments).map_err(|error| invalid(error.to_string()))
}

/// An argument that only some actions need.
pub(crate) fn needed<T>(value: Option<T>, action: &str, name: &str) -> Result<T> {
    value.ok_or_else(|| ToolError::new(format!("the action {action} needs the argument {name}")))
}

fn prune(value: &mut Value, schema: &Map<String, Value>) -> Result<(), String> {
    let part = |key| schema.get(key).and_then(Value::as_object);
    match (
        value,
        part("items"),
        part("properties"),
        part("additionalProperties"),
    ) {
        (Value::Array(items), Some(each), ..) => prune_each(items, each),
        (Value::Object(fields), _, Some(known), _) => {
            refuse_slips(fields, known)?;
            fields.retain(|key, value| known.contains_key(key) && !value.is_null());
            fields.iter_mut().try_for_each(|(key, value)| {
                let pruned = match (value, known[key].as_object()) {
                    // An org chart's schema cannot refer to itself.
                    (Value::Array(children), _) if key == "children" => {
                        prune_each(children, schema)
                    }
                    (value, inner) => inner.map_or(Ok(()), |inner| prune(value, inner)),
                };
                pruned.map_err(|problem| {
                    format!(
                        "{key}{}{problem}",
                        if problem.starts_with('[') { "" } else { ": " }
                    )
                })
            })
        }
        (Value::Object(fields), _, _, Some(each)) => {
            fields.values_mut().try_for_each(|value| prune(value, each))
        }
        _ => Ok(()),
    }
}

fn prune_each(items: &mut [Value], schema: &Map<String, Value>) -> Result<(), String> {
    items.iter_mut().enumerate().try_for_each(|(index, item)| {
        prune(item, schema).map_err(|problem| format!("[{index}]: {problem}"))
    })
}

fn refuse_slips(fields: &Map<String, Value>, known: &Map<String, Value>) -> Result<(), String> {
    let is_empty = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    let missing = || {
        known
            .keys()
            .map(String::as_str)
            .filter(|key| fields.get(*key).is_none_or(is_empty))
    };
    for (key, _) in fields
        .iter()
        .filter(|(key, value)| !known.contains_key(*key) && !is_empty(value))
    {
        let is_synonym = |meant: &&str| {
            SYNONYMS
                .iter()
                .any(|(word, others)| word == meant && others.contains(&key.as_str()))
        };
        if let Some(meant) = closest(key, missing()).or_else(|| missing().find(is_synonym)) {
            return Err(format!("unknown key `{key}`; did you mean `{meant}`?"));
        }
    }
    Ok(())
}

/// Text that is not blank, of at most `KIB` KiB.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Text<const KIB: usize>(pub(crate) String);

/// A name, a path or a branch.
pub(crate) type Name = Text<4>;

impl<const KIB: usize> TryFrom<String> for Text<KIB> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.len() > KIB << 10 {
            Err(format!("must be at most {KIB} KiB"))
        } else if text.trim().is_empty() {
            Err("must not be empty".to_owned())
        } else {
            Ok(Self(text))
        }
    }
}

impl<const KIB: usize> Deref for Text<KIB> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<const KIB: usize> JsonSchema for Text<KIB> {
    fn schema_name() -> Cow<'static, str> {
        format!("Text{KIB}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "minLength": 1})
    }
}

/// An optional argument in which `""` stands for none.
pub(crate) fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}
