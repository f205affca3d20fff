//! Conversations with an agent, and the turns in them.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Access, AgentDefinition, Host, SessionId, Usage};

/// The job that an agent does in a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Changes files to complete a task.
    Worker,
    /// Reviews a commit.
    Reviewer,
    /// Turns an objective into tasks.
    Planner,
}

impl Role {
    /// The value of `COHORT_ROLE`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Worker => "worker",
            Self::Reviewer => "reviewer",
            Self::Planner => "planner",
        }
    }

    /// What an agent in this role may do.
    pub fn access(self) -> Access {
        match self {
            Self::Worker => Access::Write,
            Self::Reviewer | Self::Planner => Access::ReadOnly,
        }
    }
}

/// What stays the same for the whole of a session.
#[derive(Debug, Clone)]
pub struct SessionSpec {
    /// Where its processes run.
    pub host: Host,
    /// The agent's job.
    pub role: Role,
    /// A short name for people.
    pub title: String,
    /// The folder that the agent works in. No other turn runs there at the same time.
    pub directory: PathBuf,
    /// The persona to take on, if any.
    pub agent: Option<AgentDefinition>,
    /// Shell command patterns to refuse, such as `git push*`.
    pub denied_commands: Vec<String>,
    /// The MCP servers in the agent's own settings that it may use. All others are kept from it.
    pub mcp_servers: Vec<String>,
}

/// An open conversation.
#[derive(Debug, Clone)]
pub struct Session {
    /// The id that [`Backend::create_session`](crate::Backend::create_session) gave.
    pub id: SessionId,
    /// What it was created with.
    pub spec: SessionSpec,
    /// Its usage before this turn, for a backend that cannot recall it after a restart.
    pub earlier_usage: Usage,
}

/// The input of one turn.
#[derive(Debug, Clone, Default)]
pub struct Prompt {
    /// What to tell the agent.
    pub text: String,
    /// The model to use. `None` leaves the choice to the agent's own set-up.
    pub model: Option<String>,
    /// Variables for the commands that the agent runs, such as `COHORT_PORT`.
    pub env: BTreeMap<String, String>,
}

/// The outcome of a turn that ended normally.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reply {
    /// The agent's closing message, which may be empty.
    pub text: String,
}

/// Whether a session is in a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SessionStatus {
    /// No turn is running.
    Idle,
    /// A turn is running.
    Busy,
}
