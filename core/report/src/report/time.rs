//! Where a run's time went.

use std::{collections::BTreeMap, fmt};

use cohort_model::{Activity, CheckPhase, TaskId};
use cohort_worker::Role;
use serde::Serialize;

use super::{TaskReport, journal::Journal, positions};

/// What time goes on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// The planner's turn.
    Plan,
    /// The set-up command.
    Setup,
    /// A worker's turn.
    Agent,
    /// Checks.
    Check,
    /// A reviewer's turn.
    Review,
    /// Anything else: a workspace, a permit, the merge queue or a person.
    Waiting,
}

/// A stretch of time, in milliseconds since the Unix epoch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Stretch {
    /// What it went on.
    pub phase: Phase,
    /// When it began.
    pub from: u64,
    /// When it ended.
    pub to: u64,
}

/// Milliseconds by phase.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct TimeSpent(BTreeMap<Phase, u64>);

/// Where a run's time went.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Times {
    /// When the run was made.
    pub started_at: u64,
    /// Now, or its last event if it is at rest.
    pub until: u64,
    /// Work for the run as a whole: the planner, and checks on the base, on merges and before
    /// landing.
    pub timeline: Vec<Stretch>,
    /// When the whole run stood still until a person came.
    pub halts: Vec<Stretch>,
    /// The sum over the run and its tasks, which exceeds the run's length when they overlap.
    pub spent: TimeSpent,
    /// The task that ended last, after the dependency that it waited for longest, and so on back.
    pub critical_path: Vec<TaskId>,
    /// The time along that path. The gaps between its tasks count as waiting.
    pub on_critical_path: TimeSpent,
}

/// Work that has ended, and work that has only been seen to begin.
#[derive(Default)]
pub(super) struct Clock {
    ended: Vec<Stretch>,
    open: Vec<(Phase, u64)>,
}

impl Clock {
    pub(super) fn start(&mut self, phase: Phase, at: u64) {
        self.open.push((phase, at));
    }

    pub(super) fn record(&mut self, phase: Phase, from: u64, to: u64) {
        if let Some(index) = self.open.iter().position(|(open, _)| *open == phase) {
            self.open.remove(index);
        }
        self.ended.push(Stretch { phase, from, to });
    }

    /// Forgets work whose end will never be recorded.
    pub(super) fn abandon(&mut self) {
        self.open.clear();
    }

    pub(super) fn current(&self) -> Phase {
        self.open.last().map_or(Phase::Waiting, |(phase, _)| *phase)
    }

    /// The work in order, with what is open lasting until `now`. Where two overlap, the earlier
    /// counts.
    pub(super) fn stretches(&self, now: Option<u64>) -> Vec<Stretch> {
        let open = self.open.iter().filter_map(|&(phase, from)| {
            Some(Stretch {
                phase,
                from,
                to: now?,
            })
        });
        let mut all: Vec<_> = self.ended.iter().copied().chain(open).collect();
        all.sort_by_key(|stretch| stretch.from);
        let mut reached = 0;
        all.retain_mut(|stretch| {
            stretch.from = stretch.from.max(reached);
            reached = reached.max(stretch.to);
            stretch.from < stretch.to
        });
        all
    }
}

/// `work`, with every gap between `from` and `to` filled by waiting.
pub(super) fn with_waits(work: Vec<Stretch>, from: u64, to: u64) -> Vec<Stretch> {
    let (mut all, mut reached) = (Vec::new(), from);
    for stretch in work {
        all.extend(Stretch::waiting(reached, stretch.from));
        reached = stretch.to;
        all.push(stretch);
    }
    all.extend(Stretch::waiting(reached, to));
    all
}

impl Stretch {
    fn waiting(from: u64, to: u64) -> Option<Self> {
        let phase = Phase::Waiting;
        (from < to).then_some(Self { phase, from, to })
    }

    /// How long it lasted outside `halts`, which are in order and do not overlap.
    fn ms_outside(&self, halts: &[Self]) -> u64 {
        let later = &halts[halts.partition_point(|halt| halt.to <= self.from)..];
        let within = later.iter().take_while(|halt| halt.from < self.to);
        let halted = within.map(|halt| halt.to.min(self.to) - halt.from.max(self.from));
        self.ms().saturating_sub(halted.sum())
    }

    /// How long it lasted.
    pub fn ms(&self) -> u64 {
        self.to - self.from
    }
}

