//! A run: one objective on its way from a base commit to the user's branch.

use std::collections::{BTreeMap, BTreeSet};

use cohort_config::CheckSpec;
use cohort_git::{Commit, CommitId, Head, TreeId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{RunId, now_ms};

/// The record of a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// Its id.
    pub id: RunId,
    /// Who schedules it.
    pub mode: Mode,
    /// Where it stands.
    pub state: RunState,
    /// What it is for.
    pub objective: Option<String>,
    /// The branch that it started from and lands on. `None` is a detached HEAD.
    pub base_branch: Option<String>,
    /// The commit that it started from.
    pub base: Commit,
    /// The base with every integrated task. The integration branch follows this.
    pub tip: Commit,
    /// How it was asked to treat the gates.
    pub options: RunOptions,
    /// Stands for the plan as it is now. An approval of the plan binds to it.
    pub plan_id: Option<String>,
    /// Its latest landing.
    pub landed: Option<Landed>,
    /// How often it has been replanned.
    pub replans: u32,
    /// The backends and models that preflight found it will use, a line each.
    pub agents: Vec<String>,
    /// What preflight found that a person should know.
    pub notes: Vec<String>,
    /// When it was made.
    pub created_at: u64,
    /// When its state last changed.
    pub updated_at: u64,
    /// Stands for the request that made it, so that a repeated request finds it.
    pub(crate) request: Option<String>,
    /// Where Cohort last put the integration branch.
    pub(crate) branch_at: Option<CommitId>,
    pub(crate) passed_preflight: bool,
    /// Digests of the commands that failed on the base. A command itself may hold a key.
    pub(crate) red_on_base: BTreeSet<String>,
    /// The suites that some card names as its own.
    pub(crate) claimed_suites: BTreeSet<String>,
    /// The plan for which the base has been checked.
    pub(crate) baselined_plan: Option<String>,
    pub(crate) approved_plan: Option<String>,
    pub(crate) approved_landing: Option<CommitId>,
    /// A branch that the next landing was asked to go to, in place of the base branch.
    pub(crate) landing_branch: Option<String>,
    /// The commands that verified integrated work which has not landed yet.
    pub(crate) verify_commands: Vec<CheckSpec>,
    /// Tests that were rewritten with no sign-off, each with the tree that has its old version.
    pub(crate) rewritten_judges: BTreeMap<String, TreeId>,
}

/// Who schedules a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Cohort does.
    Automatic,
    /// The caller does, one tool call at a time.
    Manual,
}

/// Where a run stands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", content = "reason", rename_all = "snake_case")]
pub enum RunState {
    /// The planner is at work.
    Planning,
    /// Backends, set-up and the base are being checked.
    Preflight,
    /// Preflight found this problem, and no worker has started.
    Rejected(String),
    /// A person has to approve the plan.
    AwaitingPlanApproval,
    /// Tasks are being worked on.
    Running,
    /// Nothing can go on until a person looks at a held task.
    Held,
    /// A person has to approve the landing.
    AwaitingLandingApproval,
    /// A person paused it.
    Paused,
    /// No agent may run, for this reason: the budget, a quota or the disk.
    Parked(String),
    /// Every task is integrated and checked, and it was asked not to land.
    Finished,
    /// Every task is on the user's branch.
    Landed,
    /// A task, the planner or the landing failed.
    Failed(String),
    /// A person ended it for good.
    Cancelled,
}

/// How a run treats the two human gates.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunOptions {
    /// Approve the plan and the landing without asking. It never releases a held task.
    pub yes: bool,
    /// Stop on the integration branch.
    pub no_land: bool,
}

/// A landing that took place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Landed {
    /// The integration tip that landed.
    pub tip: CommitId,
    /// Where the user's branch stood afterwards: the tip, or its merge with a base that had moved.
    pub commit: CommitId,
    /// When.
    pub at: u64,
}

/// A point at which a run waits for a person.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Gate {
    /// Before any worker starts.
    Plan,
    /// Before a task that weakens its own checks is merged.
    Task,
    /// Before the user's branch moves.
    Landing,
}

