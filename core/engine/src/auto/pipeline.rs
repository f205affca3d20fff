//! One task's way from its first turn to the merge queue, with repairs on the way.

use std::ops::ControlFlow;

use cohort_worker::{Failure, WorkerId};

use crate::{
    EngineError, Refusal, Result, State, TaskStatus, Worker,
    context::Context,
    gate::send_back,
    locks::{Lock, Seat},
    record::QueuePlace,
    store::Tx,
};

impl Context {
    /// Takes a worker as far as it can go without the queue or a person.
    pub(super) async fn drive(
        &self,
        id: &WorkerId,
        _supervising: Lock,
        mut seat: Option<Seat>,
    ) -> Result<()> {
        loop {
            match self.step(id, seat.take()).await {
                Ok(ControlFlow::Continue(())) => {}
                Ok(ControlFlow::Break(())) => return Ok(()),
                Err(error) => return self.stand_down(id, &error).await,
            }
        }
    }

    async fn step(&self, id: &WorkerId, seat: Option<Seat>) -> Result<ControlFlow<()>> {
        let worker = self.worker(id)?;
        match &worker.state {
            State::VerificationFailed(failure)
                if worker.turns > self.engine.config().orchestrator.worker.max_repairs =>
            {
                self.save(id).await?;
                let attempts = if worker.turns == 1 {
                    "1 attempt".to_owned()
                } else {
                    format!("{} attempts", worker.turns)
                };
                self.advance(
                    id,
                    State::Failed(Failure::logic(format!(
                        "{} (after {attempts})",
                        failure.message
                    ))),
                )?;
            }
            State::Created | State::Orphaned | State::VerificationFailed(_) => {
                self.finish_turn(self.begin_turn(id, seat).await?).await?
            }
            State::Completed => drop(self.verify(id).await?),
            State::Verified(_) => return self.pass_on(&worker).await,
            _ => {
                self.save(id).await?;
                self.vacate_desk(&worker)?;
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Has a verified commit reviewed, then queues it, holds it or sends it back.
    async fn pass_on(&self, worker: &Worker) -> Result<ControlFlow<()>> {
        let unheard = match &worker.queue {
            QueuePlace::Waiting { .. } => return Ok(ControlFlow::Break(())),
            QueuePlace::Refused(refusal) if refusal.comes_from_merging() => {
                return self
                    .store
                    .write(|tx| send_back(tx, &worker.id, refusal))
                    .map(ControlFlow::Continue);
            }
            QueuePlace::Outside | QueuePlace::Refused(_) => match self.review(worker).await {
                Err(error) if self.parks_on(&error)? => return Err(EngineError::Halted),
                // The work is sound so far, and a reviewer that fails is no reason to do it again.
                outcome => outcome.err().map(|error| self.hide(&error.to_string())),
            },
        };
        self.store.write(|tx| {
            let (worker, task) = (tx.worker(&worker.id)?, tx.task(&self.id, &worker.task)?);
            match self.clear(&worker, &task)? {
                _ if worker.state.name().has_ended() => return Err(EngineError::Halted),
                Ok(_) => self.enqueue(tx, &worker.id, None)?,
                Err(refusal)
                    if refusal.is_a_hold()
                        || unheard.is_some() && !has_fresh_objection(&refusal, &worker) =>
                {
                    self.hold(tx, &worker, &refusal, unheard)?
                }
                Err(refusal) => {
                    return send_back(tx, &worker.id, &refusal).map(ControlFlow::Continue);
                }
            }
            Ok(ControlFlow::Break(()))
        })
    }

    fn hold(
        &self,
        tx: &Tx,
        worker: &Worker,
        refusal: &Refusal,
        unheard: Option<String>,
    ) -> Result<()> {
        let reason = match (refusal, unheard) {
            (Refusal::ChangesJudges(_), _) | (_, None) => refusal.to_string(),
            (_, Some(problem)) => {
                format!("held without a verdict: {problem}. `cohort resume` asks again")
            }
        };
        let mut task = tx.task(&self.id, &worker.task)?;
        task.held = true;
        tx.set_status(&self.id, &mut task, TaskStatus::Blocked, Some(reason))
    }
}

/// Whether a reviewer has found fault with this very commit, and not only with an earlier one.
fn has_fresh_objection(refusal: &Refusal, worker: &Worker) -> bool {
    let commit = worker.work.as_ref().map(|work| work.id.as_str());
    let Refusal::Objections(reviews) = refusal else {
        return false;
    };
    reviews
        .iter()
        .any(|review| review.commit.as_deref() == commit)
}
