use cohort_source::{Extent::*, graft};

use crate::hollow;

use crate::*;

const PATH: &str = "calc_test.go";
pub(crate) const FILE: &str = r#"package shop

import (
	"fmt"
	"testing"
)

func TestTotal(t *testing.T) {
	// Two prices.
	if Total(1, 2) != 3 {
		t.Fatal("wrong")
	}
}

func ExampleTotal() {
	fmt.Println(Total(1))
	// Output:
	// 1
}
"#;

#[test]
fn finds_tests() {
    let more = "func FuzzTotal(f *testing.F) {}\nfunc TestMain(m *testing.M) {}\nfunc Testify() {}";
    let found = names(PATH, &edit(FILE, "", more));
    assert_eq!(found, ["TestTotal", "ExampleTotal", "FuzzTotal"]);
    assert!(same_test(PATH, FILE, &edit(FILE, "TestTotal", "TestSum")));
    assert_eq!(graft(PATH, FILE, ""), None);
}

#[test]
fn compares() {
    assert_extents(
        PATH,
        FILE,
        &[
            ("Two prices", "A pair", Same, Same),
            ("(1, 2)", "(\n1,\n2,\n)", Same, Same),
            ("// 1", "// 2", Altered, Same),
            ("package", "//go:build slow\n\npackage", Altered, Same),
            ("\"fmt\"", "\"fmt\"\n\"os\"", Added, Same),
            ("\"fmt\"", "\"fmt\"\n_ \"patch\"", Altered, Same),
            (
                "",
                "const n = 1\ntype row struct{}\nfunc TestMore(t *testing.T) {}",
                Added,
                Same,
            ),
            ("", "func init() {}", Altered, Same),
            ("", "func TestMain(m *testing.M) {}", Altered, Same),
            ("", "func len(a any) int { return 0 }", Altered, Same),
            ("", "var _ = patch()", Altered, Same),
        ],
    );
}

#[test]
fn hollows_and_keeps_the_imports_in_step() {
    let before = "package a\nimport \"fmt\"\nfunc F() string { return fmt.Sprint(1) }\n";
    let after = "package a\nimport \"strconv\"\nfunc F() string { return strconv.Itoa(1) }\nfunc (c *C) G() int { return 1 }\n";
    let expected = "package a\nimport \"fmt\"\nimport _ \"strconv\"\nfunc F() string { return fmt.Sprint(1) }\n\
        func (c *C) G() int { if true { panic(\"emptied to see whether the tests notice\") }; return 1 }\n";
    assert_same_program("a.go", hollow("a.go", before, after), expected);
    assert_eq!(hollow(PATH, "", FILE), None);
}
