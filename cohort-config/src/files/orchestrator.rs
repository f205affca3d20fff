use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{ConfigFile, Contents, require_positive, require_slugs};
use crate::error::{Fault, Step};
use crate::layers::Layers;
use crate::suggest::hint;

/// A year. Far larger values overflow a deadline.
const MAX_TIMEOUT_MINUTES: f64 = 525_600.0;

/// Budget, gates, workers, workspaces and checks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Orchestrator {
    /// What one run may spend.
    pub budget: Budget,
    /// Replanning of failed tasks.
    pub replan: Replan,
    /// Where a run waits for a person.
    pub human_gates: HumanGates,
    /// The agents that write code.
    pub worker: Worker,
    /// The workspaces that agents and checks run in.
    pub worktree: Worktree,
    /// What agents and checks may touch beyond the usual.
    #[serde(default)]
    pub confinement: Confinement,
    /// Who reviews a task.
    pub review: Review,
    /// The commands that judge work.
    pub checks: Checks,
}

/// What one run may spend.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Budget {
    /// US dollars after which new work goes to the small model, if there is one.
    pub soft_cap_usd: f64,
    /// US dollars at which agents are stopped.
    pub hard_cap_usd: f64,
    /// Tokens that a run may use on a subscription or without a price. Cache reads count a tenth.
    pub max_tokens: u64,
}

/// Replanning of failed tasks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Replan {
    /// Replans in a run before a person must take over.
    pub max_iterations: u32,
}

/// Where a run waits for a person.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HumanGates {
    /// Before any task of a plan starts.
    pub plan_approval: bool,
    /// Before work lands on the user's branch.
    pub pre_merge: bool,
}

/// The agents that write code.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Worker {
    /// The backend for jobs whose route names none.
    pub backend: String,
    /// Workers that run at once.
    pub max_concurrent: usize,
    /// The longest that one turn may take.
    pub timeout_minutes: f64,
    /// Retries after a failure of the infrastructure, as opposed to the work.
    pub infra_retry_max: u32,
    /// Times that a worker is asked to repair refused work.
    pub max_repairs: u32,
    /// Steps that an agent may take in one turn.
    pub max_steps: u32,
    /// Globs, relative to the project, of files that any task may change.
    pub shared_files: Vec<String>,
    /// The MCP servers in an agent's own settings that workers may call.
    #[serde(default)]
    pub mcp_servers: Vec<String>,
}

/// The workspaces that agents and checks run in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Worktree {
    /// Where workspaces are kept. A relative path starts at the project.
    pub base_dir: Option<PathBuf>,
    /// A shell command that prepares a workspace. Follows the manifest unless set; "" disables it.
    pub setup: Option<String>,
    /// Ignored files, relative to the project, to copy into each workspace.
    pub copy: Vec<String>,
}

/// What agents and checks may touch beyond the usual. A relative path starts at the project.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Confinement {
    /// Further files and folders that they may write to.
    pub writable: Vec<PathBuf>,
    /// Stores of logins that they may read.
    pub readable: Vec<PathBuf>,
}

/// Who reviews a task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Review {
    /// Reviewers of an automatic run's cards that have no `reviewers` key.
    pub default: Vec<String>,
}

/// The commands that judge work.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Checks {
    /// Named lists of checks. `quick` and `full` follow the manifest unless set.
    pub suites: BTreeMap<String, Vec<CheckSpec>>,
    /// The suite for each phase.
    pub usage: Usage,
    /// Suites that run at once. Follows the number of cores unless set.
    pub max_concurrent: Option<usize>,
    /// Globs, relative to the project, of files that judge the work.
    pub protect: Vec<String>,
}

/// The suite for each phase; "" disables the phase.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Usage {
    /// Run on each task's work.
    pub verify: String,
    /// Run on each candidate of the merge queue.
    pub integration: String,
    /// Run on the whole, before landing.
    pub regression: String,
}

/// One command of a suite.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CheckSpec {
    /// What results call it.
    pub name: String,
    /// A shell command, which passes by exiting with 0.
    pub command: String,
    /// Milliseconds after which it is stopped and fails.
    #[serde(default = "default_timeout_ms")]
    pub timeout_ms: u64,
    /// Further tries after a failure. A pass on one of them is labelled flaky.
    #[serde(default)]
    pub retries: u32,
    /// A glob for the JUnit XML files that it writes. The usual test runners need none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub results: Option<String>,
}

fn default_timeout_ms() -> u64 {
    300_000
}

impl CheckSpec {
    /// A check with the default timeout and no retries.
    pub fn new(name: impl Into<String>, command: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            command: command.into(),
            timeout_ms: default_timeout_ms(),
            retries: 0,
            results: None,
        }
    }

    /// What makes this check unusable, if anything.
    pub fn problem(&self) -> Option<&'static str> {
        if self.name.trim().is_empty() {
            Some("`name` is empty")
        } else if self.command.trim().is_empty() {
            Some("`command` is empty, so it would always pass")
        } else if self.timeout_ms == 0 {
            Some("`timeoutMs` must be more than 0")
        } else if self.results.as_deref().is_some_and(|glob| {
            glob.trim().is_empty() || glob.starts_with('/') || glob.split('/').any(|it| it == "..")
        }) {
            Some("`results` must be a glob within the project, such as reports/*.xml")
        } else {
            None
        }
    }
}

impl Contents for Orchestrator {
    const FILE: ConfigFile = ConfigFile::Orchestrator;

    fn settle(&mut self, layers: &mut Layers) -> Result<(), Fault> {
        self.budget.settle(layers)?;
        self.worker.check()?;
        self.worktree.settle()?;
        self.confinement.check()?;
        require_slugs(&self.review.default, &["review", "default"])?;
        self.checks.check(layers)
    }
}

