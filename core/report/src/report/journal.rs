//! One pass over a run's events, sorting them by what they are evidence of.

use std::{collections::HashMap, sync::Arc};

use cohort_model::{CheckPhase, CommitId, Entry, Event, RunState, TaskId, TaskStatus, WorkerId};
use cohort_review::Review;
use cohort_worker::{Role, StateName};

use super::{Approval, Attempt, CheckRun, Phase, Replan, time::Clock};
use crate::text::list;

#[derive(Default)]
pub(super) struct Journal {
    pub(super) tasks: HashMap<TaskId, History>,
    /// Work that belongs to no one task.
    pub(super) clock: Clock,
    /// When the run stood still for a person. The last may have no end yet.
    pub(super) halts: Vec<(u64, Option<u64>)>,
    pub(super) checks: Vec<Arc<CheckRun>>,
    pub(super) final_checks: Option<Arc<CheckRun>>,
    pub(super) approvals: Vec<Approval>,
    pub(super) replans: Vec<Replan>,
    pub(super) notes: Vec<String>,
    pub(super) last_at: u64,
    /// Merged tasks that await the checks of their chain, which run on its last commit.
    merged_unchecked: Vec<TaskId>,
    passed_chains: HashMap<CommitId, Arc<CheckRun>>,
    /// The places in `checks` of failed merges whose culprit the queue is still looking for.
    untraced: Vec<usize>,
}

/// What the events say of one task.
#[derive(Default)]
pub(super) struct History {
    pub(super) started_at: Option<u64>,
    pub(super) ended_at: Option<u64>,
    pub(super) clock: Clock,
    pub(super) attempts: Vec<Attempt>,
    pub(super) checks: Vec<Arc<CheckRun>>,
    pub(super) reviews: Vec<Review>,
    pub(super) notes: Vec<String>,
    /// A turn that goes on after a stop is announced again, under the same number.
    last_turn: Option<(Option<WorkerId>, u32)>,
    is_verifying: bool,
}

impl Journal {
    pub(super) fn new(events: Vec<Entry>) -> Self {
        let mut journal = Self::default();
        events.into_iter().for_each(|entry| journal.add(entry));
        journal
    }

    fn add(&mut self, entry: Entry) {
        let (at, task_id) = (entry.ts, entry.task_id);
        self.last_at = self.last_at.max(at);
        match entry.event {
            Event::Run { to } => self.enter(&to, at),
            Event::Approval { gate, subject, by } => {
                self.end_halt(at);
                self.approvals.push(Approval {
                    gate,
                    task_id,
                    subject,
                    by,
                    at,
                });
            }
            Event::Replan {
                iteration,
                reason,
                affected_task_ids,
                new_task_ids,
            } => self.replans.push(Replan {
                iteration,
                reason,
                affected_task_ids,
                new_task_ids,
            }),
            Event::Checks {
                phase,
                commit,
                result,
                already_red,
            } => {
                let run = CheckRun {
                    phase,
                    commit,
                    result,
                    already_red,
                    at,
                    culprit: None,
                };
                self.add_checks(task_id, run);
            }
            Event::Merge {
                merge_sha: Some(commit),
                ..
            } => self.add_merge(task_id, &commit),
            Event::Merge {
                error: Some(error), ..
            } if let Some(task) = &task_id => self.trace(task, &error),
            event if let Some(task) = &task_id => {
                let history = self.tasks.entry(task.clone()).or_default();
                history.add(event, entry.worker_id, at);
            }
            Event::Turn { role, .. } => self.clock.start(role.into(), at),
            Event::Span {
                activity,
                started_at,
            } => self.clock.record(activity.into(), started_at, at),
            Event::Note { text } => self.notes.push(text),
            _ => {}
        }
    }

    fn enter(&mut self, state: &RunState, at: u64) {
        self.clock.abandon();
        self.untraced.clear();
        self.end_halt(at);
        if !state.is_active() {
            self.halts.push((at, None));
        }
    }

