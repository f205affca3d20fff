//! One pass over a run's events, sorting them by what they are evidence of.

use std::{collections::HashMap, sync::Arc};

use cohort_git::CommitId;
use cohort_review::{Review, RollUp, Verdict};
use cohort_worker::{Role, StateName, TaskId, WorkerId};

use super::{Approval, Attempt, CheckRun, Phase, Replan, time::Clock};
use crate::{
    CheckPhase, Entry, Event, EventFilter, Result, RunId, RunState, TaskStatus, store::Tx,
};

const PAGE: u32 = 2_000;

#[derive(Default)]
pub(super) struct Journal {
    pub(super) tasks: HashMap<TaskId, History>,
    /// Work that belongs to no one task.
    pub(super) clock: Clock,
    /// When the run stood still for a person. The last may have no end yet.
    pub(super) halts: Vec<(u64, Option<u64>)>,
    pub(super) checks: Vec<Arc<CheckRun>>,
    pub(super) approvals: Vec<Approval>,
    pub(super) replans: Vec<Replan>,
    pub(super) notes: Vec<String>,
    pub(super) last_at: u64,
    /// The merge queue checks a chain of commits at its last one, so the others wait here for that.
    merged_unchecked: Vec<TaskId>,
    passed_chains: HashMap<CommitId, Arc<CheckRun>>,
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
    pub(super) fn read(tx: &Tx, run: &RunId) -> Result<Self> {
        let (mut journal, mut after) = (Self::default(), 0);
        loop {
            let page = tx.events(run, &EventFilter::Steps, Some(after), PAGE)?;
            let Some(last) = page.last() else {
                return Ok(journal);
            };
            after = last.seq;
            page.into_iter().for_each(|entry| journal.add(entry));
        }
    }

    pub(super) fn verdicts(&self) -> usize {
        self.tasks.values().map(|task| task.reviews.len()).sum()
    }

    pub(super) fn objections(&self) -> usize {
        let standing = |task: &History| RollUp::of(&task.reviews).by_reviewer.into_values();
        let verdicts = self.tasks.values().flat_map(standing);
        verdicts.filter(|verdict| *verdict != Verdict::Pass).count()
    }

    fn add(&mut self, entry: Entry) {
        let (at, task_id) = (entry.ts, entry.task_id);
        self.last_at = self.last_at.max(at);
        match (entry.event, task_id) {
            (Event::Run { to }, _) => self.enter(&to, at),
            (Event::Approval { gate, subject, by }, task_id) => {
                self.end_halt(at);
                self.approvals.push(Approval {
                    gate,
                    task_id,
                    subject,
                    by,
                    at,
                });
            }
            (
                Event::Replan {
                    iteration,
                    reason,
                    affected_task_ids,
                    new_task_ids,
                },
                _,
            ) => {
                self.replans.push(Replan {
                    iteration,
                    reason,
                    affected_task_ids,
                    new_task_ids,
                });
            }
            (
                Event::Checks {
                    phase,
                    commit,
                    result,
                    already_red,
                },
                task,
            ) => {
                self.add_checks(
                    task,
                    CheckRun {
                        phase,
                        commit,
                        result,
                        already_red,
                        at,
                    },
                );
            }
            (
                Event::Merge {
                    merge_sha: Some(commit),
                    ..
                },
                Some(task),
            ) => {
                self.add_merge(task, &commit);
            }
            (event, Some(task)) => {
                let history = self.tasks.entry(task).or_default();
                history.add(event, entry.worker_id, at);
            }
            (Event::Turn { role, .. }, None) => self.clock.start(role.into(), at),
            (
                Event::Span {
                    activity,
                    started_at,
                },
                None,
            ) => {
                self.clock.record(activity.into(), started_at, at);
            }
            (Event::Note { text }, None) => self.notes.push(text),
            (_, None) => {}
        }
    }

    fn enter(&mut self, state: &RunState, at: u64) {
        self.clock.abandon();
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
        match task {
            Some(task) => self.tasks.entry(task).or_default().checks.push(run),
            None => self.checks.push(run),
        }
    }

    fn add_merge(&mut self, task: TaskId, commit: &CommitId) {
        self.merged_unchecked.push(task);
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
                let has_ended = matches!(status, TaskStatus::Done | TaskStatus::Failed);
                self.ended_at = has_ended.then_some(at);
            }
            Event::State { to, reason, .. } => self.enter(to, reason, at),
            Event::Turn {
                role,
                agent,
                attempt,
                backend,
                model,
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
