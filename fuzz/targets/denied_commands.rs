//! A pattern on the first line and a script after it. Nothing that follows a command may hide it.
#![no_main]

#[path = "../../core/backends/src/acp/shell.rs"]
mod shell;

use cohort_worker::text::matches;

fn is_refused(pattern: &str, script: &str) -> bool {
    let denied =
        |words: &Vec<_>| shell::spellings(words).any(|line| matches(pattern, &line));
    shell::commands(script).map_or(true, |commands| commands.iter().any(denied))
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (pattern, script) = text.split_once('\n').unwrap_or(("git push*", text));
    is_refused(pattern, script);
    assert!(is_refused("git push *", &format!("git push;{script}")));
});
