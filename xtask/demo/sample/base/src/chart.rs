//! Draws counts as bars.
