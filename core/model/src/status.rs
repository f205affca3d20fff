//! Where a run stands, and its records as views read them.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Budget, Charge, Decision, Entry, Mode, Plan, ProofFields, Run, RunId, RunState, Spend, Task,
    TaskCounts, TaskId, TaskStatus, TestChange, Worker,
};

const INTERRUPTED: &str = "interrupted";

/// A run, summed up. This is the object that `--json` prints.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The run.
    #[schemars(with = "String")]
    pub run_id: RunId,
    /// Its state, or `interrupted` if it has work to do and nobody supervises it.
    pub state: &'static str,
    /// Why, where that needs saying.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The branch that it lands on, or `HEAD` if that was detached.
    pub base_branch: String,
    /// The branch that holds its integrated work.
    pub integration_branch: String,
    /// Whether all its integrated work has landed.
    pub landed: bool,
    /// The known cost. Null means unknown.
    pub cost_usd: Option<f64>,
    /// Whether some work had no price, so that the true cost may be higher.
    pub cost_incomplete: bool,
    /// How many tasks have each status.
    pub counts: TaskCounts,
    /// What waits for approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// The page of its tasks that was asked for.
    pub tasks: Vec<TaskLine>,
    /// What it comes to for a script.
    #[serde(skip)]
    pub outcome: Outcome,
    /// The first task whose agent waits for an answer.
    #[serde(skip)]
    pub asking: Option<TaskId>,
    /// What it has used.
    #[serde(skip)]
    pub spend: Spend,
}

/// A task, summed up.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct TaskLine {
    /// The task.
    #[schemars(with = "String")]
    pub id: TaskId,
    /// Where it stands.
    pub status: TaskStatus,
    /// Its finished attempts, and the one that is running. An interrupted one counts once.
    pub attempts: u32,
    /// Whether its tests notice its change.
    #[serde(flatten)]
    pub proof: ProofFields,
    /// Why it is failed, blocked or replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Its agent's last words, if it is failed or held.
    #[serde(rename = "lastWords", skip_serializing_if = "Option::is_none")]
    pub last_words: Option<String>,
}

/// What a run comes to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// Everything that was asked for is done.
    Done,
    /// A task or the landing failed, or the run was cancelled.
    Failed,
    /// Preflight stopped it.
    Rejected,
    /// It is under way, or waits for a person.
    Waiting,
}

/// Everything on record about a run, read at one moment.
#[derive(Debug, Clone)]
pub struct Records {
    /// The run itself, with its caps.
    pub run: Run,
    /// Where it stands, with no page of tasks.
    pub status: Status,
    /// How close it is to its caps.
    pub budget: Budget,
    /// Its plan without the tasks.
    pub plan: Plan,
    /// Its tasks in the plan's order, replaced ones included.
    pub tasks: Vec<Task>,
    /// Its workers, oldest first.
    pub workers: Vec<Worker>,
    /// What each task's newest commit does to the protected tests, if anything.
    pub test_changes: HashMap<TaskId, TestChange>,
    /// Its ledger.
    pub charges: Vec<Charge>,
    /// Its journal without the agents' output.
    pub events: Vec<Entry>,
    /// When this was read.
    pub now: u64,
}

impl Status {
    /// Sums up `run`, with no decision and no tasks yet.
    pub fn new(run: &Run, counts: TaskCounts, spend: Spend, is_supervised: bool) -> Self {
        let is_manual = run.mode == Mode::Manual;
        let is_interrupted = !is_manual && run.state.is_active() && !is_supervised;
        let is_all_landed = counts.done == counts.total && !run.has_unlanded_work();
        Self {
            run_id: run.id.clone(),
            state: if is_interrupted {
                INTERRUPTED
            } else {
                run.state.name()
            },
            reason: run
                .state
                .reason()
                .or(run.question.as_deref())
                .map(str::to_owned),
            base_branch: run.base_branch.as_deref().unwrap_or("HEAD").to_owned(),
            integration_branch: run.integration_branch(),
            landed: run.has_landed(),
            cost_usd: spend.cost_usd(),
            cost_incomplete: spend.is_incomplete(),
            decision: None,
            asking: None,
            tasks: Vec::new(),
            outcome: match run.state {
                RunState::Rejected(_) => Outcome::Rejected,
                RunState::Failed(_) | RunState::Cancelled => Outcome::Failed,
                _ if counts.failed > 0 => Outcome::Failed,
                RunState::Landed | RunState::Finished => Outcome::Done,
                _ if is_manual && is_all_landed => Outcome::Done,
                _ => Outcome::Waiting,
            },
            counts,
            spend,
        }
    }

    /// Whether the run has work to do and nobody supervises it.
    pub fn is_interrupted(&self) -> bool {
        self.state == INTERRUPTED
    }
}

impl From<Task> for TaskLine {
    fn from(task: Task) -> Self {
        Self {
            status: task.status(),
            reason: task.reason().map(str::to_owned),
            last_words: task.last_words().map(str::to_owned),
            attempts: task.attempts,
            proof: task.proof.into(),
            id: task.card.id,
        }
    }
}
