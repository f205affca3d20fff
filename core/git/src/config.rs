use std::collections::BTreeMap;

use crate::error::Result;
use crate::{Repo, parse};

/// The project's git configuration, from every scope, as it was when first needed.
pub(crate) struct Config {
    values: BTreeMap<String, String>,
    /// Every value, in order, for keys that may have several.
    pub(crate) listed: Vec<(String, String)>,
    /// The user's own `core.hooksPath`, which the runner overrides.
    pub(crate) hooks_path: Option<String>,
}

impl Config {
    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    pub(crate) fn is_on(&self, key: &str) -> bool {
        self.get(key)
            .is_some_and(|value| !["", "0", "false", "no", "off"].contains(&&*value.to_lowercase()))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

impl Repo {
    pub(crate) async fn config(&self) -> Result<&Config> {
        let load = || async {
            let listed = parse::settings(&self.git("config --list -z").run().await?);
            let hooks_path = listed
                .iter()
                .rev()
                .filter(|(key, _)| key == "core.hookspath")
                .nth(1)
                .map(|(_, path)| path.clone());
            let mut values: BTreeMap<_, _> = listed.iter().cloned().collect();
            let email = self
                .env()
                .get("EMAIL")
                .map_or("cohort@localhost", String::as_str);
            for (key, fallback) in [("user.name", "Cohort"), ("user.email", email)] {
                let value = values.entry(key.into()).or_default();
                if value.trim().is_empty() {
                    *value = fallback.into();
                }
            }
            Ok(Config {
                values,
                listed,
                hooks_path,
            })
        };
        self.inner.config.get_or_try_init(load).await
    }
}
