//! Keeps keys out of everything that is stored or shown.

mod recognise;

use std::{collections::BTreeMap, sync::OnceLock};

use aho_corasick::{AhoCorasick, MatchKind};
use cohort_config::{Config, Env};
use cohort_git::{GitError, Repo, TreeId};
use serde_json::{Map, Value};

pub(crate) use recognise::env_files;
use recognise::{assignment, is_random, is_unguessable, looks_like_key, passwords_in};

/// Shorter values turn up in ordinary text too often to be hidden.
const SHORTEST: usize = 8;

/// Replaces each known value with `${ITS_NAME}`.
pub(crate) struct Secrets {
    /// Values that are keys beyond doubt. These are hidden even in what people write.
    keys: Masks,
    /// Those, and every other value from config placeholders and copied files. Such a value may
    /// be an ordinary word, so it is hidden only in output, never in a task's instructions.
    all: Masks,
}

impl Secrets {
    pub(crate) fn new(
        configs: [&Config; 2],
        env: &Env,
        copied_files: &[String],
        env_files: &[String],
    ) -> Self {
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
        let in_checkout = || env_files.iter().map(|line| assignment(line));
        let known = || inherited.clone().chain(private()).chain(in_checkout());
        let keys: Vec<_> = known()
            .filter(|&(name, value)| is_provider_key(name) || looks_like_key(name, value))
            .chain(in_checkout().filter(|&(name, value)| is_random(name, value)))
            .chain(known().flat_map(|(name, value)| passwords_in(value).map(move |it| (name, it))))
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

    /// The masks of the keys that `to` holds more often than `from`.
    pub(crate) async fn keys_added(
        &self,
        repo: &Repo,
        from: &TreeId,
        to: &TreeId,
    ) -> Result<Vec<String>, GitError> {
        if self.keys.by_value.is_empty() {
            return Ok(Vec::new());
        }
        let (finder, masks) = self.keys.finder();
        let count = async |from, to| {
            let mut tally = Tally::new(finder);
            repo.read_changed(from, to, |chunk| tally.push(chunk))
                .await?;
            Ok::<_, GitError>(tally.finish())
        };
        let now = count(from, to).await?;
        if now.iter().all(|count| *count == 0) {
            return Ok(Vec::new());
        }
        let before = count(to, from).await?;
        let added = (0..masks.len()).filter(|key| now[*key] > before[*key]);
        Ok(added.map(|key| masks[key].clone()).collect())
    }

    pub(crate) fn hide_keys_in_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let (finder, masks) = self.keys.finder();
        finder.replace_all_bytes(bytes, masks)
    }
}

/// Counts each value in a stream of any length.
struct Tally<'a> {
    finder: &'a AhoCorasick,
    counts: Vec<usize>,
    /// The end of the stream so far, in which a value may have begun.
    unread: Vec<u8>,
}

impl<'a> Tally<'a> {
    fn new(finder: &'a AhoCorasick) -> Self {
        Self {
            finder,
            counts: vec![0; finder.patterns_len()],
            unread: Vec::new(),
        }
    }

    fn push(&mut self, chunk: &[u8]) {
        self.unread.extend(chunk);
        self.count_before(
            self.unread
                .len()
                .saturating_sub(self.finder.max_pattern_len()),
        );
    }

    fn finish(mut self) -> Vec<usize> {
        self.count_before(self.unread.len());
        self.counts
    }

    fn count_before(&mut self, limit: usize) {
        let mut read = limit;
        let found = self.finder.find_iter(&self.unread);
        for found in found.take_while(|found| found.start() < limit) {
            self.counts[found.pattern()] += 1;
            read = read.max(found.end());
        }
        self.unread.drain(..read);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_counted_once_wherever_the_stream_is_cut() {
        let masks = Masks::new([("A", "12345678"), ("B", "1234567890")]);
        let stream = b"12345678 1234567890123456781234567";
        for size in 1..=stream.len() {
            let mut tally = Tally::new(&masks.finder().0);
            stream.chunks(size).for_each(|chunk| tally.push(chunk));
            assert_eq!(tally.finish(), [2, 1], "in pieces of {size}");
        }
    }
}
