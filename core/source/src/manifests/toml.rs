//! `Cargo.toml` and `pyproject.toml`.

use std::collections::HashMap;

use serde_json::{Map, Value};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::Settings;

/// Where a manifest has its test settings.
pub(crate) struct Layout {
    /// Keys, each with the top-level table that it is in.
    keys: &'static [(&'static str, &'static str)],
    /// Whether it has Cargo's `[[test]]` and `[[bin]]`.
    has_targets: bool,
}

pub(super) static CARGO: Layout = Layout {
    keys: &[
        ("package", "autotests"),
        ("lib", "test"),
        ("lib", "doctest"),
        ("lib", "harness"),
        ("profile", "test"),
    ],
    has_targets: true,
};

pub(super) static PYPROJECT: Layout = Layout {
    keys: &[("tool", "pytest"), ("tool", "coverage"), ("tool", "tox")],
    has_targets: false,
};

const TARGET_KEYS: [&str; 3] = ["test", "doctest", "harness"];

/// Test settings by the kind and name of their table, and their key.
type Taken = HashMap<(&'static str, String, &'static str), Item>;

impl Layout {
    pub(super) fn read(&self, text: &str) -> Option<Settings> {
        let mut document = text.parse().ok()?;
        let taken = self.take(&mut document).into_iter();
        let tests = taken.map(|(key, item)| (format!("{key:?}"), data(&item)));
        let mut code = table_data(document.as_table());
        code.retain(|_, it| it.as_object().is_none_or(|it| !it.is_empty()));
        let tests = tests.collect();
        Some(Settings { code, tests })
    }

    pub(super) fn graft(&self, code: &str, tests: &str) -> Option<String> {
        let mut document = code.parse().ok()?;
        self.take(&mut document);
        let mut taken = self.take(&mut tests.parse().ok()?);
        for &(table, key) in self.keys {
            if let Some(item) = taken.remove(&(table, String::new(), key)) {
                let mut new = Table::new();
                new.set_implicit(true);
                let table = document.entry(table).or_insert(Item::Table(new));
                table.as_table_like_mut()?.insert(key, item);
            }
        }
        if let Some(targets) = taken.remove(&("", String::new(), "test")) {
            document.insert("test", targets);
        }
        for (name, binary) in binaries(&mut document) {
            for key in TARGET_KEYS {
                if let Some(item) = taken.remove(&("bin", name.clone(), key)) {
                    binary.insert(key, item);
                }
            }
        }
        Some(document.to_string())
    }

    /// Removes the test settings from `document`.
    fn take(&self, document: &mut DocumentMut) -> Taken {
        let mut taken = Taken::new();
        for &(name, key) in self.keys {
            let table = document
                .as_table_mut()
                .get_mut(name)
                .and_then(Item::as_table_like_mut);
            let item = table.and_then(|it| it.remove(key));
            taken.extend(item.map(|it| ((name, String::new(), key), it)));
        }
        if self.has_targets {
            let targets = document.remove("test");
            taken.extend(targets.map(|it| (("", String::new(), "test"), it)));
            for (name, binary) in binaries(document) {
                for key in TARGET_KEYS {
                    taken.extend(
                        binary
                            .remove(key)
                            .map(|it| (("bin", name.clone(), key), it)),
                    );
                }
            }
        }
        taken
    }
}

fn binaries(document: &mut DocumentMut) -> Vec<(String, &mut dyn TableLike)> {
    let tables: Vec<&mut dyn TableLike> = match document.as_table_mut().get_mut("bin") {
        Some(Item::ArrayOfTables(tables)) => tables.iter_mut().map(|it| it as _).collect(),
        Some(Item::Value(toml_edit::Value::Array(values))) => (values.iter_mut())
            .filter_map(|it| Some(it.as_inline_table_mut()? as _))
            .collect(),
        _ => Vec::new(),
    };
    let name = |it: &dyn TableLike| it.get("name").and_then(Item::as_str).map(str::to_owned);
    let named = tables.into_iter().filter_map(|it| Some((name(it)?, it)));
    named.collect()
}

// The parser limits how deep these three go.
fn data(item: &Item) -> Value {
    match item {
        Item::None => Value::Null,
        Item::Value(value) => value_data(value),
        Item::Table(table) => table_data(table).into(),
        Item::ArrayOfTables(tables) => tables.iter().map(|it| table_data(it)).collect(),
    }
}

fn table_data(table: &dyn TableLike) -> Map<String, Value> {
    let entries = table.iter().map(|(key, item)| (key.to_owned(), data(item)));
    entries.collect()
}

fn value_data(value: &toml_edit::Value) -> Value {
    match value {
        toml_edit::Value::String(text) => text.value().replace('\r', "").into(),
        toml_edit::Value::Array(values) => values.iter().map(value_data).collect(),
        toml_edit::Value::InlineTable(table) => table_data(table).into(),
        other => serde_json::json!([
            other.type_name(),
            other.clone().decorated("", "").to_string()
        ]),
    }
}
