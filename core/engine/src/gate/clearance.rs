//! The one rule that says whether a worker's commit may be merged.

use cohort_git::Commit;
use cohort_review::{Clearance, ReviewerId};

use super::Refusal;
use crate::{Result, State, Task, Worker, context::Context};

/// Proof that a commit is verified and that no verdict or hold stands against it.
/// The merge queue takes nothing else.
pub(crate) struct Cleared {
    commit: Commit,
}

impl Cleared {
    pub(crate) fn commit(&self) -> &Commit {
        &self.commit
    }
}

/// The reviewer whose pass signs off a change to the judges.
pub(super) fn testing_reviewer() -> ReviewerId {
    "testing".parse().expect("it is a well-formed id")
}

impl Context {
    pub(crate) fn clear(&self, worker: &Worker, task: &Task) -> Result<Result<Cleared, Refusal>> {
        let verified = worker
            .work
            .clone()
            .filter(|work| worker.state == State::Verified(work.id.clone()));
        let Some(commit) = verified else {
            return Ok(Err(Refusal::Unverified));
        };
        if task.worker.as_ref() != Some(&worker.id) {
            return Ok(Err(Refusal::Superseded));
        }
        let verdicts = self.verdicts_on(worker, task, &commit)?;
        let unsigned = task.judge_change.as_ref().filter(|change| {
            change.needs_sign_off() && verdicts.missing.contains(&testing_reviewer())
        });
        Ok(match unsigned {
            _ if !verdicts.objections.is_empty() => Err(Refusal::Objections(verdicts.objections)),
            Some(change) => Err(Refusal::ChangesJudges(change.concerns.clone())),
            None if !verdicts.missing.is_empty() => Err(Refusal::Unreviewed(verdicts.missing)),
            None => Ok(Cleared { commit }),
        })
    }

    /// Which verdicts stand against `commit`, and which it still needs.
    pub(super) fn verdicts_on(
        &self,
        worker: &Worker,
        task: &Task,
        commit: &Commit,
    ) -> Result<Clearance> {
        let mut required = self.rules.reviewers(worker.mode, &task.card).to_vec();
        if task
            .judge_change
            .as_ref()
            .is_some_and(|change| change.needs_sign_off())
        {
            required.push(testing_reviewer());
        }
        required.sort();
        required.dedup();
        let reviews = self
            .engine
            .0
            .verdicts
            .reviews(self.id.as_str(), &worker.task)?;
        Ok(Clearance::of(&reviews, &required, commit.id.as_str()))
    }
}
