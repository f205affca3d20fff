//! Reads files that a check wrote, which may be anything, in bounded time and memory.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read, Take},
    path::Path,
};

use rustix::fs::{Mode, OFlags};

/// The error is the text of [`cohort_checks::TestResults::Unusable`].
pub(crate) type Result<T> = std::result::Result<T, String>;

/// The most bytes in one line or XML node.
pub(crate) const MAX_PIECE: u64 = 16 << 20;
const MAX_INPUT: u64 = 1 << 30;
/// What opening a file counts for, so that endless empty ones run out too.
const COST_OF_A_FILE: u64 = 1024;

/// How much of one run's results has been opened.
#[derive(Default)]
pub(crate) struct Budget(u64);

impl Budget {
    pub(crate) fn open(&mut self, path: &Path) -> Result<BufReader<Take<File>>> {
        // Without NONBLOCK, opening a FIFO waits for a writer.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
        let file = rustix::fs::open(path, flags, Mode::empty()).map_err(unreadable)?;
        let file = File::from(file);
        let metadata = file.metadata().map_err(unreadable)?;
        if !metadata.is_file() {
            return Err(unreadable("not a regular file"));
        }
        self.0 += metadata.len().max(COST_OF_A_FILE);
        if self.0 > MAX_INPUT {
            return Err("wrote more than 1 GiB of test results".into());
        }
        Ok(BufReader::new(file.take(metadata.len())))
    }

    pub(crate) fn lines(&mut self, path: &Path) -> Result<Lines> {
        self.open(path).map(Lines)
    }
}

/// A file's lines without their ends. A longer one than [`MAX_PIECE`] is an error.
pub(crate) struct Lines(BufReader<Take<File>>);

impl Iterator for Lines {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut line = Vec::new();
        match (&mut self.0).take(MAX_PIECE).read_until(b'\n', &mut line) {
            Ok(0) => None,
            Ok(length) if length as u64 == MAX_PIECE => Some(Err(
                "wrote a line of more than 16 MiB in its test results".into(),
            )),
            Ok(_) => {
                line.pop_if(|it| *it == b'\n');
                Some(Ok(String::from_utf8_lossy(&line).into_owned()))
            }
            Err(error) => Some(Err(unreadable(error))),
        }
    }
}

pub(crate) fn unreadable(cause: impl ToString) -> String {
    let cause = String::from_iter(cause.to_string().chars().take(200));
    format!("left test results that cannot be read: {cause}")
}

pub(crate) fn cut_short(runner: &str) -> String {
    format!("started {runner}, which ended before it had reported all its tests")
}
