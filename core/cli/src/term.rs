//! The one way out to the terminal. Whatever passes through here stays text.

use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, Write},
};

/// `text` without anything that a terminal would act on. Line ends and tabs stay.
pub(crate) fn clean(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    if text.contains(is_unsafe) {
        text.replace(is_unsafe, "").into()
    } else {
        text.into()
    }
}

/// Prints `text`, cleaned, and a line end on stdout. A reader that has gone is no error.
pub(crate) fn out(text: impl Display) {
    let _ = writeln!(io::stdout(), "{}", clean(&text.to_string()));
}

/// Like [`out`], on stderr.
pub(crate) fn err(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", clean(&text.to_string()));
}
