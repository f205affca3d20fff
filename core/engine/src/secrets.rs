//! Keeps keys out of everything that is stored or shown.

use std::{collections::BTreeMap, sync::OnceLock};

use aho_corasick::{AhoCorasick, MatchKind};
use cohort_config::{Config, Env};
use serde_json::{Map, Value};

/// Shorter values turn up in ordinary text too often to be hidden.
const SHORTEST: usize = 8;
const KEY_WORDS: [&str; 8] = [
    "KEY",
    "APIKEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "CREDENTIALS",
    "PAT",
];

/// Replaces each known value with `${ITS_NAME}`.
pub(crate) struct Secrets {
    /// Values that are keys beyond doubt. These are hidden even in what people write.
    keys: Masks,
    /// Those, and every other value from config placeholders and copied files. Such a value may
    /// be an ordinary word, so it is hidden only in output, never in a task's instructions.
    all: Masks,
}

impl Secrets {
    pub(crate) fn new(configs: [&Config; 2], env: &Env, copied_files: &[String]) -> Self {
        let configured = configs.map(Config::secrets).concat();
        let copied: Vec<_> = copied_files
            .iter()
            .flat_map(|text| text.lines())
            .map(assignment)
            .collect();
        let private = || {
            configured
                .iter()
                .map(|(name, value)| (name.as_str(), value.as_str()))
                .chain(copied.iter().copied())
        };
        let providers = || {
            configs
                .iter()
                .flat_map(|it| it.providers.providers.values())
        };
        let is_provider_key = |name| providers().any(|provider| provider.api_key_env == name);
        let inherited = env
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        let keys: Vec<_> = inherited
            .chain(private())
            .filter(|&(name, value)| is_provider_key(name) || looks_like_key(name, value))
            .collect();
        Self {
            all: Masks::new(private().chain(keys.iter().copied())),
            keys: Masks::new(keys.into_iter().filter(|(_, value)| is_unguessable(value))),
        }
    }

    pub(crate) fn hide_in_output(&self, text: &str) -> String {
        self.all.apply(text)
    }

    pub(crate) fn hide_keys(&self, text: &str) -> String {
        self.keys.apply(text)
    }

    pub(crate) fn hide_keys_in_fields(&self, fields: Map<String, Value>) -> Map<String, Value> {
        let hide = |(name, value): (String, _)| (self.hide_keys(&name), self.hide_keys_in(value));
        fields.into_iter().map(hide).collect()
    }

    fn hide_keys_in(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.hide_keys(&text).into(),
            Value::Array(items) => items.into_iter().map(|it| self.hide_keys_in(it)).collect(),
            Value::Object(fields) => self.hide_keys_in_fields(fields).into(),
            other => other,
        }
    }

    pub(crate) fn knows_keys(&self) -> bool {
        !self.keys.by_value.is_empty()
    }

    /// The masks of the keys that `patch` adds more often than it removes.
    pub(crate) fn keys_added_by(&self, patch: &str) -> Vec<String> {
        let (finder, masks) = self.keys.finder();
        let mut balance = vec![0; masks.len()];
        for line in patch.lines() {
            let step = i32::from(line.starts_with('+')) - i32::from(line.starts_with('-'));
            finder
                .find_iter(line)
                .for_each(|found| balance[found.pattern()] += step);
        }
        let added = masks
            .iter()
            .zip(balance)
            .filter(|(_, balance)| *balance > 0);
        added.map(|(mask, _)| mask.clone()).collect()
    }

    pub(crate) fn hide_keys_in_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let (finder, masks) = self.keys.finder();
        finder.replace_all_bytes(bytes, masks)
    }
}

/// `POSTGRES_PASSWORD=postgres` must not rewrite a task that speaks of Postgres.
fn is_unguessable(value: &str) -> bool {
    value.len() >= 16
        || value.contains(|c: char| c.is_ascii_digit())
            && value.contains(|c: char| c.is_ascii_alphabetic())
}

fn looks_like_key(name: &str, value: &str) -> bool {
    let named_so = name
        .split('_')
        .any(|word| KEY_WORDS.iter().any(|key| key.eq_ignore_ascii_case(word)));
    named_so && !name.starts_with("GIT_CONFIG_") && !value.starts_with('/')
}

/// A line of a copied file as a name and a value. A line with no name is all value.
fn assignment(line: &str) -> (&str, &str) {
    let Some((name, rest)) = line
        .split_once('=')
        .filter(|(_, rest)| !rest.trim_matches('=').is_empty())
    else {
        return (
            "COPIED_FILE",
            if line.starts_with('#') {
                ""
            } else {
                line.trim()
            },
        );
    };
    let rest = rest.trim();
    let value = match rest.chars().next() {
        Some(quote @ ('"' | '\'')) => rest[1..].split(quote).next(),
        _ => rest.split(" #").next().map(str::trim_end),
    };
    (
        name.trim().trim_start_matches("export "),
        value.unwrap_or(rest),
    )
}

struct Masks {
    by_value: BTreeMap<String, String>,
    finder: OnceLock<(AhoCorasick, Vec<String>)>,
}

impl Masks {
    fn new<'a>(secrets: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        // Logs are kept line by line, so each line of a value is a secret of its own.
        let lines = secrets
            .into_iter()
            .flat_map(|(name, value)| value.lines().map(move |line| (name, line)));
        let by_value = lines
            .filter(|(_, value)| value.len() >= SHORTEST)
            .map(|(name, value)| (value.to_owned(), format!("${{{name}}}")))
            .collect();
        Self {
            by_value,
            finder: OnceLock::new(),
        }
    }

    fn apply(&self, text: &str) -> String {
        let (finder, masks) = self.finder();
        finder.replace_all(text, masks)
    }

    fn finder(&self) -> &(AhoCorasick, Vec<String>) {
        self.finder.get_or_init(|| {
            let finder = AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(self.by_value.keys());
            (
                finder.expect("the values are far below the automaton's size limit"),
                self.by_value.values().cloned().collect(),
            )
        })
    }
}
