//! JSON schemas of config as it is written, which is looser than config as it is merged.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

/// Definitions with no defaults beneath them, whose required keys a user must give.
const STANDALONE: [&str; 4] = ["BackendSpec", "CheckSpec", "Cost", "Limit"];

pub(crate) fn as_written<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(loosen));
    let mut root = settings.into_generator().into_root_schema_for::<T>();
    root.remove("required");
    root.insert(
        "patternProperties".into(),
        json!({ r"^(x-|\$schema$)": true }),
    );
    let definitions = root.get_mut("definitions").and_then(Value::as_object_mut);
    for (name, definition) in definitions.into_iter().flatten() {
        if let Some(definition) = definition
            .as_object_mut()
            .filter(|_| !STANDALONE.contains(&name.as_str()))
        {
            definition.shift_remove("required");
        }
    }
    root.to_value()
}

/// Adds the other forms that the reader takes for a type.
fn loosen(schema: &mut Schema) {
    // An optional type is a list that ends in "null".
    let Some(declared) = schema
        .get("type")
        .map(|declared| declared.get(0).unwrap_or(declared))
    else {
        return;
    };
    let holds_text = schema.pointer("/items/type") == Some(&json!("string"));
    let accepted = match declared.as_str() {
        Some(kind @ ("integer" | "number" | "boolean")) => {
            let accepted = json!([kind, "string", "null"]);
            schema.insert("pattern".into(), r"\$\{".into());
            schema.remove("format");
            accepted
        }
        Some("string") => json!(["string", "number", "boolean", "null"]),
        Some("array") if holds_text => json!(["array", "string", "null"]),
        Some(kind @ ("array" | "object")) => json!([kind, "null"]),
        _ => return,
    };
    schema.insert("type".into(), accepted);
}
