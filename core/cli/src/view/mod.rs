//! Records and events as lines for people. Nothing here prints.

pub(crate) mod activity;
pub(crate) mod gates;
pub(crate) mod journal;
pub(crate) mod next;
pub(crate) mod summary;

use std::fmt::Display;

use cohort_engine::Card;

use crate::term::{self, Line, Tone};

/// `1 task`, `2 tasks`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{number} {noun}{ending}")
}

/// A record's time in the local time zone, in a `strftime` format.
pub(crate) fn local_time(at: u64, format: &str) -> String {
    let time = jiff::Timestamp::from_millisecond(at.cast_signed()).unwrap_or_default();
    let time = time.to_zoned_datetime(jiff::tz::TimeZone::system());
    time.strftime(format).to_string()
}

/// `7s`, `3m05s`, `2h10m`.
fn duration(milliseconds: u64) -> String {
    match milliseconds / 1000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// The first line of `text` that says something, cut to a few rows.
fn gist(text: &str) -> String {
    opening(text, 500)
}

/// The first line of `text` that says something, cut to stand beside a name.
fn caption(text: &str) -> String {
    opening(text, 100)
}

/// What a task is about: its title, or else the start of its prompt.
fn title(card: &Card) -> String {
    let title = card.title.as_ref().filter(|title| !title.trim().is_empty());
    caption(title.unwrap_or(&card.prompt))
}

fn opening(text: &str, columns: usize) -> String {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty());
    console::truncate_str(&term::clean(line.unwrap_or_default()), columns, "…").into_owned()
}

/// `text` with its later lines indented, so that none can pass for a line of Cohort's own.
fn hanging(text: &str, indent: usize) -> String {
    let lines: Vec<_> = text.trim_end().lines().collect();
    lines.join(&format!("\n{:indent$}", ""))
}

fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}

/// The line that closes a list of which only `shown` items are shown.
fn rest(total: usize, shown: usize) -> Option<Line> {
    (total > shown).then(|| Line::new(Tone::Quiet, format!("  and {} more", total - shown)))
}

/// `lines` under a heading, or nothing if there are none.
fn section(heading: &str, lines: impl IntoIterator<Item = Line>) -> Vec<Line> {
    let mut all = vec![Line::blank(), Line::new(Tone::Heading, heading)];
    all.extend(lines);
    if all.len() > 2 { all } else { Vec::new() }
}
