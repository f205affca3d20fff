#![doc = include_str!("../README.md")]
#![expect(unsafe_code, reason = "forking and namespaces have no safe API")]

mod confine;
mod launcher;
mod open_files;
mod reaper;
mod sys;
mod tree;

pub use confine::{Confinement, Enforcement, enforcement};
pub use launcher::SandboxLauncher;
