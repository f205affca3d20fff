//! Keeping an objection whose reasons are badly formed.

use crate::{Finding, Opinion, Severity, Verdict, trailing_json};

/// How much of the reply's end becomes the finding.
const QUOTED_BYTES: usize = 4_000;

impl Opinion {
    /// The `revise` or `block` that a reply ends with, even where
    /// [`from_reply`](Self::from_reply) refuses its findings. The reply itself is then the finding.
    ///
    /// Asking the reviewer again would risk a pass that hides the objection.
    pub fn objection_in(reply: &str) -> Option<Self> {
        let verdict = match trailing_json(reply)?["verdict"].as_str()? {
            word if word.eq_ignore_ascii_case("revise") => Verdict::Revise,
            word if word.eq_ignore_ascii_case("block") => Verdict::Block,
            _ => return None,
        };
        let finding = Finding {
            severity: Severity::Major,
            file: None,
            line: None,
            note: cohort_worker::text::tail(reply.trim(), QUOTED_BYTES),
        };
        Self::new(verdict, vec![finding], None).ok()
    }
}
