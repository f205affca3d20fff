//! What can be done next about a run. [`steps`] decides, and each audience words the result.

use cohort_model::{Gate, Mode, Run, RunState, Status, TaskId};

use crate::Line;

/// Something that takes a run further.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    /// Try the failed tasks again.
    Retry,
    /// Approve the plan.
    ApprovePlan,
    /// Approve this held task.
    ApproveTask(TaskId),
    /// Answer this task's agent, or else the planner.
    Answer(Option<TaskId>),
    /// Land every task.
    Land,
    /// Land the tasks that are done, which are not all.
    LandPart,
    /// Let the run go on.
    Resume(Stop),
    /// Watch its supervisor work.
    Follow,
    /// Schedule a manual run's next work.
    Schedule,
    /// Read the report of a run that is over.
    ReadReport,
}

/// Why a run has stopped, where resuming is the way on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// A person paused it.
    Paused,
    /// Its supervisor has gone.
    Interrupted,
    /// Its reason names something to mend first.
    Obstructed,
    /// A reviewer gave no verdict.
    Unreviewed,
    /// The planner or the landing failed.
    Failed,
}

/// Every way on from where `run` stands. Only a cancelled run has none.
pub fn steps(run: &Run, status: &Status) -> Vec<Step> {
    let counts = status.counts;
    let retry = (counts.failed > 0).then_some(Step::Retry);
    let approve = status.decision.as_ref().map(|it| match &it.task_id {
        Some(task) => Step::ApproveTask(task.clone()),
        None if it.gate == Gate::Plan => Step::ApprovePlan,
        None if counts.done == counts.total => Step::Land,
        None => Step::LandPart,
    });
    let answer = status
        .asking
        .clone()
        .map(Some)
        .or(run.question.as_ref().map(|_| None));
    let answer = answer.map(Step::Answer);
    let last = match run.state {
        RunState::Cancelled => return Vec::new(),
        RunState::Held if approve.is_none() && answer.is_none() => {
            Some(Step::Resume(Stop::Unreviewed))
        }
        RunState::Rejected(_) | RunState::Parked(_) => Some(Step::Resume(Stop::Obstructed)),
        RunState::Failed(_) if retry.is_none() => Some(Step::Resume(Stop::Failed)),
        RunState::Paused => Some(Step::Resume(Stop::Paused)),
        RunState::Landed | RunState::Finished if approve.is_none() => Some(Step::ReadReport),
        _ if !run.state.is_active() => None,
        _ if run.mode == Mode::Manual => Some(Step::Schedule),
        _ if status.is_interrupted() => Some(Step::Resume(Stop::Interrupted)),
        _ => Some(Step::Follow),
    };
    Vec::from_iter([answer, retry, approve, last].into_iter().flatten())
}

