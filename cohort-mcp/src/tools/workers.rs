//! Taking one worker from start to merge by hand.

use std::{num::NonZeroU64, time::Duration};

use cohort_checks::SuiteResult;
use cohort_engine::{Engine, Finalized, ProofFields, Refusal, RunId, Spawn, Tier, Verification};
use cohort_worker::{SessionId, StateName, TaskId, WorkerId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Call, Effect, Tool};
use crate::{
    arguments::{Text, given},
    error::{Result, ToolError, reason},
};

/// Start an agent on one task in a workspace of its own. Returns once its turn is under way.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct SpawnWorker {
    /// 1 to 64 letters, digits, `_` or `-`. It need not be in a plan.
    #[schemars(with = "String")]
    task_id: TaskId,
    /// The agent's instructions. Leave it out to use those of the task's card.
    prompt: Option<Text<1024>>,
    /// The key under `routing` that picks the model.
    task_type: Option<String>,
    /// A model, in place of the routed one.
    model: Option<String>,
    /// A specialist.
    agent_id: Option<String>,
    /// The branch to start from. Default: the run's base, or HEAD.
    base_branch: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Spawned {
    #[schemars(with = "String")]
    worker_id: WorkerId,
    worktree_path: Option<String>,
    branch_name: String,
    #[schemars(with = "String")]
    session_id: SessionId,
    #[schemars(with = "String")]
    state: StateName,
    tier: Tier,
    #[schemars(with = "String")]
    run_id: RunId,
}

impl Tool for SpawnWorker {
    const NAME: &'static str = "spawn_worker";
    const EFFECT: Effect = Effect::Runs;
    type Reply = Spawned;

    async fn run(self, call: &Call) -> Result<Spawned> {
        let engine = call.engine();
        let spawn = Spawn {
            prompt: match self.prompt {
                Some(prompt) => prompt.0,
                None => prompt_of_card(engine, &self.task_id)?,
            },
            task_id: self.task_id,
            task_type: given(self.task_type),
            model: given(self.model),
            agent_id: given(self.agent_id),
            base_branch: given(self.base_branch),
        };
        let worker = engine.manual().spawn_worker(spawn).await?;
        let tier = engine.budget(&worker.run)?.tier;
        let Some((_, session_id)) = worker.session.clone() else {
            const STOPPED: &str =
                "the worker was stopped before it started. Call run_control to resume";
            let failure = worker.attempt.state.failure();
            let error = ToolError::new(failure.map_or(STOPPED, |it| &it.message));
            return Err(error.about(&worker.id, engine).with(json!({"tier": tier})));
        };
        Ok(Spawned {
            worktree_path: engine
                .workspace_of(&worker)?
                .map(|path| path.display().to_string()),
            branch_name: worker.ref_name(),
            session_id,
            state: worker.state(),
            tier,
            worker_id: worker.id,
            run_id: worker.run,
        })
    }
}

fn prompt_of_card(engine: &Engine, task: &TaskId) -> Result<String> {
    let problem = || format!("task {task} is in no plan, so it needs a `prompt`");
    let prompt = engine.manual().card(task)?.map(|card| card.prompt);
    prompt.ok_or_else(|| ToolError::invalid(SpawnWorker::NAME, problem()))
}

/// Stop a worker for good. Its files are kept.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct AbortWorker {
    #[schemars(with = "String")]
    worker_id: WorkerId,
    reason: Text<64>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Standing {
    #[schemars(with = "String")]
    worker_id: WorkerId,
    #[schemars(with = "String")]
    state: StateName,
}

impl From<&cohort_engine::Worker> for Standing {
    fn from(worker: &cohort_engine::Worker) -> Self {
        Self {
            worker_id: worker.id.clone(),
            state: worker.state(),
        }
    }
}

impl Tool for AbortWorker {
    const NAME: &'static str = "abort_worker";
    const EFFECT: Effect = Effect::Replaces;
    type Reply = Standing;

