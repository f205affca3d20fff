//! What is on record about each task, and about approvals and replans.

use std::{collections::BTreeMap, sync::Arc};

use cohort_checks::SuiteResult;
use cohort_model::{
    AppealKind, Approver, CheckPhase, CommitId, Gate, Proof, ProofFields, Spend, Task, TaskId,
    TaskState, TaskStatus, TestChange, Worker,
};
use cohort_review::{Finding, Review, Verdict};
use serde::Serialize;

use super::{Cost, Phase, Stretch, TimeSpent, journal::History, time};
use crate::Waits;

/// One task, and the evidence for its work.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskReport {
    /// Unique in the run.
    pub id: TaskId,
    /// One line that names it.
    pub title: String,
    /// What its agent is asked to do.
    pub prompt: String,
    /// The files that it may change. With none, it may change any.
    pub file_ownership: Vec<String>,
    /// Those of them that were added after it started.
    pub granted: Vec<String>,
    /// The domain that it belongs to.
    pub domain: Option<String>,
    /// The tasks that it starts from.
    pub depends_on: Vec<TaskId>,
    /// How many tasks are on the longest chain of dependencies before it.
    pub stage: usize,
    /// Where it stands.
    pub status: TaskStatus,
    /// Its status as views word it, given the state of its run.
    pub(super) standing: &'static str,
    /// What it waits for, and what it blocks.
    #[serde(flatten)]
    pub waits: Waits,
    /// Whether it waits for a person or a reviewer, and not for a dependency.
    pub held: bool,
    /// Whether it is held for an answer to its agent's question, which is its reason.
    pub asks: bool,
    /// What it is doing right now, if it is under way.
    pub phase: Option<Phase>,
    /// Why it is failed, blocked or replaced.
    pub reason: Option<String>,
    /// Its agent's latest closing message.
    pub summary: String,
    /// That message, if it is failed or held and its reason does not have it.
    pub last_words: Option<String>,
    /// What a person has told its agent, oldest first.
    pub told: Vec<String>,
    /// Its agent's newest commit, which checks and verdicts bind to.
    pub work: Option<CommitId>,
    /// Its commit on the integration branch.
    pub commit: Option<CommitId>,
    /// Its agents' turns.
    pub attempts: Vec<Attempt>,
    /// How many of those were for a note, an answer or a grant, and so cost no attempt.
    pub free_turns: u32,
    /// The checks on its commits, oldest first, and those that let it through the merge queue.
    pub checks: Vec<Arc<CheckRun>>,
    /// Every verdict on it, oldest first.
    pub reviews: Vec<Review>,
    /// What its newest commit does to the protected tests.
    #[serde(rename = "judgeChange")]
    pub test_change: Option<TestChange>,
    /// Whether its tests notice its change.
    #[serde(flatten, serialize_with = "as_fields")]
    pub proof: Option<Proof>,
    /// What a person should know about it.
    pub notes: Vec<String>,
    /// What its workers and reviewers cost.
    pub cost: Cost,
    /// Its life from its first worker on, without gaps or overlaps.
    pub timeline: Vec<Stretch>,
    /// Its timeline, added up, less the time that the whole run stood still.
    pub time: TimeSpent,
    /// Whether it is on the critical path.
    pub critical: bool,
}

/// One turn of a task's agent.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    /// The backend's name.
    pub backend: String,
    /// The model, if known.
    pub model: Option<String>,
    /// The specialist, if any.
    pub agent: Option<String>,
    /// When it began.
    pub started_at: u64,
    /// Why it failed, or why its work was sent back.
    pub refusal: Option<String>,
}

/// A suite's outcome on one commit.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckRun {
    /// Why it ran.
    pub phase: CheckPhase,
    /// What it ran on.
    pub commit: CommitId,
    /// The checks that count.
    pub result: SuiteResult,
    /// Checks that failed and do not count, because they were red before.
    pub already_red: Vec<String>,
    /// When it ended.
    pub at: u64,
    /// The task that a failed merge of several was traced to.
    pub culprit: Option<TaskId>,
}

/// An approval that was given.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    /// Where the run waited.
    pub gate: Gate,
    /// The held task, if it was for one.
    pub task_id: Option<TaskId>,
    /// The plan id or commit that was approved.
    pub subject: String,
    /// How it was given.
    pub by: Approver,
    /// When it was given.
    pub at: u64,
}

