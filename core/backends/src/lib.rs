#![doc = include_str!("../README.md")]

mod acp;
mod atomic;
mod command;
mod host_variables;
mod json;
mod opencode;
mod own_files;
mod process;
mod provider_error;
mod state;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use acp::{AcpBackend, AcpPreset};
pub use command::CommandBackend;
pub use host_variables::{is_claude_print_mode, is_host_variable};
pub use opencode::{
    CompatibleModel, CompatibleProvider, ModelLimits, OpenCodeBackend, OpenCodeOptions,
};

/// Locks data that stays valid if another holder panicked.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
