//! The scripts of a `package.json` that the checks run.

use std::collections::HashMap;

use serde_json::Value;

/// The scripts of `package` that `commands` lead to, with their `pre` and `post` hooks.
pub(super) fn scripts_used(package: &str, commands: &[&str]) -> HashMap<String, String> {
    let package: Value =
        serde_json::from_str(package.trim_start_matches('\u{feff}')).unwrap_or_default();
    let all = || {
        let scripts = package["scripts"].as_object().into_iter().flatten();
        scripts.filter_map(|(name, script)| Some((name.as_str(), script.as_str()?)))
    };
    let (mut open, mut used) = (commands.to_vec(), HashMap::new());
    while let Some(command) = open.pop() {
        let is_named = |name: &str| {
            let names = [
                Some(name),
                name.strip_prefix("pre"),
                name.strip_prefix("post"),
            ];
            command
                .split_whitespace()
                .any(|word| names.contains(&Some(word)))
        };
        for (name, script) in all().filter(|(name, _)| is_named(name)) {
            if used.insert(name.to_owned(), script.to_owned()).is_none() {
                open.push(script);
            }
        }
    }
    used
}
