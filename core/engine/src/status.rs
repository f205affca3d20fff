//! A run at a glance: where it stands, and what it needs.

use cohort_worker::{StateName, TaskId};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Decision, Engine, Mode, Page, Plan, Result, Run, RunId, RunState, Spend, Task, TaskCounts,
    TaskStatus, approvals::decision, gate::Rules,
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
    /// Its finished turns, and the one that is running. An interrupted turn counts once.
    pub attempts: u32,
    /// Why it is failed or blocked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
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

/// What a person approves when they approve a plan.
#[derive(Debug, Clone, PartialEq)]
pub struct Proposal {
    /// The plan.
    pub plan: Plan,
    /// Every command that the run would run outside an agent, as a label and the command.
    pub commands: Vec<(String, String)>,
    /// The reviewers of a card that names none.
    pub default_reviewers: Vec<String>,
}

impl Status {
    /// Whether the run has work to do and nobody supervises it.
    pub fn is_interrupted(&self) -> bool {
        self.state == INTERRUPTED
    }
}

impl From<Task> for TaskLine {
    fn from(task: Task) -> Self {
        Self {
            id: task.card.id,
            status: task.status,
            attempts: task.attempts,
            reason: task.reason,
        }
    }
}

impl Engine {
    /// Sums up a run, by default the latest, with one page of its tasks.
    pub fn status(&self, id: Option<&RunId>, page: Page) -> Result<Status> {
        let id = self.run(id)?.id;
        self.recover()?;
        // Asked first: a supervisor records its last state before it lets go.
        let was_supervised = self.is_supervised(&id);
        self.read(|tx| {
            let (run, spend, counts) = (tx.run(&id)?, tx.spend(&id)?, tx.task_counts(&id)?);
            let line = |task: Task| {
                let worker = task
                    .worker
                    .as_ref()
                    .filter(|_| task.is_live())
                    .map(|id| tx.worker(id))
                    .transpose()?;
                let is_in_turn =
                    worker.is_some_and(|worker| worker.state.name() == StateName::Running);
                Ok(TaskLine {
                    attempts: task.attempts + u32::from(is_in_turn),
                    ..task.into()
                })
            };
            let is_interrupted =
                run.mode == Mode::Automatic && run.state.is_active() && !was_supervised;
            Ok(Status {
                state: if is_interrupted {
                    INTERRUPTED
                } else {
                    run.state.name()
                },
                reason: run.state.reason().map(str::to_owned),
                base_branch: run.base_branch.clone().unwrap_or_else(|| "HEAD".to_owned()),
                integration_branch: run.integration_branch(),
                landed: run.has_landed(),
                cost_usd: spend.cost_usd(),
                cost_incomplete: spend.is_incomplete(),
                decision: decision(tx, &run, None, None).ok(),
                tasks: tx
                    .tasks(&id, page)?
                    .into_iter()
                    .map(line)
                    .collect::<Result<_>>()?,
                outcome: outcome(&run, &counts),
                run_id: run.id,
                counts,
                spend,
            })
        })
    }

    /// A run's plan, with the commands that it would run.
    pub fn proposal(&self, id: &RunId) -> Result<Proposal> {
        let (run, config, plan) =
            self.read(|tx| Ok((tx.run(id)?, tx.run_inputs(id)?.0, tx.plan(id)?)))?;
        let config = cohort_config::Config::from_snapshot(&config, &self.0.env)?;
        let default_reviewers = if run.mode == Mode::Automatic {
            config.orchestrator.review.default.clone()
        } else {
            Vec::new()
        };
        let rules = Rules::new(
            config,
            Plan {
                tasks: Vec::new(),
                ..plan.clone()
            },
        )?;
        let of_cards = plan.tasks.iter().flat_map(|card| rules.of_card(card));
        let checks = crate::gate::distinct(
            rules
                .for_preflight()
                .into_iter()
                .chain(rules.of_whole_plan(&run))
                .chain(of_cards),
        );
        let setup = rules
            .worktree()
            .setup
            .clone()
            .map(|command| ("setup".to_owned(), command));
        let commands = setup.into_iter().chain(
            checks
                .into_iter()
                .map(|check| (check.spec.name, check.spec.command)),
        );
        let secrets = self.secrets();
        Ok(Proposal {
            commands: commands
                .map(|(label, command)| (label, secrets.hide_in_output(&command)))
                .collect(),
            plan,
            default_reviewers,
        })
    }
}

fn outcome(run: &Run, counts: &TaskCounts) -> Outcome {
    match run.state {
        RunState::Rejected(_) => Outcome::Rejected,
        RunState::Failed(_) | RunState::Cancelled => Outcome::Failed,
        _ if counts.failed > 0 => Outcome::Failed,
        RunState::Landed | RunState::Finished => Outcome::Done,
        _ if run.mode == Mode::Manual
            && counts.done == counts.total
            && !run.has_unlanded_work() =>
        {
            Outcome::Done
        }
        _ => Outcome::Waiting,
    }
}
