//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use cohort_engine::{Engine, EngineError, Run, RunId, RunOptions};
use cohort_worker::TaskId;

/// Hands a plan to coding agents, and lands only work that it has checked and had reviewed.
#[derive(Debug, Parser)]
#[command(name = "cohort", version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Take an objective or a plan through agents, checks and review, and land it
    Run(RunArgs),
    /// Go on with what is left of a run
    Resume(ResumeArgs),
    /// Show what is happening, what it has cost and what needs you
    Status(StatusArgs),
    /// Print the events of a run, a task or a worker
    Logs(LogsArgs),
    /// Print what a run has integrated, or what a task has changed
    Diff(DiffArgs),
    /// Print the evidence for a run, its cost and where its time went
    Report(crate::report::ReportArgs),
    /// Serve a local page that shows runs live, and steers them
    Ui(crate::ui::UiArgs),
    /// Approve the plan, the held task or the landing that waits
    Approve(ApproveArgs),
    /// Give a note to a task's agent, whatever its state, or else to the planner
    Tell(TellArgs),
    /// Add a task to a run
    Add(AddArgs),
    /// Take a task out of a run, with all that depends on it, even if it is done
    Drop(TaskArgs),
    /// Print a run's plan as a plan file, or edit it
    Plan(PlanArgs),
    /// Print the path of a folder with a task's files, for you to edit
    Open(TaskArgs),
    /// Send what is in a task's opened folder through the checks and review
    Submit(TaskArgs),
    /// Take a landed run back, as a checked revert
    Undo(ResumeArgs),
    /// List the runs, newest first
    Runs {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Stop a run's agents and checks, and keep everything for `resume`
    Pause(WhichRun),
    /// End a run for good, keeping its work under refs/cohort/
    Cancel(WhichRun),
    /// Reopen failed tasks, for `resume` to start from what was kept
    Retry(RetryArgs),
    /// Remove idle workspaces and the branches of runs that have landed
    Gc {
        /// Also forget the attempts of runs that have landed
        #[arg(long)]
        prune: bool,
    },
    /// Set damaged state aside and start afresh, keeping all work in git
    Repair,
    /// Write this project's config, and register the server with an MCP host
    Init(crate::setup::InitArgs),
    /// Prove git, agents, models and checks, without spending a token
    Doctor,
    /// Run `doctor`, and say how to log in to each agent
    Login,
    /// Show the merged config, and where each value came from
    Config(crate::setup::ConfigArgs),
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Debug, Args)]
pub(crate) struct RunArgs {
    /// What to achieve, for the planner to turn into a plan
    #[arg(required_unless_present_any = ["plan", "file"], conflicts_with_all = ["plan", "file"])]
    pub(crate) objective: Option<String>,
    /// A plan in YAML or JSON, in place of an objective
    #[arg(long, value_name = "FILE")]
    pub(crate) plan: Option<PathBuf>,
    /// A file whose text is the objective, or - for stdin
    #[arg(long, value_name = "FILE", conflicts_with = "plan")]
    pub(crate) file: Option<PathBuf>,
    /// Make the objective one task, with no planner and no plan to approve
    #[arg(long, conflicts_with = "plan")]
    pub(crate) no_plan: bool,
    #[command(flatten)]
    pub(crate) manner: Manner,
}

#[derive(Debug, Args)]
pub(crate) struct ResumeArgs {
    #[command(flatten)]
    pub(crate) run: WhichRun,
    #[command(flatten)]
    pub(crate) manner: Manner,
}

#[derive(Debug, Clone, Copy, Args)]
pub(crate) struct Manner {
    /// Approve the plan and the landing without asking. It never approves a held task
    #[arg(short, long)]
    yes: bool,
    /// Stop on the integration branch
    #[arg(long)]
    no_land: bool,
    /// Print one JSON object on stdout, and progress on stderr
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Debug, Args)]
pub(crate) struct StatusArgs {
    #[command(flatten)]
    pub(crate) run: WhichRun,
    /// Print one JSON object, with every task
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Debug, Args)]
pub(crate) struct LogsArgs {
    #[command(flatten)]
    pub(crate) subject: Subject,
    /// Keep printing until the run ends or needs a person
    #[arg(short, long)]
    pub(crate) follow: bool,
    /// Print each event as a line of JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Debug, Args)]
pub(crate) struct DiffArgs {
    #[command(flatten)]
    pub(crate) subject: Subject,
    /// Print only which files changed, and by how much
    #[arg(long)]
    pub(crate) stat: bool,
}

#[derive(Debug, Args)]
pub(crate) struct ApproveArgs {
    #[command(flatten)]
    pub(crate) run: WhichRun,
    /// Approve this held task. That takes a person at a terminal
    #[arg(long, value_name = "ID", conflicts_with = "landing")]
    pub(crate) task: Option<TaskId>,
    /// Land what is integrated, even if some tasks are not done
    #[arg(long)]
    pub(crate) landing: bool,
    /// Approve only if this plan id or commit is what waits
    #[arg(long, value_name = "ID")]
    pub(crate) subject: Option<String>,
    /// Print the run's JSON object on stdout afterwards
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Debug, Args)]
pub(crate) struct RetryArgs {
    #[command(flatten)]
    pub(crate) run: WhichRun,
    /// The tasks to reopen [default: all that failed]
    #[arg(long = "task", value_name = "ID", num_args = 1..)]
    pub(crate) tasks: Vec<TaskId>,
}

#[derive(Debug, Args)]
#[command(allow_missing_positional = true)]
pub(crate) struct TellArgs {
    /// The run [default: the latest]
    pub(crate) run: Option<RunId>,
    /// The note
    pub(crate) text: String,
    /// The task whose agent gets it [default: the planner does]
    #[arg(long, value_name = "ID")]
    pub(crate) task: Option<TaskId>,
}

#[derive(Debug, Args)]
#[command(allow_missing_positional = true)]
pub(crate) struct AddArgs {
    /// The run [default: the latest]
    pub(crate) run: Option<RunId>,
    /// The agent's instructions
    pub(crate) prompt: String,
    /// The new task's id
    #[arg(long, value_name = "ID")]
    pub(crate) id: TaskId,
    /// A task whose work it starts from. Repeat this for more
    #[arg(long, value_name = "ID")]
    pub(crate) after: Vec<TaskId>,
}

#[derive(Debug, Args)]
pub(crate) struct TaskArgs {
    #[command(flatten)]
    pub(crate) run: WhichRun,
    /// The task
    #[arg(long, value_name = "ID")]
    pub(crate) task: TaskId,
}

#[derive(Debug, Args)]
pub(crate) struct PlanArgs {
    #[command(flatten)]
    pub(crate) run: WhichRun,
    /// Edit the tasks that are not done, in VISUAL or EDITOR
    #[arg(long)]
    pub(crate) edit: bool,
}

#[derive(Debug, Args)]
pub(crate) struct WhichRun {
    /// The run [default: the latest]
    pub(crate) run: Option<RunId>,
}

#[derive(Debug, Args)]
pub(crate) struct Subject {
    /// A run, a task of the latest run, or a worker [default: the latest run]
    pub(crate) id: Option<String>,
    /// Only this task of the run
    #[arg(long, value_name = "ID")]
    pub(crate) task: Option<TaskId>,
}

impl Manner {
    pub(crate) fn options(self) -> RunOptions {
        RunOptions {
            yes: self.yes,
            no_land: self.no_land,
        }
    }
}

impl WhichRun {
    pub(crate) fn find(&self, engine: &Engine) -> Result<Run, EngineError> {
        engine.run(self.run.as_ref())
    }
}
