//! Plans: a graph of task cards, and what goes with it.

mod graph;
mod paths;
mod validate;

use std::{collections::BTreeMap, path::Path};

use cohort_config::{CheckSpec, ConfigError};
use cohort_review::ReviewerId;
use cohort_worker::TaskId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use graph::remaining_path_lengths;
pub use paths::{PathSet, PatternError};
pub use validate::{DanglingDependency, MAX_TASKS, PlanErrors};

use crate::text;

/// Tasks for agents, and how to judge them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Plan {
    /// What the tasks achieve together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objective: Option<String>,
    /// What its author took for granted, for the person who approves it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assumptions: Vec<String>,
    /// The work.
    pub tasks: Vec<Card>,
    /// Interfaces that several tasks must agree on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub contracts: Vec<Contract>,
    /// Areas of the project that cards may name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub domains: Vec<Domain>,
    /// Who is responsible for what, for the report.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub org_chart: Option<OrgChart>,
    /// Personas for this run alone, which cards name by `agentId`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub specialists: Vec<Specialist>,
    /// Checks to add to the project's own, by suite name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub suites: BTreeMap<String, Vec<CheckSpec>>,
    /// What to do about a project check that fails before any work. The default is to stop.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub red_base: Option<RedBase>,
}

/// One task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Card {
    /// Unique in the run: 1 to 64 letters, digits, `_` or `-`.
    #[schemars(with = "String")]
    pub id: TaskId,
    /// The subject of the task's commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The agent's instructions.
    pub prompt: String,
    /// Tasks whose work this one starts from.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub depends_on: Vec<TaskId>,
    /// Files, folders and globs that it may change. Empty means any.
    #[serde(default)]
    pub file_ownership: Vec<String>,
    /// The key under `routing` that picks its model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_type: Option<String>,
    /// Contracts that it must keep.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub contract_refs: Vec<String>,
    /// Reviewers who must pass it. If absent, an automatic run uses `review.default`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewers: Option<Vec<ReviewerId>>,
    /// Further suites that it must pass. They may fail before it starts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub check_suites: Vec<String>,
    /// The domain that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub domain: Option<String>,
    /// A specialist: the name of a file in `.opencode/agent/`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<String>,
    /// A model, in place of the routed one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// A backend, in place of the routed one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend: Option<String>,
}

/// An interface between tasks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Contract {
    /// What `contractRefs` names it by.
    pub id: String,
    /// The name that reports show.
    pub name: String,
    /// What it promises.
    pub description: String,
    /// Its signatures or schema.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interface: Option<String>,
    /// The task that provides it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub producer_task_id: Option<TaskId>,
    /// The tasks that rely on it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub consumer_task_ids: Vec<TaskId>,
}

/// A persona that lives in a plan, and leaves no file in the project.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Specialist {
    /// What cards name it by. An agent file of the same name wins.
    pub agent_id: String,
    /// The job title.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// What it is good at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Its standing instructions.
    pub system_prompt: String,
}

/// An area of the project.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Domain {
    /// What cards name it by.
    pub id: String,
    /// The name that reports show.
    pub name: String,
    /// What it covers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The domains that it builds on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<String>,
}

/// A tree of roles.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OrgChart {
    /// The objective that it was drawn for.
    pub generated_for: String,
    /// The topmost role.
    pub root: OrgNode,
}

/// A role in an org chart.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OrgNode {
    /// The job title.
    pub role: String,
    /// Where the role stands in the chart.
    pub kind: OrgKind,
    /// The domain that it looks after.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub domain: Option<String>,
    /// The kind of specialist that fills it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub specialist_archetype: Option<String>,
    /// The reviewer that fills it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewer_id: Option<ReviewerId>,
    /// The roles below it, each of this same shape, 20 deep at most.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    // A recursive schema needs `$ref`, which some MCP hosts reject.
    #[schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>")]
    pub children: Vec<OrgNode>,
}

/// The kinds of role in an org chart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum OrgKind {
    Executive,
    Manager,
    DomainLead,
    Specialist,
    Reviewer,
    Integration,
}

/// What to do about a project check that already fails on the base.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RedBase {
    /// Start no agent.
    #[default]
    Stop,
    /// It gates the landing, and tasks once it has been green.
    Fix,
    /// It is only reported.
    Ignore,
}

impl Plan {
    /// Reads a YAML or JSON plan file. Its graph is checked when a run takes it.
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        cohort_config::yaml::read(path)
    }

    /// Takes over everything of `later` but its tasks.
    pub fn absorb(&mut self, later: &Self) {
        self.objective = self.objective.take().or_else(|| later.objective.clone());
        self.assumptions.extend_from_slice(&later.assumptions);
        self.contracts
            .retain(|old| later.contracts.iter().all(|new| new.id != old.id));
        self.contracts.extend_from_slice(&later.contracts);
        self.domains
            .retain(|old| later.domains.iter().all(|new| new.id != old.id));
        self.domains.extend_from_slice(&later.domains);
        self.specialists.retain(|old| {
            later
                .specialists
                .iter()
                .all(|new| new.agent_id != old.agent_id)
        });
        self.specialists.extend_from_slice(&later.specialists);
        self.org_chart = later.org_chart.clone().or(self.org_chart.take());
        self.red_base = later.red_base.or(self.red_base);
        for (name, checks) in &later.suites {
            let suite = self.suites.entry(name.clone()).or_default();
            suite.retain(|old| !checks.contains(old));
            suite.extend_from_slice(checks);
        }
    }

    /// The plan with every piece of text in it rewritten.
    pub fn map_text(&self, rewrite: impl Fn(&str) -> String) -> Result<Self, PlanErrors> {
        let mut plan = serde_json::json!(self);
        let mut open = vec![&mut plan];
        while let Some(value) = open.pop() {
            match value {
                Value::String(text) => *text = rewrite(text),
                Value::Array(items) => open.extend(items),
                Value::Object(fields) => open.extend(fields.values_mut()),
                _ => {}
            }
        }
        let refuse = |_| PlanErrors::issue("an id holds the value of one of your keys. Rename it");
        serde_json::from_value(plan).map_err(refuse)
    }
}

impl Card {
    /// A card with nothing but instructions.
    pub fn new(id: TaskId, prompt: impl Into<String>) -> Self {
        Self {
            id,
            title: None,
            prompt: prompt.into(),
            depends_on: Vec::new(),
            file_ownership: Vec::new(),
            task_type: None,
            contract_refs: Vec::new(),
            reviewers: None,
            check_suites: Vec::new(),
            domain: None,
            agent_id: None,
            model: None,
            backend: None,
        }
    }

    /// A card whose title is the start of its instructions.
    pub fn titled(id: TaskId, prompt: String) -> Self {
        let title = text::first_line(&prompt).map(|line| text::head(line, 72));
        Self {
            title,
            ..Self::new(id, prompt)
        }
    }

    /// One line that names the task: its title, or else its id.
    pub fn subject(&self) -> String {
        let line = self.title.as_deref().and_then(text::first_line);
        text::head(line.unwrap_or(self.id.as_str()), 200).replace(char::is_control, " ")
    }
}