    fn end_halt(&mut self, at: u64) {
        if let Some((_, end @ None)) = self.halts.last_mut() {
            *end = Some(at);
        }
    }

    fn add_checks(&mut self, task: Option<TaskId>, run: CheckRun) {
        let run = Arc::new(run);
        if run.phase == CheckPhase::Integration && run.result.failed.is_empty() {
            self.passed_chains.insert(run.commit.clone(), run);
            return;
        }
        if run.phase == CheckPhase::Regression {
            self.final_checks = Some(run.clone());
        }
        if run.phase == CheckPhase::Integration && task.is_none() {
            self.untraced.push(self.checks.len());
        }
        match task {
            Some(task) => self.tasks.entry(task).or_default().checks.push(run),
            None => self.checks.push(run),
        }
    }

    /// Puts the failed merges of several tasks down to the one that the queue refused for `error`.
    fn trace(&mut self, task: &TaskId, error: &str) {
        let checks = &mut self.tasks.entry(task.clone()).or_default().checks;
        let is_cause = |run: &CheckRun| {
            run.phase == CheckPhase::Integration
                && !run.result.failed.is_empty()
                && error.contains(&list(&run.result.failed))
        };
        // The search ends on the shortest chain that fails, which may be this task alone.
        let shortest = self.untraced.last().map(|&at| &self.checks[at]);
        let own = checks.last().filter(|own| is_cause(own));
        let has_own = own.is_some_and(|own| shortest.is_none_or(|it| it.at <= own.at));
        if !has_own && !shortest.is_some_and(|run| is_cause(run)) {
            return;
        }
        for &at in &self.untraced {
            Arc::make_mut(&mut self.checks[at]).culprit = Some(task.clone());
        }
        let shortest = self.untraced.drain(..).next_back().filter(|_| !has_own);
        checks.extend(shortest.map(|at| self.checks[at].clone()));
    }

    fn add_merge(&mut self, task: Option<TaskId>, commit: &CommitId) {
        self.final_checks = None;
        self.merged_unchecked.extend(task);
        if let Some(run) = self.passed_chains.remove(commit) {
            for task in self.merged_unchecked.drain(..) {
                self.tasks.entry(task).or_default().checks.push(run.clone());
            }
        }
    }
}

impl History {
    fn add(&mut self, event: Event, worker: Option<WorkerId>, at: u64) {
        if worker.is_some() {
            self.started_at.get_or_insert(at);
        }
        match event {
            Event::Task { status, .. } => {
                self.ended_at = match status {
                    TaskStatus::Done | TaskStatus::Failed => Some(at),
                    TaskStatus::Replaced | TaskStatus::Dropped => self.ended_at.or(Some(at)),
                    _ => None,
                };
            }
            Event::State { to, reason, .. } => self.enter(to, reason, at),
            Event::Turn {
                role,
                agent,
                attempt,
                backend,
                model,
                ..
            } => {
                self.clock.start(role.into(), at);
                let turn = Some((worker, attempt));
                if role == Role::Worker && self.last_turn != turn {
                    self.last_turn = turn;
                    self.attempts.push(Attempt {
                        backend,
                        model,
                        agent,
                        started_at: at,
                        refusal: None,
                    });
                }
            }
            Event::Span {
                activity,
                started_at,
            } => {
                self.clock.record(activity.into(), started_at, at);
                if self.is_verifying {
                    self.clock.abandon();
                    self.clock.start(Phase::Check, at);
                }
            }
            Event::Review { review } => self.reviews.push(review),
            Event::Note { text } => self.notes.push(text),
            _ => {}
        }
    }

    fn enter(&mut self, state: StateName, reason: Option<String>, at: u64) {
        if !state.is_working() {
            self.clock.abandon();
        }
        self.is_verifying = state == StateName::Verifying;
        if self.is_verifying {
            self.clock.start(Phase::Check, at);
        }
        if let Some(attempt) = self.attempts.last_mut() {
            match state {
                StateName::Verified => attempt.refusal = None,
                _ => attempt.refusal = attempt.refusal.take().or(reason),
            }
        }
    }
}
