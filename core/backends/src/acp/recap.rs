//! What an agent did in turns that it has forgotten, to tell it when it goes on.

use cohort_worker::{
    Event,
    text::{middle, tail},
};

const DEED_BYTES: usize = 500;
const RECAP_BYTES: usize = 8_000;

/// The newest deeds, a line each. It stays in memory, since no key has been hidden in it.
#[derive(Debug, Default)]
pub(super) struct Recap(String);

impl Recap {
    pub(super) fn add(&mut self, event: &Event) {
        let (verb, what) = match event {
            Event::Message(text) => ("Said", text),
            Event::Tool(call) => ("Used a tool", call),
            _ => return,
        };
        let all = format!("{}\n- {verb}: {}", self.0, middle(what, DEED_BYTES));
        self.0 = tail(&all, RECAP_BYTES);
    }

    /// A section for the next prompt, if there is anything to tell.
    pub(super) fn section(&self) -> Option<String> {
        let heading = "## What you did before you were interrupted";
        (!self.0.is_empty()).then(|| format!("{heading}{}", self.0))
    }
}