/// How an approval was given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Approver {
    /// By a person at a terminal.
    Terminal,
    /// By a person whom the MCP host asked.
    Elicitation,
    /// In the browser page.
    Browser,
    /// By an MCP host that cannot ask a person.
    Host,
    /// By `cohort approve` with no terminal.
    Script,
    /// By `--yes`.
    Flag,
}

impl Run {
    pub(crate) fn new(id: RunId, mode: Mode, state: RunState, head: Head) -> Self {
        Self {
            id,
            mode,
            state,
            objective: None,
            base_branch: head.branch,
            base: head.commit.clone(),
            tip: head.commit,
            options: RunOptions::default(),
            plan_id: None,
            landed: None,
            replans: 0,
            agents: Vec::new(),
            notes: Vec::new(),
            red_on_base: BTreeSet::new(),
            created_at: now_ms(),
            updated_at: now_ms(),
            request: None,
            branch_at: None,
            passed_preflight: false,
            claimed_suites: BTreeSet::new(),
            baselined_plan: None,
            approved_plan: None,
            approved_landing: None,
            landing_branch: None,
            verify_commands: Vec::new(),
            rewritten_judges: BTreeMap::new(),
        }
    }

    pub(crate) fn was_red(&self, check: &CheckSpec) -> bool {
        self.red_on_base
            .contains(&crate::ids::digest(&check.command))
    }

    /// The branch that holds its integrated work.
    pub fn integration_branch(&self) -> String {
        format!("cohort/integration/{}", self.id)
    }

    /// The branch that its next landing moves. `None` is a detached HEAD.
    pub fn landing_branch(&self) -> Option<&str> {
        self.landing_branch
            .as_deref()
            .or(self.base_branch.as_deref())
    }

    /// What people call the target of its next landing: a branch, or `HEAD`.
    pub fn landing_name(&self) -> &str {
        self.landing_branch().unwrap_or("HEAD")
    }

    /// Whether it has integrated work that has not landed.
    pub fn has_unlanded_work(&self) -> bool {
        self.tip != self.base
            && self
                .landed
                .as_ref()
                .is_none_or(|landed| landed.tip != self.tip.id)
    }

    /// Whether it has landed everything that it has integrated, and that is something.
    pub fn has_landed(&self) -> bool {
        self.landed.is_some() && !self.has_unlanded_work()
    }
}

impl RunState {
    /// The state as `--json` and the tools spell it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Planning => "planning",
            Self::Preflight => "preflight",
            Self::Rejected(_) => "rejected",
            Self::AwaitingPlanApproval => "awaiting_plan_approval",
            Self::Running => "running",
            Self::Held => "held",
            Self::AwaitingLandingApproval => "awaiting_landing_approval",
            Self::Paused => "paused",
            Self::Parked(_) => "parked",
            Self::Finished => "finished",
            Self::Landed => "landed",
            Self::Failed(_) => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    /// Why the run is in this state, where that needs saying.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Rejected(reason) | Self::Parked(reason) | Self::Failed(reason) => Some(reason),
            _ => None,
        }
    }

    /// Whether a supervisor has work to do.
    pub fn is_active(&self) -> bool {
        matches!(self, Self::Planning | Self::Preflight | Self::Running)
    }

    /// Whether the run has reached an outcome, good or bad.
    pub fn has_ended(&self) -> bool {
        matches!(
            self,
            Self::Rejected(_) | Self::Finished | Self::Landed | Self::Failed(_) | Self::Cancelled
        )
    }

    /// Whether even checks and merges must stop.
    pub(crate) fn stops_everything(&self) -> bool {
        matches!(self, Self::Paused | Self::Cancelled)
    }

    pub(crate) fn stops_agents(&self) -> bool {
        self.stops_everything() || matches!(self, Self::Parked(_))
    }
}

impl Gate {
    /// The gate as the `approve` tool spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Plan => "plan",
            Self::Task => "task",
            Self::Landing => "landing",
        }
    }
}

impl std::fmt::Display for Gate {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "the {}", self.as_str())
    }
}

impl Approver {
    /// Whether a person is known to have given the approval.
    pub fn is_a_person(self) -> bool {
        matches!(self, Self::Terminal | Self::Elicitation | Self::Browser)
    }
}
