//! Reads the agents' settings and answers, whose shape Cohort does not control.

use std::{fs, path::Path};

use serde_json::Value;

/// Parses JSON that may have comments and trailing commas.
pub(crate) fn parse(text: &str) -> Option<Value> {
    let text = text.trim_start_matches('\u{feff}');
    jsonc_parser::parse_to_serde_value(text, &Default::default()).ok()
}

pub(crate) fn read(path: &Path) -> Option<Value> {
    parse(&fs::read_to_string(path).ok()?)
}

/// What the files in `folder` say together. Later ones win, and unreadable ones are skipped.
pub(crate) fn merged(folder: &Path, files: &[&str]) -> Value {
    let layers = files.iter().filter_map(|name| read(&folder.join(name)));
    let mut all = Value::Null;
    layers
        .filter(Value::is_object)
        .for_each(|layer| merge(&mut all, layer));
    all
}

/// Maps merge, and anything else replaces.
pub(crate) fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}

/// A string's content, and otherwise nothing.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A list's items, and otherwise none.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// An object's members, and otherwise none.
pub(crate) fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
