use crate::{count_words, heading};

/// Each heading of `text`, and the number of words under it.
pub fn contents(text: &str) -> Vec<(&str, usize)> {
    let mut entries = Vec::new();
    for line in text.lines() {
        if let Some(title) = heading(line) {
            entries.push((title, 0));
        } else if let Some((_, words)) = entries.last_mut() {
            *words = count_words(line);
        }
    }
    entries
}

#[test]
fn every_line_under_a_heading_counts() {
    let text = "# Goals\n- Be quick\n- Be right\n# Risks\n";
    assert_eq!(contents(text), [("Goals", 4), ("Risks", 0)]);
}
