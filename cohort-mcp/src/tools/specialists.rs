//! Agent files that Cohort writes.

use std::num::NonZeroU32;

use cohort_engine::Engine;
use cohort_worker::{AgentEntry, AgentFiles, AgentMode, PermissionAction};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, Effect, Tool};
use crate::{
    arguments::{Name, Text, given, needed},
    bounds::{PAGE_BYTES, first_fitting, next_offset},
    error::Result,
};

/// Generate, retire or list the agent files in .opencode/agent/, which workers take on by agentId.
/// `generate` needs agentId, role, description and systemPrompt.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Specialist {
    action: Action,
    /// A lowercase letter, then up to 40 lowercase letters, digits or `-`.
    agent_id: Option<Name>,
    role: Option<Name>,
    description: Option<Text<16>>,
    system_prompt: Option<Text<1024>>,
    #[serde(default)]
    #[schemars(with = "String", extend("enum" = ["subagent", "primary", "all"]))]
    mode: AgentMode,
    model: Option<String>,
    temperature: Option<f64>,
    steps: Option<NonZeroU32>,
    /// Tools or command patterns, each with allow, ask or deny. Denied commands stay denied.
    #[serde(default)]
    #[schemars(with = "std::collections::BTreeMap<String, String>")]
    permission: IndexMap<String, PermissionAction>,
    /// For list: the `nextOffset` of the page before.
    #[serde(default)]
    offset: u32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Generate,
    Retire,
    List,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Specialists {
    #[serde(skip_serializing_if = "Option::is_none")]
    agent_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    removed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    specialists: Option<Vec<Listed>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Listed {
    agent_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<String>,
    path: String,
    generated_by_us: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
}

impl From<AgentEntry> for Listed {
    fn from(entry: AgentEntry) -> Self {
        Self {
            agent_id: entry.id,
            role: entry.role,
            path: entry.path.display().to_string(),
            generated_by_us: entry.generated,
            problem: entry.problem,
        }
    }
}

impl Tool for Specialist {
    const NAME: &'static str = "specialist";
    const EFFECT: Effect = Effect::Replaces;
    type Reply = Specialists;

    async fn run(self, call: &Call) -> Result<Specialists> {
        let files = AgentFiles::new(call.engine().project());
        let mut reply = Specialists::default();
        match self.action {
            Action::Generate => {
                let (spec, config) = (self.into_spec(call.engine())?, call.engine().config());
                let path = files.generate(
                    &spec,
                    &config.agents.denied_commands(),
                    config.agents.max_concurrent_specialists,
                )?;
                (reply.agent_id, reply.path) = (Some(spec.id), Some(path.display().to_string()));
            }
            Action::Retire => {
                reply.removed = Some(files.retire(&needed(self.agent_id, "retire", "agentId")?)?)
            }
            Action::List => {
                let all = files.list()?;
                let total = all.len();
                let page = first_fitting(
                    all.into_iter().skip(self.offset as usize).map(Listed::from),
                    PAGE_BYTES,
                );
                reply.next_offset = next_offset(self.offset, page.len(), total);
                reply.specialists = Some(page);
            }
        }
        Ok(reply)
    }
}

impl Specialist {
    fn into_spec(self, engine: &Engine) -> Result<cohort_worker::Specialist> {
        let text = |value: Option<&str>, name| {
            needed(value, "generate", name).map(|text| engine.hide_keys(text))
        };
        Ok(cohort_worker::Specialist {
            id: text(self.agent_id.as_deref(), "agentId")?,
            role: text(self.role.as_deref(), "role")?,
            description: text(self.description.as_deref(), "description")?,
            system_prompt: text(self.system_prompt.as_deref(), "systemPrompt")?,
            mode: self.mode,
            model: given(self.model),
            temperature: self.temperature,
            steps: self.steps.map(NonZeroU32::get),
            permission: self.permission.into_iter().collect(),
        })
    }
}
