//! How a step of a run records what it does, and learns that it should stop.

use std::{
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use cohort_model::{Activity, Event, Move, Run, RunId, RunMove, RunState, Worker, WorkerId};
use cohort_worker::BackendError;
use jiff::{Timestamp, tz::TimeZone};

use crate::{
    error::{EngineError, Result},
    secrets::Secrets,
    settings::Settings,
    store::{About, Store},
};

/// The seconds to wait before the first, second and any later retry.
const BACKOFF: [u64; 3] = [2, 8, 30];
/// The most seconds that a turn waits for a limit to lift. For longer, the run is parked.
const LONGEST_WAIT: u64 = 120;
/// A rate limit that outlasts this many waits is taken for an outage.
const RATE_LIMIT_RETRIES: u32 = 12;

/// How often a step has been tried again, for each cause.
#[derive(Default)]
pub(crate) struct Retries {
    pub(crate) failures: u32,
    pub(crate) rate_limits: u32,
}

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

    /// Fails with `Halted` if the run's state `stops` the step, or the worker has ended or been
    /// recalled.
    pub(crate) fn require_going(&self, stops: Stops) -> Result<()> {
        self.store.read(|tx| {
            let worker = self.about.worker.as_ref().map(|id| tx.worker(id));
            let is_over = worker
                .transpose()?
                .is_some_and(|it| it.state().has_ended() || it.attempt.is_recalled);
            match is_over || stops(&tx.run(self.id())?.state) {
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
    pub(crate) async fn back_off(&self, error: EngineError, retries: &mut Retries) -> Result<()> {
        use BackendError::{Infrastructure, Limited, Outage};
        use EngineError::{Backend, Check, Setup};
        let allowed = self.settings.config.orchestrator.worker.infra_retry_max;
        let (what, count, allowed, asked) = match &error {
            Backend(Limited { until, .. }) => (
                "rate limit",
                &mut retries.rate_limits,
                RATE_LIMIT_RETRIES,
                self.seconds_until(*until),
            ),
            Backend(Infrastructure(_) | Outage(_)) | Setup(_) | Check(_)
                if !error.is_disk_full() =>
            {
                ("infrastructure failure", &mut retries.failures, allowed, 0)
            }
            _ => return Err(error),
        };
        if *count >= allowed || asked > LONGEST_WAIT {
            return Err(error);
        }
        let seconds = asked.max(BACKOFF[(*count as usize).min(BACKOFF.len() - 1)]);
        *count += 1;
        self.note(&format!("{what}, retrying in {seconds} s: {error}"))?;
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
        let mut retries = Retries::default();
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
        let mut resets_at = None;
        let reason = match error {
            EngineError::Halted => return Ok(true),
            EngineError::Budget(_) => {
                let exhaustion = self.store.read(|tx| tx.exhaustion(self.id()))?;
                exhaustion.unwrap_or_else(|| error.to_string())
            }
            // Some time has passed since `back_off` found the wait too long.
            EngineError::Backend(BackendError::Limited { cause, until })
                if self.seconds_until(*until) > LONGEST_WAIT / 2 =>
            {
                let time = Timestamp::try_from(*until).unwrap_or(Timestamp::MAX);
                resets_at = Some(time.as_millisecond().unsigned_abs());
                let time = time
                    .to_zoned_datetime(TimeZone::system())
                    .strftime("%F %R %Z");
                format!(
                    "{}. The limit resets at {time}",
                    self.hide(cause).trim_end_matches('.')
                )
            }
            EngineError::Backend(BackendError::Quota(cause)) => format!(
                "the provider's quota is exhausted: {}. Add credit, wait for it to reset, or use another account",
                self.hide(cause).trim_end_matches('.')
            ),
            EngineError::Backend(
                BackendError::Outage(cause) | BackendError::Limited { cause, .. },
            ) => format!(
                "{}. Check the network and the provider's status, or route the work to another model",
                self.hide(cause).trim_end_matches('.')
            ),
            _ if error.is_disk_full() => {
                self.store.free_reserve();
                EngineError::DiskFull.to_string()
            }
            // Before any work, this rejects the run instead.
            EngineError::Backend(BackendError::Unusable { .. }) if self.run()?.passed_preflight => {
                self.hide(&error.to_string())
            }
            _ => return Ok(false),
        };
        tracing::warn!(run = %self.id(), "parked: {reason}");
        let parked = RunState::Parked(reason);
        self.store.write(|tx| {
            // The first reason to park stands, and so does its time.
            if tx
                .move_run(self.id(), RunMove::Settle(parked.clone()))?
                .state
                == parked
            {
                tx.update_run(self.id(), |run| run.resets_at = resets_at)?;
            }
            Ok(true)
        })
    }

    fn seconds_until(&self, time: SystemTime) -> u64 {
        let now = UNIX_EPOCH + Duration::from_millis(self.store.clock.now_ms());
        time.duration_since(now)
            .unwrap_or_default()
            .as_secs_f64()
            .ceil() as u64
    }
}
