//! Node's runner and jest, behind `npm test`.

use super::*;

const CODE: (&str, &str) = ("src/sums.js", "exports.double = n => n * 2;\n");

/// Its tests run from copies, as they do after a compiler.
fn built() -> Project {
    let test = "const { test } = require('node:test'), { equal } = require('node:assert');
        const sums = require('./sums');
        test('doubles', () => equal(sums.double(4), 8));\n";
    let script = "rm -rf out && cp -r src out && node --test out/*.test.js";
    let package = json!({"scripts": {"test": script}}).to_string();
    project_of(&[
        (".gitignore", "out\n"),
        ("package.json", &package),
        CODE,
        ("src/sums.test.js", test),
    ])
}

fn with_jest() -> Project {
    let test = "const { double } = require('./sums');
        describe('sums', () => { test('doubles', () => expect(double(4)).toBe(8)); });\n";
    let package = r#"{"scripts": {"test": "jest"}, "jest": {}}"#;
    let other = ("src/other.test.js", "test('runs', () => {});\n");
    project_of(&[
        ("package.json", package),
        CODE,
        ("src/sums.test.js", test),
        other,
    ])
}

#[test]
fn tests_that_run_from_a_build_are_measured() {
    let adds = |body: &str| {
        format!(
            "echo 'exports.half = n => n / 2;' >> src/sums.js
            echo \"test('halves', () => {{ {body} }});\" >> src/sums.test.js"
        )
    };
    let flag = "sed -i 's/--test /&--test-reporter=tap /' package.json";
    let status = run(&built(), &[&adds("equal(sums.half(8), 4)"), flag]);
    assert_eq!(proofs(&status), [PROVEN, NO_CODE]);
    assert_held(
        &built(),
        &[&adds("sums.half(8)")],
        "with its new functions emptied",
    );
}

#[test]
fn a_script_that_can_no_longer_fail_is_held() {
    let hides = r"sed -i 's/\.test\.js/& || true/' package.json";
    assert_held(
        &built(),
        &[hides],
        "the scripts that the checks use are changed",
    );
}

#[test]
fn a_test_may_gain_parameters_and_its_group_a_new_name() {
    let edits = r#"sed -i "s/'sums', /'numbers', /; s/test('doubles'/test.each([1, 2])('doubles %i'/" src/sums.test.js"#;
    assert_eq!(proofs(&run(&with_jest(), &[edits])), [NO_CODE]);
}

#[test]
fn a_test_that_the_manifest_leaves_out_is_held() {
    let ignores = r#"sed -i 's/{}/{"testPathIgnorePatterns": ["sums"]}/' package.json"#;
    assert_held(
        &with_jest(),
        &[ignores],
        "no longer run: src/sums.test.js::sums > doubles",
    );
}
