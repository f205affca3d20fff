use crate::MemoryError;

/// The built-in sections, in bundle order.
const BUILT_IN: [(&str, Kind); 9] = [
    ("mission", Kind::Text),
    ("architecture", Kind::Text),
    ("contracts", Kind::Json),
    ("standards", Kind::Text),
    ("task-graph", Kind::Json),
    ("progress", Kind::Text),
    ("decision-log", Kind::Log),
    ("known-bugs", Kind::Log),
    ("future-work", Kind::Text),
];

/// What a section holds, and so how it changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Free text, overwritten whole.
    Text,
    /// One JSON value, overwritten whole.
    Json,
    /// JSON objects, one on each line, only ever appended.
    Log,
}

/// A known section. Its name is safe as a file name or a key.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Section {
    name: String,
    kind: Kind,
}

impl Section {
    pub(crate) fn built_in() -> impl Iterator<Item = Self> {
        BUILT_IN.into_iter().map(|(name, kind)| Self {
            name: name.to_owned(),
            kind,
        })
    }

    pub(crate) fn custom(name: &str) -> Result<Self, MemoryError> {
        let is_slug = name.len() <= 41
            && name.starts_with(|c: char| c.is_ascii_lowercase())
            && name
                .chars()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
        if !is_slug {
            return Err(MemoryError::InvalidName(name.to_owned()));
        }
        Ok(Self {
            name: name.to_owned(),
            kind: Kind::Text,
        })
    }

    /// Lower-case letters, digits and hyphens.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the section is text, JSON or a log.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Built-in sections come in a fixed order, and all custom ones tie after them.
    pub(crate) fn bundle_rank(&self) -> usize {
        BUILT_IN
            .iter()
            .position(|(name, _)| *name == self.name)
            .unwrap_or(BUILT_IN.len())
    }

    pub(crate) fn store_error(&self, cause: std::io::Error) -> MemoryError {
        MemoryError::Store {
            section: self.name.clone(),
            cause,
        }
    }
}
