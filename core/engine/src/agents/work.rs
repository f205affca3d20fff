//! A worker's turn, from an empty workspace to a commit.

use cohort_git::Signing;
use cohort_worker::{BackendError, Failure, WorkerId};

use super::{Casting, Conversation, Part, briefing::follow_up};
use crate::{
    Card, EngineError, Mode, Refusal, Result, RunState, State, Worker,
    context::Context,
    layout::Pool,
    locks::{Seat, Urgency},
    record::DeskState,
    store::About,
    text,
    workspaces::Site,
};

const SUMMARY_BYTES: usize = 4_000;

/// A worker that is `Running`, with everything in place for its prompt.
pub(crate) struct Begun {
    worker: Worker,
    card: Card,
    casting: Casting,
    site: Site,
    seat: Seat,
    was_interrupted: bool,
    is_briefed: bool,
}

impl Context {
    /// Prepares a turn. The caller holds the worker's lock, and gives `seat` if it has one.
    pub(crate) async fn begin_turn(&self, id: &WorkerId, seat: Option<Seat>) -> Result<Begun> {
        let worker = self.advance(id, State::WorktreeProvisioning)?;
        let about = About::worker(&worker);
        let card = self.card_of(&worker)?;
        let casting = self
            .cast(about, Part::Worker(&card, &self.rules.plan))
            .await?;
        self.catch_up(&worker, &card).await?;
        let site = self.retrying(about, || self.occupy_desk(id)).await?;
        self.advance(id, State::WorktreeReady)?;
        // After the workspace, so that no seat stands idle while a lent workspace comes back.
        let seat = match seat {
            Some(seat) => seat,
            None => {
                let limit = self.engine.config().orchestrator.worker.max_concurrent;
                self.unless_halted(
                    about,
                    RunState::stops_agents,
                    self.locks().seat(Pool::Agents, limit, Urgency::First),
                )
                .await?
            }
        };
        let session = self
            .store
            .write(|tx| {
                tx.advance(id, State::SessionStarting)?;
                tx.update_worker(id, |worker| {
                    if worker
                        .backend
                        .replace(casting.backend_name.clone())
                        .is_some_and(|old| old != casting.backend_name)
                    {
                        worker.session = None;
                    }
                    worker.model = casting.model.clone();
                })
            })?
            .session;
        Conversation::new(self, about, &casting, &site, session.clone())
            .open()
            .await?;
        let was_interrupted = worker.turn.is_some();
        let worker = self.store.write(|tx| {
            tx.update_worker(id, |worker| {
                worker.turn = Some(worker.turn.unwrap_or_default())
            })?;
            tx.advance(id, State::Running)
        })?;
        // Only a session that has finished a turn is sure to have had the briefing.
        let is_briefed = session.is_some() && worker.turns > 0 && !was_interrupted;
        Ok(Begun {
            worker,
            card,
            casting,
            site,
            seat,
            was_interrupted,
            is_briefed,
        })
    }

    /// Runs the turn and frees its seat. The caller saves the workspace, if only by verifying it.
    pub(crate) async fn finish_turn(&self, begun: Begun) -> Result<()> {
        let Begun {
            worker,
            card,
            casting,
            site,
            seat,
            was_interrupted,
            is_briefed,
        } = begun;
        let mut conversation = Conversation::new(
            self,
            About::worker(&worker),
            &casting,
            &site,
            worker.session.clone(),
        );
        conversation.is_briefed = is_briefed;
        conversation.progress = worker.turn.unwrap_or_default();
        let attempt = self
            .store
            .read(|tx| tx.task(&self.id, &worker.task))?
            .attempts
            + 1;
        let outcome = conversation
            .say(
                &self.briefing(&card, &worker)?,
                &follow_up(&worker, was_interrupted),
                attempt,
            )
            .await;

        let failure = |error: &dyn std::fmt::Display| Failure::logic(self.hide(&error.to_string()));
        let ending = match outcome {
            Ok(reply) => Ok((State::Completed, reply)),
            Err(EngineError::Backend(BackendError::Agent(problem)))
                if self.require_disk_space(&problem).is_err() =>
            {
                Err(EngineError::DiskFull)
            }
            Err(EngineError::Backend(BackendError::Agent(problem))) => Ok(match worker.mode {
                Mode::Automatic => (
                    State::VerificationFailed(failure(&Refusal::AgentFailed(problem))),
                    String::new(),
                ),
                Mode::Manual => (State::Failed(failure(&problem)), String::new()),
            }),
            Err(error @ EngineError::TurnTimeout(_)) => {
                Ok((State::Timeout(failure(&error)), String::new()))
            }
            Err(error @ EngineError::TooManySteps(_)) => {
                Ok((State::Failed(failure(&error)), String::new()))
            }
            Err(error) => Err(error),
        };
        // A turn is recorded before anything else can go wrong, so it is never paid for twice. Only
        // a worker that ends here has its files saved first, for a retry to start from.
        let recorded = match &ending {
            Ok((state, reply)) if !state.name().has_ended() => {
                self.end_turn(&worker, state.clone(), reply)
            }
            _ => Ok(()),
        };
        drop(seat);
        conversation.rest().await;
        recorded?;
        match ending? {
            (State::Completed, _) => Ok(()),
            (State::VerificationFailed(_), _) => self.save(&worker.id).await.map(drop),
            (state, reply) => {
                self.save(&worker.id).await?;
                self.end_turn(&worker, state, &reply)
            }
        }
    }

    fn end_turn(&self, worker: &Worker, state: State, reply: &str) -> Result<()> {
        let summary = text::tail(&self.hide(reply), SUMMARY_BYTES);
        let feedback = state.failure().map(|failure| failure.message.clone());
        self.store.write(|tx| {
            tx.update_worker(&worker.id, |worker| {
                worker.turns += 1;
                (worker.turn, worker.feedback) = (None, feedback);
            })?;
            tx.update_task(&self.id, &worker.task, |task| {
                task.attempts += 1;
                task.summary = summary;
            })?;
            tx.advance(&worker.id, state).map(drop)
        })
    }

    /// The card that a worker works from.
    pub(crate) fn card_of(&self, worker: &Worker) -> Result<Card> {
        match &worker.card {
            Some(card) => Ok(card.clone()),
            None => Ok(self.store.read(|tx| tx.task(&self.id, &worker.task))?.card),
        }
    }

    /// Moves work that fell behind onto the newest tip, with conflict markers where it must.
    async fn catch_up(&self, worker: &Worker, card: &Card) -> Result<()> {
        let Some(work) = worker.work.as_ref().filter(|_| worker.is_behind) else {
            return Ok(());
        };
        let tip = self.run()?.tip;
        let (moved, conflicts) = if tip == worker.start {
            (work.clone(), Vec::new())
        } else {
            let merge = self.repo.merge(&tip.id, &work.id).await?;
            (
                self.repo
                    .commit(&merge.tree, &[&tip.id], &card.subject(), Signing::Never)
                    .await?,
                merge.conflicts,
            )
        };
        self.keep_work(worker, &moved).await?;
        let update = |worker: &mut Worker| {
            (worker.start, worker.work, worker.is_behind) = (tip, Some(moved), false);
            worker.conflicts.extend(conflicts);
            worker.mark_desk(DeskState::Unprepared);
        };
        self.store
            .write(|tx| tx.update_worker(&worker.id, update))
            .map(drop)
    }
}
