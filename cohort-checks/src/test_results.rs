//! The results of a check's single tests.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How many failing tests a [`TestSummary`] names.
const NAMED_FAILURES: usize = 20;

/// One test, or one case of a parameterised test, as its runner reported it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Test {
    /// Where the runner found it: a file relative to the repository, a Go package, a Cargo target
    /// or a JUnit class. It is the same in every workspace.
    pub suite: String,
    /// Its name within the suite, with its classes, modules or groups and its parameters.
    pub name: String,
    /// The name of its function, or its title, as the source spells it. Cases share it.
    pub declared: String,
    /// How it went.
    pub outcome: Outcome,
}

/// How a test went. After retries, it is how the last try went.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It ran and passed.
    Passed,
    /// It failed, or its file could not be loaded, with this message.
    Failed(String),
    /// It did not run, or it is expected to fail.
    Skipped,
}

/// What one run of a check says of its single tests.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestResults {
    /// No known runner ran.
    #[default]
    Absent,
    /// Every runner that started also finished, with these tests. There may be none.
    Complete(Vec<Test>),
    /// The results are missing, cut short or too large. The text says which, as a sentence
    /// about the check without its subject.
    Unusable(String),
}

/// The counts of a check's tests, with the first failures.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TestSummary {
    /// How many passed.
    pub passed: usize,
    /// How many failed.
    pub failed: usize,
    /// How many did not run.
    pub skipped: usize,
    /// The first 20 that failed.
    pub failures: Vec<TestFailure>,
}

/// A test that failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TestFailure {
    /// Its suite and name.
    pub test: String,
    /// What its runner said.
    pub message: String,
}

impl TestResults {
    /// The tests of all those `results` that are complete, if any is.
    pub fn together(results: Vec<Self>) -> Option<Vec<Test>> {
        let complete = results.into_iter().filter_map(|results| match results {
            Self::Complete(tests) => Some(tests),
            Self::Absent | Self::Unusable(_) => None,
        });
        complete.reduce(|all, more| all.into_iter().chain(more).collect())
    }

    /// The tests, if the results are complete.
    pub fn tests(&self) -> Option<&[Test]> {
        match self {
            Self::Complete(tests) => Some(tests),
            Self::Absent | Self::Unusable(_) => None,
        }
    }
}

impl TestSummary {
    /// Counts `tests`.
    pub fn of(tests: &[Test]) -> Self {
        let mut summary = Self::default();
        for test in tests {
            match &test.outcome {
                Outcome::Passed => summary.passed += 1,
                Outcome::Skipped => summary.skipped += 1,
                Outcome::Failed(message) => {
                    summary.failed += 1;
                    if summary.failed <= NAMED_FAILURES {
                        let (test, message) = (test.to_string(), message.clone());
                        summary.failures.push(TestFailure { test, message });
                    }
                }
            }
        }
        summary
    }
}

impl fmt::Display for Test {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.suite.is_empty() {
            true => formatter.write_str(&self.name),
            false => write!(formatter, "{}::{}", self.suite, self.name),
        }
    }
}

impl fmt::Display for TestSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.passed + self.failed {
            0 => formatter.write_str("no test ran")?,
            _ => write!(formatter, "{} passed", self.passed)?,
        }
        let others = [(self.failed, "failed"), (self.skipped, "skipped")];
        let mut others = others.into_iter().filter(|(count, _)| *count > 0);
        others.try_for_each(|(count, word)| write!(formatter, ", {count} {word}"))
    }
}
