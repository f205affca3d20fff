//! An attempt: one try at a task, and the one table of its moves.

use cohort_worker::{Failure, StateName};
use serde::{Deserialize, Serialize};

use crate::{
    Appeal, AppealKind, Cleared, Commit, CommitId, Mode, Refusal, Stage, Turn, TurnKind, TurnUsage,
    WorkerId,
};

/// A worker's current try at its task. A repair is the next try, from the same files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// What the work builds on.
    pub base: Base,
    /// The work so far, as one commit on the base.
    pub commit: Option<Commit>,
    /// Where it stands. Only [`apply`](Self::apply) moves it.
    pub state: AttemptState,
    /// How many turns the worker has finished.
    pub turns: u32,
    /// Whether the work has gone back for tests that proved nothing, which happens only once.
    #[serde(default, rename = "wasUnproven")]
    pub was_unproven: bool,
    /// How many of its turns cost no attempt.
    #[serde(default, rename = "freeTurns")]
    pub free_turns: u32,
    /// Whether a person has spoken since its agent was last prompted. Its step then stops.
    #[serde(default, rename = "isRecalled")]
    pub is_recalled: bool,
    /// What its agent's last reply ended with.
    #[serde(default)]
    pub appeal: Option<Appeal>,
    /// Whether a person has granted that appeal.
    #[serde(default, rename = "isGranted")]
    pub is_granted: bool,
}

/// The commit that an attempt builds on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Base {
    /// A tip of the integration branch, or the commit of `parent`.
    pub commit: Commit,
    /// The worker whose unmerged commit this is.
    pub parent: Option<WorkerId>,
    /// Files in which moving the work onto this base left conflict markers.
    pub conflicts: Vec<String>,
}

/// Where an attempt stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttemptState {
    /// The agent is in its turn, or about to be.
    Working(Stage, Turn),
    /// A pause or a crash cut this turn short.
    Interrupted(Turn),
    /// The turn has ended, and its commit has no evidence yet.
    Completed,
    /// The gate is gathering evidence.
    Verifying,
    /// The commit passed its checks, and has this place in the merge queue.
    Verified(QueuePlace),
    /// The work was refused, and this turn would repair it.
    Refused(Failure, Turn),
    /// The work is on the integration branch as this commit.
    Merged(CommitId),
    /// The worker has stopped for good. The text is what a retry is told.
    Ended(Ending, Failure, String),
    /// The work was set aside.
    Discarded,
}

/// A verified commit's place in the merge queue.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueuePlace {
    /// Not submitted.
    Outside,
    /// Waiting for a round.
    Waiting {
        /// When it joined.
        since: u64,
        /// A suite that the caller wants on its merge too.
        further_suite: Option<String>,
    },
    /// The queue would not merge it.
    Refused(Refusal),
}

/// Why a worker stopped for good.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// It cannot go on.
    Failed,
    /// A turn passed its time limit.
    Timeout,
    /// It was stopped on purpose.
    Aborted,
}

/// Something that happens to an attempt.
#[derive(Debug, Clone, PartialEq)]
pub enum Move {
    /// The turn reaches its next stage.
    Reach(Stage),
    /// The agent replied.
    Reply,
    /// Its reply ended with this.
    Appeal(Appeal),
    /// A person grants its appeal.
    Grant,
    /// The work goes to the gate with no turn.
    Skip,
    /// A person has a note for the agent.
    Recall,
    /// The running turn has been given the notes.
    Hear,
    /// The agent gets another turn at no cost, perhaps with files that it asked for.
    Redirect(Option<Vec<String>>),
    /// The turn ended in an error or at a limit, and is not repeated.
    Exhaust(Ending, Failure),
    /// The step under way was cut short, and can be done again.
    Interrupt,
    /// The gate takes the commit.
    Verify,
    /// The commit passed its checks.
    Pass,
    /// The turn or its commit is refused.
    Refuse(Refusal),
    /// The files now make this commit. That voids a pass.
    Save(Commit),
    /// The work was carried onto a new base, as this commit.
    Rebase(Base, Commit),
    /// The commit joins the merge queue at this time, perhaps with a further suite.
    Enqueue(Cleared, u64, Option<String>),
    /// The queue would not merge the commit.
    Bounce(Refusal),
    /// The queue merged the commit as this one.
    Merge(Cleared, CommitId),
    /// The worker stops for good.
    End(Ending, Failure),
    /// The work is set aside.
    Discard,
}

/// What the engine does next with an attempt.
#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    /// Run a turn.
    Turn,
    /// Grant the agent's appeal, or hold the task for a person.
    Appeal,
    /// Gather evidence on the commit.
    Verify,
    /// Get the missing verdicts, then queue the commit, hold it or refuse it.
    Review,
    /// Make this move.
    Apply(Move),
    /// Leave it to the queue or the caller.
    Wait,
    /// Give back its workspace.
    Release,
}

