//! Reads the records of Cargo's builds, libtest, rustdoc and nextest.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::Path,
};

use cohort_checks::Outcome;
use serde::Deserialize;

use crate::{
    collector::{Collector, MAX_MESSAGES, append, within_limits},
    input::{Result, cut_short, unreadable},
};

/// Reads the compiler's messages, which are there only if Cargo failed before any test ran.
pub(crate) fn read_build(record: &Path, tests: &mut Collector) -> Result<()> {
    #[derive(Deserialize)]
    struct Line {
        package_id: String,
        message: Diagnostic,
    }
    #[derive(Deserialize)]
    struct Diagnostic {
        level: String,
        rendered: String,
    }

    let build = record.join("build");
    if !build.exists() {
        return Ok(());
    }
    let (mut errors, mut cargos_own) = (BTreeMap::<String, String>::new(), String::new());
    for line in tests.budget.lines(&build)? {
        let line = line?;
        match serde_json::from_str::<Line>(&line) {
            Ok(it) if it.message.level == "error" && errors.len() < MAX_MESSAGES => {
                let package = String::from_iter(package_name(&it.package_id).chars().take(200));
                let message = errors.entry(package).or_default();
                // A library and its unit tests give the same errors.
                if !message.contains(&it.message.rendered) {
                    append(message, &it.message.rendered);
                }
            }
            Err(_) if !line.starts_with('{') => append(&mut cargos_own, &(line + "\n")),
            _ => {}
        }
    }
    if errors.is_empty() {
        errors.insert("cargo".into(), cargos_own);
    }
    let mut errors = errors.into_iter();
    errors.try_for_each(|(package, message)| tests.add_broken(&package, message))
}

/// An id is `URL#name@version`, `URL/name#version` or, before Cargo 1.77, `name version (URL)`.
fn package_name(id: &str) -> &str {
    match id.rsplit_once('#').filter(|_| !id.ends_with(')')) {
        Some((url, fragment)) => match fragment.split_once('@') {
            Some((name, _)) => name,
            None => url.rsplit('/').next().unwrap_or(url),
        },
        None => id.split(' ').next().unwrap_or(id),
    }
}

pub(crate) fn read_binary(record: &Path, tests: &mut Collector) -> Result<()> {
    let suite = first_line(&record.join("suite"), tests)?;
    let status = first_line(&record.join("end"), tests)?;
    let exited = || format!("exited with code {status}");
    if !record.join("list").exists() {
        let failure = (status != "0").then(|| Outcome::Failed(exited()));
        return tests.add(&suite, "main", "main", failure.unwrap_or(Outcome::Passed));
    }
    let (mut awaited, mut bytes) = (BTreeSet::new(), 0);
    for line in tests.budget.lines(&record.join("list"))? {
        if let Some((name, "test" | "benchmark")) = line?.rsplit_once(": ") {
            awaited.insert(name.to_owned());
            bytes += name.len();
            within_limits(awaited.len(), bytes)?;
        }
    }
    let (mut messages, failures_before) = (messages(record, tests)?, tests.failures());
    // An entry is a verdict, a reason that may have several lines, and the name.
    let mut entry = String::new();
    for line in tests.budget.lines(&record.join("log"))? {
        let line = line?;
        let (start, name) = line.rsplit_once(' ').unwrap_or(("", &line));
        if !awaited.remove(name) {
            append(&mut entry, &(line + "\n"));
            continue;
        }
        append(&mut entry, start);
        let outcome = outcome(&entry, messages.remove(name));
        tests.add(&suite, name, function(name), outcome)?;
        entry.clear();
    }
    match (status == "0", awaited.first()) {
        (true, Some(_)) => Err(cut_short("a Rust test binary")),
        (false, Some(name)) => {
            tests.add_broken(&suite, format!("{} before {name} ended", exited()))
        }
        (false, None) if tests.failures() == failures_before => tests.add_broken(&suite, exited()),
        (_, None) => Ok(()),
    }
}

