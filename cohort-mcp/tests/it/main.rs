//! Tests of the two binaries, with real git and real processes. Only the model is scripted.

#![cfg_attr(
    not(feature = "full-tests"),
    allow(dead_code, unused_imports, reason = "fixtures of the full tests")
)]

mod browser;
mod cli;
mod extension;
#[cfg(feature = "full-tests")]
mod hosts;
mod independence;
#[cfg(feature = "full-tests")]
mod objective;
mod proof;
mod protocol;
mod report;
mod results;
mod runs;
mod safety;
mod scenarios;
#[cfg(feature = "full-tests")]
mod sdk;
mod setup;
mod steering;
mod support;
mod tools;
mod views;
