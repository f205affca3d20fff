//! Runs each runner for real, in folders that have spaces in their names.

mod cargo;
#[cfg(feature = "full-tests")]
mod go;
mod hooks;
#[cfg(feature = "full-tests")]
mod javascript;
mod junit;
mod project;
#[cfg(feature = "full-tests")]
mod python;
