//! Verifying, merging and discarding one worker on request.

use std::{slice, time::Duration};

use cohort_checks::SuiteResult;
use cohort_config::CheckSpec;
use cohort_git::CommitId;
use cohort_worker::{StateName, WorkerId};

use crate::{Engine, EngineError, Refusal, Result, State, Worker};

/// The outcome of a verification.
#[derive(Debug, Clone)]
pub struct Verification {
    /// The worker afterwards.
    pub worker: Worker,
    /// The checks that passed, or why the work was refused.
    pub outcome: Result<SuiteResult, Refusal>,
}

/// The outcome of a request to merge.
#[derive(Debug, Clone, PartialEq)]
pub enum Finalized {
    /// The target branch has the work, as of this commit.
    Merged(CommitId),
    /// These files conflict with integrated work or with the target branch. The worker stays as it
    /// was.
    Conflict(Vec<String>),
}

impl Engine {
    /// Puts what is in a worker's workspace through the gate. `command` takes the place of the
    /// verify suite.
    pub async fn verify_worker(
        &self,
        id: &WorkerId,
        command: Option<(&str, Option<Duration>)>,
    ) -> Result<Verification> {
        self.require_outside_workspace()?;
        let (context, worker, _lock) = self.take_worker(id, "verify").await?;
        let state = worker.state.name();
        if !state.can_become(StateName::Verifying) {
            return Err(EngineError::NotNow(format!(
                "worker {id} is {state}, so it cannot be verified. Start another with spawn_worker"
            )));
        }
        context.require_approved_suites()?;
        let command = command.map(|(command, timeout)| {
            let check = CheckSpec::new("verify", self.hide_keys(command));
            CheckSpec {
                timeout_ms: timeout.map_or(check.timeout_ms, |timeout| timeout.as_millis() as u64),
                ..check
            }
        });
        context
            .store
            .write(|tx| tx.update_worker(id, |worker| worker.verify_command = command))?;
        context.check_plan_on_base().await?;
        let outcome = context.verify(id).await?;
        Ok(Verification {
            worker: context.worker(id)?,
            outcome,
        })
    }

    /// Sends a verified worker through the merge queue, then lands the integration branch on
    /// `target`, which by default is the run's base branch.
    ///
    /// If the landing needs approval the work stays integrated, and the approval lands it.
    pub async fn merge_worker(&self, id: &WorkerId, target: Option<&str>) -> Result<Finalized> {
        self.require_outside_workspace()?;
        let (context, worker, lock) = self.take_worker(id, "merge").await?;
        let stops_at_integration = target == Some(&context.run()?.integration_branch());
        if let Some(name) = target.filter(|_| !stops_at_integration)
            && context.repo.branch(name).await?.is_none()
        {
            return Err(EngineError::NotNow(format!(
                "targetBranch {name} is not a branch. Leave it out to merge into the run's base"
            )));
        }
        // Work that only the landing refused would stay integrated, and sink every later landing.
        // So it first meets the landing's branch and the landing's suite.
        if !stops_at_integration {
            let conflicts = context.conflicts_with_target(id, target).await?;
            if !conflicts.is_empty() {
                return Ok(Finalized::Conflict(conflicts));
            }
        }
        let regression = Some(&*context.rules.usage().regression).filter(|name| !name.is_empty());
        for outcome in context.submit(slice::from_ref(&worker), regression).await? {
            outcome?;
        }
        drop(lock);
        let merged = match context.await_queue(id).await? {
            Ok(commit) => commit,
            Err(Refusal::Conflict(files)) => return Ok(Finalized::Conflict(files)),
            Err(refusal) => return Err(refusal.into()),
        };
        context.settle(&[&worker]).await?;
        self.remember_board(&context.id)?;
        if stops_at_integration {
            return Ok(Finalized::Merged(merged));
        }
        let run = context.store.write(|tx| {
            tx.update_run(&context.id, |run| {
                run.landing_branch = target
                    .filter(|_| run.has_unlanded_work())
                    .map(str::to_owned)
            })
        })?;
        let landed = if run.has_unlanded_work() {
            Some(context.land().await?)
        } else {
            run.landed
        };
        context
            .require_on_branch(&merged, target.or(run.base_branch.as_deref()))
            .await?;
        Ok(Finalized::Merged(
            landed.map_or(merged, |landed| landed.commit),
        ))
    }

    /// Sets a worker's work aside under `refs/cohort/`, frees its workspace and fails its task.
    pub async fn discard_worker(&self, id: &WorkerId) -> Result<Worker> {
        self.require_outside_workspace()?;
        let (context, worker, _lock) = self.take_worker(id, "discard").await?;
        match context.save(id).await {
            // The work is kept, and only its merging is ruled out.
            Ok(_) | Err(EngineError::Git(cohort_git::GitError::SubmoduleEdited { .. })) => {}
            Err(error) => return Err(error),
        }
        let discarded = if worker.state == State::Discarded {
            worker
        } else {
            context.advance(id, State::Discarded)?
        };
        context.vacate_desk(&discarded)?;
        self.remember_board(&context.id)?;
        Ok(discarded)
    }
}
