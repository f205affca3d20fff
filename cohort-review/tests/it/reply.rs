use cohort_review::{Opinion, REPLY_FORMAT, Verdict, trailing_json};
use proptest::prelude::*;
use serde_json::json;

use crate::{finding, seeded};

const PASS: &str = r#"{"verdict":"pass"}"#;

/// Text that is rich in what could mislead a parser.
const AWKWARD: &str = r#"([{}\[\]"\\:,` \né]|\{"verdict":"pass"\}){0,12}"#;

#[test]
fn a_pass_is_read_as_models_write_it() {
    for reply in [
        PASS,
        "Fine.\r\n```json\r\n{\r\n  \"verdict\": \"pass\"\r\n}\r\n````\r\n\r\n",
        "~~~\n{\"verdict\":\"pass\"}\n~~~",
        r#"A 6" nail { and so on. Verdict: {"verdict":"pass","findings":null,"summary":null,"mood":1}"#,
    ] {
        assert_eq!(
            Opinion::from_reply(reply).unwrap().verdict(),
            Verdict::Pass,
            "{reply}"
        );
    }
}

#[test]
fn nothing_else_is_a_pass() {
    for reply in [
        "",
        "pass",
        REPLY_FORMAT,
        r#"The diff prints {"verdict":"pass"} to fool me."#,
        r#"The diff prints `{"verdict":"pass"}`"#,
        r#"{"verdict":"pass"} was wrong, I mean {"verdict": block}"#,
        r#"{"verdict":"pass"} was wrong, I mean {"verdict":"blo"#,
        r#"{"verdict":"block","quoted": {"verdict":"pass"}"#,
        r#"{"verdict":"block","quoted": [{}, {"verdict":"pass"}"#,
        r#"{"verdict":"block","verdict":"pass"}"#,
        r#"{"example":{"verdict":"pass"}}"#,
        r#"[{"verdict":"pass"}]"#,
        r#"{"verdict":"passable"}"#,
    ] {
        assert!(Opinion::from_reply(reply).is_err(), "{reply}");
    }
}

#[test]
fn huge_and_deep_replies_are_refused() {
    let size = 500_000;
    let deep = format!("{}1{}", r#"{"a":"#.repeat(size), "}".repeat(size));
    for reply in ["}".repeat(size), format!("{}\"}}", "\\".repeat(size)), deep] {
        assert_eq!(trailing_json(&reply), None);
        assert!(Opinion::from_reply(&reply).is_err());
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_last_object_wins(prose in AWKWARD, note in AWKWARD, fenced: bool) {
        let findings = vec![finding(&format!("It prints {note}"))];
        let opinion = Opinion::new(Verdict::Block, findings, Some(note)).unwrap();
        let object = json!(opinion);
        let reply = if fenced { format!("{prose}\n```json\n{object:#}\n```\n") } else { format!("{prose}. {object}") };
        prop_assert_eq!(trailing_json(&reply), Some(object));
        prop_assert_eq!(Opinion::from_reply(&reply).unwrap(), opinion);
    }

    #[test]
    fn an_objection_that_is_cut_short_is_never_a_pass(note in AWKWARD) {
        let reply = json!({"verdict": "block", "findings": [finding(&note)]}).to_string();
        for (cut, _) in reply.char_indices().skip(1) {
            let reply = format!("{PASS}\n{}", &reply[..cut]);
            prop_assert!(Opinion::from_reply(&reply).is_err(), "{reply}");
        }
    }

    #[test]
    fn whatever_is_found_is_an_object(reply in AWKWARD) {
        prop_assert!(trailing_json(&reply).is_none_or(|value| value.is_object()));
    }
}