/// The steps as commands. `run` follows each verb, and `failed` is the first failed task.
pub(crate) fn for_terminal(steps: &[Step], run: &str, failed: Option<&TaskId>) -> Vec<Line> {
    let mut rows = Vec::new();
    for step in steps {
        let (commands, task): (&[_], _) = match step {
            Step::Retry => (
                &[
                    ("logs", "see what went wrong"),
                    ("retry", "try the failed tasks again"),
                    (TELL, "try it again with a hint"),
                    DROP,
                ],
                failed,
            ),
            Step::ApprovePlan => (
                &[
                    ("approve", "approve the plan"),
                    ("resume", "see the plan and, at a terminal, edit it"),
                    (TELL, "have the planner change it"),
                    ("cancel", "refuse it"),
                ],
                None,
            ),
            Step::ApproveTask(task) => (
                &[
                    READ,
                    ("approve", "approve it, at a terminal"),
                    (TELL, "send it back with a note"),
                    DROP,
                ],
                Some(task),
            ),
            Step::Answer(Some(task)) => (&[(TELL, "answer its question"), DROP], Some(task)),
            Step::Answer(None) => (&[(TELL, "answer the planner")], None),
            Step::Land => (
                &[
                    READ,
                    ("approve", "land it"),
                    (TELL, "ask for a change; add --task ID to reach one agent"),
                ],
                None,
            ),
            Step::LandPart => (&[READ, ("approve", "land the tasks that are done")], None),
            Step::Resume(Stop::Paused | Stop::Interrupted) => (&[("resume", "go on")], None),
            Step::Resume(Stop::Obstructed) => (&[("resume", "go on, once that is mended")], None),
            Step::Resume(Stop::Unreviewed) => (&[("resume", "ask the reviewers again")], None),
            Step::Resume(Stop::Failed) => (&[("resume", "try again")], None),
            Step::Follow => (&[("logs -f", "follow it")], None),
            Step::ReadReport => (&[("report", "see the evidence")], None),
            Step::Schedule => continue,
        };
        for (verb, purpose) in commands {
            let task = task.filter(|_| *verb != "retry");
            let flag = task.map(|id| format!(" --task {id}")).unwrap_or_default();
            let text = if *verb == TELL { " \"TEXT\"" } else { "" };
            rows.push((format!("cohort {verb}{run}{flag}{text}"), purpose));
        }
    }
    let width = rows.iter().map(|row| row.0.len()).max().unwrap_or(0);
    let line = |(command, purpose)| Line::plain(format!("  {command:width$}  # {purpose}"));
    rows.into_iter().map(line).collect()
}

const TELL: &str = "tell";
const DROP: (&str, &str) = ("drop", "go on without it");
const READ: (&str, &str) = ("diff", "read the change");

/// The steps as advice to an MCP host's model.
pub fn for_host(run: &Run, status: &Status) -> String {
    let advice = |step: &Step| match step {
        Step::Retry => {
            "Tell the user what failed. run_control can retry a task, tell it a hint, or drop it."
        }
        Step::Answer(_) => {
            "An agent has a question, which run_wait gives as a reason. Get the user's answer, and \
             call run_control with action \"tell\"."
        }
        Step::ApprovePlan => {
            "Show the user the plan from run_wait. If they agree, call approve with gate \"plan\"."
        }
        Step::ApproveTask(_) => {
            "A task needs the user in person. Call approve with gate \"task\" to have them asked, \
             or have them run `cohort approve` at a terminal."
        }
        Step::Land if run.state == RunState::AwaitingLandingApproval => {
            "Show the user the changes from run_wait. If they agree, call approve with gate \
             \"landing\"."
        }
        Step::Land => {
            "The work is on the integration branch. To land it, call approve with gate \"landing\"."
        }
        Step::LandPart => {
            "To land only the tasks that are done, call approve with gate \"landing\"."
        }
        // `run_wait` starts a new supervisor.
        Step::Follow | Step::Resume(Stop::Interrupted) => "Call run_wait.",
        Step::Resume(Stop::Paused) => "To go on, call run_control with action \"resume\".",
        Step::Resume(Stop::Obstructed | Stop::Failed) => {
            "Mend what run_wait gives as the reason, then call run_control with action \"resume\"."
        }
        Step::Resume(Stop::Unreviewed) => {
            "To ask the reviewers again, call run_control with action \"resume\"."
        }
        Step::Schedule => {
            "You schedule this run: go on with next_batch and the worker tools, or call run_start \
             to hand it over."
        }
        Step::ReadReport if run.has_landed() => "The work has landed. run_report has the details.",
        Step::ReadReport => "There is nothing to land. run_report has the details.",
    };
    match run.state {
        RunState::Cancelled => {
            "Nothing more will be merged. The work so far is kept under refs/cohort/.".to_owned()
        }
        _ => Vec::from_iter(steps(run, status).iter().map(advice)).join(" "),
    }
}

impl Stop {
    /// What the page says beside its Resume button.
    pub fn for_page(self) -> &'static str {
        match self {
            Self::Paused => "The run is paused.",
            Self::Interrupted => "The process that ran it has gone. Nothing is lost.",
            Self::Obstructed => "The run can go on once this is mended.",
            Self::Unreviewed => "Resuming asks the reviewers again.",
            Self::Failed => "The run failed.",
        }
    }
}
