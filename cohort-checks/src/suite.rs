//! Checks, suites, and running them.

use std::time::Duration;

use cohort_worker::clock::Stopwatch;

use crate::{CheckError, CheckResult, CheckRunner, Ending, Place, SuiteResult};

/// A command that passes or fails a tree by its exit code.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Check {
    /// Names it in results.
    pub name: String,
    /// A shell command.
    pub command: String,
    /// How long each try may take.
    pub timeout: Duration,
    /// How many more tries it gets after a failure.
    pub retries: u32,
}

/// Checks that must all pass.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Suite {
    /// Names it in config, plans and results.
    pub name: String,
    /// Its checks, in the order that they run.
    pub checks: Vec<Check>,
}

/// Runs a check until it passes or is out of retries. The result describes the last try, and its
/// duration covers them all.
pub async fn run_check(
    runner: &dyn CheckRunner,
    check: &Check,
    place: &Place,
) -> Result<CheckResult, CheckError> {
    let started = Stopwatch::start();
    let mut retries = 0;
    loop {
        let execution = runner.run(check, place).await?;
        let passed = execution.ending == Ending::Exited(0);
        if passed || retries == check.retries {
            return Ok(CheckResult {
                name: check.name.clone(),
                passed,
                exit_code: match execution.ending {
                    Ending::Exited(code) => Some(code),
                    Ending::Signalled | Ending::TimedOut => None,
                },
                timed_out: execution.ending == Ending::TimedOut,
                duration_ms: started.elapsed().as_millis().try_into().unwrap_or(u64::MAX),
                output_excerpt: execution.output.text(),
                truncated: execution.output.truncated(),
                flaky: passed && retries > 0,
                tests: None,
            });
        }
        retries += 1;
    }
}

/// Runs every check in order, also after a failure, so that one repair can address them all.
pub async fn run_suite(
    runner: &dyn CheckRunner,
    suite: &Suite,
    place: &Place,
) -> Result<SuiteResult, CheckError> {
    let mut results = Vec::with_capacity(suite.checks.len());
    for check in &suite.checks {
        results.push(run_check(runner, check, place).await?);
    }
    Ok(SuiteResult::new(suite.name.clone(), results))
}