/// A change of plan.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Replan {
    /// Counts from 1.
    pub iteration: u32,
    /// Why the old tasks failed.
    pub reason: String,
    /// The tasks that gave rise to it.
    pub affected_task_ids: Vec<TaskId>,
    /// The tasks that it added or rewrote.
    pub new_task_ids: Vec<TaskId>,
}

impl TaskReport {
    /// `now` is given while the run moves, and `until` is the end of what is known either way.
    pub(super) fn new(
        task: Task,
        worker: Option<&Worker>,
        history: History,
        spend: Option<Spend>,
        test_change: Option<TestChange>,
        (standing, waits): (&'static str, Waits),
        (now, until): (Option<u64>, u64),
    ) -> Self {
        let is_under_way = task.is_live() && !task.is_held();
        let now = now.filter(|_| is_under_way);
        let timeline = history.started_at.map_or_else(Vec::new, |from| {
            let to = history.ended_at.unwrap_or(until);
            time::with_waits(history.clock.stretches(now), from, to)
        });
        let appeal = worker.and_then(|worker| worker.attempt.appeal.as_ref());
        Self {
            title: task.card.subject(),
            status: task.status(),
            held: task.is_held(),
            reason: task.reason().map(str::to_owned),
            asks: task.is_held() && appeal.is_some_and(|it| it.status == AppealKind::Question),
            last_words: task.last_words().map(str::to_owned),
            told: task.notes.all().to_vec(),
            granted: task.granted,
            standing,
            waits,
            id: task.card.id,
            prompt: task.card.prompt,
            file_ownership: task.card.file_ownership,
            domain: task.card.domain,
            depends_on: task.card.depends_on,
            stage: 0,
            phase: now.map(|_| history.clock.current()),
            summary: task.summary,
            work: worker.and_then(|worker| Some(worker.attempt.commit.as_ref()?.id.clone())),
            commit: match task.state {
                TaskState::Done(commit) => commit,
                _ => None,
            },
            cost: Cost::of(spend, !history.attempts.is_empty()),
            attempts: history.attempts,
            free_turns: task.free_turns,
            checks: history.checks,
            reviews: history.reviews,
            test_change,
            proof: task.proof,
            notes: history.notes,
            time: TimeSpent::default(),
            timeline,
            critical: false,
        }
    }

    /// How many attempts its turns have cost.
    pub fn charged_attempts(&self) -> usize {
        self.attempts.len().saturating_sub(self.free_turns as usize)
    }

    /// Each reviewer's latest verdict.
    pub fn standing_reviews(&self) -> Vec<&Review> {
        let by_reviewer = self.reviews.iter().map(|it| (&it.reviewer_id, it));
        let latest: BTreeMap<_, _> = by_reviewer.collect();
        latest.into_values().collect()
    }

    /// The findings of each reviewer's latest verdict.
    pub fn open_findings(&self) -> impl Iterator<Item = (&Review, &Finding)> {
        let reviews = self.standing_reviews().into_iter();
        reviews.flat_map(|review| review.opinion.findings().iter().map(move |it| (review, it)))
    }

    /// Whether `review` is of the task's newest commit.
    pub fn is_current(&self, review: &Review) -> bool {
        let work = self.work.as_ref();
        work.is_some_and(|work| review.commit.as_deref() == Some(work.as_str()))
    }

    /// Whether a reviewer has passed its newest commit, and none objects.
    pub fn has_passed_review(&self) -> bool {
        let standing = self.standing_reviews();
        let passes = |review: &&Review| review.opinion.verdict() == Verdict::Pass;
        standing.iter().all(passes) && standing.iter().any(|review| self.is_current(review))
    }

    /// The latest checks on its newest commit, and those on which the merge queue took or refused it.
    pub fn deciding_checks(&self) -> impl Iterator<Item = &CheckRun> {
        let runs = || self.checks.iter().map(Arc::as_ref);
        let verified = runs().rfind(|run| {
            run.phase == CheckPhase::Verify && Some(&run.commit) == self.work.as_ref()
        });
        let merged = runs().rfind(|run| run.phase == CheckPhase::Integration);
        let has_refused_it = |run: &CheckRun| {
            !run.result.failed.is_empty() && verified.is_none_or(|it| it.at <= run.at)
        };
        let merged = merged.filter(|run| self.commit.is_some() || has_refused_it(run));
        verified.into_iter().chain(merged)
    }
}

fn as_fields<S: serde::Serializer>(
    proof: &Option<Proof>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    ProofFields::from(*proof).serialize(serializer)
}
