//! Tests of the two binaries, with real git and real processes. Only the model is scripted.

mod browser;
mod cli;
mod extension;
mod hosts;
mod independence;
mod objective;
mod protocol;
mod report;
mod runs;
mod scenarios;
mod sdk;
mod setup;
mod support;
mod tools;
