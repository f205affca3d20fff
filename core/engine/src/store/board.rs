//! The board as a graph: what one task's status means for those that depend on it.

use std::collections::HashSet;

use cohort_worker::TaskId;

use super::{Page, Tx, Word};
use crate::{Plan, Result, RunId, Task, TaskStatus, plan::graph::Graph};

impl Tx<'_> {
    /// The run's plan as it stands, with every task.
    pub(crate) fn plan(&self, run: &RunId) -> Result<Plan> {
        let tasks = self
            .tasks(run, Page::ALL)?
            .into_iter()
            .map(|task| task.card)
            .collect();
        Ok(Plan {
            tasks,
            ..self.run_inputs(run)?.1
        })
    }

    /// Adds a validated plan. A card with a known id rewrites that task and starts it again.
    pub(crate) fn extend_board(&self, run: &RunId, plan: &Plan) -> Result<()> {
        let (_, mut stored) = self.run_inputs(run)?;
        stored.absorb(plan);
        self.set_run_plan(run, &stored)?;
        for card in &plan.tasks {
            match self.find_task(run, &card.id)? {
                Some(old) => self.put_status(
                    run,
                    &mut Task {
                        card: card.clone(),
                        ..old
                    },
                    TaskStatus::Pending,
                    None,
                )?,
                None => self.put_task(run, &Task::new(card.clone()))?,
            }
        }
        self.reindex(run)
    }

    pub(crate) fn clear_board(&self, run: &RunId) -> Result<()> {
        self.execute("DELETE FROM tasks WHERE run = ?1", [run.as_str()])?;
        self.set_run_plan(run, &Plan::default())
    }

    /// Only for a task that nothing depends on any more.
    pub(crate) fn remove_task(&self, run: &RunId, id: &TaskId) -> Result<()> {
        self.execute(
            "DELETE FROM tasks WHERE run = ?1 AND id = ?2",
            [run.as_str(), id.as_str()],
        )
        .map(drop)
    }

    /// Stores a new status and passes it on: done releases dependents, failed or held blocks them.
    pub(crate) fn set_status(
        &self,
        run: &RunId,
        task: &mut Task,
        status: TaskStatus,
        reason: Option<String>,
    ) -> Result<()> {
        let before = task.status;
        self.put_status(run, task, status, reason)?;
        let id = &task.card.id;
        match (before, status) {
            _ if before == status => Ok(()),
            (TaskStatus::Failed | TaskStatus::Blocked, _)
                if !self.descendants(run, id)?.is_empty() =>
            {
                self.reindex(run)
            }
            (_, TaskStatus::Failed | TaskStatus::Blocked) => self.block_descendants(run, task),
            (_, TaskStatus::Done) => {
                let sql = "UPDATE tasks SET unmet = unmet - 1 WHERE run = ?1 AND id IN
                           (SELECT task FROM dependencies WHERE run = ?1 AND needs = ?2)";
                self.execute(sql, [run.as_str(), id.as_str()]).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Puts failed tasks back in line.
    pub(crate) fn reopen(&self, run: &RunId, tasks: Vec<Task>) -> Result<()> {
        for mut task in tasks {
            self.put_status(run, &mut task, TaskStatus::Pending, None)?;
        }
        self.reindex(run)
    }

    pub(crate) fn descendants(&self, run: &RunId, id: &TaskId) -> Result<Vec<TaskId>> {
        let sql = "WITH RECURSIVE below (id) AS (
                       SELECT task FROM dependencies WHERE run = ?1 AND needs = ?2
                       UNION SELECT task FROM below
                       CROSS JOIN dependencies ON run = ?1 AND needs = below.id
                   ) SELECT id FROM below";
        self.rows(sql, [run.as_str(), id.as_str()], |row| {
            row.get(0).map(|Word(id)| id)
        })
    }

    /// Whether some pending task lacks only what is in the merge queue.
    pub(crate) fn queue_would_release_a_task(&self, run: &RunId) -> Result<bool> {
        let sql = "SELECT 1 FROM workers INDEXED BY queued_workers
                   CROSS JOIN dependencies
                       ON dependencies.run = ?1 AND needs = workers.data ->> 'task'
                   CROSS JOIN tasks ON tasks.run = ?1 AND tasks.id = dependencies.task
                   WHERE workers.run = ?1 AND queued AND status = 'pending'
                   GROUP BY tasks.id HAVING count(*) = max(unmet)";
        Ok(self.value::<u8>(sql, [run.as_str()])?.is_some())
    }

    pub(crate) fn unmet_dependencies(&self, run: &RunId, task: &Task) -> Result<Vec<TaskId>> {
        let mut unmet = Vec::new();
        for id in &task.card.depends_on {
            if self.task(run, id)?.status != TaskStatus::Done {
                unmet.push(id.clone());
            }
        }
        Ok(unmet)
    }

    /// Lets a held task be looked at again.
    pub(crate) fn release_hold(&self, run: &RunId, mut task: Task) -> Result<()> {
        if task.held {
            self.set_status(run, &mut task, TaskStatus::Running, None)
        } else {
            Ok(())
        }
    }

    fn block_descendants(&self, run: &RunId, cause: &Task) -> Result<()> {
        let trouble = if cause.held { "is held" } else { "failed" };
        for id in self.descendants(run, &cause.card.id)? {
            let mut task = self.task(run, &id)?;
            if task.status == TaskStatus::Pending {
                self.put_status(
                    run,
                    &mut task,
                    TaskStatus::Blocked,
                    Some(format!("it depends on {}, which {trouble}", cause.card.id)),
                )?;
            }
        }
        Ok(())
    }

    /// Works out everything that follows from the graph anew.
    fn reindex(&self, run: &RunId) -> Result<()> {
        let tasks = self.tasks(run, Page::ALL)?;
        let ranks = Graph::new(&tasks.iter().map(|task| &task.card).collect::<Vec<_>>())
            .remaining_path_lengths();
        let with = |status| tasks.iter().filter(move |task| task.status == status);
        let done: HashSet<_> = with(TaskStatus::Done).map(|task| &task.card.id).collect();
        let claimed = tasks
            .iter()
            .flat_map(|task| task.card.check_suites.iter().cloned())
            .collect();
        self.update_run(run, |run| run.claimed_suites = claimed)?;
        self.execute("DELETE FROM dependencies WHERE run = ?1", [run.as_str()])?;
        for (task, rank) in tasks.iter().zip(ranks) {
            let id = task.card.id.as_str();
            let mut unmet = 0_u32;
            for needs in &task.card.depends_on {
                let is_new = self.execute(
                    "INSERT OR IGNORE INTO dependencies VALUES (?1, ?2, ?3)",
                    [run.as_str(), needs.as_str(), id],
                )? > 0;
                unmet += u32::from(is_new && !done.contains(needs));
            }
            self.execute(
                "UPDATE tasks SET unmet = ?3, rank = ?4 WHERE run = ?1 AND id = ?2",
                (run.as_str(), id, unmet, rank),
            )?;
        }
        for task in with(TaskStatus::Blocked).filter(|task| !task.held) {
            self.put_status(run, &mut task.clone(), TaskStatus::Pending, None)?;
        }
        let held = with(TaskStatus::Blocked).filter(|task| task.held);
        with(TaskStatus::Failed)
            .chain(held)
            .try_for_each(|task| self.block_descendants(run, task))
    }
}