/// Each doc test has a process of its own, so none can end the run early.
pub(crate) fn read_doc_tests(record: &Path, tests: &mut Collector) -> Result<()> {
    let suite = first_line(&record.join("suite"), tests)?;
    let status = first_line(&record.join("end"), tests)?;
    let (mut messages, failures_before) = (messages(record, tests)?, tests.failures());
    let (mut found, mut bytes) = (Vec::new(), 0);
    for line in tests.budget.lines(&record.join("log"))? {
        let line = line?;
        // It is `VERDICT FILE - ITEM (line N)`. A crate's own docs have no item.
        let Some((start, number)) = line.rsplit_once(" (line ") else {
            continue;
        };
        let Some((start, item)) = start.rsplit_once(" -") else {
            continue;
        };
        let Some((verdict, file)) = (match start.starts_with("failed: ") {
            true => start.rsplit_once(' '),
            false => start.split_once(' '),
        }) else {
            continue;
        };
        let outcome = outcome(verdict, messages.remove(&line[verdict.len() + 1..]));
        let name = format!("{file} -{item}").trim_end_matches(" -").to_owned();
        let number = number
            .split(')')
            .next()
            .and_then(|it| it.parse::<u32>().ok());
        found.push((number, name, function(item.trim()).to_owned(), outcome));
        bytes += 2 * line.len();
        within_limits(found.len(), bytes)?;
    }
    // An item's examples are numbered in the order of the source.
    found.sort_by_key(|it| it.0);
    for (_, name, declared, outcome) in found {
        tests.add(&suite, &name, &declared, outcome)?;
    }
    if status != "0" && tests.failures() == failures_before {
        tests.add_broken(&suite, format!("rustdoc exited with code {status}"))?;
    }
    Ok(())
}

pub(crate) fn read_nextest(record: &Path, tests: &mut Collector) -> Result<()> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Event {
        event: String,
        name: String,
        stdout: String,
        reason: String,
    }

    let add = |tests: &mut Collector, id: &str, outcome| {
        let (suite, name) = id.split_once('$').unwrap_or(("", id));
        tests.add(suite, name, function(name), outcome)
    };
    read_build(record, tests)?;
    // An ignored test starts, but nextest often leaves out its end.
    let (mut unfinished, mut bytes) = (BTreeSet::new(), 0);
    for line in tests.budget.lines(&record.join("events"))? {
        let line = line?;
        // With `--no-capture`, the tests' output is mixed in.
        let Some(start) = line.find(r#"{"type":"test","event":"#) else {
            continue;
        };
        let event: Event = serde_json::from_str(&line[start..]).map_err(unreadable)?;
        // The name is `package::target$test`, with `#N` after retries.
        let id = match event.name.rsplit_once('#') {
            Some((id, tries)) if tries.parse::<u32>().is_ok() => id,
            _ => &event.name,
        };
        let outcome = match event.event.as_str() {
            "ok" => Outcome::Passed,
            "failed" => Outcome::Failed(event.reason + &event.stdout),
            _ => {
                bytes += id.len();
                unfinished.insert(id.to_owned());
                within_limits(unfinished.len(), bytes)?;
                continue;
            }
        };
        unfinished.remove(id);
        add(tests, id, outcome)?;
    }
    let mut ignored = unfinished.iter();
    ignored.try_for_each(|id| add(tests, id, Outcome::Skipped))
}

fn outcome(verdict: &str, message: Option<String>) -> Outcome {
    match verdict {
        "ok" => Outcome::Passed,
        _ if verdict.starts_with("ignored") => Outcome::Skipped,
        _ => Outcome::Failed(message.unwrap_or_else(|| verdict.into())),
    }
}

/// The function in a test's path. rstest makes it a module, with a `case_N` for each case.
fn function(path: &str) -> &str {
    let is_case = |it: &&str| {
        let rest = it.strip_prefix("case_");
        rest.is_some_and(|it| it.starts_with(|it: char| it.is_ascii_digit()))
    };
    let mut names = path.rsplit("::").flat_map(|it| it.split('<').next());
    let last = names.next().unwrap_or(path);
    let parent = names.next().filter(|it| is_case(&last) && *it != "tests");
    parent.unwrap_or(last).trim_start_matches("r#")
}

/// What failing tests printed, by name. Stable libtest has it only in its text for people.
fn messages(record: &Path, tests: &mut Collector) -> Result<HashMap<String, String>> {
    let (mut messages, mut current) = (HashMap::<String, String>::new(), None);
    // Output too large to read costs the messages, and not the results.
    let lines = tests.budget.lines(&record.join("output"));
    for line in lines.into_iter().flatten().flatten() {
        let heading = line.strip_prefix("---- ").filter(|it| it.len() < 1000);
        if let Some(name) = heading.and_then(|it| it.strip_suffix(" stdout ----")) {
            current = (messages.len() < MAX_MESSAGES).then(|| name.to_owned());
        } else if line == "failures:" {
            current = None;
        } else if let Some(name) = current
            .as_ref()
            .filter(|_| !line.starts_with("note: run with"))
        {
            append(messages.entry(name.clone()).or_default(), &(line + "\n"));
        }
    }
    Ok(messages)
}

fn first_line(path: &Path, tests: &mut Collector) -> Result<String> {
    let line = tests.budget.lines(path)?.next();
    line.unwrap_or_else(|| Err(cut_short("cargo test")))
}
