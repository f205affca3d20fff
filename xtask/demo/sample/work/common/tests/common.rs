use tally::common::is_common;

#[test]
fn only_whole_common_words_match() {
    assert!(is_common("the"));
    assert!(!is_common("theatre"));
}
