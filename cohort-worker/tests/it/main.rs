//! Tests of the public API.

mod agent_files;
mod clock;
mod scripted;
mod state;
mod support;
mod tail;
mod text;
