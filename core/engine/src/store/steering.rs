//! What a person's word does to the board. Each of these is one transaction's work.

use cohort_model::{
    Ending, Event, Kept, Move, Run, RunId, RunMove, Task, TaskId, TaskState, TaskStatus, TurnKind,
    WorkerId,
};
use cohort_review::Clearance;
use cohort_worker::Failure;

use super::{About, Page, Tx};
use crate::error::{Result, not_now};

impl Tx<'_> {
    /// Counts a change to what a run has to do, and lets the run go on if it had come to rest.
    pub(crate) fn steer(&self, id: &RunId) -> Result<Run> {
        self.update_run(id, |run| run.steered += 1)?;
        self.move_run(id, RunMove::Steer)
    }

    pub(crate) fn note(&self, run: &RunId, task: Option<&TaskId>, text: String) -> Result<()> {
        let about = task.map_or(About::run(run), |task| About::task(run, task));
        self.log(&about, &Event::Note { text })
    }

    /// Gives a task's agent a note, and has it take a turn at no cost in attempts.
    pub(crate) fn tell(&self, run: &RunId, mut task: Task, text: String) -> Result<()> {
        task.require_on_board()?;
        self.log(
            &About::task(run, &task.card.id),
            &Event::Told { text: text.clone() },
        )?;
        task.notes.push(text);
        task.before_blame = None;
        if let Some(worker) = task.worker.clone().filter(|_| task.is_live()) {
            self.put_task(run, &task)?;
            self.move_attempt(&worker, Move::Recall)?;
            return self.release_hold(run, task);
        }
        if task.worker.is_some() || task.first_turn == TurnKind::Skipped {
            task.first_turn = TurnKind::Free;
        }
        match task.state {
            TaskState::Pending | TaskState::Blocked(_) => self.put_task(run, &task),
            _ => self.reopen(run, vec![task]),
        }
    }

    /// What a task has saved that is not on the integration branch.
    pub(crate) fn unmerged_work(&self, run: &RunId, id: &TaskId) -> Result<Option<Kept>> {
        let Some(task) = self
            .find_task(run, id)?
            .filter(|it| it.status() != TaskStatus::Done)
        else {
            return Ok(None);
        };
        let Some(worker) = task.worker.as_ref().filter(|_| task.is_live()) else {
            return Ok(task.kept);
        };
        let attempt = self.worker(worker)?.attempt;
        Ok(Some(Kept::new(
            attempt.base.commit.clone(),
            attempt.head().clone(),
        )))
    }

    /// Ends a task's worker, if it has one at work, and gives what that had saved.
    pub(crate) fn dismiss(
        &self,
        run: &RunId,
        task: &mut Task,
        reason: &str,
    ) -> Result<Option<Kept>> {
        let Some(id) = task.worker.clone().filter(|_| task.is_live()) else {
            return Ok(None);
        };
        // Or the task would follow its old worker's end.
        task.worker = None;
        self.put_task(run, task)?;
        let attempt = self
            .move_attempt(&id, Move::End(Ending::Aborted, Failure::infra(reason)))?
            .attempt;
        Ok(attempt
            .commit
            .map(|work| Kept::new(attempt.base.commit, work)))
    }

    /// Takes `tasks` out of a run, and gives the workers that this ends.
    pub(crate) fn drop_tasks(&self, run: &Run, tasks: &[TaskId]) -> Result<Vec<WorkerId>> {
        let mut ended = Vec::new();
        for id in tasks {
            let mut task = self.task(&run.id, id)?;
            if task
                .merged_at
                .zip(run.landed.as_ref())
                .is_some_and(|(at, it)| at <= it.at)
            {
                let cause = format!("task {id} has landed. `cohort undo` takes a run back");
                return Err(not_now(cause, None));
            }
            let worker = task.worker.clone();
            ended.extend(worker.clone().filter(|_| task.is_live()));
            self.dismiss(&run.id, &mut task, "its task was dropped")?;
            if task.merged_at.take().is_some() {
                self.update_run(&run.id, |run| run.dropping.push(id.clone()))?;
            }
            (task.worker, task.kept) = (worker, None);
            self.put_state(&run.id, &mut task, TaskState::Dropped)?;
        }
        self.reindex(&run.id).map(|()| ended)
    }

    /// Makes each task done again that failed only to mend the landing's checks. The user's own
    /// change may have mended them, and the landing will show.
    pub(crate) fn lift_blame(&self, run: &RunId) -> Result<()> {
        for mut task in self.tasks_with_status(run, TaskStatus::Failed, Page::ALL)? {
            // A reviewer's objection would stop the landing, and only another turn can meet it.
            let objections = Clearance::of(&self.verdicts(run, &task.card.id)?, &[], "").objections;
            if let Some((commit, suites)) =
                task.before_blame.take().filter(|_| objections.is_empty())
            {
                (task.card.check_suites, task.kept, task.landing_repairs) = (suites, None, 0);
                self.put_state(run, &mut task, TaskState::Done(commit))?;
            }
        }
        self.reindex(run)
    }

    /// Has a changed plan go through preflight and be shown again, if it still waits for approval.
    pub(crate) fn note_plan_change(&self, id: &RunId) -> Result<()> {
        let plan = self.plan(id)?;
        self.update_run(id, |run| {
            (run.config_version, run.baselined_plan) = (run.config_version + 1, None);
            if run.awaits_plan_approval() {
                run.plan_id = Some(super::runs::next_plan_id(run, &plan));
                run.passed_preflight = false;
            }
        })
        .map(drop)
    }
}
