//! Where turns and suites run. Another place to run them is another [`Executor`].

mod local;
mod recording;

use cohort_checks::{CheckResult, TestResults};
use cohort_config::CheckSpec;
use cohort_model::{Commit, Worker, WorkerId};
use cohort_runners::Selection;
use cohort_worker::async_trait;

pub(crate) use local::LocalExecutor;

use crate::{
    agents::{Assignment, ResolvedAgent},
    error::Result,
    locks::{Permit, Urgency},
    store::About,
};

/// Runs jobs on commits. It decides nothing about the work, and stores usage as it is reported.
/// It starts no agent past the budget, and hides keys in all text that it stores or returns.
#[async_trait]
pub(crate) trait Executor: Send + Sync {
    /// Proves that an agent can be started, without spending a token.
    async fn prove(&self, assignment: &Assignment) -> Result<ResolvedAgent>;

    /// Takes a worker's attempt from provisioning to its agent's reply: it stores each
    /// [`Move::Reach`](cohort_model::Move::Reach), then `Move::Reply` with the task's summary and
    /// any appeal. The task's unheard notes go with the prompt, and a recall repeats that in the
    /// same session. The caller gives the agent's permit if it has one.
    async fn turn(&self, job: TurnJob, permit: Option<Permit>) -> Result<()>;

    /// Makes a worker's files a commit in the project's repository, keeps that under
    /// `refs/cohort/`, and stores `Move::Save`.
    async fn save(&self, worker: &WorkerId) -> Result<Worker>;

    /// Frees whatever an ended worker holds.
    fn release(&self, worker: &Worker) -> Result<()>;

    /// Asks a read-only agent until `accept` takes its reply. If it takes none, that is a
    /// [`BackendError::Agent`](cohort_worker::BackendError::Agent). The files that steer the
    /// agent must be the base's, or a worker could instruct its own reviewer.
    async fn ask(&self, job: AskJob, accept: Accept<'_>) -> Result<String>;

    /// Runs the set-up command, then every check in order. A failed set-up is
    /// [`EngineError::Setup`](crate::EngineError::Setup).
    async fn suite(&self, job: SuiteJob) -> Result<SuiteOutcome>;

    /// Readies one more place for a later turn, and says whether there was one to ready.
    async fn prepare(&self) -> Result<bool>;
}

/// A worker's turn.
#[derive(Debug)]
pub(crate) struct TurnJob {
    pub(crate) worker: Worker,
    pub(crate) assignment: Assignment,
    /// Sent only to a session that has not had it.
    pub(crate) briefing: String,
    pub(crate) message: String,
    /// Which of its task's turns this is.
    pub(crate) number: u32,
}

/// A question for a reviewer or the planner.
#[derive(Debug)]
pub(crate) struct AskJob {
    pub(crate) about: About,
    pub(crate) assignment: Assignment,
    /// What the agent gets to read.
    pub(crate) commit: Commit,
    pub(crate) briefing: String,
    /// The instruction on how to reply, repeated with every message.
    pub(crate) format: &'static str,
    pub(crate) number: u32,
}

/// Decides whether a read-only agent's reply can be used.
pub(crate) type Accept<'a> = &'a (dyn Fn(&str) -> Result<(), Rejection> + Sync);

/// Why a reply was not taken.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Rejection {
    /// It does not parse. It is asked for once more.
    #[error("{0}")]
    Malformed(String),
    /// It parses and is wrong. It goes back up to `worker.maxRepairs` times.
    #[error("{0}")]
    Invalid(String),
}

/// Checks to run on a commit, where no agent can reach.
#[derive(Debug, Clone)]
pub(crate) struct SuiteJob {
    pub(crate) about: About,
    pub(crate) commit: Commit,
    pub(crate) checks: Vec<CheckSpec>,
    /// The only tests that have to run, if not all do.
    pub(crate) selection: Option<Selection>,
    /// Whether no build output of the project's own code may be present at the start.
    pub(crate) is_clean: bool,
    pub(crate) urgency: Urgency,
}

#[derive(Debug)]
pub(crate) struct SuiteOutcome {
    /// One for each check. A check that changed tracked files has not passed.
    pub(crate) results: Vec<CheckResult>,
    /// What each check said of its single tests.
    pub(crate) tests: Vec<TestResults>,
    /// Whether a failure may come from another tree's build output.
    pub(crate) may_be_stale: bool,
}

/// Asks until `parse` takes a reply, and gives what it made of that.
pub(crate) async fn ask_for<T>(
    executor: &dyn Executor,
    job: AskJob,
    parse: impl Fn(&str) -> Result<T, Rejection> + Sync,
) -> Result<T> {
    let reply = executor.ask(job, &|reply| parse(reply).map(drop)).await?;
    Ok(parse(&reply).map_err(|it| cohort_worker::BackendError::Agent(it.to_string()))?)
}

/// A check as a [`CheckRunner`](cohort_checks::CheckRunner) takes it.
pub(crate) fn runnable(spec: &CheckSpec) -> cohort_checks::Check {
    cohort_checks::Check {
        name: spec.name.clone(),
        command: spec.command.clone(),
        timeout: std::time::Duration::from_millis(spec.timeout_ms),
        retries: spec.retries,
    }
}
