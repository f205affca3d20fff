//! Splits text into words.
