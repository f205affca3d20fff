//! Which task a file's latest change came from.

use std::collections::{HashMap, HashSet};

use cohort_model::{RunId, TaskId};

use super::Engine;
use crate::{error::Result, queue::task_of};

impl Engine {
    /// For each of `paths`, from the repository's root, the task whose integrated work last changed
    /// it. A path that no task on the board has changed is left out.
    pub async fn last_changed_by(
        &self,
        id: &RunId,
        mut paths: HashSet<&str>,
    ) -> Result<HashMap<String, TaskId>> {
        let (run, repo) = (self.run(Some(id))?, self.project.repo().await?);
        let mut history = repo.history(&run.tip.id, &[&run.base.id]).await?;
        let mut authors = HashMap::new();
        while let Some(logged) = history.pop().filter(|_| !paths.is_empty()) {
            let Some(task) = task_of(&logged.message, id) else {
                continue;
            };
            if !self.task(id, &task)?.status().is_on_board() {
                continue;
            }
            for change in repo
                .changes(&logged.parent.tree, &logged.commit.tree)
                .await?
            {
                if paths.remove(change.path.as_str()) {
                    authors.insert(change.path, task.clone());
                }
            }
        }
        Ok(authors)
    }
}
