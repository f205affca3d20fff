//! Tests of the public API, with real processes and real agent programs.

#[cfg(feature = "acp")]
mod acp;
mod agent_files;
mod clock;
#[cfg(feature = "command")]
mod command;
#[cfg(feature = "opencode")]
mod opencode;
mod scripted;
mod state;
mod support;
mod tail;
