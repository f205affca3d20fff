//! Tests of the public API.

mod agent_files;
mod clock;
mod scripted;
mod support;
mod tail;
mod text;
