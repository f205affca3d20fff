use std::io;

use crate::Section;

/// Lines of a log, without their line breaks, fetched as they are asked for.
pub type Lines<'a> = Box<dyn Iterator<Item = io::Result<String>> + 'a>;

/// Where sections are kept. [`Memory`](crate::Memory) has checked names, kinds and sizes already.
///
/// Calls come from several threads at once, and may block. The two provided methods read the whole
/// section; override them to keep bundles quick as sections grow.
pub trait MemoryStore: Send + Sync {
    /// All of a section, or `None` if it was never written. A log has one entry on each line.
    fn read(&self, section: &Section) -> io::Result<Option<String>>;

    /// Replaces a section. A reader sees the old content or the new, never a mix.
    fn overwrite(&self, section: &Section, content: &str) -> io::Result<()>;

    /// Adds `entry`, which holds no line break, as a log's last line. Concurrent appends all
    /// survive.
    fn append(&self, section: &Section, entry: &str) -> io::Result<()>;

    /// At least the first `bytes` of a section, or all of a shorter one.
    fn read_start(&self, section: &Section, bytes: usize) -> io::Result<Option<String>> {
        let _ = bytes;
        self.read(section)
    }

    /// A log's lines from last to first, or `None` if it was never written. Lines that are not
    /// JSON, such as one torn by a crash, may be among them; the caller passes over those.
    fn newest_first(&self, section: &Section) -> io::Result<Option<Lines<'_>>> {
        Ok(self.read(section)?.map(|log| {
            let lines: Vec<_> = log.lines().rev().map(|line| Ok(line.to_owned())).collect();
            Box::new(lines.into_iter()) as Lines<'_>
        }))
    }
}

/// The entry on a log's line, unless the line is blank or torn.
pub(crate) fn entry(line: &str) -> Option<&str> {
    let line = without_bom(line).trim();
    serde_json::from_str::<serde::de::IgnoredAny>(line)
        .is_ok()
        .then_some(line)
}

pub(crate) fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}
