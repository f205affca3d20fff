//! A run: one objective on its way from a base commit to the user's branch, and the one table of
//! its moves.

use std::collections::{BTreeMap, BTreeSet};

use cohort_config::{Budget as Caps, CheckSpec, HumanGates, Orchestrator};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Commit, CommitId, Denial, Hint, Notes, RunId, RunState, TaskId, TestChange, TreeId};

/// The record of a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// Unique in the project.
    pub id: RunId,
    /// Who schedules it.
    pub mode: Mode,
    /// Where it stands. Only [`apply`](Self::apply) moves it.
    pub state: RunState,
    /// What it is for.
    pub objective: Option<String>,
    /// The branch that it started from and lands on. `None` is a detached HEAD.
    pub base_branch: Option<String>,
    /// The commit that it started from.
    pub base: Commit,
    /// The base with every integrated task. The integration branch follows this.
    pub tip: Commit,
    /// How it was asked to treat the gates.
    pub options: RunOptions,
    /// What it may spend, as last read for this run.
    pub caps: Caps,
    /// Where it waits for a person, as last read for this run.
    pub gates: HumanGates,
    /// Counts the changes of its config, so that a supervisor notices one.
    pub config_version: u32,
    /// Stands for the plan as it is now. An approval of the plan binds to it.
    pub plan_id: Option<String>,
    /// Its latest landing.
    pub landed: Option<Landed>,
    /// How often it has been replanned.
    pub replans: u32,
    /// The backends and models that preflight found it will use, a line each.
    pub agents: Vec<String>,
    /// What preflight found that a person should know.
    pub notes: Vec<String>,
    /// When the quota that parked it resets, if that is known.
    #[serde(default)]
    pub resets_at: Option<u64>,
    /// When it was made.
    pub created_at: u64,
    /// When its state last changed.
    pub updated_at: u64,
    /// Stands for the request that made it, so that a repeated request finds it.
    pub request: Option<String>,
    /// Where Cohort last put the integration branch.
    pub branch_at: Option<CommitId>,
    /// Whether its agents, set-up and base have been proven.
    pub passed_preflight: bool,
    /// Digests of the commands that failed on the base. A command itself may hold a key.
    pub red_on_base: BTreeSet<String>,
    /// The suites that some card names as its own.
    pub claimed_suites: BTreeSet<String>,
    /// The plan for which the base has been checked.
    pub baselined_plan: Option<String>,
    /// The plan that was approved, or that needed no approval when work began.
    pub approved_plan: Option<String>,
    /// The tip whose landing was approved.
    pub approved_landing: Option<CommitId>,
    /// The checked commit that the last landing set out to put on the user's branch.
    pub candidate: Option<CommitId>,
    /// A branch that the next landing was asked to go to, in place of the base branch.
    pub landing_branch: Option<String>,
    /// Counts the changes to what it has to do, so that no conclusion outlasts one.
    #[serde(default)]
    pub steered: u32,
    /// What a person has told its planner.
    #[serde(default)]
    pub planner_notes: Notes,
    /// What its planner said in place of a plan.
    #[serde(default)]
    pub question: Option<String>,
    /// The same once a note has answered it, for the planner's next session.
    #[serde(default)]
    pub answered_question: Option<String>,
    /// Whether the person wrote its one task, so that there is no plan to approve or to replace.
    #[serde(default)]
    pub skips_plan_gate: bool,
    /// The run that it takes back.
    #[serde(default)]
    pub undoes: Option<RunId>,
    /// Dropped tasks whose commits are still in the tip.
    #[serde(default)]
    pub dropping: Vec<TaskId>,
    /// A later commit of its base branch, which its work is about to be carried onto.
    #[serde(default)]
    pub next_base: Option<Commit>,
    /// What it landed before its base moved, each as the commits before and after.
    #[serde(default)]
    pub earlier_landings: Vec<(CommitId, CommitId)>,
    /// Whether its tip has ever lost a commit, so that older work may hold what the tip must not.
    #[serde(default)]
    pub was_rebuilt: bool,
    /// The commands that verified integrated work which has not landed yet.
    pub verify_commands: Vec<CheckSpec>,
    /// Tests that were rewritten with no sign-off, each with the tree that has its old version.
    pub rewritten_tests: BTreeMap<String, TreeId>,
    /// Those of `rewritten_tests` that had no old version, until a task rewrites them.
    #[serde(default)]
    pub added_tests: BTreeSet<String>,
    /// Tests that stopped running with a sign-off.
    #[serde(default)]
    pub stopped_tests: BTreeSet<String>,
}

/// Who schedules a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Cohort does.
    Automatic,
    /// The caller does, one tool call at a time.
    Manual,
}

/// How a run treats the two human gates.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunOptions {
    /// Approve the plan and the landing without asking. It never releases a held task.
    pub yes: bool,
    /// Stop on the integration branch.
    pub no_land: bool,
}