    async fn run(self, call: &Call) -> Result<Standing> {
        let aborted = call.engine().abort_worker(&self.worker_id, &self.reason);
        Ok(Standing::from(&aborted.await?))
    }
}

/// Check a finished worker's files: its ownership, then a command or the verify suite. A pass
/// holds until the files change.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct VerifyWorker {
    #[schemars(with = "String")]
    worker_id: WorkerId,
    /// A shell command to run in place of the verify suite.
    command: Option<Text<64>>,
    /// For `command`. Default 300000.
    timeout_ms: Option<NonZeroU64>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Verified {
    #[serde(flatten)]
    worker: Standing,
    passed: bool,
    exit_code: Option<i32>,
    timed_out: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    commit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_excerpt: Option<String>,
    #[serde(rename = "judgeChange", skip_serializing_if = "Option::is_none")]
    test_change: Option<String>,
    #[serde(flatten)]
    proof: ProofFields,
}

impl Tool for VerifyWorker {
    const NAME: &'static str = "verify_worker";
    const EFFECT: Effect = Effect::Runs;
    type Reply = Verified;

    async fn run(self, call: &Call) -> Result<Verified> {
        let timeout = self
            .timeout_ms
            .map(|limit| Duration::from_millis(limit.get()));
        if timeout.is_some() && self.command.is_none() {
            return Err(ToolError::new(
                "timeoutMs is for `command`, and a suite's checks have their own. Leave it out, or \
                 give a command",
            ));
        }
        let command = self.command.as_deref().map(|command| (command, timeout));
        let manual = call.engine().manual();
        let Verification { worker, outcome } =
            manual.verify_worker(&self.worker_id, command).await?;
        let checks = match &outcome {
            Ok(SuiteResult { checks, .. }) | Err(Refusal::Checks(SuiteResult { checks, .. })) => {
                &checks[..]
            }
            Err(_) => &[],
        };
        let telling = checks.iter().find(|check| !check.passed).or(checks.last());
        let change = call
            .engine()
            .test_change(&worker)?
            .filter(|_| outcome.is_ok());
        Ok(Verified {
            test_change: change.map(|change| change.to_string()),
            proof: call.engine().proof(&worker)?.into(),
            worker: Standing::from(&worker),
            passed: outcome.is_ok(),
            exit_code: telling.and_then(|check| check.exit_code),
            timed_out: telling.is_some_and(|check| check.timed_out),
            commit: worker.attempt.commit.map(|work| work.id.to_string()),
            reason: outcome.as_ref().err().map(reason),
            output_excerpt: telling.map(|check| check.output_excerpt.clone()),
        })
    }
}

/// Merge a verified worker through the checks and onto the user's branch, or discard a worker.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct FinalizeWorker {
    #[schemars(with = "String")]
    worker_id: WorkerId,
    action: Ending,
    /// Where a merge goes. Default: the run's base branch.
    target_branch: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Ending {
    Merge,
    Discard,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Ended {
    #[serde(flatten)]
    worker: Standing,
    #[serde(skip_serializing_if = "Option::is_none")]
    merged: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    merge_sha: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    conflict_files: Option<Vec<String>>,
}

impl Tool for FinalizeWorker {
    const NAME: &'static str = "finalize_worker";
    const EFFECT: Effect = Effect::Runs;
    type Reply = Ended;

    async fn run(self, call: &Call) -> Result<Ended> {
        let (engine, id) = (call.engine(), &self.worker_id);
        let (manual, target) = (engine.manual(), given(self.target_branch));
        let (merged, merge_sha, conflict_files) = match self.action {
            Ending::Discard => manual
                .discard_worker(id)
                .await
                .map(|_| (None, None, None))?,
            Ending::Merge => match manual.merge_worker(id, target.as_deref()).await? {
                Finalized::Merged(commit) => (Some(true), Some(commit.to_string()), None),
                Finalized::Conflict(files) => (Some(false), None, Some(files)),
            },
        };
        Ok(Ended {
            worker: Standing::from(&engine.worker(id)?),
            merged,
            merge_sha,
            conflict_files,
        })
    }
}
