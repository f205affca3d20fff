//! Verdicts from reviewers that the caller runs.

use cohort_review::{Opinion, Review, ReviewerId};
use cohort_worker::TaskId;

use crate::{
    Engine, EngineError, Mode, Result, RunId, RunState,
    approvals::wake_if_held,
    ids::stands_for,
    now_ms,
    store::{About, Tx},
};

impl Engine {
    /// Records a verdict on the task's current commit, and gives it with the place where it is
    /// kept.
    ///
    /// If the reviewer names the `commit` that it read, the verdict is refused when that is no
    /// longer the current one. A verdict on a task with no work yet is kept, though such a pass
    /// clears nothing.
    pub async fn record_verdict(
        &self,
        task: &TaskId,
        reviewer: ReviewerId,
        opinion: Opinion,
        commit: Option<&str>,
    ) -> Result<(Review, String)> {
        self.require_outside_workspace()?;
        let store = self.store()?;
        let (run, worker) = store.write(|tx| {
            let run = run_to_judge(tx, task)?;
            let worker = tx.find_task(&run, task)?.and_then(|task| task.worker);
            Ok((run, worker))
        })?;
        let current = match &worker {
            Some(id) => {
                let (_, worker) = self.with_current_files(id).await?;
                worker
                    .work
                    .filter(|_| !worker.state.name().is_working())
                    .map(|work| work.id.to_string())
            }
            None => None,
        };
        let is_current = |read| current.as_deref().is_some_and(|id| stands_for(read, id));
        if let Some(read) = commit
            && !is_current(read)
        {
            let now = current.as_deref().unwrap_or("none");
            return Err(EngineError::NotNow(format!(
                "commit {read} is not the task's current one, which is {now}. Review that one"
            )));
        }
        let review = Review {
            task_id: task.clone(),
            reviewer_id: reviewer,
            opinion,
            commit: current,
            at: now_ms(),
        };
        let place = self.file_review(
            About {
                run: &run,
                task: Some(task),
                worker: worker.as_ref(),
            },
            review.clone(),
        )?;
        store.write(
            |tx| match tx.find_task(&run, task)?.filter(|task| task.held) {
                Some(held) => tx
                    .release_hold(&run, held)
                    .and_then(|()| wake_if_held(tx, &run)),
                None => Ok(()),
            },
        )?;
        Ok((review, place))
    }

    /// A task's verdicts, oldest first: in `run`, or else in the latest run that has any.
    pub fn reviews(&self, run: Option<&RunId>, task: &TaskId) -> Result<Vec<Review>> {
        let of = |run: &RunId| self.0.verdicts.reviews(run.as_str(), task);
        if let Some(run) = run {
            return Ok(of(run)?);
        }
        let Some(store) = self.existing_store()? else {
            return Ok(Vec::new());
        };
        let (open, last) = store
            .write_quietly(|tx| Ok((run_to_judge(tx, task)?, tx.latest_run_with_task(task)?)))?;
        match (of(&open)?, last) {
            (reviews, Some(last)) if reviews.is_empty() => Ok(of(&last.id)?),
            (reviews, _) => Ok(reviews),
        }
    }
}

/// The run in which `task` can still be merged or landed, even if that run is yet to be made.
fn run_to_judge(tx: &Tx, task: &TaskId) -> Result<RunId> {
    let manual = tx.latest_manual_run()?;
    let can_merge = |run: &crate::Run| match run.mode {
        Mode::Automatic => !matches!(
            run.state,
            RunState::Landed | RunState::Cancelled | RunState::Rejected(_)
        ),
        Mode::Manual => manual.as_ref().is_some_and(|open| open.id == run.id),
    };
    match tx.latest_run_with_task(task)?.filter(can_merge).or(manual) {
        Some(run) => Ok(run.id),
        None => tx.next_run_id(),
    }
}
