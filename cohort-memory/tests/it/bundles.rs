use insta::assert_snapshot;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::Scratch;

fn log(entries: impl IntoIterator<Item = Value>) -> String {
    entries
        .into_iter()
        .map(|entry| format!("{entry}\n"))
        .collect()
}

#[test]
fn built_in_sections_come_in_their_order_then_custom_ones_as_asked() {
    let scratch = Scratch::new();
    for name in ["notes", "alpha", "mission", "future-work"] {
        scratch.memory.write(name, "x").unwrap();
    }
    let asked = [
        "alpha",
        "future-work",
        "notes",
        "progress",
        "mission",
        "alpha",
    ]
    .map(String::from);
    let bundle = scratch.memory.bundle(&asked, usize::MAX).unwrap();
    assert_eq!(
        bundle.included,
        ["mission", "future-work", "alpha", "notes"]
    );
    assert!(bundle.omitted.is_empty() && !bundle.truncated);
}

#[test]
fn long_sections_share_the_cap_and_logs_keep_their_newest_entries() {
    let scratch = Scratch::new();
    scratch.save("mission.md", "Ship it. ".repeat(1000));
    scratch.save(
        "decision-log.jsonl",
        log((0..400).map(|n| json!({ "decision": n }))),
    );
    scratch.save("known-bugs.jsonl", log([json!({ "bug": "slow" })]));
    assert_snapshot!(scratch.memory.bundle(&scratch.memory.sections(), 50).unwrap().text, @r#"
    ## mission
    Ship it. Ship it. Ship it. Ship it. Ship it. Ship it. Shi
    …[truncated]

    ## decision-log
    …[truncated]
    {"decision":397}
    {"decision":398}
    {"decision":399}

    ## known-bugs
    {"bug":"slow"}
    "#);
}

#[test]
fn one_huge_entry_does_not_hide_the_others() {
    let scratch = Scratch::new();
    scratch.save(
        "known-bugs.jsonl",
        log([
            json!({ "n": 1 }),
            json!({ "n": "é".repeat(100_000) }),
            json!({ "n": 3 }),
        ]),
    );
    let bundle = scratch
        .memory
        .bundle(&scratch.memory.sections(), 100)
        .unwrap();
    assert_eq!(
        bundle.text,
        "## known-bugs\n…[truncated]\n{\"n\":1}\n{\"n\":3}"
    );
    assert!(bundle.truncated);
}

#[test]
fn a_log_of_many_chunks_is_bundled_exactly() {
    let scratch = Scratch::new();
    let log = log((0..10_000).map(|n| json!({ "né": n })));
    scratch.save("known-bugs.jsonl", &log);
    let bundle = scratch
        .memory
        .bundle(&scratch.memory.sections(), 1_000_000)
        .unwrap();
    assert!(bundle.text == format!("## known-bugs\n{}", log.trim_end()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_bundle_keeps_its_promises(texts in vec("[a€😀\n]{0,200}", 3), count in 0..40_usize, max_tokens in 0..300_usize) {
        let scratch = Scratch::new();
        for (name, text) in ["mission", "progress", "notes"].iter().zip(&texts) {
            scratch.save(&format!("{name}.md"), text);
        }
        let log = log((0..count).map(|n| json!({ "n": 100 + n })));
        scratch.save("decision-log.jsonl", &log);
        let bundle = scratch.memory.bundle(&scratch.memory.sections(), max_tokens).unwrap();
        let whole = scratch.memory.bundle(&scratch.memory.sections(), 10_000).unwrap();

        prop_assert!(bundle.tokens_estimate <= max_tokens);
        prop_assert_eq!(bundle.tokens_estimate, bundle.text.encode_utf16().count().div_ceil(4));
        prop_assert_eq!(bundle.included.len() + bundle.omitted.len(), 4);
        prop_assert_eq!(bundle.truncated, whole.tokens_estimate > max_tokens);
        prop_assert_eq!(bundle.truncated, bundle.text != whole.text);
        prop_assert!(!bundle.text.contains(char::REPLACEMENT_CHARACTER));

        let kept: String = bundle.text.lines().filter(|line| line.starts_with('{')).flat_map(|line| [line, "\n"]).collect();
        prop_assert!(log.ends_with(&kept));
        if max_tokens >= 60 {
            prop_assert!(bundle.omitted.is_empty());
            prop_assert_eq!(kept.is_empty(), count == 0);
            for text in &texts {
                prop_assert!(bundle.text.contains(&text.chars().take(10).collect::<String>()));
            }
        }
    }
}
