//! Charts the most frequent words of a text.

pub mod chart;
pub mod common;
pub mod rank;
pub mod words;
