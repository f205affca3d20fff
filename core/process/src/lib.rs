#![doc = include_str!("../README.md")]
#![expect(unsafe_code, reason = "forking and namespaces have no safe API")]

mod confine;
mod family;
mod launcher;
mod open_files;
mod reaper;
mod sys;
#[cfg_attr(target_os = "linux", path = "system/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "system/macos.rs")]
mod system;
mod tree;

pub use confine::{Confinement, Enforcement, enforcement, looks_refused};
pub use launcher::SandboxLauncher;
