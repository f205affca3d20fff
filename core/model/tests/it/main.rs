//! The model's rules, with neither git nor SQLite.

mod admission;
mod attempts;
mod budget;
mod merging;
mod ownership;
mod queue;
mod runs;
mod suites;
mod support;
mod test_runs;
mod validation;
