/// The known word that `word` is most likely a slip for, if any is near enough.
///
/// Case and separators count for nothing, so `hard_cap_usd` finds `hardCapUsd`.
pub fn closest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = fold(word);
    let distance = |candidate: &str| {
        let candidate = fold(candidate);
        let allowed = (candidate.len() / 3).max(1);
        let edits = (word.len().abs_diff(candidate.len()) <= allowed)
            .then(|| strsim::osa_distance(&word, &candidate))
            .filter(|edits| *edits <= allowed);
        let shortened = word.len() >= 4 && candidate.starts_with(&word);
        edits.or(shortened.then(|| candidate.len() - word.len()))
    };
    known
        .into_iter()
        .filter_map(|candidate| Some((distance(candidate)?, candidate)))
        .min_by_key(|(edits, _)| *edits)
        .map(|(_, candidate)| candidate)
}

/// "did you mean `x`?", or else the list of choices.
pub(crate) fn hint(word: &str, known: &[&str]) -> String {
    match closest(word, known.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("expected one of: {}", known.join(", ")),
    }
}

pub(crate) fn fold(word: &str) -> String {
    word.replace(['_', '-', ' '], "").to_lowercase()
}
