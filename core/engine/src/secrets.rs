//! Keeps keys out of everything that is stored or shown.

use std::{collections::BTreeMap, sync::OnceLock};

use aho_corasick::{AhoCorasick, MatchKind};
use cohort_config::{Config, Env};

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
    pub(crate) fn new(config: &Config, env: &Env, copied_files: &[String]) -> Self {
        let configured = config.secrets();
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
        let is_provider_key = |name| {
            config
                .providers
                .providers
                .values()
                .any(|provider| provider.api_key_env == name)
        };
        let inherited = env
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        let keys: Vec<_> = inherited
            .chain(private())
            .filter(|&(name, value)| is_provider_key(name) || looks_like_key(name, value))
            .collect();
        Self {
            all: Masks::new(private().chain(keys.iter().copied())),
            keys: Masks::new(keys),
        }
    }

    pub(crate) fn hide_in_output(&self, text: &str) -> String {
        self.all.apply(text)
    }

    pub(crate) fn hide_keys(&self, text: &str) -> String {
        self.keys.apply(text)
    }
}

fn looks_like_key(name: &str, value: &str) -> bool {
    let named_so = name
        .split('_')
        .any(|word| KEY_WORDS.iter().any(|key| key.eq_ignore_ascii_case(word)));
    named_so && !name.starts_with("GIT_CONFIG_") && !value.starts_with('/')
}

/// A line of a copied file as a name and a value. A line with no name is all value.
fn assignment(line: &str) -> (&str, &str) {
    match line.split_once('=') {
        Some((name, value)) if !value.trim_matches('=').is_empty() => (
            name.trim().trim_start_matches("export "),
            value.trim().trim_matches(['"', '\'']),
        ),
        _ if line.starts_with('#') => ("", ""),
        _ => ("COPIED_FILE", line.trim()),
    }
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
        let (finder, masks) = self.finder.get_or_init(|| {
            let finder = AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(self.by_value.keys());
            (
                finder.expect("the values are far below the automaton's size limit"),
                self.by_value.values().cloned().collect(),
            )
        });
        finder.replace_all(text, masks)
    }
}
