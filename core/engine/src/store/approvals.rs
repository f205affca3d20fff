//! What waits for approval, and the record of one.

use cohort_model::{
    Approver, Attempt, Decision, Event, Gate, Move, Run, RunMove, Task, TaskId, TestChange, digest,
};

use super::{About, Tx};
use crate::error::Result;

impl Tx<'_> {
    /// What waits at `gate`, or at the first gate that is closed. The error says why nothing does.
    pub(crate) fn decision(
        &self,
        run: &Run,
        gate: Option<Gate>,
        task: Option<&TaskId>,
    ) -> Result<Decision> {
        let mut changes = self.test_changes(&run.id, true)?;
        let mut requests = Vec::new();
        for live in self.live_tasks(&run.id)? {
            let change = changes
                .remove(&live.card.id)
                .filter(TestChange::needs_sign_off);
            let subject = match (change, self.held_attempt(&live)?) {
                (_, Some(attempt)) if attempt.request().is_some() => Some(digest(
                    serde_json::json!([attempt.head(), attempt.appeal]).to_string(),
                )),
                (change, _) => change.map(|change| change.commit.to_string()),
            };
            requests.extend(subject.map(|subject| (live, subject)));
        }
        Ok(Decision::waiting(run, &requests, gate, task)?)
    }

    /// The attempt of a task that is held.
    pub(crate) fn held_attempt(&self, task: &Task) -> Result<Option<Attempt>> {
        let worker = task.worker.as_ref().filter(|_| task.is_held());
        worker.map(|id| Ok(self.worker(id)?.attempt)).transpose()
    }

    /// Approves the run's plan as it stands, `task`'s newest commit, or the landing of the tip.
    pub(crate) fn approve(
        &self,
        run: &Run,
        gate: Gate,
        task: Option<&TaskId>,
        by: Approver,
    ) -> Result<()> {
        let log = |about, subject| self.log(&about, &Event::Approval { gate, subject, by });
        let task = task.map(|id| self.task(&run.id, id)).transpose()?;
        match (
            gate,
            task.and_then(|task| task.worker.clone().zip(Some(task))),
        ) {
            (Gate::Task, Some((worker, task)))
                if self
                    .held_attempt(&task)?
                    .is_some_and(|it| it.request().is_some()) =>
            {
                let attempt = self.move_attempt(&worker, Move::Grant)?.attempt;
                log(
                    About::task(&run.id, &task.card.id),
                    attempt.head().id.to_string(),
                )?;
                self.release_hold(&run.id, task)
            }
            (Gate::Task, Some((worker, task))) => {
                let evidence =
                    self.update_evidence(&self.worker(&worker)?, |it| it.sign_off(by))?;
                log(
                    About::task(&run.id, &task.card.id),
                    evidence.commit.to_string(),
                )?;
                self.release_hold(&run.id, task)
            }
            (Gate::Landing, _) => {
                log(About::run(&run.id), run.tip.id.to_string())?;
                let tip = Some(run.tip.id.clone());
                self.update_run(&run.id, |run| run.approved_landing = tip)
                    .map(drop)
            }
            _ => {
                log(About::run(&run.id), run.plan_id.clone().unwrap_or_default())?;
                self.move_run(&run.id, RunMove::ApprovePlan).map(drop)
            }
        }
    }
}
