//! Go, whose test files share a package.

use super::*;

const TEST: &str = r#"package sums
import "testing"
func TestDouble(t *testing.T) { if Double(4) != 8 { t.Fatal("not 8") } }
"#;

fn package() -> Project {
    project_of(&[
        ("go.mod", "module sums\n\ngo 1.21\n"),
        (
            "sums.go",
            "package sums\nfunc Double(n int) int { return n * 2 }\n",
        ),
        ("sums_test.go", TEST),
    ])
}

#[test]
fn a_moved_test_is_not_declared_twice_when_its_old_form_judges() {
    let mends = r#"sed -i 's/return n/if n < 0 { return 0 }; &/' sums.go
        echo 'func TestBelow(t *testing.T) { if Double(-1) != 0 { t.Fail() } }' >> double_test.go"#;
    let status = run(&package(), &["mv sums_test.go double_test.go", mends]);
    assert_eq!(proofs(&status), [NO_CODE, PROVEN]);
}

#[test]
fn a_skipped_test_is_held() {
    let skips = "sed -i 's/if Double/t.Skip(); &/' sums_test.go";
    assert_held(&package(), &[skips], "no longer run: sums::TestDouble");
}
