//! Draws counts as bars.

/// A line for each word, with one `#` for each use.
pub fn draw(counts: &[(String, usize)]) -> String {
    let lengths = counts.iter().map(|(word, _)| word.chars().count());
    let width = lengths.max().unwrap_or(0);
    counts
        .iter()
        .map(|(word, count)| format!("{word:width$} {}\n", "#".repeat(*count)))
        .collect()
}
