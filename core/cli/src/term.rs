//! The one way out to the terminal. Whatever passes through here stays text.

use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, IsTerminal, Write},
    sync::LazyLock,
};

use console::{Style, Term};
use regex::{Captures, Regex};
use serde::Serialize;

/// Control characters but the line end and the tab, and the marks that reorder text.
const UNSAFE: &str = r"[\p{Cc}\u{202a}-\u{202e}\u{2066}-\u{2069}--\n\t]";

/// `text` without anything that a terminal would act on. Line ends and tabs stay.
///
/// Colour codes go, and any other such character becomes `�`. Dropping whole sequences would let
/// one swallow part of a command or a diff that a person is about to approve.
pub(crate) fn clean(text: &str) -> Cow<'_, str> {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"\x1b\[[0-9;]*m|\r\n|{UNSAFE}")));
    PATTERN.replace_all(text, |found: &Captures| match &found[0] {
        "\r\n" => "\n",
        colour if colour.ends_with('m') => "",
        _ => "\u{fffd}",
    })
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// Prints `text`, cleaned, and a line end on stdout. A reader that has gone is no error.
pub(crate) fn out(text: impl Display) {
    Stream::Out.print(&[Line::plain(text)]);
}

/// Like [`out`], on stderr.
pub(crate) fn err(text: impl Display) {
    Stream::Err.print(&[Line::plain(text)]);
}

/// `value` as one line of JSON, in which every character that [`clean`] would change is escaped.
pub(crate) fn json(value: &impl Serialize) -> io::Result<String> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| pattern(UNSAFE));
    let escape = |found: &Captures| -> String {
        let units = found[0].encode_utf16();
        units.map(|unit| format!("\\u{unit:04x}")).collect()
    };
    let text = serde_json::to_string(value)?;
    Ok(PATTERN.replace_all(&text, escape).into_owned())
}

/// What a line means to the reader. It shows as colour, where colour is wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tone {
    Plain,
    Heading,
    Quiet,
    Good,
    Warning,
    Bad,
}

/// Text to print. It is cleaned when it is printed, so it may hold anything.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Line {
    pub(crate) tone: Tone,
    pub(crate) text: String,
}

impl Line {
    pub(crate) fn new(tone: Tone, text: impl Display) -> Self {
        let text = text.to_string();
        Self { tone, text }
    }

    pub(crate) fn plain(text: impl Display) -> Self {
        Self::new(Tone::Plain, text)
    }

    pub(crate) fn blank() -> Self {
        Self::plain("")
    }
}

/// Where text goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stream {
    Out,
    Err,
}

impl Stream {
    /// The stream for people: stdout, unless that is kept for JSON.
    pub(crate) fn for_people(json: bool) -> Self {
        if json { Self::Err } else { Self::Out }
    }

    pub(crate) fn is_terminal(self) -> bool {
        match self {
            Self::Out => io::stdout().is_terminal(),
            Self::Err => io::stderr().is_terminal(),
        }
    }

    /// Whether what it shows can be drawn over.
    pub(crate) fn can_redraw(self) -> bool {
        self.is_terminal() && !console::is_dumb()
    }

    /// Its rows and columns.
    pub(crate) fn size(self) -> (usize, usize) {
        let (rows, columns) = match self {
            Self::Out => Term::stdout().size(),
            Self::Err => Term::stderr().size(),
        };
        (rows.into(), columns.into())
    }

    /// Prints progress, whose loss must not stop the work that it tells of.
    pub(crate) fn print(self, lines: &[Line]) {
        let _ = self.try_print(lines);
    }

    /// Prints what a command was asked for.
    pub(crate) fn try_print(self, lines: &[Line]) -> io::Result<()> {
        self.write(self.render(lines))
    }

    /// Prints a question, and leaves the cursor behind it.
    pub(crate) fn prompt(self, question: &str) {
        let _ = self.write(format!("{} ", self.paint(Tone::Heading, &clean(question))));
    }

    /// Prints `lasting` over the last `passing`, and the new `passing` below, a row each.
    ///
    /// The cursor rests above `passing`, so nothing needs to remember how tall that was.
    pub(crate) fn redraw(self, lasting: &[Line], passing: &[Line]) {
        let width = self.size().1.saturating_sub(1);
        let mut frame = format!("\r\x1b[J{}", self.render(lasting));
        for line in passing {
            let text = clean(&line.text).replace(['\n', '\t'], " ");
            frame.push('\n');
            frame += &self.paint(line.tone, &console::truncate_str(&text, width, "…"));
        }
        if !passing.is_empty() {
            frame += &format!("\r\x1b[{}A", passing.len());
        }
        let _ = self.write(frame);
    }

    fn render(self, lines: &[Line]) -> String {
        let painted = lines
            .iter()
            .map(|line| self.paint(line.tone, &clean(&line.text)));
        painted.map(|text| text + "\n").collect()
    }

    fn paint(self, tone: Tone, text: &str) -> String {
        let style = match self {
            Self::Out => Style::new().for_stdout(),
            Self::Err => Style::new().for_stderr(),
        };
        let style = match tone {
            Tone::Plain => style,
            Tone::Heading => style.bold(),
            Tone::Quiet => style.dim(),
            Tone::Good => style.green(),
            Tone::Warning => style.yellow(),
            Tone::Bad => style.red(),
        };
        style.apply_to(text).to_string()
    }

    /// Writes as it is. From outside this module, that is only for what no terminal will get.
    pub(crate) fn write(self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        let stream: &mut dyn Write = match self {
            Self::Out => &mut io::stdout(),
            Self::Err => &mut io::stderr(),
        };
        stream.write_all(bytes.as_ref())?;
        stream.flush()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_sequence_cannot_swallow_text() {
        let text = "\x1b[31mmake\x1b[0m \x1b]0;; rm x\x07\rtest\r\n\u{202e}é\t";
        assert_eq!(clean(text), "make �]0;; rm x��test\n�é\t");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn nothing_that_a_terminal_acts_on_is_left(text in r"[\x00-\x20\x1b\[0-9;m\x7f-\xa0é\u{202e}]{0,40}") {
            let acts = |c: char| c.is_control() && c != '\n' && c != '\t' || c == '\u{202e}';
            prop_assert!(!clean(&text).contains(acts));
            let line = json(&text).unwrap();
            prop_assert!(!line.contains(acts));
            prop_assert_eq!(serde_json::from_str::<String>(&line).unwrap(), text);
        }
    }
}
