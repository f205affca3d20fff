use cohort_worker::text;

#[test]
fn a_cut_is_marked_and_never_splits_a_character() {
    let cuts = [text::head, text::head_words, text::tail, text::middle];
    assert_eq!(cuts.map(|cut| cut("é é", 5)), ["é é"; 4]);
    assert_eq!(
        cuts.map(|cut| cut("ab cdéf-key", 6)),
        ["ab cd…", "ab …", "…f-key", "ab …[cut]…key"]
    );
}

#[test]
fn wildcards_match_characters_and_a_final_star_is_optional() {
    for (pattern, subject, expected) in [
        ("git push*", "git push --force", true),
        ("git push *", "git push", true),
        ("git * push *", "git -C . push", true),
        ("git push *", "git pushy", false),
        ("rm ?", "rm é", true),
        ("*.env", "a\n.env", true),
        ("a*b", "a*", false),
    ] {
        assert_eq!(text::matches(pattern, subject), expected, "{pattern}");
    }
}
