//! What a task's status comes to, given the state of its run and of the other tasks.

use std::collections::{HashMap, HashSet};

use cohort_model::{
    Claims, Mode, Obstacle, Run, RunState, Status, Task, TaskCounts, TaskId, TaskStatus,
};
use serde::Serialize;

use crate::text::{counted, list};

/// The reason of a task whose worker a cancel stopped.
pub(crate) const CANCELLED: &str = "the run was cancelled";

/// What keeps a task from starting, and what it keeps from starting.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Waits {
    /// What it waits for, if it is pending or stopped.
    pub waits_for: Option<String>,
    /// The tasks that depend on it directly, while it is not done.
    pub blocks: Vec<TaskId>,
}

impl Waits {
    /// Both in a phrase after `reason`, such as `waits for a · blocks c`.
    pub(crate) fn after(&self, reason: Option<String>) -> String {
        let waits = self.waits_for.iter().map(|it| format!("waits for {it}"));
        let blocks = (!self.blocks.is_empty()).then(|| format!("blocks {}", list(&self.blocks)));
        Vec::from_iter(reason.into_iter().chain(waits).chain(blocks)).join(" · ")
    }

    /// The waits of `tasks`. A dependency that is not among them counts as not done.
    pub(crate) fn of<'a>(
        run: &Run,
        status: &Status,
        tasks: impl Iterator<Item = &'a Task> + Clone,
    ) -> HashMap<TaskId, Self> {
        let mut all = HashMap::<_, Self>::new();
        if run.state == RunState::Cancelled {
            return all;
        }
        let (mut done, mut claims) = (HashSet::new(), Claims::default());
        for task in tasks.clone() {
            let card = &task.card;
            done.extend((task.status() == TaskStatus::Done).then_some(&card.id));
            if task.is_live() {
                claims.add(card.id.clone(), &card.file_ownership, task.is_held());
            }
        }
        for task in tasks {
            let (id, standing) = (&task.card.id, standing(run, status, task));
            let mut unmet = task.card.depends_on.clone();
            unmet.retain(|id| !done.contains(id));
            if matches!(standing, "pending" | "blocked") {
                for needed in &unmet {
                    let blocks = &mut all.entry(needed.clone()).or_default().blocks;
                    blocks.push(id.clone());
                }
            }
            all.entry(id.clone()).or_default().waits_for = Some(match standing {
                "stopped" => of_the_run(run, status),
                "pending" => match claims.check(task, &unmet) {
                    Ok(()) => of_the_run(run, status),
                    Err(Obstacle::Rival(id)) => format!("{id}, which may change the same files"),
                    Err(_) => list(unmet),
                },
                _ => continue,
            });
        }
        all
    }
}

/// What a task waits for when no other task is in its way.
fn of_the_run(run: &Run, status: &Status) -> String {
    let what = match run.state {
        _ if status.is_interrupted() => "the interrupted run to be resumed",
        RunState::AwaitingPlanApproval => "the plan to be approved",
        RunState::Planning | RunState::Preflight => "the checks on the base",
        RunState::Running if run.mode == Mode::Manual => "its caller to start it",
        RunState::Running => "a free agent",
        ref state => &format!("the {} run to be resumed", state.name().replace('_', " ")),
    };
    what.to_owned()
}

/// Whether a run's agents and checks may be at work.
pub(crate) fn is_working(run: &Run, status: &Status) -> bool {
    run.state.is_active() && !status.is_interrupted()
}

/// Whether a landing that a person approved is under way.
pub fn is_landing(status: &Status) -> bool {
    status.state == "landing"
}

/// A task's status in a word. No task runs in a run that stands still, and a cancel fails none.
pub(crate) fn standing(run: &Run, status: &Status, task: &Task) -> &'static str {
    let is_cancelled = run.state == RunState::Cancelled;
    match task.status() {
        TaskStatus::Done => "done",
        TaskStatus::Replaced => "replaced",
        TaskStatus::Dropped => "dropped",
        TaskStatus::Failed if task.reason() != Some(CANCELLED) => "failed",
        _ if is_cancelled => "cancelled",
        _ if task.is_held() => "held",
        TaskStatus::Failed => "failed",
        TaskStatus::Blocked => "blocked",
        TaskStatus::Pending => "pending",
        TaskStatus::Assigned | TaskStatus::Running if is_working(run, status) => "running",
        TaskStatus::Assigned | TaskStatus::Running => "stopped",
    }
}

/// What has landed of a run that has not landed as a whole.
pub(crate) fn landed_part(run: &Run, counts: TaskCounts) -> Option<String> {
    let landed = run.landed.as_ref();
    let commit = &landed.filter(|_| run.state != RunState::Landed)?.commit;
    let part = match run.has_landed() {
        true => format!("{} of {}", counts.done, counted(counts.total, "task")),
        false => "Part of the work".to_owned(),
    };
    let (branch, commit) = (run.landing_name(), commit.short());
    Some(format!("{part} landed on {branch} as {commit}"))
}
