//! How a step of a run records what it does, and learns that it should stop.

use std::{sync::Arc, time::Duration};

use cohort_model::{Activity, Event, Move, Run, RunId, RunMove, RunState, Worker, WorkerId};
use cohort_worker::BackendError;

use crate::{
    error::{EngineError, Result},
    secrets::Secrets,
    settings::Settings,
    store::{About, Store},
};

/// The seconds to wait before the first, second and any later retry.
const BACKOFF: [u64; 3] = [2, 8, 30];

/// Says in which states of a run a step must stop.
pub(crate) type Stops = fn(&RunState) -> bool;

/// A run's journal, open at the run itself, a task or a worker.
#[derive(Clone)]
pub(crate) struct Journal {
    pub(crate) store: Arc<Store>,
    pub(crate) about: About,
    settings: Arc<Settings>,
}

impl Journal {
    pub(crate) fn new(store: Arc<Store>, run: &RunId, settings: Arc<Settings>) -> Self {
        let about = About::run(run);
        Self {
            store,
            about,
            settings,
        }
    }

    pub(crate) fn at(&self, about: About) -> Self {
        Self {
            about,
            ..self.clone()
        }
    }

    pub(crate) fn id(&self) -> &RunId {
        &self.about.run
    }

    pub(crate) fn run(&self) -> Result<Run> {
        self.store.read(|tx| tx.run(self.id()))
    }

    pub(crate) fn worker(&self, id: &WorkerId) -> Result<Worker> {
        self.store.read(|tx| tx.worker(id))
    }

    pub(crate) fn update_run(&self, change: impl FnOnce(&mut Run)) -> Result<Run> {
        self.store.write(|tx| tx.update_run(self.id(), change))
    }

    pub(crate) fn settle(&self, state: RunState) -> Result<Run> {
        self.store
            .write(|tx| tx.move_run(self.id(), RunMove::Settle(state)))
    }

    pub(crate) fn apply(&self, id: &WorkerId, what: Move) -> Result<Worker> {
        self.store.write(|tx| tx.move_attempt(id, what))
    }

    pub(crate) fn log(&self, event: &Event) -> Result<()> {
        self.store.write(|tx| tx.log(&self.about, event))
    }

    pub(crate) fn note(&self, text: &str) -> Result<()> {
        let text = self.hide(text);
        tracing::info!(run = %self.id(), "{text}");
        self.log(&Event::Note { text })
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        self.settings.secrets()
    }

    /// Makes output from an agent, a check or git fit to store.
    pub(crate) fn hide(&self, output: &str) -> String {
        self.secrets().hide_in_output(output)
    }

    /// Records how long `work` takes, whatever its outcome.
    pub(crate) async fn timed<T>(
        &self,
        activity: Activity,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let started_at = self.store.clock.now_ms();
        let outcome = work.await;
        let span = Event::Span {
            activity,
            started_at,
        };
        self.store.write_quietly(|tx| tx.log(&self.about, &span))?;
        outcome
    }

    /// Fails with `Halted` if the run's state `stops` the step, or the worker has ended.
    pub(crate) fn require_going(&self, stops: Stops) -> Result<()> {
        self.store.read(|tx| {
            let worker = self.about.worker.as_ref().map(|id| tx.worker(id));
            let has_ended = worker.transpose()?.is_some_and(|it| it.state().has_ended());
            match has_ended || stops(&tx.run(self.id())?.state) {
                true => Err(EngineError::Halted),
                false => Ok(()),
            }
        })
    }

    /// Drops `work` as soon as it should not go on.
    pub(crate) async fn unless_halted<T>(
        &self,
        stops: Stops,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let halt = async {
            let mut changes = self.store.changes();
            loop {
                self.require_going(stops)?;
                changes.next().await;
            }
        };
        tokio::select! {
            biased;
            halted = halt => halted,
            outcome = work => outcome,
        }
    }

    /// Waits out the backoff if `error` may pass and `retries` are left. Else gives it back.
    pub(crate) async fn back_off(&self, error: EngineError, retries: &mut u32) -> Result<()> {
        use EngineError::{Backend, Check, Setup};
        let may_pass = matches!(
            error,
            Backend(BackendError::Infrastructure(_)) | Setup(_) | Check(_)
        );
        let allowed = self.settings.config.orchestrator.worker.infra_retry_max;
        if !may_pass || error.is_disk_full() || *retries >= allowed {
            return Err(error);
        }
        let seconds = BACKOFF[(*retries as usize).min(BACKOFF.len() - 1)];
        *retries += 1;
        self.note(&format!(
            "infrastructure failure, retrying in {seconds} s: {error}"
        ))?;
        let sleep = async {
            self.store.clock.sleep(Duration::from_secs(seconds)).await;
            Ok(())
        };
        self.unless_halted(RunState::stops_everything, sleep).await
    }

    /// Runs `step` again after each infrastructure failure, up to `worker.infraRetryMax` times.
    pub(crate) async fn retrying<T, Step: Future<Output = Result<T>>>(
        &self,
        step: impl Fn() -> Step,
    ) -> Result<T> {
        let mut retries = 0;
        loop {
            match step().await {
                Err(error) => self.back_off(error, &mut retries).await?,
                done => return done,
            }
        }
    }

    /// Parks the run if `error` is of a kind that time or a person mends. Says whether the work
    /// that met it should simply go on when the run does.
    pub(crate) fn parks_on(&self, error: &EngineError) -> Result<bool> {
        let reason = match error {
            EngineError::Halted => return Ok(true),
            EngineError::Budget(_) => {
                let exhaustion = self.store.read(|tx| tx.exhaustion(self.id()))?;
                exhaustion.unwrap_or_else(|| error.to_string())
            }
            EngineError::Backend(BackendError::Quota(_)) => self.hide(&error.to_string()),
            _ if error.is_disk_full() => {
                self.store.free_reserve();
                EngineError::DiskFull.to_string()
            }
            _ => return Ok(false),
        };
        tracing::warn!(run = %self.id(), "parked: {reason}");
        self.settle(RunState::Parked(reason)).map(|_| true)
    }
}
