//! Keeping outside text as text in markdown and in mermaid, within a size.

use crate::text::{head, printable};

/// `text` as one line of markdown of about `bytes` at most, fit for a heading, list item or cell.
pub(super) fn inline(text: &str, bytes: usize) -> String {
    line(text, bytes, |out, character, next| match character {
        '<' => out.push_str("&lt;"),
        '>' => out.push_str("&gt;"),
        '&' => out.push_str("&amp;"),
        // A word joiner keeps a forge from notifying a user or closing an issue.
        '@' | '#' if next.is_some_and(char::is_alphanumeric) => out.extend([character, '\u{2060}']),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' => out.extend(['\\', character]),
        // At the start of a line, these would begin a list.
        '-' | '+' | '.' | ')' if out.bytes().all(|byte| byte.is_ascii_digit()) => {
            out.extend(['\\', character]);
        }
        _ => out.push(character),
    })
}

/// `text` for the inside of a quoted mermaid label.
pub(super) fn label(text: &str, bytes: usize) -> String {
    line(text, bytes, |out, character, _| {
        if character.is_ascii_punctuation() && !",./-".contains(character) {
            out.push_str(&format!("#{};", u32::from(character)));
        } else if character == ' ' && out.ends_with("direction") {
            // Mermaid takes `direction LR` for a statement even between quotes.
            out.push_str("#32;");
        } else {
            out.push(character);
        }
    })
}

fn line(text: &str, bytes: usize, write: impl Fn(&mut String, char, Option<char>)) -> String {
    let text = printable(&head(text.trim(), bytes));
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (mut out, mut characters) = (String::new(), text.chars().peekable());
    while let Some(character) = characters.next() {
        if out.len() >= bytes {
            return out + "…";
        }
        write(&mut out, character, characters.peek().copied());
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "1. <b>x</b> | `y`\n\"] --> z \x1b[2J @all fixes #7";

    #[test]
    fn markup_is_spelled_out() {
        assert_eq!(
            inline(HOSTILE, 200),
            "1\\. &lt;b&gt;x&lt;/b&gt; \\| \\`y\\` \"\\] --&gt; z �\\[2J @\u{2060}all fixes \
             #\u{2060}7"
        );
        assert_eq!(
            label(HOSTILE, 200),
            "1. #60;b#62;x#60;/b#62; #124; #96;y#96; #34;#93; --#62; z �#91;2J #64;all fixes #35;7"
        );
    }

    #[test]
    fn the_limit_counts_the_escapes() {
        assert_eq!(inline(&"<".repeat(100), 8), "&lt;&lt;…");
    }
}
