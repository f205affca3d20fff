//! Rust, whose tests share files with its code.

use super::*;

const LIBRARY: &str = "pub fn double(n: u8) -> u8 { n * 2 }
#[test] fn doubles() { assert_eq!(double(4), 8); }
";

fn library() -> Project {
    project_of(&[
        (".gitignore", "/target\n"),
        (
            "Cargo.toml",
            "[package]\nname = 'sums'\nedition = '2021'\n[lib]\ndoctest = false\n",
        ),
        // Cargo puts its own heading on this, which does not count as a check's edit.
        (
            "Cargo.lock",
            "version = 4\n\n[[package]]\nname = \"sums\"\nversion = \"0.0.0\"\n",
        ),
        ("src/lib.rs", LIBRARY),
    ])
}

#[test]
#[cfg_attr(not(feature = "full-tests"), ignore = "slow")]
fn a_moved_test_and_a_new_module_need_no_sign_off() {
    let moves = "sed -i 2d src/lib.rs; mkdir tests
        echo '#[test] fn doubles() { assert_eq!(sums::double(4), 8); }' > tests/all.rs";
    let adds = "echo 'pub mod half;' >> src/lib.rs
        echo 'pub fn half(n: u8) -> u8 { n / 2 } #[test] fn halves() { assert_eq!(half(8), 4); }' > src/half.rs";
    assert_eq!(proofs(&run(&library(), &[moves, adds])), [NO_CODE, PROVEN]);
}

#[test]
#[cfg_attr(not(feature = "full-tests"), ignore = "slow")]
fn an_inline_test_that_one_task_loosens_judges_the_next() {
    let loosens = "sed -i 's/assert_eq!(double(4), 8)/assert!(double(4) > 0)/' src/lib.rs";
    let breaks = "sed -i 's/n \\* 2/n + 2/' src/lib.rs";
    assert_held(
        &library(),
        &[loosens, breaks],
        "fail on the new code: sums::sums::doubles",
    );
}

#[test]
fn a_test_that_the_manifest_switches_off_is_missed() {
    let status = run(&library(), &["echo 'test = false' >> Cargo.toml"]);
    assert_eq!(board(&status), "t0 failed 1");
}
