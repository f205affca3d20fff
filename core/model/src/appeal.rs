//! An honest way out for an agent that cannot, or need not, do as it was asked.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text::{head, list};

const NOTE_BYTES: usize = 4_000;
const MOST_FILES: usize = 100;

/// What an agent may end its reply with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Appeal {
    /// What it asks for.
    pub status: AppealKind,
    /// Its own words.
    #[serde(default)]
    pub note: String,
    /// The files that it needs.
    #[serde(default)]
    pub files: Vec<String>,
}

/// What an [`Appeal`] asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AppealKind {
    /// An answer from a person.
    Question,
    /// Agreement that nothing needs changing.
    NoChange,
    /// Files that its task does not own.
    NeedsFiles,
}

impl Appeal {
    /// The appeal that `reply` ends with, if any. With no note, the reply is its note.
    pub fn in_reply(reply: &str) -> Option<Self> {
        let mut fields = cohort_review::trailing_json(reply)?;
        fields.as_object_mut()?.retain(|_, value| !value.is_null());
        let mut appeal: Self = serde_json::from_value(fields).ok()?;
        appeal.note = match appeal.note.trim() {
            "" => crate::text::tail(reply.trim(), NOTE_BYTES),
            note => head(note, NOTE_BYTES),
        };
        let is_usable = (1..=MOST_FILES).contains(&appeal.files.len())
            && crate::PathSet::new(&appeal.files).is_ok();
        if appeal.status == AppealKind::NeedsFiles && !is_usable {
            appeal.status = AppealKind::Question;
        }
        Some(appeal)
    }
}

/// Why its task is held.
impl fmt::Display for Appeal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { note, files, .. } = self;
        match self.status {
            AppealKind::Question => formatter.write_str(note),
            AppealKind::NoChange => write!(formatter, "its agent changed nothing: {note}"),
            AppealKind::NeedsFiles => {
                write!(formatter, "its agent asks for {}: {note}", list(files))
            }
        }
    }
}
