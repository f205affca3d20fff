//! Ranks words by frequency.