/// A landing that took place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Landed {
    /// The integration tip that landed.
    pub tip: CommitId,
    /// Where the user's branch stood afterwards: the tip, or its merge with a base that had moved.
    pub commit: CommitId,
    /// When the branch moved.
    pub at: u64,
}

/// Something that happens to a run.
#[derive(Debug, Clone, PartialEq)]
pub enum RunMove {
    /// Its supervisor takes it to this state. A pause, park or cancel that came first stands.
    Settle(RunState),
    /// A landing that a person asked for leaves it in this state.
    LandOnRequest(RunState),
    /// A person pauses it.
    Pause,
    /// It goes on with whatever is next.
    Resume,
    /// What it has to do has changed. A pause or a park stands.
    Steer,
    /// A held task was released.
    Wake,
    /// Its plan is approved.
    ApprovePlan,
    /// Cohort takes the scheduling over from the caller.
    TakeOver,
    /// A manual run with nothing left to do is over.
    Close,
    /// A person ends it for good.
    Cancel,
}

impl Run {
    /// A run from `base`, which is where `base_branch` stands.
    pub fn new(
        id: RunId,
        mode: Mode,
        base_branch: Option<String>,
        base: Commit,
        config: &Orchestrator,
        now: u64,
    ) -> Self {
        Self {
            id,
            mode,
            state: match mode {
                Mode::Automatic => RunState::Planning,
                Mode::Manual => RunState::Running,
            },
            objective: None,
            base_branch,
            tip: base.clone(),
            base,
            options: RunOptions::default(),
            caps: config.budget.clone(),
            gates: config.human_gates.clone(),
            config_version: 0,
            plan_id: None,
            landed: None,
            replans: 0,
            agents: Vec::new(),
            notes: Vec::new(),
            red_on_base: BTreeSet::new(),
            resets_at: None,
            created_at: now,
            updated_at: now,
            request: None,
            branch_at: None,
            passed_preflight: false,
            claimed_suites: BTreeSet::new(),
            baselined_plan: None,
            approved_plan: None,
            approved_landing: None,
            candidate: None,
            landing_branch: None,
            steered: 0,
            planner_notes: Notes::default(),
            question: None,
            answered_question: None,
            skips_plan_gate: false,
            undoes: None,
            dropping: Vec::new(),
            next_base: None,
            earlier_landings: Vec::new(),
            was_rebuilt: false,
            verify_commands: Vec::new(),
            rewritten_tests: BTreeMap::new(),
            added_tests: BTreeSet::new(),
            stopped_tests: BTreeSet::new(),
        }
    }

    /// Makes a move. One that has nothing to act on changes nothing.
    pub fn apply(&mut self, what: RunMove) -> Result<(), Denial> {
        use RunState::*;
        let (id, is_automatic) = (&self.id, self.mode == Mode::Automatic);
        self.state = match (&self.state, what) {
            (Cancelled, RunMove::Resume) => {
                let cause = format!(
                    "{id} was cancelled and cannot go on. Its work is kept under refs/cohort/"
                );
                return Err(Denial::new(cause, Hint::StartRun));
            }
            (Landed, RunMove::Cancel) => {
                let cause = format!("{id} has already landed, so there is nothing to cancel");
                return Err(Denial::new(cause, None));
            }
            // The branch has moved, whatever was asked for meanwhile.
            (_, RunMove::LandOnRequest(Landed)) if is_automatic => Landed,
            (Landed | Cancelled, _) => return Ok(()),
            (Planning | Preflight | Running, RunMove::Settle(state)) => state,
            (AwaitingLandingApproval | Finished | Failed(_), RunMove::LandOnRequest(state))
                if is_automatic =>
            {
                state
            }
            (Planning | Preflight | Running | Parked(_), RunMove::Pause) => Paused,
            (_, RunMove::Resume) if !is_automatic && self.awaits_plan_approval() => {
                AwaitingPlanApproval
            }
            (Paused | Parked(_), RunMove::Steer) => return Ok(()),
            (_, RunMove::Resume | RunMove::Steer)
                if is_automatic && (self.plan_id.is_none() || self.needs_revising()) =>
            {
                Planning
            }
            (_, RunMove::Resume | RunMove::Steer) if is_automatic && !self.passed_preflight => {
                Preflight
            }
            (AwaitingPlanApproval, RunMove::Steer) => return Ok(()),
            (_, RunMove::Resume | RunMove::Steer) | (Held, RunMove::Wake) => Running,
            (AwaitingPlanApproval | Planning | Preflight | Running, RunMove::ApprovePlan) => {
                self.approved_plan.clone_from(&self.plan_id);
                Running
            }
            (_, RunMove::TakeOver) if !is_automatic => {
                self.mode = Mode::Automatic;
                Preflight
            }
            (Running, RunMove::Close) if !is_automatic && self.has_landed() => Landed,
            (Running, RunMove::Close) if !is_automatic => Finished,
            (_, RunMove::Cancel) => Cancelled,
            _ => return Ok(()),
        };
        self.resets_at = None;
        Ok(())
    }

