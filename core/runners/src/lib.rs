#![doc = include_str!("../README.md")]

mod cargo;
mod collector;
mod go;
mod hooks;
mod input;
mod junit;
mod recorder;
mod records;

pub use hooks::install;
pub use recorder::{Recorder, Selection};
