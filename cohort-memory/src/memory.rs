use std::fmt;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Map, Value};

use crate::store::{entry, without_bom};
use crate::{Bundle, Kind, MemoryError, MemoryStore, Section};

const MAX_CONTENT_MIB: usize = 16;
const MAX_ENTRY_MIB: usize = 1;

/// A project's sections, over a store. Clones share the store.
#[derive(Clone)]
pub struct Memory {
    store: Arc<dyn MemoryStore>,
    sections: Arc<[Section]>,
}

impl Memory {
    /// The built-in sections, and `custom_sections` as free text. A built-in name keeps its kind.
    pub fn new(
        store: Arc<dyn MemoryStore>,
        custom_sections: &[String],
    ) -> Result<Self, MemoryError> {
        let mut sections: Vec<Section> = Section::built_in().collect();
        for name in custom_sections {
            if sections.iter().all(|section| section.name() != name) {
                sections.push(Section::custom(name)?);
            }
        }
        Ok(Self {
            store,
            sections: sections.into(),
        })
    }

    /// Every known section, in bundle order.
    pub fn sections(&self) -> Vec<String> {
        self.sections
            .iter()
            .map(|section| section.name().to_owned())
            .collect()
    }

    /// A section's content, or `None` if it was never written. A log gives its whole entries.
    pub fn read(&self, section: &str) -> Result<Option<String>, MemoryError> {
        let section = self.section(section)?;
        let content = self
            .store
            .read(section)
            .map_err(|cause| section.store_error(cause))?;
        Ok(content.map(|content| match section.kind() {
            Kind::Text => content,
            Kind::Json => without_bom(&content).to_owned(),
            Kind::Log => content
                .lines()
                .filter_map(entry)
                .flat_map(|entry| [entry, "\n"])
                .collect(),
        }))
    }

    /// Replaces a text section verbatim, or a JSON section indented by two, with at most 16 MiB.
    pub fn write(&self, section: &str, content: &str) -> Result<(), MemoryError> {
        let section = self.section(section)?;
        check_size(section, content, MAX_CONTENT_MIB)?;
        let stored = match section.kind() {
            Kind::Log => return Err(MemoryError::AppendOnly(section.name().to_owned())),
            Kind::Text => self.store.overwrite(section, content),
            Kind::Json => {
                let value: Value = serde_json::from_str(without_bom(content)).map_err(|cause| {
                    MemoryError::InvalidJson {
                        section: section.name().to_owned(),
                        cause,
                    }
                })?;
                let indented = format!("{value:#}");
                check_size(section, &indented, MAX_CONTENT_MIB)?;
                self.store.overwrite(section, &indented)
            }
        };
        stored.map_err(|cause| section.store_error(cause))
    }

    /// Adds an entry of at most 1 MiB to a log, with `ts` set to the time in epoch milliseconds.
    pub fn append(&self, section: &str, mut entry: Map<String, Value>) -> Result<(), MemoryError> {
        let section = self.section(section)?;
        if section.kind() != Kind::Log {
            return Err(MemoryError::NotALog(section.name().to_owned()));
        }
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        entry.insert("ts".into(), (now.as_millis() as u64).into());
        let line = Value::Object(entry).to_string();
        check_size(section, &line, MAX_ENTRY_MIB)?;
        self.store
            .append(section, &line)
            .map_err(|cause| section.store_error(cause))
    }

    /// `sections` as one text of at most `max_tokens`, at four UTF-16 units to the token.
    ///
    /// Built-in sections come in their fixed order, then custom ones as asked for. Sections that do
    /// not all fit share the room evenly: text keeps its start, and a log its newest whole entries.
    pub fn bundle(&self, sections: &[String], max_tokens: usize) -> Result<Bundle, MemoryError> {
        Bundle::gather(&*self.store, &self.in_order(sections)?, max_tokens, None)
    }

    /// Like [`bundle`](Self::bundle), with the line that `word` gives in place of each JSON entry.
    ///
    /// `word` gets a log's entries from the newest back, and a JSON array's items in order. An entry
    /// for which it gives `None` takes no room, and a section with nothing to show is left out.
    pub fn worded_bundle(
        &self,
        sections: &[String],
        max_tokens: usize,
        mut word: impl FnMut(&Section, &Value) -> Option<String>,
    ) -> Result<Bundle, MemoryError> {
        Bundle::gather(
            &*self.store,
            &self.in_order(sections)?,
            max_tokens,
            Some(&mut word),
        )
    }

    fn in_order(&self, sections: &[String]) -> Result<Vec<&Section>, MemoryError> {
        let mut wanted = Vec::new();
        for name in sections {
            let section = self.section(name)?;
            if !wanted.contains(&section) {
                wanted.push(section);
            }
        }
        wanted.sort_by_key(|section| section.bundle_rank());
        Ok(wanted)
    }

    fn section(&self, name: &str) -> Result<&Section, MemoryError> {
        let unknown = || MemoryError::UnknownSection {
            section: name.chars().take(80).collect(),
            known: self.sections(),
        };
        self.sections
            .iter()
            .find(|section| section.name() == name)
            .ok_or_else(unknown)
    }
}

fn check_size(section: &Section, text: &str, max_mib: usize) -> Result<(), MemoryError> {
    if text.len() > max_mib << 20 {
        return Err(MemoryError::TooLarge {
            section: section.name().to_owned(),
            max_mib,
        });
    }
    Ok(())
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memory")
            .field("sections", &self.sections())
            .finish_non_exhaustive()
    }
}