impl Times {
    /// Also marks the tasks on the critical path.
    pub(super) fn new(
        journal: &Journal,
        tasks: &mut [TaskReport],
        started_at: u64,
        now: Option<u64>,
        until: u64,
    ) -> Self {
        let path = critical_path(tasks);
        let mut along = Clock::default();
        for &index in &path {
            tasks[index].critical = true;
            along.ended.extend(&tasks[index].timeline);
        }
        let halts = journal.halts.iter();
        let halts = halts.filter_map(|&(from, to)| Stretch::waiting(from, to.unwrap_or(until)));
        let halts = Vec::from_iter(halts);
        for task in &mut *tasks {
            task.time = TimeSpent::of(&task.timeline, &halts);
        }
        let along = along.stretches(None);
        let first = along.first().map_or(0, |stretch| stretch.from);
        let timeline = journal.clock.stretches(now);
        let of_tasks = tasks.iter().flat_map(|task| &task.timeline);
        Self {
            started_at,
            until,
            spent: TimeSpent::of(timeline.iter().chain(of_tasks), &halts),
            timeline,
            critical_path: path.iter().map(|&at| tasks[at].id.clone()).collect(),
            on_critical_path: TimeSpent::of(&with_waits(along, first, first), &halts),
            halts,
        }
    }

    /// How long the run had been going `at` a moment, less its halts.
    pub fn elapsed(&self, at: u64) -> u64 {
        let life = Stretch::waiting(self.started_at, at);
        life.map_or(0, |life| life.ms_outside(&self.halts))
    }
}

fn critical_path(tasks: &[TaskReport]) -> Vec<usize> {
    let positions = positions(tasks);
    let ending = |index: usize| Some((finish(&tasks[index])?, index));
    let last = (0..tasks.len()).filter_map(ending).max();
    let before = |&(_, index): &(_, usize)| {
        let needed = tasks[index].depends_on.iter();
        needed.filter_map(|id| ending(*positions.get(id)?)).max()
    };
    let chain = std::iter::successors(last, before).take(tasks.len());
    let mut path: Vec<_> = chain.map(|(_, index)| index).collect();
    path.reverse();
    path
}

/// Orders tasks by their end. Of those merged together, the last to be ready held up the others.
fn finish(task: &TaskReport) -> Option<(u64, Option<u64>)> {
    let end = task.timeline.last()?.to;
    let merge = task
        .deciding_checks()
        .find(|run| run.phase == CheckPhase::Integration);
    let work = task.timeline.iter().rfind(|it| it.phase != Phase::Waiting);
    Some((merge.map_or(end, |run| run.at), work.map(|it| it.to)))
}

impl TimeSpent {
    /// Adds `stretches` up. Waiting does not count while the whole run stands still.
    fn of<'a>(stretches: impl IntoIterator<Item = &'a Stretch>, halts: &[Stretch]) -> Self {
        let mut sums = BTreeMap::new();
        for stretch in stretches {
            *sums.entry(stretch.phase).or_default() += match stretch.phase {
                Phase::Waiting => stretch.ms_outside(halts),
                _ => stretch.ms(),
            };
        }
        Self(sums)
    }

    /// The phases that took any time.
    pub fn iter(&self) -> impl Iterator<Item = (Phase, u64)> {
        self.0.iter().map(|(phase, ms)| (*phase, *ms))
    }

    /// The time that one phase took.
    pub fn on(&self, phase: Phase) -> u64 {
        self.0.get(&phase).copied().unwrap_or(0)
    }

    /// The time that all phases took.
    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }
}

impl From<Activity> for Phase {
    fn from(activity: Activity) -> Self {
        match activity {
            Activity::Plan => Self::Plan,
            Activity::Setup => Self::Setup,
            Activity::Agent => Self::Agent,
            Activity::Check => Self::Check,
            Activity::Review => Self::Review,
        }
    }
}

impl From<Role> for Phase {
    fn from(role: Role) -> Self {
        match role {
            Role::Worker => Self::Agent,
            Role::Reviewer => Self::Review,
            Role::Planner => Self::Plan,
        }
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(8),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn every_moment_of_a_life_counts_once(spans in prop::collection::vec((0..100_u64, 0..100_u64), 0..12)) {
            let mut clock = Clock::default();
            for &(from, to) in &spans {
                clock.record(Phase::Review, from, to);
            }
            let spent = TimeSpent::of(&with_waits(clock.stretches(None), 0, 100), &[]);
            let busy = (0..100).filter(|at| spans.iter().any(|&(from, to)| (from..to).contains(at)));
            prop_assert_eq!(spent.on(Phase::Review), busy.count() as u64);
            prop_assert_eq!(spent.total(), 100);
        }
    }
}
