//! Taking a run from phase to phase until it ends or needs a person.

use crate::{
    Approver, Engine, EngineError, Mode, Result, Run, RunId, RunState, approvals::approve_plan,
    context::Context, locks::Guarded,
};

impl Engine {
    /// Carries a run on until it ends, is paused or parked, or needs a person, and gives it then.
    ///
    /// If another process supervises the run, this waits for that one, and takes over if it dies.
    /// For a manual run it continues the turns that were cut short.
    pub async fn supervise(&self, id: &RunId) -> Result<Run> {
        let store = self.store()?;
        if self.run(Some(id))?.mode == Mode::Manual {
            self.context(id).await?.continue_orphans().await?;
            return self.run(Some(id));
        }
        let _supervising = self.0.locks.take(Guarded::Supervisor(id)).await?;
        self.recover()?;
        loop {
            let run = store.read(|tx| tx.run(id))?;
            if !run.state.is_active() {
                return Ok(run);
            }
            if let Err(error) = self.next_phase(&run).await {
                let message = self.secrets().hide_in_output(&error.to_string());
                let state = match &error {
                    EngineError::Halted => continue,
                    _ if self
                        .context(id)
                        .await
                        .and_then(|context| context.parks_on(&error))
                        .unwrap_or(false) =>
                    {
                        continue;
                    }
                    EngineError::Backend(cohort_worker::BackendError::Agent(_))
                    | EngineError::TurnTimeout(_)
                    | EngineError::TooManySteps(_) => RunState::Failed(message),
                    _ if run.passed_preflight => RunState::Parked(message),
                    _ => RunState::Rejected(message),
                };
                store.write(|tx| tx.move_active_run(id, state))?;
            }
        }
    }

    /// Whether some process is supervising the run right now.
    pub fn is_supervised(&self, id: &RunId) -> bool {
        self.0.locks.is_held(Guarded::Supervisor(id))
    }

    async fn next_phase(&self, run: &Run) -> Result<()> {
        if !run.passed_preflight && run.branch_at.is_none() {
            self.refresh_inputs(run).await?;
        }
        let context = self.context(&run.id).await?;
        if run.plan_id.is_none() {
            context.plan().await
        } else if !run.passed_preflight {
            context.preflight().await
        } else if self.awaits_plan_approval(run) {
            context.reach_plan_gate(run)
        } else {
            context.work(run).await
        }
    }

    /// Until work starts, a run follows its branch and the config, so that a fix to either counts.
    async fn refresh_inputs(&self, run: &Run) -> Result<()> {
        let (repo, snapshot) = (self.repo().await?, self.config().snapshot());
        let base = match &run.base_branch {
            Some(branch) => repo.branch(branch).await?,
            None => None,
        };
        self.store()?.write(|tx| {
            if tx.run_inputs(&run.id)?.0 != snapshot {
                tx.set_run_config(&run.id, &snapshot)?;
                tx.forget_passes(&run.id)?;
            }
            let Some(base) = base.filter(|_| run.tip == run.base) else {
                return Ok(());
            };
            tx.update_run(&run.id, |run| (run.base, run.tip) = (base.clone(), base))
                .map(drop)
        })
    }
}

impl Context {
    fn reach_plan_gate(&self, run: &Run) -> Result<()> {
        self.store.write(|tx| {
            if run.options.yes {
                approve_plan(tx, run, Approver::Flag)
            } else {
                tx.move_active_run(&self.id, RunState::AwaitingPlanApproval)
                    .map(drop)
            }
        })
    }

    async fn work(&self, run: &Run) -> Result<()> {
        self.store.write(|tx| {
            // A plan that needed no approval when work began does not come to need one later.
            tx.update_run(&self.id, |run| run.approved_plan.clone_from(&run.plan_id))?;
            tx.move_active_run(&self.id, RunState::Running)
        })?;
        if run.branch_at.is_none() {
            self.engine.remember_plan(&self.id, &self.rules.plan)?;
        }
        self.check_plan_on_base().await?;
        {
            let _queue = self.locks().take(Guarded::Queue(&self.id)).await?;
            self.move_branch(&self.run()?).await?;
        }
        match self.schedule().await? {
            super::scheduler::Stop::NothingLeft => self.conclude().await,
            super::scheduler::Stop::Interrupted => Ok(()),
        }
    }
}
