use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ConfigFile, Contents, require_positive, require_slugs, without_effect};
use crate::error::Fault;
use crate::layers::Layers;

/// Memory sections and bundle size.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Memory {
    /// Free-text sections, on top of the built-in ones.
    pub sections: Vec<String>,
    /// The size of the bundle that goes into a prompt.
    pub max_context_tokens_per_handoff: usize,
    /// Accepted for compatibility; has no effect.
    store: String,
    /// Accepted for compatibility; has no effect.
    retention: Retention,
    /// Accepted for compatibility; has no effect.
    summarization_model: Option<String>,
}

/// Accepted for compatibility; has no effect.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Retention {
    /// Accepted for compatibility; has no effect.
    decisions: String,
}

impl Contents for Memory {
    const FILE: ConfigFile = ConfigFile::Memory;

    fn settle(&mut self, _: &mut Layers) -> Result<(), Fault> {
        require_positive(
            self.max_context_tokens_per_handoff > 0,
            &["maxContextTokensPerHandoff"],
        )?;
        require_slugs(&self.sections, &["sections"])
    }

    fn notes(&self, layers: &Layers) -> Vec<String> {
        without_effect(
            layers,
            &[
                (
                    &["store"],
                    "memory is kept as plain files in .cohort/memory/",
                ),
                (
                    &["retention", "decisions"],
                    "decisions are kept for the life of the project",
                ),
                (
                    &["summarizationModel"],
                    "bundles keep the newest entries and summarise nothing",
                ),
            ],
        )
    }
}
