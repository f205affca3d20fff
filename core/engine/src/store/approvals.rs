//! What waits for approval, and the record of one.

use cohort_model::{Approver, Decision, Event, Gate, Run, RunMove, TaskId};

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
        let live = if changes.is_empty() {
            Vec::new()
        } else {
            self.live_tasks(&run.id)?
        };
        let live = live
            .into_iter()
            .filter_map(|it| changes.remove(&it.card.id).map(|change| (it, change)));
        Ok(Decision::waiting(run, &Vec::from_iter(live), gate, task)?)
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
