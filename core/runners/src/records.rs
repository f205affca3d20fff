//! Reads what the hooks and shims left in a recorder's folder.

use std::path::Path;

use cohort_checks::Outcome;
use serde::Deserialize;

use crate::{
    cargo,
    collector::Collector,
    go,
    input::{Result, cut_short, unreadable},
};

type Reader = fn(&Path, &mut Collector) -> Result<()>;

/// Reads the record of each runner that started, and says whether any did.
pub(crate) fn read(folder: &Path, tests: &mut Collector) -> Result<bool> {
    let index = folder.join("index");
    if !index.exists() {
        return Ok(false);
    }
    for name in tests.budget.lines(&index)? {
        let name = name?;
        let (runner, reader): (_, Reader) = match name.split('.').next().unwrap_or_default() {
            "pytest" => ("pytest", read_hook),
            "unittest" => ("unittest", read_hook),
            "node" => ("node's test runner", read_hook),
            "jest" => ("jest", read_hook),
            "vitest" => ("vitest", read_hook),
            "go" => ("go test", go::read),
            "cargo" => ("cargo test", cargo::read_build),
            "libtest" => ("a Rust test binary", cargo::read_binary),
            "rustdoc" => ("rustdoc", cargo::read_doc_tests),
            "nextest" => ("nextest", cargo::read_nextest),
            _ => return Err(unreadable("an unknown runner")),
        };
        let record = folder.join(name);
        if !record.join("end").exists() {
            return Err(cut_short(runner));
        }
        reader(&record, tests)?;
    }
    Ok(true)
}

/// A line from a Python or Node hook. One without a name is a failure of its whole suite.
#[derive(Deserialize)]
struct Line {
    suite: String,
    name: Option<String>,
    declared: String,
    outcome: Outcome,
}

fn read_hook(record: &Path, tests: &mut Collector) -> Result<()> {
    for line in tests.budget.lines(&record.join("tests"))? {
        let line: Line = serde_json::from_str(&line?).map_err(unreadable)?;
        match (line.name, line.outcome) {
            (None, Outcome::Failed(message)) => tests.add_broken(&line.suite, message)?,
            (None, _) => return Err(unreadable("a test without a name")),
            (Some(name), outcome) => tests.add(&line.suite, &name, &line.declared, outcome)?,
        }
    }
    Ok(())
}
