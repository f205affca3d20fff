//! Gathers tests within limits, under ids that are unique and the same in every workspace.

use std::{cmp::Reverse, path::PathBuf};

use cohort_checks::{Outcome, Test};

use crate::input::{Budget, Result};

const MAX_TESTS: usize = 500_000;
const MAX_NAME_BYTES: usize = 128 << 20;
const MAX_TEXT: usize = 1000;
/// How many failures keep their message.
pub(crate) const MAX_MESSAGES: usize = 300;
/// How much of a message is worth holding before paths are taken out of it.
const MAX_RAW_TEXT: usize = 4 * MAX_TEXT;

pub(crate) struct Collector {
    pub(crate) budget: Budget,
    /// The longest comes first, as one may hold the other.
    roots: Vec<String>,
    tests: Vec<Test>,
    name_bytes: usize,
    failures: usize,
}

impl Collector {
    pub(crate) fn new(roots: &[PathBuf]) -> Self {
        let text = |root: &PathBuf| root.display().to_string().trim_end_matches('/').to_owned();
        let mut roots = Vec::from_iter(roots.iter().map(text).filter(|it| !it.is_empty()));
        roots.sort_by_key(|it| Reverse(it.len()));
        Self {
            budget: Budget::default(),
            roots,
            tests: Vec::new(),
            name_bytes: 0,
            failures: 0,
        }
    }

    pub(crate) fn add(
        &mut self,
        suite: &str,
        name: &str,
        declared: &str,
        mut outcome: Outcome,
    ) -> Result<()> {
        let [suite, name, declared] = [suite, name, declared].map(|it| self.portable(it));
        self.name_bytes += suite.len() + name.len() + declared.len();
        within_limits(self.tests.len() + 1, self.name_bytes)?;
        if let Outcome::Failed(message) = &mut outcome {
            self.failures += 1;
            *message = match self.failures <= MAX_MESSAGES {
                true => self.portable(message.trim()),
                false => String::new(),
            };
        }
        self.tests.push(Test {
            suite,
            name,
            declared,
            outcome,
        });
        Ok(())
    }

    /// Adds a failure of `suite` as a whole, such as an error in compiling it.
    pub(crate) fn add_broken(&mut self, suite: &str, message: String) -> Result<()> {
        self.add(suite, "(suite)", "", Outcome::Failed(message))
    }

    pub(crate) fn failures(&self) -> usize {
        self.failures
    }

    /// The tests, sorted by id.
    pub(crate) fn finish(mut self) -> Vec<Test> {
        let by_id = |a: &Test, b: &Test| (&a.suite, &a.name).cmp(&(&b.suite, &b.name));
        self.tests.sort_by(by_id);
        for twins in self.tests.chunk_by_mut(|a, b| by_id(a, b).is_eq()) {
            for (index, test) in twins.iter_mut().enumerate().skip(1) {
                test.name = format!("{} #{}", test.name, index + 1);
            }
        }
        self.tests
    }

    fn portable(&self, text: &str) -> String {
        let mut text = cut(text, MAX_RAW_TEXT).to_owned();
        for root in &self.roots {
            if text.contains(root) {
                text = text.replace(&format!("{root}/"), "").replace(root, ".");
            }
        }
        cut(&text, MAX_TEXT).to_owned()
    }
}

/// Refuses more tests, or more bytes of their names, than are kept.
pub(crate) fn within_limits(tests: usize, name_bytes: usize) -> Result<()> {
    match (tests > MAX_TESTS, name_bytes > MAX_NAME_BYTES) {
        (true, _) => Err("reported more than 500,000 tests".into()),
        (_, true) => Err("reported more than 128 MiB of test names".into()),
        _ => Ok(()),
    }
}

/// Adds as much of `text` to `message` as could be shown.
pub(crate) fn append(message: &mut String, text: &str) {
    message.push_str(cut(text, MAX_RAW_TEXT.saturating_sub(message.len())));
}

fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
