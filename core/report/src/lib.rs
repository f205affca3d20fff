#![doc = include_str!("../README.md")]

pub mod approval;
pub mod events;
mod hint;
mod line;
pub mod next;
pub mod overview;
mod report;
mod standing;
pub mod text;

pub use hint::Audience;
pub use line::{Line, Tone};
pub use report::*;
pub use standing::{Waits, is_landing};
