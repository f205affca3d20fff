//! Shortening and matching text that comes from agents, checks and users.

use wildmatch::WildMatch;

/// The first `bytes` of `text`, followed by `…` if there was more.
pub fn head(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{}…", start(text, bytes))
}

/// Like [`head`], but cut between words, for text whose keys have not been masked yet: half a key
/// could no longer be recognised.
pub fn head_words(text: &str, bytes: usize) -> String {
    let text = text.trim();
    if text.len() <= bytes {
        return text.to_owned();
    }
    let words = start(text, bytes).rsplit_once(char::is_whitespace);
    format!("{} …", words.unwrap_or_default().0)
}

/// The last `bytes` of `text`, after a `…` if there was more.
pub fn tail(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("…{}", end(text, bytes))
}

/// `text` with its middle left out if it is over `bytes`. That keeps a failure's cause, which comes
/// first, and the end of its output.
pub fn middle(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{}…[cut]…{}", start(text, bytes / 2), end(text, bytes / 2))
}

fn start(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

fn end(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len() - bytes)..]
}

/// Whether `text` matches a denied command or a permission rule. `*` is any text and `?` any
/// character. A final ` *` may be absent, so `git push *` also matches `git push`.
pub fn matches(pattern: &str, text: &str) -> bool {
    let mut forms = [pattern].into_iter().chain(pattern.strip_suffix(" *"));
    forms.any(|form| WildMatch::new(form).matches(text))
}
