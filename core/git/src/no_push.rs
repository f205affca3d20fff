use std::collections::BTreeMap;

/// Only push and send-pack read these keys, and they stop at a bad value before looking at any
/// remote. Rewriting URLs instead would miss a remote that has its own pushurl.
/// Git 2.39 lets `-c` hide a bad value of the last two, and send-pack reads only the last.
pub(crate) const KEYS: [&str; 3] = ["push.followTags", "push.recurseSubmodules", "push.gpgSign"];
pub(crate) const REASON: &str = "pushing is turned off in Cohort's workspaces";

/// Variables to add to `existing` so that `git push` fails, while fetch and clone still work.
///
/// This stops a careless push. A program that clears the variables can still push from a
/// repository other than the workspace, whose own config has the same settings.
pub fn no_push_env(existing: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let first: usize = existing
        .get("GIT_CONFIG_COUNT")
        .and_then(|count| count.trim().parse::<u32>().ok())
        .unwrap_or(0) as usize;
    let mut added = BTreeMap::from([("GIT_CONFIG_COUNT".into(), (first + KEYS.len()).to_string())]);
    for (number, key) in (first..).zip(KEYS) {
        added.insert(format!("GIT_CONFIG_KEY_{number}"), key.into());
        added.insert(format!("GIT_CONFIG_VALUE_{number}"), REASON.into());
    }
    added
}
