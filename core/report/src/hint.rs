//! The next step after an error, in each reader's own terms.

use std::fmt::Display;

use cohort_model::Hint;

/// Who reads a message, which decides what they can be told to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// A person who types `cohort` commands.
    Terminal,
    /// A person with the buttons of `cohort ui`, and a terminal for the rest.
    Page,
    /// An MCP host's model, which calls tools.
    Host,
}

impl Audience {
    /// An error's `cause`, followed by its hint.
    pub fn explain(self, cause: impl Display, hint: Option<Hint>) -> String {
        let cause = cause.to_string();
        match hint {
            // A cause of several lines ends in a program's output, which the hint must not join.
            Some(hint) if cause.contains('\n') => format!("{cause}\n{}", self.advice(&hint)),
            Some(hint) => format!("{cause}. {}", self.advice(&hint)),
            None => cause,
        }
    }

    fn advice(self, hint: &Hint) -> String {
        use {Audience::*, Hint::*};
        let text = match (hint, self) {
            (StartRun, Host) => "Call run_start to start a new run",
            (StartRun, _) => "Start a run with `cohort run`",
            (UseLatestRun, _) => "Leave the id out to use the latest run",
            (ListTasks, Terminal) => "`cohort status` lists its tasks",
            (ListTasks, Page) => "The Tasks view lists its tasks",
            (ListTasks, Host) => "run_wait lists its tasks",
            (ListWorkers, Host) => "list_workers gives the ids",
            (ListWorkers, _) => "`cohort logs --json` gives the ids",
            (SeeStatus, Terminal) => "`cohort status` says what it needs",
            (SeeStatus, Page) => "The top of the page says what it needs",
            (SeeStatus, Host) => "run_wait says what it needs",
            (Resume, Terminal) => "Go on with `cohort resume`",
            (Resume, Page) => "Press Resume to go on",
            (Resume, Host) => "Go on with run_control, action \"resume\"",
            (FollowRun, Terminal) => "Follow it with `cohort logs -f`, or run `cohort cancel`",
            (FollowRun, Page) => "Follow it here, or press Cancel",
            (FollowRun, Host) => "Follow it with run_wait, or cancel it with run_control",
            (Approve(_), Terminal) => "Run `cohort approve`, or `cohort cancel` to refuse",
            (Approve(_), Page) => "Approve it here, or press Cancel to refuse",
            (Approve(gate), Host) => &format!(
                "Call the approve tool with gate \"{}\"; run_control cancels the run if the user \
                 refuses",
                gate.as_str()
            ),
            (ApproveInPerson(id), Host) => &format!(
                "Have the user run `cohort approve --task {id}` at a terminal, or record the \
                 testing reviewer's pass with review_verdict"
            ),
            (ApproveInPerson(id), _) => &format!(
                "Run `cohort approve --task {id}` at a terminal, or have the testing reviewer pass it"
            ),
            (Tell(_), Host) => "Ask for a change with run_control, action \"tell\"",
            (Tell(id), _) => &format!("Ask for a change with `cohort tell --task {id}`"),
            (TellPlanner, Host) => "Tell the planner with run_control, action \"tell\"",
            (TellPlanner, _) => "Tell the planner with `cohort tell`",
            (OpenTask(id), _) => &format!("Run `cohort open --task {id}` first"),
            (LookAgain, Host) => "Call run_wait to see it again",
            (LookAgain, _) => "Look at it again before approving",
            (FreeSpace, Host) => {
                "Have the user free some space, with `cohort gc` for one, then call run_control \
                 with action \"resume\""
            }
            (FreeSpace, _) => "Free some space, with `cohort gc` for one, then run `cohort resume`",
            (RepairState, Host) => "Have the user run `cohort repair`, which keeps all work",
            (RepairState, _) => "Run `cohort repair`, which keeps all work",
            (SubmitPlan, Host) => {
                "Call plan_submit first, or give run_start a plan or an objective"
            }
            (SubmitPlan, _) => "Give `cohort run` a plan or an objective",
            (NextBatch, Host) => "next_batch gives one",
            (SpawnWorker, Host) => "Start another with spawn_worker",
            (AwaitWorker, Host) => "Wait with worker_status, or stop a worker with abort_worker",
            (AwaitWorker, _) => "Wait until `cohort status` shows that the worker has stopped",
            (VerifyWorker, Host) => "Call verify_worker",
            (GiveChecks, Host) => {
                "Give verify_worker a command, or define checks.suites in \
                 .cohort/config/orchestrator.yaml"
            }
            (GiveChecks, _) => "Define checks.suites in .cohort/config/orchestrator.yaml",
            (RecordVerdict, Host) => "Record a verdict with review_verdict",
            (FinalizeWorker, Host) => "finalize_worker merges or discards a worker",
            (Integrate, Host) => "finalize_worker and integrate_batch integrate work",
            (
                NextBatch | SpawnWorker | VerifyWorker | RecordVerdict | FinalizeWorker | Integrate,
                _,
            ) => "The MCP host that schedules this run takes the next step",
        };
        text.to_owned()
    }
}