/// A move that the table does not allow.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("that cannot be done to a worker that is {0}")]
pub struct IllegalMove(pub StateName);

impl Attempt {
    /// Makes a move if the table allows it, and otherwise changes nothing.
    pub fn apply(&mut self, what: Move) -> Result<(), IllegalMove> {
        use {AttemptState::*, Stage::*};
        let is_ours = |cleared: &Cleared| Some(cleared.commit()) == self.commit.as_ref();
        let (mut state, was) = (self.state.clone(), self.state.name());
        let (turns, kind) = (self.turns, self.state.turn().map(|turn| turn.kind));
        let begins_turn = matches!(what, Move::Reach(_) | Move::Hear | Move::Redirect(_));
        state = match (&mut state, what) {
            (Working(Created, turn) | Interrupted(turn) | Refused(_, turn), Move::Reach(to))
                if to == Provisioning =>
            {
                Working(to, turn.clone())
            }
            (Working(from, turn), Move::Reach(to)) if to as u8 == *from as u8 + 1 => {
                turn.used = turn.used.or((to == Running).then(TurnUsage::default));
                Working(to, turn.clone())
            }
            (Working(Provisioning, turn), Move::Rebase(base, commit)) => {
                if !base.conflicts.is_empty() && turn.kind == TurnKind::Skipped {
                    turn.kind = TurnKind::Free;
                }
                (self.base, self.commit, turn.is_behind) = (base, Some(commit), false);
                state
            }
            (Working(Provisioning, turn), Move::Skip) if turn.kind == TurnKind::Skipped => {
                Completed
            }
            (Completed, Move::Appeal(appeal)) => {
                self.appeal = Some(appeal);
                state
            }
            (Completed | Verified(_), Move::Grant) if self.appeal.is_some() => {
                self.is_granted = true;
                state
            }
            // These have yet to prompt the agent, and the notes go with that.
            (
                Working(Created | Provisioning | Ready | Opening, turn) | Interrupted(turn),
                Move::Recall,
            ) => {
                if turn.kind == TurnKind::Skipped {
                    turn.kind = TurnKind::Free;
                }
                state
            }
            (Working(..) | Completed | Verifying | Verified(_) | Refused(..), Move::Recall) => {
                self.is_recalled = true;
                match state {
                    Verified(_) => Verified(QueuePlace::Outside),
                    other => other,
                }
            }
            (Working(Running, _), Move::Hear) => state,
            (Completed | Verified(_) | Refused(..), Move::Redirect(granted)) => {
                let mut turn = state.turn().cloned().unwrap_or_default();
                (turn.granted, turn.kind) = (granted.unwrap_or_default(), TurnKind::Free);
                Working(Created, turn)
            }
            (Working(Running, _), Move::Reply) => {
                self.turns += 1;
                Completed
            }
            (Working(Running, _), Move::Exhaust(ending, failure)) => {
                self.turns += 1;
                Ended(ending, failure.clone(), failure.message)
            }
            (Working(Running, _) | Verifying | Verified(_), Move::Refuse(refusal)) => {
                self.turns += u32::from(was == StateName::Running);
                self.was_unproven |= matches!(refusal, Refusal::Unproven(_));
                let repair = Turn {
                    feedback: Some(refusal.feedback()),
                    is_behind: refusal.comes_from_merging(),
                    ..Turn::default()
                };
                Refused(Failure::logic(refusal.to_string()), repair)
            }
            (Working(_, turn), Move::Interrupt) => {
                turn.is_reserved = false;
                Interrupted(turn.clone())
            }
            (Verifying, Move::Interrupt) => Completed,
            (Completed | Verified(_) | Refused(..) | Interrupted(_), Move::Verify) => Verifying,
            (Verifying, Move::Pass) if self.commit.is_some() => {
                self.base.conflicts.clear();
                Verified(QueuePlace::Outside)
            }
            (Verified(_), Move::Save(commit)) => {
                self.commit = Some(commit);
                Completed
            }
            (_, Move::Save(commit)) => {
                self.commit = Some(commit);
                state
            }
            (Verified(_), Move::Enqueue(cleared, since, further_suite)) if is_ours(&cleared) => {
                Verified(QueuePlace::Waiting {
                    since,
                    further_suite,
                })
            }
            (Verified(QueuePlace::Waiting { .. }), Move::Bounce(refusal)) => {
                Verified(QueuePlace::Refused(refusal))
            }
            (Verified(QueuePlace::Waiting { .. }), Move::Merge(cleared, merged))
                if is_ours(&cleared) =>
            {
                Merged(merged)
            }
            (_, Move::End(ending, failure)) if !was.has_ended() => {
                let feedback = state.turn().and_then(|turn| turn.feedback.clone());
                Ended(ending, failure.clone(), feedback.unwrap_or(failure.message))
            }
            (Interrupted(_) | Completed | Verified(_) | Refused(..) | Ended(..), Move::Discard) => {
                Discarded
            }
            _ => return Err(IllegalMove(was)),
        };
        self.free_turns += u32::from(self.turns > turns && kind != Some(TurnKind::Charged));
        if begins_turn {
            (self.is_recalled, self.appeal, self.is_granted) = (false, None, false);
        }
        self.state = state;
        Ok(())
    }

