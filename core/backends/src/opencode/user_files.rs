//! Reads the files in which OpenCode keeps its user's set-up.

use std::path::{Path, PathBuf};

use cohort_worker::Host;
use serde_json::Value;

use crate::{
    json::{parse, read},
    process::variable,
};

/// The files that configure a project, relative to a folder in it. Later ones win.
pub(super) const PROJECT_CONFIGS: [&str; 4] = [
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
];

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
