#![doc = include_str!("../README.md")]

mod bundle;
mod error;
mod file_store;
mod memory;
mod section;
mod store;

pub use bundle::Bundle;
pub use error::MemoryError;
pub use file_store::FileStore;
pub use memory::Memory;
pub use section::{Kind, Section};
pub use store::{Lines, MemoryStore};
