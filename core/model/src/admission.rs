//! The one rule that says whether a task may start.

use crate::{
    Budget, Mode, PathSet, RESERVATION_USD, Run, RunState, Task, TaskId, TaskStatus, Tier, Worker,
    WorkerId, text::list,
};

/// The files that live tasks keep other tasks away from.
#[derive(Debug, Default)]
pub struct Claims {
    owners: Vec<(TaskId, PathSet)>,
    /// How many live tasks are moving, as opposed to held.
    pub moving: usize,
}

/// What decides whether a task may start.
#[derive(Debug, Clone, Copy)]
pub struct Admission<'a> {
    /// The run, as it stands now.
    pub run: &'a Run,
    /// The task, as it stands now.
    pub task: &'a Task,
    /// The task's newest worker.
    pub worker: Option<&'a Worker>,
    /// The task's dependencies that are not done.
    pub unmet: &'a [TaskId],
    /// Whether other tasks depend on it.
    pub has_dependents: bool,
    /// The files of the run's live tasks.
    pub claims: &'a Claims,
    /// The run's budget.
    pub budget: Budget,
}

/// Proof that a task may start. Only [`Admission::check`] makes one.
#[derive(Debug)]
pub struct Admitted<'a>(Admission<'a>);

/// Why a task may not start.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Obstacle {
    /// The run is in this state.
    #[error("the run is {}", .0.name())]
    NotRunning(RunState),
    /// The budget has no room for another agent.
    #[error("budget hard cap")]
    Budget(Budget),
    /// This worker is at work on it.
    #[error("worker {0} is already on it")]
    Taken(WorkerId),
    /// It is past starting.
    #[error("it is {0}. Use a new task id")]
    Over(TaskStatus),
    /// These dependencies are not done.
    #[error("waiting on deps: {}", list(.0).replace(", ", ","))]
    Dependencies(Vec<TaskId>),
    /// This live task may change the same files.
    #[error("file-ownership conflict with {0}")]
    Rival(TaskId),
}

impl<'a> Admission<'a> {
    /// Admits the task, or gives the first obstacle.
    pub fn check(self) -> Result<Admitted<'a>, Obstacle> {
        let (run, budget, status) = (self.run, self.budget, self.task.status());
        // A manual run's workers report their cost too late to stop the next spawn.
        let lacks_reservation = run.mode == Mode::Manual
            && budget.committed_usd + budget.reserved_usd + RESERVATION_USD > run.caps.hard_cap_usd;
        let is_over = match run.mode {
            Mode::Automatic => status != TaskStatus::Pending,
            Mode::Manual => status == TaskStatus::Done && self.has_dependents,
        };
        let is_busy = |worker: &&Worker| worker.state().is_busy() || worker.attempt.is_queued();
        match self.worker.filter(is_busy) {
            _ if run.state != RunState::Running => Err(Obstacle::NotRunning(run.state.clone())),
            _ if budget.tier == Tier::Hard || lacks_reservation => Err(Obstacle::Budget(budget)),
            Some(worker) => Err(Obstacle::Taken(worker.id.clone())),
            None if is_over => Err(Obstacle::Over(status)),
            None => (self.claims.check(self.task, self.unmet)).map(|()| Admitted(self)),
        }
    }
}

impl Admitted<'_> {
    pub(crate) fn parts(&self) -> (&Run, &Task) {
        (self.0.run, self.0.task)
    }
}

impl Claims {
    /// Claims files for a live task.
    pub fn add(&mut self, task: TaskId, ownership: &[String], is_held: bool) {
        self.owners.push((task, paths(ownership)));
        self.moving += usize::from(!is_held);
    }

    /// Another live task that may change a file which `task` may change too.
    pub fn rival(&self, task: &TaskId, ownership: &[String]) -> Option<&TaskId> {
        let wanted = paths(ownership);
        let mut others = self.owners.iter().filter(|(owner, _)| owner != task);
        others.find_map(|(owner, owned)| owned.overlaps(&wanted).then_some(owner))
    }

    /// Succeeds if `task` has no `unmet` dependency, and its files are free.
    pub fn check(&self, task: &Task, unmet: &[TaskId]) -> Result<(), Obstacle> {
        if !unmet.is_empty() {
            return Err(Obstacle::Dependencies(unmet.to_vec()));
        }
        let rival = self.rival(&task.card.id, &task.card.file_ownership);
        rival.map_or(Ok(()), |rival| Err(Obstacle::Rival(rival.clone())))
    }
}

/// Every card on a board has been validated, so its patterns parse.
fn paths(ownership: &[String]) -> PathSet {
    PathSet::new(ownership).unwrap_or_default()
}
