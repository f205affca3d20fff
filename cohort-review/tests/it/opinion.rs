use cohort_review::{Finding, Opinion, Review, Verdict};
use serde_json::json;

use crate::{finding, review};

#[test]
fn refusals_say_what_to_change() {
    let refusal = |findings, summary| {
        Opinion::new(Verdict::Revise, findings, summary)
            .unwrap_err()
            .to_string()
    };
    let (good, long) = (finding("12345678"), "é".repeat(20_001));
    let refusals = [
        refusal(vec![], None),
        refusal(vec![good.clone(), finding("  ééééééé  ")], None),
        refusal(vec![finding(&long)], None),
        refusal(
            vec![Finding {
                line: Some(0),
                ..good.clone()
            }],
            None,
        ),
        refusal(
            vec![Finding {
                file: Some(long.clone()),
                ..good.clone()
            }],
            None,
        ),
        refusal(vec![good.clone(); 501], None),
        refusal(vec![good], Some(long)),
    ];
    insta::assert_snapshot!(refusals.join("\n"), @r"
    a `revise` verdict needs at least one finding that says what to change
    findings[1].note must say what is wrong, in at least 8 characters
    findings[0].note must have at most 20000 characters
    findings[0].line must be 1 or more, or left out
    findings[0].file must have at most 4096 characters
    findings must number at most 500
    summary must have at most 20000 characters
    ");
}

#[test]
fn a_finding_reads_as_one_line() {
    let located = Finding {
        file: Some("a.rs".into()),
        line: Some(3),
        ..finding("Off by one.")
    };
    assert_eq!(located.to_string(), "[major] a.rs:3: Off by one.");
    assert_eq!(finding("Off by one.").to_string(), "[major] Off by one.");
}

#[test]
fn a_review_is_flat_on_the_wire_and_checked_when_read() {
    let review = review("style", Verdict::Block, Some("abc"));
    let mut wire = json!({
        "taskId": "task-1", "reviewerId": "style", "verdict": "block",
        "findings": [{"severity": "major", "note": "Off by one."}], "commit": "abc", "at": 7,
    });
    assert_eq!(json!(review), wire);
    assert_eq!(
        serde_json::from_value::<Review>(wire.clone()).unwrap(),
        review
    );
    wire["findings"] = json!([]);
    assert!(serde_json::from_value::<Review>(wire).is_err());

    let schema = json!(schemars::schema_for!(Review));
    assert_eq!(
        schema["required"],
        json!(["taskId", "reviewerId", "verdict", "findings", "at"])
    );
    assert_eq!(
        schema["properties"]["reviewerId"]["pattern"],
        "^[a-z][a-z0-9-]{0,40}$"
    );
}
