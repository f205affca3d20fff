//! `cargo test` and nextest.

use crate::project::Project;

const MANIFEST: &str = "[package]\nname = 'shop'\nversion = '0.1.0'\nedition = '2024'\n";
const LIB: &str = r#"
/// ```
/// assert_eq!(shop::one(), 1);
/// ```
/// ```compile_fail
/// shop::two();
/// ```
/// ```
/// assert_eq!(shop::one(), 7, "in the docs");
/// ```
pub fn one() -> i32 { 1 }

#[cfg(test)]
mod tests {
    #[test] fn adds() { assert!(std::env::var_os("RUSTC_BOOTSTRAP").is_none()) }
    #[test] fn breaks() { assert_eq!(1, 2, "in a unit") }
    #[test] #[ignore = "for\ntwo reasons"] fn later() {}
    mod each { #[test] fn case_1_small() {} }
}
"#;
const RESULTS: &[&str] = &[
    "pass shop::(doc)::src/lib.rs - one <one>",
    "pass shop::(doc)::src/lib.rs - one #2 <one>",
    "FAIL shop::(doc)::src/lib.rs - one #3 <one>",
    "pass shop::api::works <works>",
    "pass shop::shop::tests::adds <adds>",
    "FAIL shop::shop::tests::breaks <breaks>",
    "pass shop::shop::tests::each::case_1_small <each>",
    "skip shop::shop::tests::later <later>",
];

fn shop() -> Project {
    Project::new(&[
        ("Cargo.toml", MANIFEST),
        ("src/lib.rs", LIB),
        ("tests/api.rs", "#[test] fn works() {}"),
    ])
}

fn with_test(body: &str) -> Project {
    let test = format!("#[test] fn works() {{ {body} }}");
    Project::new(&[("Cargo.toml", MANIFEST), ("tests/api.rs", &test)])
}

#[test]
fn gives_unit_integration_and_doc_tests_with_no_rebuild() {
    let project = shop();
    project.write(
        "build.rs",
        r#"fn main() { println!("cargo::rerun-if-env-changed=PATH") }"#,
    );
    cohort_testkit::Ran::of(&mut project.command("cargo test --no-run")).expect(0);
    let run = project.run("cargo test --no-fail-fast");
    run.gives(101, RESULTS)
        .explains("in a unit")
        .explains("in the docs");
    run.prints("test tests::adds ... ok");
    for unwanted in ["Compiling", "logfile"] {
        assert!(!run.ran.stderr.contains(unwanted), "{}", run.ran.stderr);
    }
    project.run("cargo -q t").gives(101, &RESULTS[4..]);
    project
        .run("cargo test nothing -- --nocapture")
        .gives(0, &[]);

    let files = ["src/lib.rs", "tests/api.rs"];
    let select = |script, names| project.select(script, &files, names);
    select("cargo test", &["breaks", "works"]).gives(0, &[RESULTS[3], RESULTS[5]]);
    select("cargo test", &["one"]).gives(0, &RESULTS[..3]);
    select(
        "cargo test tests -- --skip breaks",
        &["breaks", "works", "each"],
    )
    .gives(0, &RESULTS[6..7]);
    project
        .select("cargo test", &files[1..], &[])
        .gives(0, &RESULTS[3..4]);
    project
        .select("cargo test", &["Cargo.toml"], &[])
        .gives(0, &[]);
}

#[test]
fn a_broken_build_or_a_crash_fails_and_an_early_exit_is_unusable() {
    let run = |body| with_test(body).run("cargo test");
    run("missing()")
        .gives(101, &["FAIL shop::(suite) <>"])
        .explains("cannot find function");
    let crashed = run("std::process::abort()");
    crashed
        .gives(101, &["FAIL shop::api::(suite) <>"])
        .explains("before works ended");
    run("std::process::exit(0)").is_unusable("started a Rust test binary");
}

#[test]
fn the_users_runner_and_aliases_keep_working() {
    let project = with_test(r#"assert_eq!(std::env::var("VIA").unwrap(), "it's mine")"#);
    project.write(
        "my tools/run",
        "#!/bin/sh\nexport VIA=\"$1\"; shift; exec \"$@\"",
    );
    project.write(
        "src/lib.rs",
        "//! ```\n//! std::env::var(\"VIA\").unwrap();\n//! ```",
    );
    let config = |key: &str| {
        let others = "[alias]\nall = 'test --quiet'\n[target.'cfg(windows)']\nrunner = 'false'";
        let runner = "runner = ['my tools/run', \"it's mine\"]";
        project.write(
            ".cargo/config.toml",
            &format!("{others}\n[target.{key}]\n{runner}"),
        );
    };
    let expected = ["pass shop::(doc)::src/lib.rs <>", RESULTS[3]];
    config(r#"'cfg(all(unix, not(target_os = "none")))'"#);
    project
        .run("chmod +x my*/run; cd tests; cargo all")
        .gives(0, &expected);
    config(project.run("rustc --print host-tuple").ran.stdout.trim());
    project.run("cargo test").gives(0, &expected);
}

#[test]
fn tests_keep_their_environment_and_their_own_harness() {
    let project = with_test(
        r#"use std::{env, process::Command};
        assert!(env::var_os("CARGO_BIN_EXE_my-tool").is_some() && env::var_os("RUSTDOC").is_none());
        Command::new("sh").args(["-c", "for i in $(seq 600); do [ -e ended ] || sleep 1; done"]).spawn().unwrap();
        let inner = Command::new("cargo").args(["test", "--test", "own"]).output().unwrap();
        assert!(inner.status.success());"#,
    );
    project.write(
        "Cargo.toml",
        &format!("{MANIFEST}[[test]]\nname = 'own'\nharness = false"),
    );
    project.write("src/bin/my-tool.rs", "fn main() {}");
    project.write(
        "tests/own.rs",
        "fn main() { assert_eq!(std::env::args().count(), 1) }",
    );
    let run =
        project.run("cargo test > log 2>&1; code=$?; : > ended; cat log; sleep 2; exit $code");
    run.gives(0, &[RESULTS[3], "pass shop::own::main <main>"]);
}

#[cfg(feature = "full-tests")]
#[test]
fn nextest_gives_the_same_results() {
    let project = shop();
    project.write(
        "Makefile",
        "test:\n\tcargo nextest run --no-fail-fast --retries 1\n",
    );
    let run = project.run("make -s test");
    run.gives(2, &RESULTS[3..])
        .explains("in a unit")
        .prints("3 passed, 1 failed");
    assert_eq!(run.ran.stdout, "");
    let select = |names| project.select("cargo nextest run", &["tests/api.rs"], names);
    select(&["works"]).gives(0, &RESULTS[3..4]);
    select(&["nothing"]).gives(0, &[]);

    project.write("tests/api.rs", "#[test] fn works() { missing() }");
    let run = project.run("cargo nextest run");
    run.gives(101, &["FAIL shop::(suite) <>"])
        .explains("cannot find function");
    let kills_nextest = r#"#[test] fn works() {
        let parent = std::os::unix::process::parent_id().to_string();
        std::process::Command::new("sh").args(["-c", "kill -9 $0", &parent]).status().unwrap();
    }"#;
    project.write("tests/api.rs", kills_nextest);
    project
        .run("cargo nextest run works")
        .is_unusable("started nextest");
}
