//! Any text as a reviewer's reply. Nothing that comes before a verdict may change it.
#![no_main]

use cohort_review::{Opinion, Verdict, trailing_json};

const BLOCK: &str =
    r#"{"verdict": "block", "findings": [{"severity": "major", "note": "It loses data."}]}"#;

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert!(trailing_json(text).is_none_or(|value| value.is_object()));
    let _ = Opinion::from_reply(text);
    let opinion = Opinion::from_reply(&format!("{text}\nMy verdict:\n{BLOCK}")).unwrap();
    assert_eq!(opinion.verdict(), Verdict::Block);
});