    /// Whether its plan and definitions can still change: Cohort schedules it, and has not begun.
    pub fn is_revisable(&self) -> bool {
        self.mode == Mode::Automatic && self.branch_at.is_none()
    }

    /// Whether no task may start until a person approves the plan as it now stands.
    pub fn awaits_plan_approval(&self) -> bool {
        self.gates.plan_approval && !self.skips_plan_gate && self.plan_id != self.approved_plan
    }

    /// Adds a note for its planner, which answers any question.
    pub fn tell_planner(&mut self, text: String) {
        self.planner_notes.push(text);
        self.answered_question = self.question.take().or(self.answered_question.take());
    }

    /// Whether its planner has notes to act on.
    pub fn has_notes_for_planner(&self) -> bool {
        !self.planner_notes.unheard().is_empty()
    }

    /// Whether its planner has notes on a plan that has yet to be approved.
    pub fn needs_revising(&self) -> bool {
        self.has_notes_for_planner() && self.is_revisable() && self.awaits_plan_approval()
    }

    /// Whether its tip has to be built again before anything more is merged or landed.
    pub fn needs_rebuild(&self) -> bool {
        !self.dropping.is_empty() || self.next_base.is_some()
    }

    /// Has its work carried onto `head`, which first has to pass preflight.
    pub fn follow(&mut self, head: Commit) {
        (self.next_base, self.passed_preflight) = (Some(head), false);
        (self.config_version, self.baselined_plan) = (self.config_version + 1, None);
    }

    /// Records a `tip` that was built as `asked`. More may have been asked for since.
    pub fn finish_rebuild(&mut self, asked: &Self, tip: Commit) {
        if self.dropping.drain(..asked.dropping.len()).len() > 0 {
            // A dropped task's sign-off must not cover another's change.
            self.stopped_tests.clear();
        }
        if let Some(base) = asked.next_base.clone() {
            self.earlier_landings = self.landed_ranges();
            if let Some(landed) = &mut self.landed {
                landed.tip = base.id.clone();
            }
            self.next_base.take_if(|next| *next == base);
            self.base = base;
        }
        (self.tip, self.was_rebuilt, self.candidate) = (tip, true, None);
    }

    /// What it has landed, oldest first, each as the commits before and after.
    pub fn landed_ranges(&self) -> Vec<(CommitId, CommitId)> {
        let last = self
            .landed
            .iter()
            .filter(|landed| landed.tip != self.base.id);
        let last = last.map(|landed| (self.base.id.clone(), landed.tip.clone()));
        self.earlier_landings.iter().cloned().chain(last).collect()
    }

    /// Whether the tip may not land until a person approves it.
    pub fn awaits_landing_approval(&self) -> bool {
        self.gates.pre_merge && self.approved_landing.as_ref() != Some(&self.tip.id)
    }

    /// Takes note of a merged change to the protected tests, which was made on the tree `before`.
    pub fn note_test_change(&mut self, change: &TestChange, before: &TreeId) {
        self.stopped_tests.extend(change.findings.stopped.clone());
        if change.base_tests_pass == Some(false) || !change.findings.stopped.is_empty() {
            // Someone has signed off that the old versions of its files no longer hold.
            return self
                .rewritten_tests
                .retain(|path, _| !change.files.contains(path));
        }
        for path in &change.rewritten {
            if !change.files.contains(path) {
                self.added_tests.insert(path.clone());
            } else if self.added_tests.remove(path) {
                self.rewritten_tests.remove(path);
            }
            self.rewritten_tests
                .entry(path.clone())
                .or_insert(before.clone());
        }
    }

    /// The branch that holds its integrated work.
    pub fn integration_branch(&self) -> String {
        format!("cohort/integration/{}", self.id)
    }

    /// The branch that its next landing moves. `None` is a detached HEAD.
    pub fn landing_branch(&self) -> Option<&str> {
        self.landing_branch
            .as_deref()
            .or(self.base_branch.as_deref())
    }

    /// What people call the target of its next landing: a branch, or `HEAD`.
    pub fn landing_name(&self) -> &str {
        self.landing_branch().unwrap_or("HEAD")
    }

    /// Whether it has integrated work that has not landed.
    pub fn has_unlanded_work(&self) -> bool {
        self.tip != self.base
            && self
                .landed
                .as_ref()
                .is_none_or(|landed| landed.tip != self.tip.id)
    }

    /// Whether it has landed everything that it has integrated, and that is something.
    pub fn has_landed(&self) -> bool {
        self.landed.is_some() && !self.has_unlanded_work()
    }
}
