//! `package.json`.

use serde_json::{Map, Value};

use super::Settings;

const TEST_KEYS: [&str; 5] = ["scripts", "jest", "mocha", "ava", "vitest"];
/// The scripts that npm runs, or runs hooks for, without their being named.
const LIFECYCLE: [&str; 5] = ["install", "prepare", "prepublish", "dependencies", "pack"];

fn parse(text: &str) -> Option<Map<String, Value>> {
    match text.trim() {
        "" => Some(Map::new()),
        text => serde_json::from_str(text).ok(),
    }
}

pub(super) fn read(text: &str) -> Option<Settings> {
    let entries = parse(text)?.into_iter();
    let (tests, code) = entries.partition(|(key, _)| TEST_KEYS.contains(&key.as_str()));
    Some(Settings { code, tests })
}

pub(super) fn graft(code: &str, tests: Map<String, Value>) -> Option<String> {
    let mut package = parse(code)?;
    package.retain(|key, _| !TEST_KEYS.contains(&key.as_str()) || tests.contains_key(key));
    package.extend(tests);
    Some(serde_json::to_string_pretty(&package).ok()? + "\n")
}

/// Whether the only difference is new scripts that nothing runs unasked.
pub(super) fn only_adds_scripts(old: &Map<String, Value>, new: &Map<String, Value>) -> bool {
    let empty = Value::Object(Map::new());
    let [before, after] = [old, new].map(|it| it.get("scripts").unwrap_or(&empty).as_object());
    let Some((before, after)) = before.zip(after) else {
        return false;
    };
    let is_hook = |name: &str| {
        let hooked = name.strip_prefix("pre").or(name.strip_prefix("post"));
        LIFECYCLE.contains(&name)
            || hooked
                .is_some_and(|it| it == "test" || after.contains_key(it) || LIFECYCLE.contains(&it))
    };
    let mut keys = old.keys().chain(new.keys());
    keys.all(|key| key == "scripts" || old.get(key) == new.get(key))
        && (before.iter()).all(|(name, script)| after.get(name) == Some(script))
        && after
            .keys()
            .all(|name| before.contains_key(name) || !is_hook(name))
}
