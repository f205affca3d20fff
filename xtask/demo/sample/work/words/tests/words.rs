#[test]
fn punctuation_and_case_are_dropped() {
    assert_eq!(tally::words::split("Tea, TEA… café!"), ["tea", "tea", "café"]);
}
