//! The one way out to the terminal. Whatever passes through here stays text.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use cohort_report::{
    Line, Tone,
    text::{is_unsafe, printable},
};
use console::{Style, Term};
use serde::Serialize;

/// Prints `text` and a line end on stdout. A reader that has gone is no error.
pub(crate) fn out(text: impl Display) {
    Stream::Out.print(&[Line::plain(text)]);
}

/// Like [`out`], on stderr.
pub(crate) fn err(text: impl Display) {
    Stream::Err.print(&[Line::plain(text)]);
}

/// `value` as one line of JSON, in which every character that [`is_unsafe`] is escaped.
pub(crate) fn json(value: &impl Serialize) -> io::Result<String> {
    let mut line = String::new();
    for character in serde_json::to_string(value)?.chars() {
        match is_unsafe(character) {
            true => line += &format!("\\u{:04x}", u32::from(character)),
            false => line.push(character),
        }
    }
    Ok(line)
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

    /// Prints progress, ignoring errors so that a closed pipe stops no work.
    pub(crate) fn print(self, lines: &[Line]) {
        let _ = self.try_print(lines);
    }

    /// Prints what a command was asked for.
    pub(crate) fn try_print(self, lines: &[Line]) -> io::Result<()> {
        self.write(self.render(lines))
    }

    /// Prints a question, and leaves the cursor behind it.
    pub(crate) fn prompt(self, question: &str) {
        let _ = self.write(format!(
            "{} ",
            self.paint(Tone::Heading, &printable(question))
        ));
    }

    /// Prints `lasting` over the last `passing`, and the new `passing` below, a row each.
    ///
    /// The cursor rests above `passing`, so nothing needs to remember how tall that was.
    pub(crate) fn redraw(self, lasting: &[Line], passing: &[Line]) {
        let width = self.size().1.saturating_sub(1);
        let mut frame = format!("\r\x1b[J{}", self.render(lasting));
        for line in passing {
            let text = printable(&line.text).replace(['\n', '\t'], " ");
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
            .map(|line| self.paint(line.tone, &printable(&line.text)));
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

    /// Writes `bytes` unchanged. Other modules use it only for output that goes to no terminal.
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

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn nothing_that_a_terminal_acts_on_is_left(text in r"[\x00-\x20\x1b\[0-9;m\x7f-\xa0é\u{202e}]{0,40}") {
            let acts = |c: char| c.is_control() && c != '\n' && c != '\t' || c == '\u{202e}';
            prop_assert!(!printable(&text).contains(acts));
            let line = json(&text).unwrap();
            prop_assert!(!line.contains(acts));
            prop_assert_eq!(serde_json::from_str::<String>(&line).unwrap(), text);
        }
    }
}
