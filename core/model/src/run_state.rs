//! Where a run stands, and what each state allows.

use serde::{Deserialize, Serialize};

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
    /// No agent may run, for this reason: the budget, an account, an outage or the disk.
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
    pub fn stops_everything(&self) -> bool {
        matches!(self, Self::Paused | Self::Cancelled)
    }

    /// Whether agents must stop.
    pub fn stops_agents(&self) -> bool {
        self.stops_everything() || matches!(self, Self::Parked(_))
    }
}
