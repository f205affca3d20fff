//! The points at which a run waits for a person.

use std::fmt;

use cohort_review::Review;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    CommitId, Denial, Hint, Mode, Plan, Proof, Run, RunState, Spend, Task, TaskCounts, TaskId,
    TestChange, digest, stands_for,
};

/// A point at which a run waits for a person.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Gate {
    /// Before any worker starts.
    Plan,
    /// Before a held task goes on: its tests need a sign-off, or its agent has made a request.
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

/// Something that waits for approval. An approval is for this subject and no other.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    /// Which gate.
    pub gate: Gate,
    /// The plan's id, or the commit. For a landing off the base branch, a digest of commit and branch.
    pub subject: String,
    /// The held task.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub task_id: Option<TaskId>,
}

/// What a person has to see before they decide.
#[derive(Debug, Clone, PartialEq)]
pub enum Proposal {
    /// A plan.
    Plan {
        /// The plan, with every task.
        plan: Box<Plan>,
        /// Every command that the run would run outside an agent, as a label and the command.
        commands: Vec<(String, String)>,
        /// The reviewers of a card that names none.
        default_reviewers: Vec<String>,
        /// Each specialist that a card names, with its standing instructions.
        specialists: Vec<(String, String)>,
    },
    /// A task, and what its commit does to the protected tests.
    Task(Box<Task>, Option<TestChange>),
    /// The integrated work.
    Landing {
        /// How many tasks are done, and how many there are.
        counts: TaskCounts,
        /// What the run has used.
        spend: Spend,
        /// What the checks and the diff do not tell.
        caveats: Caveats,
        /// Git's summary of the change.
        diffstat: String,
        /// What the done tasks do to the protected tests.
        test_changes: Vec<(TaskId, TestChange)>,
        /// Each done task's proof.
        proofs: Vec<(TaskId, Proof)>,
    },
}

/// What a person should weigh before a landing, although none of it stands in the way.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Caveats {
    /// Where the branch stands, if it has commits that the run lacks.
    pub moved_to: Option<CommitId>,
    /// Each reviewer's latest verdict on a done task, if it has findings.
    pub reviews: Vec<(TaskId, Review)>,
    /// The files that were added to each done task's ownership after it started.
    pub granted: Vec<(TaskId, Vec<String>)>,
    /// The tasks that were sent back, and whose earlier work would land.
    pub sent_back: Vec<TaskId>,
    /// The closing message of each done task's agent.
    pub last_words: Vec<(TaskId, String)>,
}

impl Decision {
    /// What waits at `gate`, or at the first gate that is closed, or why nothing does. `requests`
    /// are the live tasks that a person could approve, each with the subject of that.
    pub fn waiting(
        run: &Run,
        requests: &[(Task, String)],
        gate: Option<Gate>,
        task: Option<&TaskId>,
    ) -> Result<Self, Denial> {
        let asked = gate.or(task.map(|_| Gate::Task));
        let at = |gate, subject: &str, task_id| {
            let subject = subject.to_owned();
            asked.is_none_or(|asked| asked == gate).then_some(Self {
                gate,
                subject,
                task_id,
            })
        };
        let is_manual = run.mode == Mode::Manual;
        // A manual run has no hold of its own: its merge is simply refused.
        let takes_any = is_manual && (gate.is_some() || !run.has_unlanded_work());
        let is_waiting = |(live, _): &&(Task, String)| {
            let is_meant = task.map_or(live.is_held() || takes_any, |id| *id == live.card.id);
            is_meant && run.state != RunState::Cancelled
        };
        let can_land = match run.state {
            RunState::AwaitingLandingApproval | RunState::Finished | RunState::Failed(_) => true,
            // These runs can still go on, so landing a part of one has to be asked for by name.
            RunState::Held | RunState::Parked(_) => gate.is_some(),
            RunState::Running => is_manual,
            _ => false,
        };
        let plan = (run.plan_id.as_ref())
            .filter(|_| run.state == RunState::AwaitingPlanApproval)
            .and_then(|plan| at(Gate::Plan, plan, None));
        let held = requests.iter().find(is_waiting);
        let held =
            held.and_then(|(live, subject)| at(Gate::Task, subject, Some(live.card.id.clone())));
        // A merge can name another branch for the same commit, and that is another thing to approve.
        let delivery = match run.landing_branch() == run.base_branch.as_deref() {
            true => run.tip.id.to_string(),
            false => digest(format!("{} {}", run.tip.id, run.landing_name())),
        };
        let landing = at(Gate::Landing, &delivery, None)
            .filter(|_| can_land && run.has_unlanded_work() && !run.needs_rebuild());
        plan.or(held).or(landing).ok_or_else(|| {
            let (why, hint) = match run.state {
                RunState::Cancelled => ("the run was cancelled".to_owned(), None),
                _ if is_manual => {
                    let why = "no plan waits, and no integrated work";
                    (why.to_owned(), Some(Hint::Integrate))
                }
                ref state => (
                    format!("the run is {}", state.name()),
                    Some(Hint::SeeStatus),
                ),
            };
            Denial::new(format!("there is nothing to approve: {why}"), hint)
        })
    }

    /// Succeeds if `seen`, in full or in short, names what waits.
    pub fn require_seen(&self, seen: &str) -> Result<(), Denial> {
        let Self { gate, subject, .. } = self;
        let cause =
            format!("{gate} has changed since it was shown: it is now {subject}, not {seen}");
        (stands_for(seen, subject).then_some(())).ok_or(Denial::new(cause, Hint::LookAgain))
    }

    /// Succeeds if `by` may give this approval.
    pub fn require_authority(&self, by: Approver) -> Result<(), Denial> {
        use Approver::{Browser, Elicitation, Terminal};
        match &self.task_id {
            Some(id) if !matches!(by, Terminal | Elicitation | Browser) => Err(Denial::new(
                format!("the tests of task {id} need a sign-off, so only a person can approve it"),
                Hint::ApproveInPerson(id.clone()),
            )),
            _ => Ok(()),
        }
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

impl fmt::Display for Gate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the {}", self.as_str())
    }
}
