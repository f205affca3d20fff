//! Lines of text with a meaning, which the terminal and the page each colour in their own way.

use std::fmt::Display;

/// What a line means to the reader.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Tone {
    Plain,
    Heading,
    Quiet,
    Good,
    Warning,
    Bad,
}

/// Text to show.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    /// What it means.
    pub tone: Tone,
    /// It may hold anything, so whoever shows it makes it [`printable`](crate::text::printable).
    pub text: String,
}

impl Line {
    /// A line in `tone`.
    pub fn new(tone: Tone, text: impl Display) -> Self {
        let text = text.to_string();
        Self { tone, text }
    }

    /// A line with no special meaning.
    pub fn plain(text: impl Display) -> Self {
        Self::new(Tone::Plain, text)
    }
}

/// The line that closes a list of which only `shown` items are shown.
pub(crate) fn rest(total: usize, shown: usize) -> Option<Line> {
    (total > shown).then(|| Line::new(Tone::Quiet, format!("  and {} more", total - shown)))
}

/// `lines` under a heading, or nothing if there are none.
pub(crate) fn section(heading: &str, lines: impl IntoIterator<Item = Line>) -> Vec<Line> {
    let mut all = vec![Line::plain(""), Line::new(Tone::Heading, heading)];
    all.extend(lines);
    if all.len() > 2 { all } else { Vec::new() }
}
