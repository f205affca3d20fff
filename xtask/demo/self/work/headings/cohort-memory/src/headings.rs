/// The title of `line`, if it is a Markdown heading.
pub fn heading(line: &str) -> Option<&str> {
    let title = line.strip_prefix('#')?.trim_start_matches('#');
    Some(title.strip_prefix(' ')?.trim())
}

#[test]
fn a_heading_needs_a_space_after_its_marks() {
    assert_eq!(heading("## Goals "), Some("Goals"));
    assert_eq!(heading("#hashtag"), None);
}
