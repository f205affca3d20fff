//! JSON schemas in the plain subset that every host accepts.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Map, Value};

pub(crate) fn input<T: JsonSchema>() -> Map<String, Value> {
    let mut schema = generate::<T>(SchemaSettings::default().for_deserialize(), forget_null);
    schema
        .entry("properties")
        .or_insert_with(|| Map::new().into());
    schema
}

/// It has no descriptions: hosts load every schema into each conversation.
pub(crate) fn output<T: JsonSchema>() -> Map<String, Value> {
    generate::<T>(SchemaSettings::default().for_serialize(), |schema| {
        drop(schema.remove("description"))
    })
}

fn generate<T: JsonSchema>(
    mut settings: SchemaSettings,
    finish: fn(&mut Schema),
) -> Map<String, Value> {
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    let settings = settings
        .with_transform(RecursiveTransform(simplify))
        .with_transform(RecursiveTransform(finish));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    std::mem::take(schema.ensure_object())
}

fn simplify(schema: &mut Schema) {
    // Validators warn of formats such as `uint32`.
    schema.remove("format");
    schema.remove("title");
    if schema.get("additionalProperties") == Some(&Value::Bool(false)) {
        schema.remove("additionalProperties");
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    let words: Option<Value> = schema
        .get("oneOf")
        .and_then(Value::as_array)
        .and_then(|choices| {
            choices
                .iter()
                .map(|choice| choice.get("const").cloned())
                .collect()
        });
    if let Some(words) = words {
        schema.remove("oneOf");
        schema.insert("type".into(), "string".into());
        schema.insert("enum".into(), words);
    }
}

/// An optional argument is simply left out. Some model APIs refuse a union with null.
fn forget_null(schema: &mut Schema) {
    if let Some(Value::Array(choices)) = schema.get("anyOf")
        && let [Value::Object(present), _null] = &choices[..]
    {
        let mut merged = present.clone();
        schema.remove("anyOf");
        merged.append(schema.ensure_object());
        *schema = merged.into();
    }
    if let Some(Value::Array(types)) = schema.get("type") {
        schema.insert("type".into(), types[0].clone());
    }
    if let Some(Value::Array(words)) = schema.get_mut("enum") {
        words.retain(|word| !word.is_null());
    }
    if schema.get("default") == Some(&Value::Null) {
        schema.remove("default");
    }
}
