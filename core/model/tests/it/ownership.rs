//! What a set of patterns holds, and when two sets overlap.

use cohort_model::PathSet;
use proptest::prelude::*;

use crate::support::seeded;

fn set(pattern: &str) -> PathSet {
    PathSet::new(&[pattern.to_owned()]).unwrap()
}

#[test]
fn patterns_hold_what_people_mean() {
    for (pattern, path, is_held) in [
        ("src", "src/a/b.rs", true),
        ("src", "src2/b.rs", false),
        ("./src/x.ts", "src/x.ts", true),
        ("src\\api\\", "src/api/x.ts", true),
        ("src/*.rs", "src/a/b.rs", false),
        ("src/**/*.rs", "src/b.rs", true),
        ("*.{md,txt}", "notes.txt", true),
        ("app/[id]/**", "app/[id]/page.tsx", true),
        ("v[0-9].txt", "v7.txt", true),
        ("caf?.txt", "café.txt", true),
        ("README.md", "readme.md", false),
        (".", "any/thing", true),
    ] {
        assert_eq!(set(pattern).contains(path), is_held, "{pattern} and {path}");
    }
}

#[test]
fn sets_overlap_only_where_a_path_could_be_in_both() {
    for (ours, theirs, overlap) in [
        ("src", "./src/x.ts", true),
        ("lib/", "lib/y.ts", true),
        ("README.md", "readme.md", true),
        ("**/*.ts", "web/**", true),
        ("w/*.ts", "w/*.css", false),
        ("a/**", "b/**", false),
        ("a.txt", "b.txt", false),
    ] {
        assert_eq!(
            set(ours).overlaps(&set(theirs)),
            overlap,
            "{ours} and {theirs}"
        );
    }
}

#[test]
fn the_work_on_huge_patterns_is_bounded() {
    let huge = |end: &str| format!("{}{}{end}", "*?".repeat(480), "{a,b}".repeat(8));
    // They share no path, but proving that would take 60 billion steps.
    assert!(set(&huge("x")).overlaps(&set(&huge("y"))));
    let error = PathSet::new(&vec![huge("x"); 1_000]).unwrap_err();
    assert!(error.to_string().contains("past 1 MiB"), "{error}");

    let files = |folder: &str| Vec::from_iter((0..300).map(|n| format!("src/{folder}/{n}/*.rs")));
    let [ours, theirs] = ["api", "web"].map(|folder| PathSet::new(&files(folder)).unwrap());
    assert!(!ours.overlaps(&theirs));
}

#[test]
fn patterns_that_leave_the_project_or_explode_are_refused() {
    for pattern in [
        "/etc/passwd",
        "../other",
        "!src",
        " ",
        &"{a,b}".repeat(9),
        &"x".repeat(2_000),
    ] {
        assert!(PathSet::new(&[pattern.to_owned()]).is_err(), "{pattern}");
    }
}

/// A path, and a pattern made from it by blurring parts, so that the two usually match.
fn blurred(path: &[String]) -> impl Strategy<Value = String> + use<> {
    let names: Vec<_> = path
        .iter()
        .map(|name| {
            let (first, rest) = name.split_at(1);
            let forms = [
                name.clone(),
                "*".into(),
                "**".into(),
                format!("{first}*"),
                format!("?{rest}"),
                format!("[a-b]{rest}"),
                format!("[!c]{rest}"),
                format!("{{{name},zz}}"),
                format!("*{rest}"),
            ];
            proptest::sample::select(forms.to_vec())
        })
        .collect();
    (names, 1..=path.len()).prop_map(|(names, length)| names[..length].join("/"))
}

proptest! {
    #![proptest_config(seeded(2_000))]

    #[test]
    fn two_sets_that_hold_one_path_are_never_disjoint(
        (path, ours, theirs) in proptest::collection::vec("[abc][ab.]{0,2}", 1..4).prop_flat_map(|path| (Just(path.join("/")), blurred(&path), blurred(&path)))
    ) {
        let (ours, theirs) = (set(&ours), set(&theirs));
        prop_assert_eq!(ours.overlaps(&theirs), theirs.overlaps(&ours));
        prop_assert!(ours.overlaps(&theirs) || !(ours.contains(&path) && theirs.contains(&path)));
    }

    #[test]
    fn no_pattern_panics(pattern in r"[a/*?\[\]{},!^é.-]{0,16}", path in r"\PC{0,12}") {
        if let Ok(set) = PathSet::new(&[pattern]) {
            prop_assert!(!set.contains(&path) || !set.is_empty());
        }
    }
}
