use std::process::Command;

use cohort_source::{Extent::*, graft};

use crate::hollow;

use crate::*;

const PATH: &str = "src/lib.rs";
pub(crate) const FILE: &str = r#"#![deny(warnings)]
use std::cmp::max;

/// Adds up.
/// ```
/// assert_eq!(shop::total(&[1]), 1);
/// ```
pub fn total(all: &[u8]) -> u8 { max(all.iter().sum(), 0) }

pub struct Cart;
impl Cart {
    pub fn size(&self) -> u8 { 0 }
    #[cfg(all(unix, test))]
    fn sample() -> Self { Self }
}

#[cfg(test)]
mod tests {
    use super::{Cart, total};

    #[test]
    fn adds() { assert_eq!(total(&[1, 2]), 3 + Cart::sample().size()); }
}
"#;

#[track_caller]
fn assert_compiles(text: &str) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("lib.rs");
    std::fs::write(&file, text).unwrap();
    let mut rustc = Command::new("rustc");
    rustc.args(["--test", "--edition=2021", "--emit=metadata", "--out-dir"]);
    let output = rustc.arg(folder.path()).arg(file).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{text}\n{errors}");
}

#[test]
fn finds_tests() {
    let more = "#[tokio::test(start_paused = true)] async fn waits() {}\n#[rstest] #[case(1)] fn cases() {}\n\
        proptest! { #![proptest_config(c())] #[test] fn holds(a in 0..9) {} #[test] fn too(b: u8) {} }\n\
        /// ```text\n/// no\n/// ```\nfn plain() {}";
    let found = names(PATH, &edit(FILE, "", more));
    assert_eq!(found, ["adds", "waits", "cases", "holds", "too", "total"]);
    let test = "#[test] fn a() { f(1, \"x\"); }";
    assert!(same_test(
        PATH,
        test,
        "/// Why.\n#[test]\nfn b() {\n f(\n1, // one\n\"x\",\n) }"
    ));
    assert!(!same_test(PATH, test, &edit(test, "fn", "#[ignore] fn")));
    assert!(!same_test(PATH, test, &edit(test, "x", "x ")));
}

#[test]
fn compares() {
    let first_test = "    #[test]";
    assert_extents(
        PATH,
        FILE,
        &[
            ("Adds up.", "Sums.", Same, Same),
            ("{Cart, total}", "total; use super::Cart", Same, Same),
            ("sum(), 0", "sum(), 1", Altered, Same),
            ("3 +", "4 +", Same, Altered),
            ("3 +", "3 -", Same, Altered),
            ("[1]), 1", "[1]), 2", Same, Altered),
            ("/// ```\n", "/// ```ignore\n", Same, Altered),
            ("{ Self }", "{ Cart }", Same, Altered),
            ("#[test]", "#[test] #[ignore]", Same, Altered),
            ("#[cfg(test)]", "#[cfg(any())]", Altered, Altered),
            (
                first_test,
                "use super::*; #[test] fn more() {} #[test]",
                Same,
                Added,
            ),
            (
                first_test,
                "macro_rules! assert_eq { ($($t:tt)*) => {} } #[test]",
                Same,
                Altered,
            ),
            (
                first_test,
                "proptest! { #[test] fn p(a: u8) {} } #[test]",
                Same,
                Added,
            ),
            (
                "pub struct Cart;",
                "pub struct Cart; impl Cart { fn new() {} }",
                Added,
                Same,
            ),
            ("", "pub mod mean; const N: u8 = 1;", Added, Same),
            (
                "",
                "/// ```\n/// f();\n/// ```\npub fn f() {}",
                Added,
                Added,
            ),
            ("", "#[cfg(test)] mod more;", Same, Added),
            ("", "#[cfg(not(test))] fn live() {}", Added, Same),
            ("", "#[cfg(any(test, unix))] fn both() {}", Added, Same),
            ("", "register!(total);", Altered, Same),
            ("", "fn broken( {", Altered, Same),
        ],
    );
}

#[test]
fn grafts_both_ways() {
    let code = edit(FILE, "sum(), 0", "sum(), 1");
    let bent = edit(&edit(&code, "3 +", "4 +"), "[1]), 1", "[1]), 2");
    assert_eq!(graft(PATH, &bent, FILE).unwrap(), code);

    let bare = graft(PATH, FILE, "").unwrap();
    assert_eq!(names(PATH, &bare), [""; 0]);
    assert!(!bare.contains("sample"));
    let again = graft(PATH, &bare, FILE);
    assert_compiles(again.as_ref().unwrap());
    assert_same_program(PATH, again, FILE);

    let declared = "fn f() {}\n#[cfg(test)]\nmod tests;\n";
    assert_same_program(PATH, graft(PATH, "fn f() {} // end", declared), declared);
    let nested = graft(PATH, "", "mod a { fn f() {} #[test] fn t() {} }");
    assert_same_program(PATH, nested, "mod a { #[test] fn t() {} }");
    assert_eq!(graft(PATH, "fn f() {}", "fn g() {}"), None);
}

#[test]
fn a_hollow_file_compiles_without_warnings() {
    let after = edit(FILE, "use std::cmp::max;", "use std::cmp::min;");
    let after = edit(&after, "max(all.iter().sum(), 0)", "min(sum(all), 9)");
    let after = edit(&after, "[1]), 1", "[2]), 2");
    let after = edit(&after, "", "fn sum(all: &[u8]) -> u8 { all.iter().sum() }");
    let hollowed = hollow(PATH, FILE, &after).unwrap();
    for part in [
        "max(all.iter().sum(), 0)",
        "[2]), 2",
        "-> u8 { if true { panic!(",
    ] {
        assert!(hollowed.contains(part), "{hollowed}");
    }
    assert_eq!(hollowed.matches("panic!").count(), 1);
    assert_compiles(&hollowed);
    assert_eq!(
        hollow(PATH, FILE, &edit(FILE, "", "#[test] fn more() {}")),
        None
    );
}
