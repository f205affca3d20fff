//! Verdicts from reviewers that the caller runs.

use cohort_model::{Mode, Run, RunId, RunState, TaskId, stands_for};
use cohort_review::{Opinion, Review, ReviewerId};

use super::Manual;
use crate::{
    error::{Result, not_now},
    store::Tx,
};

impl Manual<'_> {
    /// Records a verdict on the task's current commit, and gives it with the place where it is
    /// kept.
    ///
    /// If the reviewer names the `commit` that it read, the verdict is refused when that is no
    /// longer the current one. A verdict on a task with no work yet is kept, though such a pass
    /// clears nothing.
    pub async fn record_verdict(
        self,
        task: &TaskId,
        reviewer_id: ReviewerId,
        opinion: Opinion,
        commit: Option<&str>,
    ) -> Result<(Review, String)> {
        self.0.require_outside_workspace()?;
        let store = self.0.store()?;
        let run = store.write_quietly(|tx| run_to_review(tx, task))?;
        let mut current = None;
        if let Some(id) = store
            .read(|tx| tx.find_task(&run, task))?
            .and_then(|it| it.worker)
        {
            let (_, worker) = self.with_current_files(&id).await?;
            let is_at_rest = !worker.state().is_working();
            current = worker
                .attempt
                .commit
                .filter(|_| is_at_rest)
                .map(|it| it.id.to_string());
        }
        if let Some(read) =
            commit.filter(|read| !current.as_ref().is_some_and(|id| stands_for(read, id)))
        {
            let now = current.as_deref().unwrap_or("none");
            let cause = format!(
                "commit {read} is not the task's current one, which is {now}. Review that one"
            );
            return Err(not_now(cause, None));
        }
        let review = Review {
            task_id: task.clone(),
            reviewer_id,
            opinion,
            commit: current,
            at: self.0.clock.now_ms(),
        };
        let place = self.0.verdicts(&self.0.journal(&run)?).record(&review)?;
        store.write(|tx| {
            tx.find_task(&run, task)?
                .map_or(Ok(()), |it| tx.release_hold(&run, it))
        })?;
        Ok((review, place))
    }

    /// A task's verdicts, oldest first: in `run`, or else in the latest run that has any.
    pub fn reviews(self, run: Option<&RunId>, task: &TaskId) -> Result<Vec<Review>> {
        let Some(store) = self.0.existing_store()? else {
            return Ok(Vec::new());
        };
        let of = |run: &RunId| self.0.verdicts(&self.0.journal(run)?).import(task);
        if let Some(run) = run {
            return of(run);
        }
        let (open, last) = store
            .write_quietly(|tx| Ok((run_to_review(tx, task)?, tx.latest_run_with_task(task)?)))?;
        match (of(&open)?, last) {
            (reviews, Some(last)) if reviews.is_empty() => of(&last.id),
            (reviews, _) => Ok(reviews),
        }
    }
}

/// The run in which `task` can still be merged or landed, even if that run is yet to be made.
fn run_to_review(tx: &Tx, task: &TaskId) -> Result<RunId> {
    let manual = tx.open_manual_run()?;
    let can_merge = |run: &Run| match run.mode {
        Mode::Automatic => !matches!(
            run.state,
            RunState::Landed | RunState::Cancelled | RunState::Rejected(_)
        ),
        Mode::Manual => manual.as_ref().is_some_and(|open| open.id == run.id),
    };
    let run = tx.latest_run_with_task(task)?.filter(can_merge).or(manual);
    run.map_or_else(|| tx.next_run_id(), |run| Ok(run.id))
}
