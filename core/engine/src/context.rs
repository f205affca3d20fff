//! Everything that a step of one run needs at hand.

use std::{future::Future, sync::Arc, time::Duration};

use cohort_git::Repo;
use cohort_worker::{BackendError, WorkerId};

use crate::{
    Activity, Engine, EngineError, Event, Result, Run, RunId, RunState, State, Worker,
    gate::Rules,
    locks::Locks,
    now_ms,
    store::{About, Store},
};

/// The waits before the first, second and any later retry.
const BACKOFF: [Duration; 3] = [
    Duration::from_secs(2),
    Duration::from_secs(8),
    Duration::from_secs(30),
];

#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) engine: Engine,
    pub(crate) id: RunId,
    pub(crate) repo: Repo,
    pub(crate) store: Arc<Store>,
    pub(crate) rules: Arc<Rules>,
}

impl Engine {
    pub(crate) async fn context(&self, id: &RunId) -> Result<Context> {
        self.context_in(self.store()?, id).await
    }

    pub(crate) async fn context_in(&self, store: Arc<Store>, id: &RunId) -> Result<Context> {
        let repo = self.repo().await?.clone();
        let (config, plan) = store.read(|tx| tx.run_inputs(id))?;
        let rules = Rules::new(
            cohort_config::Config::from_snapshot(&config, &self.0.env)?,
            plan,
        )?;
        Ok(Context {
            engine: self.clone(),
            id: id.clone(),
            repo,
            store,
            rules: Arc::new(rules),
        })
    }
}

impl Context {
    pub(crate) fn run(&self) -> Result<Run> {
        self.store.read(|tx| tx.run(&self.id))
    }

    pub(crate) fn worker(&self, id: &WorkerId) -> Result<Worker> {
        self.store.read(|tx| tx.worker(id))
    }

    pub(crate) fn advance(&self, id: &WorkerId, next: State) -> Result<Worker> {
        self.store.write(|tx| tx.advance(id, next))
    }

    pub(crate) fn locks(&self) -> &Locks {
        &self.engine.0.locks
    }

    pub(crate) fn about(&self) -> About<'_> {
        About::run(&self.id)
    }

    pub(crate) fn log(&self, about: About, event: &Event) -> Result<()> {
        self.store.write(|tx| tx.log(about, event))
    }

    pub(crate) fn note(&self, about: About, text: &str) -> Result<()> {
        let text = self.hide(text);
        self.store.write(|tx| tx.note(about, text))
    }

    /// Makes output from an agent, a check or git fit to store.
    pub(crate) fn hide(&self, output: &str) -> String {
        self.engine.secrets().hide_in_output(output)
    }

    /// Records how long `work` takes, whatever its outcome.
    pub(crate) async fn timed<T>(
        &self,
        about: About<'_>,
        activity: Activity,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let started_at = now_ms();
        let outcome = work.await;
        self.store.write_quietly(|tx| {
            tx.log(
                about,
                &Event::Span {
                    activity,
                    started_at,
                },
            )
        })?;
        outcome
    }

    /// Fails with `Halted` if the run's state `stops` the work, or the worker was aborted.
    pub(crate) fn require_going(&self, about: About, stops: fn(&RunState) -> bool) -> Result<()> {
        let is_halted = self.store.read(|tx| {
            let worker = about.worker.map(|id| tx.worker(id)).transpose()?;
            Ok(stops(&tx.run(&self.id)?.state)
                || worker.is_some_and(|worker| worker.state.name().has_ended()))
        })?;
        if is_halted {
            Err(EngineError::Halted)
        } else {
            Ok(())
        }
    }

    /// Resolves, with the reason, only when [`require_going`](Self::require_going) fails.
    pub(crate) async fn halt(&self, about: About<'_>, stops: fn(&RunState) -> bool) -> EngineError {
        let mut changes = self.store.changes();
        loop {
            if let Err(error) = self.require_going(about, stops) {
                return error;
            }
            changes.next().await;
        }
    }

    /// Drops `work` as soon as it should not go on.
    pub(crate) async fn unless_halted<T>(
        &self,
        about: About<'_>,
        stops: fn(&RunState) -> bool,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        tokio::select! {
            biased;
            error = self.halt(about, stops) => Err(error),
            outcome = work => outcome,
        }
    }

    /// Waits out the backoff if `error` may pass and `retries` are left. Else gives it back.
    pub(crate) async fn back_off(
        &self,
        about: About<'_>,
        error: EngineError,
        retries: &mut u32,
    ) -> Result<()> {
        let may_pass = matches!(
            error,
            EngineError::Backend(BackendError::Infrastructure(_))
                | EngineError::Setup(_)
                | EngineError::Check(_)
        );
        if !may_pass
            || error.is_disk_full()
            || *retries >= self.engine.config().orchestrator.worker.infra_retry_max
        {
            return Err(error);
        }
        let wait = BACKOFF[(*retries as usize).min(BACKOFF.len() - 1)];
        *retries += 1;
        self.note(
            about,
            &format!(
                "infrastructure failure, retrying in {} s: {error}",
                wait.as_secs()
            ),
        )?;
        let sleep = async {
            tokio::time::sleep(wait).await;
            Ok(())
        };
        self.unless_halted(about, RunState::stops_everything, sleep)
            .await
    }

    /// Runs `step` again after each infrastructure failure, up to `worker.infraRetryMax` times.
    pub(crate) async fn retrying<T, Step: Future<Output = Result<T>>>(
        &self,
        about: About<'_>,
        step: impl Fn() -> Step,
    ) -> Result<T> {
        let mut retries = 0;
        loop {
            match step().await {
                Err(error) => self.back_off(about, error, &mut retries).await?,
                done => return done,
            }
        }
    }

    /// Stops the run's agents until it is resumed.
    pub(crate) fn park(&self, reason: &str) -> Result<()> {
        let parked = RunState::Parked(self.hide(reason));
        self.store
            .write(|tx| tx.move_active_run(&self.id, parked))
            .map(drop)
    }

    /// Parks the run if `error` is of a kind that time or a person mends. Says whether the work
    /// that met it should simply go on when the run does.
    pub(crate) fn parks_on(&self, error: &EngineError) -> Result<bool> {
        match error {
            EngineError::Halted => {}
            EngineError::Budget(_) => {
                let spend = self.store.read(|tx| tx.spend(&self.id))?;
                self.park(
                    &spend
                        .exhaustion(&self.engine.config())
                        .unwrap_or_else(|| error.to_string()),
                )?;
            }
            EngineError::Backend(BackendError::Quota(_)) => self.park(&error.to_string())?,
            _ if error.is_disk_full() => self.park(&EngineError::DiskFull.to_string())?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}
