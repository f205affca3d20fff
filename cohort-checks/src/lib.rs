#![doc = include_str!("../README.md")]

mod result;
mod runner;
mod shell;
mod suite;
mod test_results;

pub use async_trait::async_trait;
pub use cohort_worker::{Command, Launcher, LocalLauncher, Tail, clock};
pub use result::{CheckResult, SuiteResult};
pub use runner::{CheckError, CheckRunner, EXCERPT_BYTES, Ending, Execution, Place};
pub use shell::ShellRunner;
pub use suite::{Check, Suite, run_check, run_suite};
pub use test_results::{Outcome, Test, TestFailure, TestResults, TestSummary};
