//! The layers of the source.

mod crates;
mod modules;
