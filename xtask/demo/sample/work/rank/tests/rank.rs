#[test]
fn frequent_words_come_first_and_ties_are_alphabetical() {
    let ranked = tally::rank::rank("the tea, the jam, a bun and tea");
    let words = Vec::from_iter(ranked.iter().map(|(word, count)| (word.as_str(), *count)));
    assert_eq!(words, [("tea", 2), ("bun", 1), ("jam", 1)]);
}
