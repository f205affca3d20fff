//! What a person tells an agent while a run is under way.

use serde::{Deserialize, Serialize};

/// The most that one note may hold.
pub const MAX_NOTE_BYTES: usize = 64 << 10;

/// Notes in the order given. They are never taken out, so a new session gets them all.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notes {
    all: Vec<String>,
    /// How many of them a finished turn has had.
    heard: usize,
}

impl Notes {
    /// Adds a note.
    pub fn push(&mut self, note: String) {
        self.all.push(note);
    }

    /// Every note.
    pub fn all(&self) -> &[String] {
        &self.all
    }

    /// The notes that a finished turn has had.
    pub fn heard(&self) -> &[String] {
        &self.all[..self.heard]
    }

    /// The notes that no finished turn has had.
    pub fn unheard(&self) -> &[String] {
        &self.all[self.heard..]
    }

    /// Records that a turn which was given the first `count` notes has finished.
    pub fn mark_heard(&mut self, count: usize) {
        self.heard = count.clamp(self.heard, self.all.len());
    }
}
