//! Finds and reads the JUnit XML files that a check writes.

use std::{
    collections::BTreeMap,
    io::{self, BufRead},
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
};

use cohort_checks::Outcome;
use glob::{MatchOptions, Pattern};
use quick_xml::{
    Reader, XmlVersion,
    escape::unescape,
    events::{BytesStart, Event},
};
use walkdir::WalkDir;

use crate::{
    collector::{Collector, append},
    input::{MAX_PIECE, Result},
};

const MAX_FILES: usize = 100_000;
const MAX_DEPTH: usize = 100;
const MAX_TAG: usize = 1000;

/// The files that a glob matches, and which of them are older than the run.
#[derive(Debug)]
pub(crate) struct Reports {
    glob: String,
    /// Where the glob's wildcards start.
    base: PathBuf,
    pattern: Pattern,
    stale: BTreeMap<PathBuf, Version>,
}

/// A file's inode and the time when it was written.
type Version = (u64, i64, i64);

impl Reports {
    pub(crate) fn before_run(directory: &Path, glob: &str) -> io::Result<Self> {
        let parts = Vec::from_iter(Path::new(glob).components());
        let is_wild = |it: &Component| it.as_os_str().to_string_lossy().contains(['*', '?', '[']);
        let first_wild = parts.iter().position(is_wild);
        let (plain, wild) = parts.split_at(first_wild.unwrap_or(parts.len().saturating_sub(1)));
        let pattern =
            Pattern::new(&PathBuf::from_iter(wild).to_string_lossy()).map_err(|error| {
                let message = format!("`{glob}` is not a valid glob: {}", error.msg);
                io::Error::new(io::ErrorKind::InvalidInput, message)
            })?;
        let mut reports = Self {
            glob: glob.into(),
            base: directory.join(PathBuf::from_iter(plain)),
            pattern,
            stale: BTreeMap::new(),
        };
        reports.stale = reports.matches();
        Ok(reports)
    }

    pub(crate) fn read(&self, tests: &mut Collector) -> Result<()> {
        let mut files = self.matches();
        if files.len().max(self.stale.len()) > MAX_FILES {
            return Err(format!("has over 100,000 files that match `{}`", self.glob));
        }
        files.retain(|path, version| self.stale.get(path) != Some(version));
        if files.is_empty() {
            return Err(format!("wrote no file that matches `{}`", self.glob));
        }
        files.keys().try_for_each(|path| {
            let input = tests.budget.open(&self.base.join(path))?;
            parse(input, &path.display().to_string(), tests)
        })
    }

    fn matches(&self) -> BTreeMap<PathBuf, Version> {
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        let depth = match self.pattern.as_str() {
            text if text.contains("**") => usize::MAX,
            text => text.split('/').count(),
        };
        let entries = WalkDir::new(&self.base).min_depth(1).max_depth(depth);
        let files = entries.into_iter().flatten().filter_map(|entry| {
            let path = entry.path().strip_prefix(&self.base).ok()?;
            self.pattern
                .matches_path_with(path, options)
                .then_some(())?;
            let file = entry.path().metadata().ok().filter(|it| !it.is_dir())?;
            Some((path.into(), (file.ino(), file.mtime(), file.mtime_nsec())))
        });
        files.take(MAX_FILES + 1).collect()
    }
}

/// A `testcase` element that is being read.
struct Case {
    suite: String,
    name: String,
    outcome: Outcome,
}

fn parse(input: impl BufRead, file: &str, tests: &mut Collector) -> Result<()> {
    let invalid = |why: &str| {
        let why = String::from_iter(why.chars().take(200));
        format!("wrote `{file}`, which is not whole JUnit XML: {why}")
    };
    let mut reader = Reader::from_reader(input.take(MAX_PIECE));
    reader.config_mut().expand_empty_elements = true;
    // For each open element, the name of the suite that it is in.
    let mut suites = Vec::<String>::new();
    let (mut buffer, mut case) = (Vec::new(), None::<Case>);
    let (mut has_root, mut in_failure) = (false, false);
    loop {
        buffer.clear();
        reader.get_mut().set_limit(MAX_PIECE);
        let event = reader.read_event_into(&mut buffer);
        if reader.get_ref().limit() == 0 {
            return Err(format!("wrote `{file}`, which has a node of over 16 MiB"));
        }
        let mut text = String::new();
        match event.map_err(|error| invalid(&error.to_string()))? {
            Event::Start(tag) => {
                if suites.len() == MAX_DEPTH || tag.name().as_ref().len() > MAX_TAG {
                    return Err(invalid("its tags are too deep or too long"));
                }
                let get = |key| attribute(&tag, key).map_err(|it| invalid(&it.to_string()));
                let mut suite = suites.last().cloned().unwrap_or_default();
                match (tag.local_name().as_ref(), &mut case) {
                    ("testsuites", _) => has_root = true,
                    ("testsuite", _) => (suite, has_root) = (get("name")?, true),
                    _ if suites.is_empty() => return Err(invalid("it has no <testsuite>")),
                    ("testcase", None) => {
                        let class = Some(get("classname")?).filter(|it| !it.is_empty());
                        // GoogleTest and CTest mark a disabled test in an attribute.
                        let outcome = match get("status")?.as_str() {
                            "notrun" | "disabled" | "skipped" => Outcome::Skipped,
                            _ => Outcome::Passed,
                        };
                        case = Some(Case {
                            suite: class.unwrap_or_else(|| suite.clone()),
                            name: get("name")?,
                            outcome,
                        });
                    }
                    ("testcase", Some(_)) => return Err(invalid("a <testcase> is in another")),
                    ("failure" | "error", Some(case))
                        if !matches!(case.outcome, Outcome::Failed(_)) =>
                    {
                        case.outcome = Outcome::Failed(get("message")? + "\n");
                        in_failure = true;
                    }
                    ("failure" | "error", None) => tests.add_broken(&suite, get("message")?)?,
                    ("skipped", Some(case)) if case.outcome == Outcome::Passed => {
                        case.outcome = Outcome::Skipped;
                    }
                    _ => {}
                }
                suites.push(suite);
            }
            Event::End(tag) => {
                suites.pop();
                in_failure = false;
                if let Some(case) = case.take_if(|_| tag.local_name().as_ref() == "testcase") {
                    let declared = case.name.split(['[', '(']).next().unwrap_or_default();
                    let declared = Some(declared.trim()).filter(|it| !it.is_empty());
                    let declared = declared.unwrap_or(&case.name);
                    tests.add(&case.suite, &case.name, declared, case.outcome)?;
                }
            }
            Event::Text(it) if in_failure => text = it.xml10_content().into(),
            Event::CData(it) if in_failure => text = it.xml10_content().into(),
            Event::GeneralRef(it) if in_failure => {
                let reference = format!("&{};", it.xml10_content());
                text = unescape(&reference).unwrap_or_default().into();
            }
            Event::Eof if has_root && suites.is_empty() => return Ok(()),
            Event::Eof => return Err(invalid("it ends early")),
            _ => {}
        }
        if let Some(Outcome::Failed(message)) = case.as_mut().map(|it| &mut it.outcome) {
            append(message, &text);
        }
    }
}

/// The start of an attribute's value, or nothing if it is missing.
fn attribute(tag: &BytesStart, key: &str) -> quick_xml::Result<String> {
    let mut value = String::new();
    if let Some(found) = tag.try_get_attribute(key)? {
        // Runners escape colour codes in ways that XML forbids.
        let normal = found.normalized_value(XmlVersion::Implicit1_0);
        append(&mut value, normal.as_deref().unwrap_or(&found.value));
    }
    Ok(value)
}
