//! The board as a graph: what one task's state means for those that depend on it.

use std::collections::HashSet;

use cohort_model::{
    Plan, Run, RunId, RunMove, Task, TaskId, TaskState, TaskStatus, remaining_path_lengths,
};

use super::{Page, Tx};
use crate::error::Result;

impl Tx<'_> {
    /// The run's plan as it stands, with every task that has not been replaced or dropped.
    pub(crate) fn plan(&self, run: &RunId) -> Result<Plan> {
        let tasks = self.board(run)?.into_iter().map(|task| task.card).collect();
        Ok(Plan {
            tasks,
            ..self.inputs(run)?.plan
        })
    }

    pub(crate) fn board(&self, run: &RunId) -> Result<Vec<Task>> {
        let mut tasks = self.tasks(run, Page::ALL)?;
        tasks.retain(|task| task.status().is_on_board());
        Ok(tasks)
    }

    /// Adds a validated plan. A card with a known id rewrites that task and starts it again.
    pub(crate) fn extend_board(&self, run: &RunId, plan: &Plan) -> Result<()> {
        let mut stored = self.inputs(run)?.plan;
        stored.absorb(plan);
        self.set_plan(run, &stored)?;
        for card in plan.tasks.iter().cloned() {
            let mut task = match self.find_task(run, &card.id)? {
                Some(old) if old.state != TaskState::Dropped => Task {
                    card,
                    is_planned: false,
                    ..old
                },
                _ => Task::new(card, self.now),
            };
            self.put_state(run, &mut task, TaskState::Pending)?;
        }
        self.reindex(run)
    }

    /// Puts `plan` in place of one that has not begun. A task that stays keeps what a person has
    /// said of it or done for it.
    pub(crate) fn replace_plan(&self, run: &RunId, mut plan: Plan) -> Result<()> {
        let old = self.board(run)?;
        plan.objective = plan.objective.or(self.inputs(run)?.plan.objective);
        self.execute("DELETE FROM tasks WHERE run = ?1", [run.as_str()])?;
        self.set_plan(run, &Plan::default())?;
        self.add_plan(run, &plan)?;
        for old in old {
            if let Some(new) = self.find_task(run, &old.card.id)? {
                let is_planned =
                    old.is_planned && old.card.file_ownership == new.card.file_ownership;
                self.put_task(
                    run,
                    &Task {
                        card: new.card,
                        is_planned,
                        ..old
                    },
                )?;
            }
        }
        let renew = |run: &mut Run| {
            (run.passed_preflight, run.config_version) = (false, run.config_version + 1)
        };
        self.update_run(run, renew).map(drop)
    }

    /// Records that the planner wrote the cards of `plan`.
    pub(crate) fn mark_planned(&self, run: &RunId, plan: &Plan) -> Result<()> {
        let mut cards = plan.tasks.iter();
        cards.try_for_each(|card| self.update_task(run, &card.id, |task| task.is_planned = true))
    }

    /// Moves a task and passes that on: done releases its dependents, failed or held blocks them.
    pub(crate) fn move_task(&self, run: &RunId, task: &mut Task, state: TaskState) -> Result<()> {
        use TaskStatus::{Blocked, Done, Failed};
        let before = task.status();
        self.put_state(run, task, state)?;
        let id = &task.card.id;
        match (before, task.status()) {
            (_, status) if status == before => Ok(()),
            (Failed | Blocked, _) if !self.descendants(run, id)?.is_empty() => self.reindex(run),
            (_, Failed | Blocked) => self.block_descendants(run, task),
            (_, Done) => {
                let sql = "UPDATE tasks SET unmet = unmet - 1 WHERE run = ?1 AND id IN
                           (SELECT task FROM dependencies WHERE run = ?1 AND needs = ?2)";
                self.execute(sql, [run.as_str(), id.as_str()])
            }
            _ => Ok(()),
        }
    }

    /// Makes tasks pending again.
    pub(crate) fn reopen(&self, run: &RunId, tasks: Vec<Task>) -> Result<()> {
        for mut task in tasks {
            self.put_state(run, &mut task, TaskState::Pending)?;
        }
        self.reindex(run)
    }

    /// Lets the gate look at a task again, if it is held.
    pub(crate) fn release_hold(&self, run: &RunId, mut task: Task) -> Result<()> {
        if task.is_held() {
            self.move_task(run, &mut task, TaskState::Running)?;
            self.move_run(run, RunMove::Wake)?;
        }
        Ok(())
    }

    pub(crate) fn descendants(&self, run: &RunId, id: &TaskId) -> Result<Vec<TaskId>> {
        let sql = "WITH RECURSIVE below (id) AS (
                       SELECT task FROM dependencies WHERE run = ?1 AND needs = ?2
                       UNION SELECT task FROM below
                       CROSS JOIN dependencies ON run = ?1 AND needs = below.id
                   ) SELECT id FROM below";
        self.words(sql, [run.as_str(), id.as_str()])
    }

    pub(super) fn has_dependents(&self, run: &RunId, id: &TaskId) -> Result<bool> {
        let sql = "SELECT true FROM dependencies WHERE run = ?1 AND needs = ?2";
        Ok(self.value(sql, [run.as_str(), id.as_str()])? == Some(true))
    }

    /// Whether some pending task lacks only what is in the merge queue.
    pub(crate) fn queue_would_release_a_task(&self, run: &RunId) -> Result<bool> {
        let sql = "SELECT true FROM workers INDEXED BY queued_workers
                   CROSS JOIN dependencies
                       ON dependencies.run = ?1 AND needs = workers.data ->> 'task'
                   CROSS JOIN tasks ON tasks.run = ?1 AND tasks.id = dependencies.task
                   WHERE workers.run = ?1 AND queued AND status = 'pending'
                   GROUP BY tasks.id HAVING count(*) = max(unmet)";
        Ok(self.value(sql, [run.as_str()])? == Some(true))
    }

    pub(crate) fn unmet_dependencies(&self, run: &RunId, task: &Task) -> Result<Vec<TaskId>> {
        let mut unmet = Vec::new();
        for id in &task.card.depends_on {
            unmet.extend((self.task(run, id)?.status() != TaskStatus::Done).then(|| id.clone()));
        }
        Ok(unmet)
    }

    fn block_descendants(&self, run: &RunId, cause: &Task) -> Result<()> {
        let trouble = if cause.is_held() { "is held" } else { "failed" };
        for id in self.descendants(run, &cause.card.id)? {
            let mut task = self.task(run, &id)?;
            if task.state == TaskState::Pending {
                let reason = format!("it depends on {}, which {trouble}", cause.card.id);
                self.put_state(run, &mut task, TaskState::Blocked(reason))?;
            }
        }
        Ok(())
    }

    /// Works out everything that follows from the graph anew.
    pub(crate) fn reindex(&self, run: &RunId) -> Result<()> {
        let tasks = self.board(run)?;
        let cards = Vec::from_iter(tasks.iter().map(|task| &task.card));
        let done = tasks
            .iter()
            .filter(|task| task.status() == TaskStatus::Done);
        let done: HashSet<_> = done.map(|task| &task.card.id).collect();
        // A dropped task's own suites go with it, and do not fall to the whole run.
        let dropped = self.tasks_with_status(run, TaskStatus::Dropped, Page::ALL)?;
        let claimed = tasks
            .iter()
            .chain(&dropped)
            .flat_map(|task| task.card.check_suites.clone());
        self.update_run(run, |run| run.claimed_suites = claimed.collect())?;
        self.execute("DELETE FROM dependencies WHERE run = ?1", [run.as_str()])?;
        for (card, rank) in cards.iter().zip(remaining_path_lengths(&cards)) {
            let (id, needed) = (card.id.as_str(), HashSet::from_iter(&card.depends_on));
            for needs in &needed {
                let edge = [run.as_str(), needs.as_str(), id];
                self.execute("INSERT INTO dependencies VALUES (?1, ?2, ?3)", edge)?;
            }
            let sql = "UPDATE tasks SET unmet = ?3, rank = ?4 WHERE run = ?1 AND id = ?2";
            let unmet = needed.difference(&done).count() as u32;
            self.execute(sql, (run.as_str(), id, unmet, rank))?;
        }
        for task in tasks
            .iter()
            .filter(|task| matches!(task.state, TaskState::Blocked(_)))
        {
            self.put_state(run, &mut task.clone(), TaskState::Pending)?;
        }
        let failed = tasks
            .iter()
            .filter(|task| task.status() == TaskStatus::Failed);
        let mut causes = failed.chain(tasks.iter().filter(|task| task.is_held()));
        causes.try_for_each(|task| self.block_descendants(run, task))
    }
}
