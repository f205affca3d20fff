//! Changes a host's JSON or TOML settings, and keeps their comments, order and layout.

use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstObject, CstRootNode},
};
use serde_json::{Map, Value};
use toml_edit::{DocumentMut, Item, Table, TableLike};

const BOM: char = '\u{feff}';

/// Comments and trailing commas are the only extensions that any host reads.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// The top level of a settings file, or a table in it.
pub(super) type Settings = Map<String, Value>;

/// The language of a settings file. Errors never quote the file, since it may hold keys.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    Json,
    Toml,
}

impl Syntax {
    pub(super) fn read(self, text: &str) -> Result<Settings, String> {
        let text = text.trim_start_matches(BOM);
        match self {
            Self::Json => match jsonc_parser::parse_to_serde_value(text, &JSONC) {
                Ok(Value::Object(settings)) => Ok(settings),
                Ok(Value::Null) => Ok(Settings::new()),
                Ok(_) => Err("it does not hold a JSON object".to_owned()),
                Err(error) => Err(error.to_string()),
            },
            Self::Toml => toml_edit::de::from_document(parse_toml(text)?)
                .map_err(|error| error.message().to_owned()),
        }
    }

    /// `text`, changed to read as `wanted`, which has every key that it has.
    pub(super) fn rewrite(self, text: &str, wanted: &Settings) -> Result<String, String> {
        let current = self.read(text)?;
        if current == *wanted {
            return Ok(text.to_owned());
        }
        let body = text.trim_start_matches(BOM);
        let edited = match self {
            Self::Json => {
                let root = CstRootNode::parse(body, &JSONC).map_err(|error| error.to_string())?;
                update_json(&root.object_value_or_set(), &current, wanted);
                root.to_string()
            }
            Self::Toml => {
                let mut document = parse_toml(body)?;
                update_toml(document.as_table_mut(), &current, wanted);
                // The library writes every line end as LF.
                if body.contains("\r\n") {
                    Vec::from_iter(document.to_string().lines()).join("\r\n") + "\r\n"
                } else {
                    document.to_string()
                }
            }
        };
        if self.read(&edited).as_ref() != Ok(wanted) {
            return Err("it is ambiguous, as when a key is written twice".to_owned());
        }
        Ok(format!("{}{edited}", &text[..text.len() - body.len()]))
    }
}

/// How one key differs from what is wanted.
enum Change<'a> {
    Within(&'a Settings, &'a Settings),
    Append(&'a [Value]),
    Set(&'a Value),
}

fn changes<'a>(
    current: &'a Settings,
    wanted: &'a Settings,
) -> impl Iterator<Item = (&'a str, Change<'a>)> {
    wanted.iter().filter_map(|(key, new)| {
        let change = match (current.get(key), new) {
            (Some(old), _) if old == new => return None,
            (Some(Value::Object(old)), Value::Object(new)) => Change::Within(old, new),
            (Some(Value::Array(old)), Value::Array(new)) if new.starts_with(old) => {
                Change::Append(&new[old.len()..])
            }
            _ => Change::Set(new),
        };
        Some((key.as_str(), change))
    })
}

fn update_json(object: &CstObject, current: &Settings, wanted: &Settings) {
    for (key, change) in changes(current, wanted) {
        match change {
            Change::Within(old, new) => update_json(&object.object_value_or_set(key), old, new),
            Change::Append(items) => {
                for item in items {
                    object.array_value_or_set(key).append(json_value(item));
                }
            }
            Change::Set(value) => match object.get(key) {
                Some(property) => property.set_value(json_value(value)),
                None => drop(object.append(key, json_value(value))),
            },
        }
    }
}

fn json_value(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(json_value).collect()),
        Value::Object(members) => {
            let member = |(key, value): (&String, _)| (key.clone(), json_value(value));
            CstInputValue::Object(members.iter().map(member).collect())
        }
    }
}

fn parse_toml(text: &str) -> Result<DocumentMut, String> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        let before = error.span().and_then(|span| text.get(..span.start));
        let line = before.unwrap_or_default().matches('\n').count() + 1;
        format!("{} on line {line}", error.message())
    })
}

fn update_toml(table: &mut dyn TableLike, current: &Settings, wanted: &Settings) {
    for (key, change) in changes(current, wanted) {
        match (change, table.get_mut(key)) {
            (Change::Within(old, new), Some(item)) => {
                if let Some(inner) = item.as_table_like_mut() {
                    update_toml(inner, old, new);
                }
            }
            (Change::Append(items), Some(Item::Value(toml_edit::Value::Array(array)))) => {
                for item in items.iter().filter_map(toml_value) {
                    array.push(item);
                }
            }
            (Change::Set(Value::Object(members)), _) => {
                let mut inner = Table::new();
                inner.set_implicit(!members.is_empty());
                update_toml(&mut inner, &Settings::new(), members);
                table.insert(key, Item::Table(inner));
            }
            (Change::Set(value), Some(Item::Value(old))) => {
                if let Some(mut new) = toml_value(value) {
                    *new.decor_mut() = old.decor().clone();
                    *old = new;
                }
            }
            (Change::Set(value), _) => {
                table.insert(key, toml_value(value).map_or(Item::None, Item::Value));
            }
            // `rewrite` notices what is left undone.
            (Change::Within(..) | Change::Append(_), _) => {}
        }
    }
}

fn toml_value(value: &Value) -> Option<toml_edit::Value> {
    serde::Serialize::serialize(value, toml_edit::ser::ValueSerializer::new()).ok()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    fn settings() -> impl Strategy<Value = Settings> {
        let leaf = prop_oneof![
            any::<bool>().prop_map(Value::from),
            any::<i32>().prop_map(Value::from),
            "[ -~é\n]{0,8}".prop_map(Value::from),
            prop::collection::vec("[ab]", 0..3).prop_map(Value::from),
        ];
        let table = |values| {
            prop::collection::btree_map("[a-c.\"]{1,2}", values, 0..4).prop_map(Settings::from_iter)
        };
        let value = leaf.prop_recursive(3, 12, 4, move |inner| table(inner).prop_map(Value::from));
        table(value.boxed())
    }

    /// `base` with whatever `more` has at keys that it lacks.
    fn extended(mut base: Settings, more: Settings) -> Settings {
        for (key, new) in more {
            let merged = match (base.get(&key).cloned(), new) {
                (Some(Value::Object(old)), Value::Object(new)) => extended(old, new).into(),
                (Some(Value::Array(old)), Value::Array(new)) => [old, new].concat().into(),
                (old, new) => old.unwrap_or(new),
            };
            base.insert(key, merged);
        }
        base
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(5),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn additions_keep_every_setting_and_comment(base in settings(), more in settings()) {
            let wanted = extended(base.clone(), more);
            let json = format!("// mine\n{:#}\n", json!(base));
            let toml = format!("# mine\n{}", toml_edit::ser::to_string(&base).unwrap());
            for (syntax, text) in [(Syntax::Json, json), (Syntax::Toml, toml)] {
                let edited = syntax.rewrite(&text, &wanted).unwrap();
                prop_assert_eq!(&syntax.read(&edited).unwrap(), &wanted);
                prop_assert!(edited.contains(" mine\n"));
                prop_assert_eq!(syntax.rewrite(&edited, &wanted).unwrap(), edited);
            }
        }
    }
}
