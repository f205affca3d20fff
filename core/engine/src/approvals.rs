//! The points at which a run waits for a person, and the approvals that open them.

use cohort_worker::TaskId;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Approver, Engine, EngineError, Event, Gate, Mode, Result, Run, RunId, RunState,
    ids::stands_for,
    store::{About, Tx},
};

/// Something that waits for approval. An approval is for this subject and no other.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    /// Which gate.
    pub gate: Gate,
    /// The plan's id, or the commit.
    pub subject: String,
    /// The held task.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub task_id: Option<TaskId>,
}

impl Decision {
    /// Whether `subject`, in full or in short, names what waits.
    pub fn is_about(&self, subject: &str) -> bool {
        stands_for(subject, &self.subject)
    }
}

impl Engine {
    /// What there is to approve at `gate`, or at the first gate that is closed. The error says
    /// why there is nothing.
    pub fn decision(
        &self,
        run: &RunId,
        gate: Option<Gate>,
        task: Option<&TaskId>,
    ) -> Result<Decision> {
        self.store()?
            .read(|tx| decision(tx, &tx.run(run)?, gate, task))
    }

    /// Opens a gate, if `shown` is still what waits at it. A landing takes place before this
    /// returns.
    ///
    /// After a plan or a task, an automatic run needs [`supervise`](Self::supervise) to go on.
    pub async fn approve(&self, id: &RunId, shown: &Decision, by: Approver) -> Result<()> {
        self.require_outside_workspace()?;
        self.store()?.write(|tx| {
            let run = tx.run(id)?;
            let now = decision(tx, &run, Some(shown.gate), shown.task_id.as_ref())?;
            if !now.is_about(&shown.subject) {
                return Err(EngineError::NotNow(format!(
                    "{} has changed since it was shown: it is now {}. Look at it again before \
                     approving",
                    now.gate, now.subject
                )));
            }
            match (now.gate, now.task_id) {
                (Gate::Task, Some(task)) => approve_task(tx, &run, &task, by),
                (Gate::Landing, _) => approve_landing(tx, &run, by),
                _ => approve_plan(tx, &run, by),
            }
        })?;
        match shown.gate {
            Gate::Landing => self.context(id).await?.land_on_request().await,
            Gate::Plan | Gate::Task => self.remember_approval(id, shown, by),
        }
    }
}

pub(crate) fn decision(
    tx: &Tx,
    run: &Run,
    gate: Option<Gate>,
    task: Option<&TaskId>,
) -> Result<Decision> {
    let wants = |wanted| {
        gate.or(task.map(|_| Gate::Task))
            .is_none_or(|gate| gate == wanted)
    };
    let nothing = |why: String| {
        Err(EngineError::NotNow(format!(
            "there is nothing to approve: {why}"
        )))
    };
    if let (RunState::AwaitingPlanApproval, Some(plan), true) =
        (&run.state, &run.plan_id, wants(Gate::Plan))
    {
        return Ok(Decision {
            gate: Gate::Plan,
            subject: plan.clone(),
            task_id: None,
        });
    }
    if run.state == RunState::Cancelled {
        return nothing("the run was cancelled".to_owned());
    }
    if wants(Gate::Task) {
        for live in tx.live_tasks(&run.id)? {
            let is_asked_for = task.map_or(live.held, |task| *task == live.card.id);
            // A manual run has no hold of its own: its merge is simply refused.
            let is_waiting = is_asked_for
                || task.is_none()
                    && run.mode == Mode::Manual
                    && (gate.is_some() || !run.has_unlanded_work());
            if let Some(change) = live
                .judge_change
                .filter(|change| is_waiting && change.needs_sign_off())
            {
                return Ok(Decision {
                    gate: Gate::Task,
                    subject: change.commit.to_string(),
                    task_id: Some(live.card.id),
                });
            }
        }
    }
    let can_land = match run.state {
        RunState::AwaitingLandingApproval | RunState::Finished | RunState::Failed(_) => true,
        // These runs can still go on, so landing a part of one has to be asked for by name.
        RunState::Held | RunState::Parked(_) => gate.is_some(),
        RunState::Running => run.mode == Mode::Manual,
        _ => false,
    };
    if wants(Gate::Landing) && can_land && run.has_unlanded_work() {
        return Ok(Decision {
            gate: Gate::Landing,
            subject: run.tip.id.to_string(),
            task_id: None,
        });
    }
    nothing(match run.mode {
        Mode::Manual => "no plan waits, and no integrated work. finalize_worker and \
                         integrate_batch integrate work"
            .to_owned(),
        Mode::Automatic => format!(
            "the run is {}. `cohort status` says what it needs",
            run.state.name()
        ),
    })
}

fn log(tx: &Tx, about: About, gate: Gate, subject: String, by: Approver) -> Result<()> {
    tx.log(about, &Event::Approval { gate, subject, by })
}

pub(crate) fn approve_plan(tx: &Tx, run: &Run, by: Approver) -> Result<()> {
    log(
        tx,
        About::run(&run.id),
        Gate::Plan,
        run.plan_id.clone().unwrap_or_default(),
        by,
    )?;
    let open = |run: &mut Run| {
        run.approved_plan.clone_from(&run.plan_id);
        if run.state == RunState::AwaitingPlanApproval {
            run.state = RunState::Running;
        }
    };
    tx.update_run(&run.id, open).map(drop)
}

fn approve_task(tx: &Tx, run: &Run, id: &TaskId, by: Approver) -> Result<()> {
    if !by.is_a_person() {
        return Err(EngineError::NotNow(format!(
            "task {id} changes the checks that judge it, so only a person can approve it. Run \
             `cohort approve --task {id}` at a terminal, or have the testing reviewer pass it"
        )));
    }
    let mut task = tx.task(&run.id, id)?;
    if let Some(change) = &mut task.judge_change {
        change.approved_by = Some(by);
        log(
            tx,
            About::task(&run.id, id),
            Gate::Task,
            change.commit.to_string(),
            by,
        )?;
    }
    tx.put_task(&run.id, &task)?;
    tx.release_hold(&run.id, task)?;
    wake_if_held(tx, &run.id)
}

pub(crate) fn wake_if_held(tx: &Tx, run: &RunId) -> Result<()> {
    let wake = |run: &mut Run| {
        if run.state == RunState::Held {
            run.state = RunState::Running;
        }
    };
    tx.update_run(run, wake).map(drop)
}

pub(crate) fn approve_landing(tx: &Tx, run: &Run, by: Approver) -> Result<()> {
    log(
        tx,
        About::run(&run.id),
        Gate::Landing,
        run.tip.id.to_string(),
        by,
    )?;
    tx.update_run(&run.id, |run| {
        run.approved_landing = Some(run.tip.id.clone())
    })
    .map(drop)
}
