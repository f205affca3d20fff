//! Runs each runner for real, in folders that have spaces in their names.

mod junit;
mod project;
#[cfg(feature = "full-tests")]
mod python;
