//! The gate: everything that a commit has to get through before it may be merged.

mod checks;
mod clearance;
mod judges;
mod package;
mod refusal;
mod review;
mod rules;
mod scripts;
mod tampering;
mod verify;

pub use judges::JudgeChange;
pub use refusal::Refusal;
pub(crate) use {
    checks::Trial,
    clearance::Cleared,
    refusal::failures,
    rules::{Criterion, Rules, distinct, to_check},
    verify::send_back,
};