impl Orchestrator {
    /// Expands a leading `~` in paths, as a shell would have.
    pub(crate) fn with_home(mut self, home: Option<&String>) -> Self {
        let Confinement { writable, readable } = &mut self.confinement;
        let paths = writable.iter_mut().chain(readable);
        for path in paths.chain(&mut self.worktree.base_dir) {
            if let (Ok(below), Some(home)) = (path.strip_prefix("~"), home) {
                *path = Path::new(home).join(below);
            }
        }
        self
    }
}

impl Confinement {
    fn check(&self) -> Result<(), Fault> {
        for (key, paths) in [("writable", &self.writable), ("readable", &self.readable)] {
            let is_no_path = |path: &str| path.is_empty() || path.contains('*');
            if paths.iter().any(|path| is_no_path(&path.to_string_lossy())) {
                let problem = "takes whole files and folders, with no wildcard and no empty path";
                return Err(Fault::at(&["confinement", key], problem));
            }
        }
        Ok(())
    }
}

impl Budget {
    fn settle(&mut self, layers: &mut Layers) -> Result<(), Fault> {
        let (soft, hard) = (&["budget", "softCapUsd"], &["budget", "hardCapUsd"]);
        require_positive(self.soft_cap_usd > 0.0, soft)?;
        require_positive(self.hard_cap_usd > 0.0, hard)?;
        require_positive(self.max_tokens > 0, &["budget", "maxTokens"])?;
        if self.soft_cap_usd <= self.hard_cap_usd {
            return Ok(());
        }
        if layers.rank(soft) >= layers.rank(hard) {
            let (soft_cap, hard_cap) = (layers.quote(soft), layers.quote(hard));
            return Err(Fault::at(
                soft,
                format!(
                    "{soft_cap} is above hardCapUsd ({hard_cap}); lower it or raise hardCapUsd"
                ),
            ));
        }
        self.soft_cap_usd = self.hard_cap_usd;
        layers.add_value(
            "lowered to hardCapUsd",
            json!({ "budget": { "softCapUsd": layers.raw(hard) } }),
        );
        Ok(())
    }
}

impl Worker {
    fn check(&self) -> Result<(), Fault> {
        let timeout = &["worker", "timeoutMinutes"];
        require_positive(self.max_concurrent > 0, &["worker", "maxConcurrent"])?;
        require_positive(self.max_steps > 0, &["worker", "maxSteps"])?;
        require_positive(self.timeout_minutes > 0.0, timeout)?;
        if self.timeout_minutes > MAX_TIMEOUT_MINUTES {
            return Err(Fault::at(
                timeout,
                format!("must be at most {MAX_TIMEOUT_MINUTES} (a year)"),
            ));
        }
        if self.backend.is_empty() {
            return Err(Fault::at(
                &["worker", "backend"],
                "is empty; name a backend, such as opencode",
            ));
        }
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        let is_wrong = |name: &String| name.is_empty() || !name.chars().all(is_in_name);
        if let Some(index) = self.mcp_servers.iter().position(is_wrong) {
            let problem =
                "must be a server's name in the agent's settings: letters, digits, `_` or `-`";
            return Err(Fault::at(&["worker", "mcpServers"], problem).then(Step::Index(index)));
        }
        Ok(())
    }
}

impl Worktree {
    fn settle(&mut self) -> Result<(), Fault> {
        self.base_dir.take_if(|dir| dir.as_os_str().is_empty());
        self.setup.take_if(|command| command.trim().is_empty());
        let escapes = |path: &String| {
            path.is_empty()
                || Path::new(path)
                    .components()
                    .any(|part| !matches!(part, Component::Normal(_) | Component::CurDir))
        };
        match self.copy.iter().position(escapes) {
            Some(index) => Err(Fault::at(
                &["worktree", "copy"],
                "must be a relative path inside the project",
            )
            .then(Step::Index(index))),
            None => Ok(()),
        }
    }
}

impl Checks {
    fn check(&self, layers: &Layers) -> Result<(), Fault> {
        require_positive(self.max_concurrent != Some(0), &["checks", "maxConcurrent"])?;
        for (name, suite) in &self.suites {
            check_suite(name, suite)?;
        }
        let Usage {
            verify,
            integration,
            regression,
        } = &self.usage;
        for (phase, suite) in [
            ("verify", verify),
            ("integration", integration),
            ("regression", regression),
        ] {
            if !suite.is_empty() && !self.suites.contains_key(suite) {
                let keys = &["checks", "usage", phase];
                let known: Vec<&str> = self.suites.keys().map(String::as_str).collect();
                let (typed, hint) = (layers.quote(keys), hint(suite, &known));
                return Err(Fault::at(
                    keys,
                    format!("there is no suite `{typed}` (\"\" disables the phase); {hint}"),
                ));
            }
        }
        Ok(())
    }
}

fn check_suite(name: &str, suite: &[CheckSpec]) -> Result<(), Fault> {
    let keys = &["checks", "suites", name];
    let allowed = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    if !(1..=64).contains(&name.len()) || !name.chars().all(allowed) {
        return Err(Fault::at(
            keys,
            "a suite's name is 1 to 64 letters, digits, dots, hyphens or underscores",
        ));
    }
    let mut names = BTreeSet::new();
    for (index, check) in suite.iter().enumerate() {
        let repeated = (!names.insert(&check.name))
            .then_some("an earlier check of this suite has the same `name`");
        if let Some(problem) = check.problem().or(repeated) {
            return Err(Fault::at(keys, problem).then(Step::Index(index)));
        }
    }
    Ok(())
}
