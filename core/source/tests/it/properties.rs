use cohort_source::{Difference, Extent, compare, graft, hollow, tests};
use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};

use crate::{go, javascript, manifests, python, rust};

const FILES: [(&str, &str); 10] = [
    ("a.rs", rust::FILE),
    ("a.py", python::FILE),
    ("a_test.go", go::FILE),
    ("a.js", javascript::FILE),
    ("a.tsx", javascript::FILE),
    (
        "vite.config.ts",
        "export default { test: { a: 1 }, b() {} }\n",
    ),
    ("Cargo.toml", manifests::CARGO),
    ("pyproject.toml", manifests::PYPROJECT),
    ("package.json", manifests::PACKAGE),
    ("setup.cfg", manifests::SETUP),
];

fn mangle(text: &str, cuts: &[(Index, usize, String)]) -> String {
    let mut letters = Vec::from_iter(text.chars());
    for (at, length, new) in cuts {
        let at = at.index(letters.len() + 1);
        letters.splice(at..letters.len().min(at + length), new.chars());
    }
    String::from_iter(letters)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::with_cases(400)
    })]

    #[test]
    fn any_text_grafts_onto_itself_and_nothing_panics(
        (path, whole) in proptest::sample::select(&FILES[..]),
        cuts in vec((any::<Index>(), 0..12usize, "[(){}\"'`#/é\n\r\0 a,]{0,3}"), 0..4),
    ) {
        let text = mangle(whole, &cuts);
        if let Some(grafted) = graft(path, &text, &text) {
            prop_assert_eq!(&grafted, &text);
        }
        tests(path, &text);
        for (one, other) in [(whole, &*text), (&text, whole), ("", &text)] {
            graft(path, one, other);
            hollow(path, one, other);
            compare(path, one, other);
        }
    }
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    for (path, text) in FILES {
        let windows = format!("\u{feff}{}\r\n\r\n", text.replace('\n', "\r\n"));
        assert_eq!(tests(path, &windows), tests(path, text), "{path}");
        assert_eq!(
            compare(path, text, &windows),
            Difference::default(),
            "{path}"
        );
        let grafted = graft(path, &windows, text).unwrap_or(windows);
        assert_eq!(
            compare(path, text, &grafted),
            Difference::default(),
            "{path}"
        );
    }
}

#[test]
fn deep_and_broken_files_are_never_taken_for_unchanged() {
    for (path, open, close) in [
        ("a.go", "(", ")"),
        ("a.py", "(", ")"),
        ("a.rs", "mod a{", "}"),
        ("a.rs", "#a\n", "b"),
        ("a.js", "it('a',()=>{", "})"),
        ("a.js", "/*a", ""),
        ("a.ts", "a<", ""),
        ("Cargo.toml", "[", "]"),
        ("package.json", "[", "]"),
    ] {
        let times = 60_000 / (open.len() + close.len());
        let text = format!("x = {}{}", open.repeat(times), close.repeat(times));
        let found = compare(path, "y = 1", &text);
        assert_eq!(found.code, Extent::Altered, "{path} {open}");
        assert!(tests(path, &text).len() <= 8);
    }
}
