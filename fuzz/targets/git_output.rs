//! Any bytes as git's `-z` output. No record may be dropped in silence.
#![no_main]
#![allow(dead_code)]

#[path = "../../core/git/src/error.rs"]
mod error;
#[path = "../../core/git/src/parse.rs"]
mod parse;

libfuzzer_sys::fuzz_target!(|output: &[u8]| {
    let counts = [
        parse::tree_entries(output).map(|found| found.len()),
        parse::deltas(output).map(|found| found.len() * 2),
        parse::statuses(output).map(|found| found.len()),
        Ok(parse::settings(output).len()),
    ];
    for count in counts.into_iter().flatten() {
        assert_eq!(count, parse::records(output).count());
    }
});
