//! Reads the events of `go test -json`.

use std::{collections::BTreeMap, path::Path};

use cohort_checks::Outcome;
use serde::Deserialize;

use crate::{
    collector::{Collector, append, within_limits},
    input::{Result, cut_short, unreadable},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: String,
    output: String,
    import_path: String,
    failed_build: String,
}

/// The output so far of each package and test that has not ended, and of each build.
#[derive(Default)]
struct Open {
    /// A package's own is under the empty name.
    output: BTreeMap<(String, String), String>,
    bytes: usize,
}

impl Open {
    fn add(&mut self, key: (String, String), text: &str) -> Result<()> {
        if !self.output.contains_key(&key) {
            self.bytes += key.0.len() + key.1.len();
        }
        let output = self.output.entry(key).or_default();
        let before = output.len();
        // Tests that wait in parallel may be very many.
        if self.bytes < 64 << 20 {
            append(output, text);
        }
        self.bytes += output.len() - before;
        within_limits(self.output.len(), self.bytes)
    }

    fn take(&mut self, package: &str, test: &str) -> String {
        let Some(output) = self.output.remove(&(package.into(), test.into())) else {
            return String::new();
        };
        self.bytes -= package.len() + test.len() + output.len();
        output
    }

    fn first_test_of(&self, package: &str) -> Option<String> {
        let (first, _) = self.output.range((package.into(), "\0".into())..).next()?;
        (first.0 == package).then(|| first.1.clone())
    }
}

pub(crate) fn read(record: &Path, tests: &mut Collector) -> Result<()> {
    let (mut open, mut builds) = (Open::default(), Open::default());
    // Go prints each package's events together.
    let mut failures_before = tests.failures();
    for line in tests.budget.lines(&record.join("events"))? {
        let line = line?;
        if !line.starts_with('{') {
            // Before Go 1.24, a failed build is a line of text.
            let failed = line.strip_prefix("FAIL\t");
            if let Some((package, why)) = failed.and_then(|it| it.split_once(' ')) {
                tests.add_broken(package, why.into())?;
                failures_before = tests.failures();
            }
            continue;
        }
        let event: Event = serde_json::from_str(&line).map_err(unreadable)?;
        let (package, test) = (event.package.as_str(), event.test.as_str());
        let key = || (package.to_owned(), test.to_owned());
        match event.action.as_str() {
            // Benchmarks have no event for their end.
            _ if test.starts_with("Benchmark") => {}
            "build-output" => builds.add((event.import_path, String::new()), &event.output)?,
            "start" | "run" => open.add(key(), "")?,
            "output" if test.is_empty() || open.output.contains_key(&key()) => {
                let frames = ["=== ", "--- "];
                if !frames
                    .iter()
                    .any(|it| event.output.trim_start().starts_with(it))
                {
                    open.add(key(), &event.output)?;
                }
            }
            "pass" | "skip" | "fail" if !test.is_empty() => {
                let output = open.take(package, test);
                let outcome = match event.action.as_str() {
                    "pass" => Outcome::Passed,
                    "skip" => Outcome::Skipped,
                    _ => Outcome::Failed(output),
                };
                add(tests, package, test, outcome)?;
            }
            "pass" | "skip" | "fail" => {
                let (output, failed) = (open.take(package, ""), event.action == "fail");
                while let Some(test) = open.first_test_of(package) {
                    if !failed {
                        return Err(cut_short("go test"));
                    }
                    let message = open.take(package, &test) + &output;
                    add(tests, package, &test, Outcome::Failed(message))?;
                }
                if failed && tests.failures() == failures_before {
                    let build = builds.output.get(&(event.failed_build, String::new()));
                    tests.add_broken(package, build.cloned().unwrap_or(output))?;
                }
                failures_before = tests.failures();
            }
            _ => {}
        }
    }
    match open.output.is_empty() {
        true => Ok(()),
        false => Err(cut_short("go test")),
    }
}

fn add(tests: &mut Collector, package: &str, test: &str, outcome: Outcome) -> Result<()> {
    let function = test.split('/').next().unwrap_or(test);
    tests.add(package, test, function, outcome)
}