    /// The policy of each mode: a manual run leaves all but the turn itself to its caller.
    pub fn next_step(&self, mode: Mode, max_repairs: u32) -> Step {
        use AttemptState::*;
        match &self.state {
            Working(Stage::Created, _) | Interrupted(_) => Step::Turn,
            Merged(_) | Ended(..) | Discarded => Step::Release,
            _ if mode == Mode::Manual => Step::Wait,
            Completed | Verified(_) | Refused(..) if self.is_recalled => {
                Step::Apply(Move::Redirect(None))
            }
            Completed
                if self
                    .appeal
                    .as_ref()
                    .is_some_and(|it| it.status != AppealKind::NoChange) =>
            {
                Step::Appeal
            }
            Refused(failure, _) if self.charged_turns() > max_repairs => {
                let tries = crate::text::counted(self.charged_turns() as usize, "attempt");
                let failure = Failure::logic(format!("{} (after {tries})", failure.message));
                Step::Apply(Move::End(Ending::Failed, failure))
            }
            Refused(..) => Step::Turn,
            Completed => Step::Verify,
            Verified(QueuePlace::Refused(refusal)) if refusal.comes_from_merging() => {
                Step::Apply(Move::Refuse(refusal.clone()))
            }
            Verified(QueuePlace::Waiting { .. }) => Step::Wait,
            Verified(_) => Step::Review,
            // Only a worker whose last supervisor died is found in the middle of a step.
            Working(..) | Verifying => Step::Apply(Move::Interrupt),
        }
    }

    /// How many of its finished turns cost an attempt.
    pub fn charged_turns(&self) -> u32 {
        self.turns - self.free_turns
    }

    /// The agent's word that nothing needs changing, if it has changed nothing.
    pub fn no_change(&self) -> Option<&Appeal> {
        let appeal = self
            .appeal
            .as_ref()
            .filter(|it| it.status == AppealKind::NoChange);
        appeal.filter(|_| self.head().tree == self.base.commit.tree)
    }

    /// The appeal that a person could grant.
    pub fn request(&self) -> Option<&Appeal> {
        let files = self
            .appeal
            .as_ref()
            .filter(|it| it.status == AppealKind::NeedsFiles);
        files.or(self.no_change()).filter(|_| !self.is_granted)
    }

    /// Whether unproven work goes back to its agent. Otherwise it needs a sign-off.
    pub fn may_retry_proof(&self, mode: Mode, max_repairs: u32) -> bool {
        mode == Mode::Automatic && !self.was_unproven && self.charged_turns() <= max_repairs
    }

    /// The commit that holds the attempt's files: its own, or else its base.
    pub fn head(&self) -> &Commit {
        self.commit.as_ref().unwrap_or(&self.base.commit)
    }

    /// Whether the agent has ever been prompted.
    pub fn has_begun(&self) -> bool {
        self.turns > 0 || self.state.turn().is_some_and(|turn| turn.used.is_some())
    }

    /// Whether the commit waits in the merge queue.
    pub fn is_queued(&self) -> bool {
        matches!(
            self.state,
            AttemptState::Verified(QueuePlace::Waiting { .. })
        )
    }
}

impl AttemptState {
    /// The state as the tools and the journal spell it.
    pub fn name(&self) -> StateName {
        match self {
            Self::Working(Stage::Created, _) => StateName::Created,
            Self::Working(Stage::Provisioning, _) => StateName::WorktreeProvisioning,
            Self::Working(Stage::Ready, _) => StateName::WorktreeReady,
            Self::Working(Stage::Opening, _) => StateName::SessionStarting,
            Self::Working(Stage::Running, _) => StateName::Running,
            Self::Interrupted(_) => StateName::Orphaned,
            Self::Completed => StateName::Completed,
            Self::Verifying => StateName::Verifying,
            Self::Verified(_) => StateName::Verified,
            Self::Refused(..) => StateName::VerificationFailed,
            Self::Merged(_) => StateName::Merged,
            Self::Ended(Ending::Failed, ..) => StateName::Failed,
            Self::Ended(Ending::Timeout, ..) => StateName::Timeout,
            Self::Ended(Ending::Aborted, ..) => StateName::Aborted,
            Self::Discarded => StateName::Discarded,
        }
    }

    /// What went wrong, in the states where something did.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Refused(failure, _) | Self::Ended(_, failure, _) => Some(failure),
            _ => None,
        }
    }

    /// The turn that is under way or comes next.
    pub fn turn(&self) -> Option<&Turn> {
        match self {
            Self::Working(_, turn) | Self::Interrupted(turn) | Self::Refused(_, turn) => Some(turn),
            _ => None,
        }
    }
}
