//! Taking manual workers into the merge queue, and out at its other end.

use cohort_git::{Commit, CommitId};
use cohort_worker::WorkerId;
use futures::future::join_all;

use crate::{
    EngineError, Refusal, Result, State, Worker, context::Context, locks::Guarded,
    record::QueuePlace, store::Tx,
};

impl Context {
    /// Queues, in order, each worker whose files are still the ones that passed. The caller holds
    /// their locks.
    pub(super) async fn submit(
        &self,
        workers: &[Worker],
        further_suite: Option<&str>,
    ) -> Result<Vec<Result<(), Refusal>>> {
        self.require_approved_suites()?;
        for saved in join_all(workers.iter().map(|worker| self.save(&worker.id))).await {
            saved?;
        }
        let offer = |tx: &Tx, worker: &Worker| {
            let (worker, task) = (tx.worker(&worker.id)?, tx.task(&self.id, &worker.task)?);
            // It may have been merged for another caller, who had queued it before.
            if matches!(worker.state, State::Merged(_)) {
                return Ok(Ok(()));
            }
            match self.clear(&worker, &task)? {
                Ok(_) => self
                    .enqueue(tx, &worker.id, further_suite.map(str::to_owned))
                    .map(Ok),
                Err(refusal) => Ok(Err(refusal)),
            }
        };
        self.store
            .write(|tx| workers.iter().map(|worker| offer(tx, worker)).collect())
    }

    /// Works the queue until it has dealt with this worker.
    pub(super) async fn await_queue(&self, id: &WorkerId) -> Result<Result<CommitId, Refusal>> {
        loop {
            let worker = self.worker(id)?;
            match (worker.state, worker.queue) {
                (State::Merged(commit), _) => return Ok(Ok(commit)),
                (_, QueuePlace::Refused(refusal)) => return Ok(Err(refusal)),
                (_, QueuePlace::Outside) => return Ok(Err(Refusal::Unverified)),
                (_, QueuePlace::Waiting { .. }) => self.merge_round().await?,
            }
        }
    }

    /// Finishes what follows the record of a merge. Whoever made that record may still be at it,
    /// or may have died, and no caller is told "merged" before the branch has the work.
    pub(super) async fn settle(&self, merged: &[&Worker]) -> Result<()> {
        let run = self.run()?;
        if run.tip != run.base && run.branch_at.as_ref() != Some(&run.tip.id) {
            let _queue = self.locks().take(Guarded::Queue(&self.id)).await?;
            self.move_branch(&self.run()?).await?;
        }
        merged
            .iter()
            .try_for_each(|worker| self.vacate_desk(worker))
    }

    /// Work lands once, so a request that names a second branch must not be told that it is there.
    pub(super) async fn require_on_branch(
        &self,
        merged: &CommitId,
        branch: Option<&str>,
    ) -> Result<()> {
        if let Some(head) = self.head_of(branch).await?
            && self.repo.is_ancestor(merged, &head.id).await?
        {
            return Ok(());
        }
        Err(EngineError::NotNow(format!(
            "this work has already landed, and {} does not have it. Take it over with \
             `git cherry-pick {}`",
            branch.unwrap_or("HEAD"),
            merged.short()
        )))
    }

    /// The files in which a verified worker conflicts with the branch that it is to land on.
    pub(super) async fn conflicts_with_target(
        &self,
        id: &WorkerId,
        target: Option<&str>,
    ) -> Result<Vec<String>> {
        let (run, worker) = (self.run()?, self.worker(id)?);
        let head = self.head_of(target.or(run.base_branch.as_deref())).await?;
        // Conflicts with what the run itself has integrated are for the queue to find.
        let moved = head.filter(|head| ![&run.base, &run.tip].contains(&head));
        let Some(head) = moved.filter(|_| matches!(worker.state, State::Verified(_))) else {
            return Ok(Vec::new());
        };
        match self.save(id).await?.state {
            State::Verified(work) => Ok(self.repo.merge(&head.id, &work).await?.conflicts),
            _ => Ok(Vec::new()),
        }
    }

    /// `None` for `branch` is a detached HEAD.
    async fn head_of(&self, branch: Option<&str>) -> Result<Option<Commit>> {
        Ok(match branch {
            Some(name) => self.repo.branch(name).await?,
            None => Some(self.repo.head().await?.commit),
        })
    }
}
