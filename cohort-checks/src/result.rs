//! Results, as they are stored and sent to hosts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::TestSummary;

/// How a check went.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CheckResult {
    /// The check's name.
    pub name: String,
    /// Whether it exited with 0 in time.
    pub passed: bool,
    /// Its exit code, unless a signal or the timeout ended it.
    pub exit_code: Option<i32>,
    /// Whether it was stopped at its timeout.
    pub timed_out: bool,
    /// How long it took, retries included.
    pub duration_ms: u64,
    /// The end of its output and errors, in the order written.
    pub output_excerpt: String,
    /// Whether it printed more than the excerpt.
    pub truncated: bool,
    /// Whether it passed only on a retry.
    #[serde(default)]
    pub flaky: bool,
    /// Its tests, if it gives a result for each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestSummary>,
}

/// How a suite went.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SuiteResult {
    /// The suite's name.
    pub suite_name: String,
    /// Whether it has checks and all of them passed.
    pub passed: bool,
    /// Each check's result, in order.
    pub checks: Vec<CheckResult>,
    /// The names of the checks that failed.
    pub failed: Vec<String>,
    /// How long its checks took together.
    pub duration_ms: u64,
}

impl SuiteResult {
    /// Sums up `checks`. With none, nothing was shown to work, so that is no pass.
    pub fn new(name: String, checks: Vec<CheckResult>) -> Self {
        let failures = checks.iter().filter(|check| !check.passed);
        let failed: Vec<_> = failures.map(|check| check.name.clone()).collect();
        Self {
            suite_name: name,
            passed: !checks.is_empty() && failed.is_empty(),
            duration_ms: checks
                .iter()
                .map(|check| check.duration_ms)
                .fold(0, u64::saturating_add),
            checks,
            failed,
        }
    }
}
