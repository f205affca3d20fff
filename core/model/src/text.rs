//! Keeping text that comes from outside to a size that fits a message.

use std::fmt::Display;

pub use cohort_worker::text::{head, tail};

const LISTED: usize = 20;

/// The first few `items`, joined by commas, and how many were left out.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items
        .by_ref()
        .take(LISTED)
        .map(|item| item.to_string())
        .collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The first line of `text` that says something, without the marks of a markdown heading.
pub fn first_line(text: &str) -> Option<&str> {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty())?;
    let heading = line.trim_start_matches('#').strip_prefix(' ');
    Some(heading.map_or(line, str::trim))
}

/// `1 task`, `2 tasks`, `2 branches`.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

/// `text` as a markdown code block that nothing inside it can close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}
