//! Reads the files in which OpenCode keeps its user's set-up.

use std::{
    fs,
    path::{Path, PathBuf},
};

use cohort_worker::Host;
use serde_json::Value;

use super::options::variable;

/// The files that configure a project, relative to a folder in it. Later ones win.
pub(super) const PROJECT_CONFIGS: [&str; 4] = [
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
];

/// Parses JSON that may have comments and trailing commas.
pub(super) fn parse(text: &str) -> Option<Value> {
    let text = text.trim_start_matches('\u{feff}');
    jsonc_parser::parse_to_serde_value(text, &Default::default()).ok()
}

pub(super) fn read(path: &Path) -> Option<Value> {
    parse(&fs::read_to_string(path).ok()?)
}

/// Maps merge, and anything else replaces.
pub(super) fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}

/// What the config files in `project` say together.
pub(super) fn project_config(project: &Path) -> Value {
    let mut config = Value::Null;
    for layer in PROJECT_CONFIGS.map(|name| read(&project.join(name))) {
        if let Some(layer @ Value::Object(_)) = layer {
            merge(&mut config, layer);
        }
    }
    config
}

/// An object with a member for each provider that the user has logged in to.
pub(super) fn logins(host: &Host) -> Value {
    let given = variable(host, "OPENCODE_AUTH_CONTENT").and_then(|text| parse(&text));
    let stored = || {
        read(&own_file(
            host,
            "XDG_DATA_HOME",
            ".local/share",
            "auth.json",
        )?)
    };
    given.or_else(stored).unwrap_or_default()
}

/// The models that the user last chose in OpenCode, newest first.
pub(super) fn recent_models(host: &Host) -> Value {
    let file = own_file(host, "XDG_STATE_HOME", ".local/state", "model.json");
    let state = file.and_then(|file| read(&file)).unwrap_or_default();
    state["recent"].clone()
}

/// The catalog of models that OpenCode would read in place of its built-in one.
pub(super) fn catalog_file(host: &Host) -> Option<PathBuf> {
    let chosen = variable(host, "OPENCODE_MODELS_PATH").map(PathBuf::from);
    chosen.or_else(|| own_file(host, "XDG_CACHE_HOME", ".cache", "models.json"))
}

fn own_file(host: &Host, base: &str, in_home: &str, name: &str) -> Option<PathBuf> {
    let default = || Some(Path::new(&variable(host, "HOME")?).join(in_home));
    let base = variable(host, base).map(PathBuf::from).or_else(default)?;
    Some(base.join("opencode").join(name))
}
