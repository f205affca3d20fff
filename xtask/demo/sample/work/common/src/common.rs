//! Words that say nothing about a text.

/// Whether `word`, in lower case, is one of them.
pub fn is_common(word: &str) -> bool {
    ["a", "and", "in", "is", "of", "the", "to"].contains(&word)
}
