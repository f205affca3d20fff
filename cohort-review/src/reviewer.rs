//! Who reviews: an id, and the agent file behind it.

use std::{fmt, path::Path, str::FromStr};

use cohort_worker::{AgentDefinition, AgentFiles};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ReviewError;

/// The reviewer with this id: the project's `.opencode/agent/<id>.md`, or else the built-in one.
///
/// It is to answer in its reply, so it lacks the line with which the built-in files tell a host's
/// agent to call a tool.
pub fn reviewer(project_dir: &Path, id: &ReviewerId) -> Result<AgentDefinition, ReviewError> {
    let mut agent = match AgentFiles::new(project_dir).load(id.as_str())? {
        Some(own) => own,
        None => {
            let (id, file) = built_in_reviewers()
                .find(|(built_in, _)| *built_in == id.as_str())
                .ok_or_else(|| ReviewError::UnknownReviewer(id.clone()))?;
            AgentDefinition::parse(id, file)?
        }
    };
    let for_hosts = format!("\n\nRecord your verdict with `review_verdict`, as reviewer `{id}`.");
    agent.prompt = agent.prompt.replace(&for_hosts, "");
    Ok(agent)
}

/// The id and the whole agent file of each reviewer that ships with Cohort.
pub fn built_in_reviewers() -> impl Iterator<Item = (&'static str, &'static str)> {
    macro_rules! files {
        ($($id:literal),*) => { [$(($id, include_str!(concat!("../reviewers/", $id, ".md")))),*] };
    }
    files![
        "correctness",
        "security",
        "performance",
        "architecture",
        "testing",
        "style",
        "documentation",
        "accessibility"
    ]
    .into_iter()
}

/// Names a reviewer. It is safe in a path.
#[derive(
    Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String")]
#[schemars(inline, extend("pattern" = "^[a-z][a-z0-9-]{0,40}$"))]
pub struct ReviewerId(String);

impl ReviewerId {
    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for ReviewerId {
    type Err = ReviewError;

    fn from_str(text: &str) -> Result<Self, ReviewError> {
        let allowed = |byte: &u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        match text.as_bytes() {
            [b'a'..=b'z', rest @ ..] if rest.len() <= 40 && rest.iter().all(allowed) => {
                Ok(Self(text.to_owned()))
            }
            _ => Err(ReviewError::InvalidReviewerId(cohort_worker::text::head(
                text, 80,
            ))),
        }
    }
}

impl TryFrom<String> for ReviewerId {
    type Error = ReviewError;

    fn try_from(text: String) -> Result<Self, ReviewError> {
        text.parse()
    }
}

impl fmt::Display for ReviewerId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}
