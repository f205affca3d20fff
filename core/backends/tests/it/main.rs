//! Tests of the public API, with real processes and real agent programs.

#[cfg(feature = "full-tests")]
mod acp;
mod command;
#[cfg(feature = "full-tests")]
mod observe;
#[cfg(feature = "full-tests")]
mod opencode;
mod state;
mod support;
