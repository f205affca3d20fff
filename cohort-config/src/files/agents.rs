use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ConfigFile, Contents, require_positive, without_effect};
use crate::error::Fault;
use crate::layers::Layers;

/// Commands that publish or deploy. In code, not in the defaults, so that no list can replace them.
const DENY_FLOOR: [&str; 7] = [
    "git push*",
    "npm publish*",
    "vercel deploy*",
    "netlify deploy*",
    "docker push*",
    "kubectl apply*",
    "terraform apply*",
];

/// Specialists and denied commands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Agents {
    /// Generated specialists that may exist at once.
    pub max_concurrent_specialists: usize,
    /// What agents may not do.
    default_permission: Permission,
    /// Accepted for compatibility; has no effect.
    archetypes: Vec<serde_json::Value>,
}

/// What agents may not do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Permission {
    /// Command patterns to deny, on top of the built-in ones that publish or deploy.
    deny: Vec<String>,
}

impl Agents {
    /// The patterns that no project can remove, then the project's own.
    pub fn denied_commands(&self) -> Vec<String> {
        let own = self.default_permission.deny.iter().map(String::as_str);
        let unique: IndexSet<&str> = DENY_FLOOR.into_iter().chain(own).collect();
        unique.into_iter().map(str::to_owned).collect()
    }
}

impl Contents for Agents {
    const FILE: ConfigFile = ConfigFile::Agents;

    fn settle(&mut self, _: &mut Layers) -> Result<(), Fault> {
        require_positive(
            self.max_concurrent_specialists > 0,
            &["max_concurrent_specialists"],
        )
    }

    fn notes(&self, layers: &Layers) -> Vec<String> {
        without_effect(
            layers,
            &[(&["archetypes"], "specialists are files in .opencode/agent/")],
        )
    }
}
