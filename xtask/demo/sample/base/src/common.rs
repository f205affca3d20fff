//! Words that say nothing about a text.
