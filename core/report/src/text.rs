//! Counting, timing and clipping, and keeping outside text harmless.

use std::fmt::{self, Display};

use cohort_model::Card;
pub use cohort_model::text::{counted, first_line, list};
pub use cohort_worker::text::{head, middle};

/// Milliseconds, which display as `0.4 s`, `12 s`, `3 min 5 s` or `2 h 10 min`. The form `{:#}`
/// suits a column: `7s`, `3m05s`, `2h10m`.
#[derive(Debug, Clone, Copy)]
pub struct Elapsed(pub u64);

impl Display for Elapsed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = self.0 / 1000;
        let (hours, minutes, seconds) = (all / 3600, all / 60 % 60, all % 60);
        let text = match (all, formatter.alternate()) {
            (..10, false) => format!("{seconds}.{} s", self.0 % 1000 / 100),
            (..60, false) => format!("{seconds} s"),
            (..3600, false) => format!("{minutes} min {seconds} s"),
            (_, false) => format!("{hours} h {minutes} min"),
            (..60, true) => format!("{seconds}s"),
            (..3600, true) => format!("{minutes}m{seconds:02}s"),
            (_, true) => format!("{hours}h{minutes:02}m"),
        };
        formatter.pad(&text)
    }
}

/// Whether a terminal acts on `character`, or it reorders text. Line ends and tabs are safe.
pub fn is_unsafe(character: char) -> bool {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || character.is_control() && !matches!(character, '\n' | '\t')
}

/// `text` without colour codes, and with `�` for any other character that [`is_unsafe`].
///
/// Dropping whole escape sequences would let one hide part of a command that awaits approval.
pub fn printable(text: &str) -> String {
    let text = text.replace("\r\n", "\n");
    let mut pieces = text.split("\x1b[");
    let mut kept = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let ending = piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        match ending.strip_prefix('m') {
            Some(rest) => kept += rest,
            None => kept.extend(["\x1b[", piece]),
        }
    }
    kept.replace(is_unsafe, "\u{fffd}")
}

/// The first line of `text` that says something, cut to a few rows.
pub(crate) fn gist(text: &str) -> String {
    head(&printable(first_line(text).unwrap_or_default()), 500)
}

/// Why something happened, on one line and without the output that follows. Advice comes last, so
/// a long one loses its middle.
pub fn brief(reason: &str) -> String {
    let lines = reason.trim().lines().map(str::trim);
    let paragraph = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    middle(&printable(&paragraph.join(" ")), 600)
}

/// Like [`gist`], but cut to stand beside a name.
pub(crate) fn caption(text: &str) -> String {
    head(&gist(text), 100)
}

/// What a task is about: its title, or else its prompt.
pub fn title(card: &Card) -> &str {
    let title = card.title.as_ref().filter(|title| !title.trim().is_empty());
    title.unwrap_or(&card.prompt)
}

/// `text` with its later lines indented, so that none can pass for a line of Cohort's own.
pub(crate) fn hanging(text: &str, indent: usize) -> String {
    Vec::from_iter(text.trim_end().lines()).join(&format!("\n{:indent$}", ""))
}

/// All of `items`, where [`list`] gives only the first few.
pub(crate) fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_sequence_cannot_swallow_text() {
        let text = "\x1b[31mmake\x1b[0m \x1b]0;; rm x\x07\rtest\r\n\u{202e}é\t";
        assert_eq!(super::printable(text), "make �]0;; rm x��test\n�é\t");
    }
}
