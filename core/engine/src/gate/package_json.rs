//! A `package.json`, of which only the scripts and the test runners' settings are protected.

use std::collections::HashMap;

use serde_json::Value;

use super::tampering::Edit;

/// The parts of a `package.json` that decide what its checks do.
const PACKAGE_KEYS: [&str; 5] = ["scripts", "jest", "mocha", "ava", "vitest"];

/// The scripts of `package` that `commands` lead to, with their `pre` and `post` hooks.
pub(super) fn package_scripts<'a>(
    package: &'a Value,
    commands: &[&str],
) -> HashMap<&'a str, &'a str> {
    let all = || {
        package["scripts"]
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(name, script)| Some((name.as_str(), script.as_str()?)))
    };
    let (mut open, mut used) = (commands.to_vec(), HashMap::new());
    while let Some(command) = open.pop() {
        let names = |name: &str| {
            command.split_whitespace().any(|word| {
                [
                    Some(name),
                    name.strip_prefix("pre"),
                    name.strip_prefix("post"),
                ]
                .contains(&Some(word))
            })
        };
        for (name, script) in all().filter(|(name, _)| names(name)) {
            if used.insert(name, script).is_none() {
                open.push(script);
            }
        }
    }
    used
}

/// Both versions of a `package.json`, which is protected only in part.
pub(super) fn package_versions(edit: &Edit) -> Option<(Value, Value)> {
    let parse = |text: &Option<String>| {
        serde_json::from_str::<Value>(text.as_ref()?)
            .ok()
            .filter(Value::is_object)
    };
    (edit.path.rsplit('/').next() == Some("package.json"))
        .then(|| parse(&edit.before).zip(parse(&edit.after)))?
}

/// `after` with the scripts and runner settings of `before`, or `None` if those are the same.
pub(super) fn with_test_settings_of(before: &Value, after: &Value) -> Option<Value> {
    let mut restored = after.as_object()?.clone();
    for key in PACKAGE_KEYS {
        match before.get(key) {
            Some(old) => restored.insert(key.to_owned(), old.clone()),
            None => restored.remove(key),
        };
    }
    Some(Value::Object(restored)).filter(|restored| restored != after)
}

pub(super) fn package_concern(
    path: &str,
    before: &Value,
    after: &Value,
    commands: &[&str],
) -> Option<String> {
    let used = package_scripts(before, commands);
    let scripts_differ = !used.is_empty() && used != package_scripts(after, commands);
    let settings_differ = PACKAGE_KEYS[1..]
        .iter()
        .any(|key| before.get(key) != after.get(key));
    (scripts_differ || settings_differ).then(|| {
        format!("the scripts or test-runner settings that the checks use are changed in {path}")
    })
}
