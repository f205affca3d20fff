//! Ranks words by frequency.

use std::collections::BTreeMap;

use crate::{common::is_common, words::split};

/// Each word that is not common and its count: most frequent first, then alphabetical.
pub fn rank(text: &str) -> Vec<(String, usize)> {
    let mut counts = BTreeMap::new();
    for word in split(text).into_iter().filter(|word| !is_common(word)) {
        *counts.entry(word).or_insert(0) += 1;
    }
    let mut ranked = Vec::from_iter(counts);
    ranked.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    ranked
}
