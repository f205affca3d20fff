//! Running agents: choosing one, briefing it, and supervising its turns.

mod briefing;
mod conversation;
mod monitor;
mod reader;
mod roster;
mod work;

pub(crate) use conversation::Conversation;
pub use roster::Casting;
pub(crate) use roster::{Part, Roster};
pub(crate) use {
    briefing::describe_card,
    reader::{Reader, Rejection},
};
