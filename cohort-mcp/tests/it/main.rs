//! Tests of the two binaries, with real git and real processes. Only the model is scripted.

mod cli;
mod objective;
mod support;
