/// How many words `text` has. Bare punctuation is not a word.
pub fn count_words(text: &str) -> usize {
    let is_word = |word: &&str| word.contains(char::is_alphanumeric);
    text.split_whitespace().filter(is_word).count()
}

#[test]
fn a_bullet_is_not_a_word() {
    assert_eq!(count_words("- Ship it"), 2);
}
