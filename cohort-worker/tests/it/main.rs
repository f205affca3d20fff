//! Tests of the public API, with real processes and real agent programs.

mod agent_files;
#[cfg(feature = "command")]
mod command;
mod scripted;
mod state;
mod support;
