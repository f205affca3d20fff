use cohort_worker::Tail;
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

fn tail(limit: usize, text: &str) -> String {
    let mut tail = Tail::new(limit);
    tail.push(text.as_bytes());
    tail.text()
}

#[test]
fn a_cut_falls_between_lines_or_else_between_words() {
    assert_eq!(tail(8, "one\ntwo\n"), "one\ntwo\n");
    assert_eq!(tail(4, "one\ntwo\n"), "two\n");
    assert_eq!(tail(14, "key=secret x\nnext\n"), "next\n");
    assert_eq!(tail(12, "key=secret refused\n"), "refused\n");
    assert_eq!(tail(4, "abcdefg\n"), "efg\n");
    assert_eq!(tail(0, "abc"), "");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn it_is_the_end_of_the_stream_however_that_arrives(chunks in vec("[ab \n]{0,30}", 0..10), limit in 0..40_usize) {
        let whole = chunks.concat();
        let mut pieces = Tail::new(limit);
        chunks.iter().for_each(|chunk| pieces.push(chunk.as_bytes()));
        let text = pieces.text();
        prop_assert!(whole.ends_with(&text) && text.len() <= limit);
        prop_assert_eq!(pieces.truncated(), text != whole);
        prop_assert_eq!(text, tail(limit, &whole));
    }
}
