//! Workspaces in which a person edits a task's files. No agent can write to them.

use std::{fs, path::PathBuf};

use cohort_git::{GitError, Leftovers};
use cohort_model::{Commit, RunId, TaskId, TreeId, Worker};

use super::Workspaces;
use crate::{
    error::{EngineError, Result},
    journal::Journal,
    layout::Pool,
    locks::Guarded,
    system::{children, name_of},
};

/// The file that names the last worker to have had an agent's workspace.
pub(super) const TENANT: &str = "tenant";

impl Workspaces {
    fn opened(&self, name: &str) -> cohort_git::Workspace {
        let [root, private] =
            ["open", "private-open"].map(|it| self.pools.root.join(it).join(name));
        cohort_git::Workspace::new(self.repo.clone(), root, private).excluding(&self.copied_paths())
    }

    /// The project's folder in a task's opened workspace.
    pub(crate) fn opened_folder(&self, run: &RunId, task: &TaskId) -> PathBuf {
        let workspace = self.opened(&format!("{run}.{task}"));
        workspace
            .directory()
            .join(self.repo.prefix())
            .components()
            .collect()
    }

    pub(crate) async fn open(&self, run: &RunId, task: &TaskId, commit: &Commit) -> Result<()> {
        self.sandboxes()?;
        let workspace = self.opened(&format!("{run}.{task}"));
        workspace.checkout(commit, leftovers()).await?;
        Ok(workspace.hand_over().await?)
    }

    /// What a task's opened workspace holds, if it is there.
    pub(crate) async fn opened_tree(&self, run: &RunId, task: &TaskId) -> Result<Option<TreeId>> {
        let workspace = self.opened(&format!("{run}.{task}"));
        if !workspace.directory().exists() {
            return Ok(None);
        }
        Ok(Some(
            workspace
                .snapshot(&self.copied_paths(), "leftovers")
                .await?,
        ))
    }

    /// Removes a run's opened workspaces, having kept any work in them, and counts them.
    pub(crate) async fn remove_opened(&self, run: &RunId) -> Result<usize> {
        let mut all = Vec::from_iter(children(&self.pools.root.join("open")));
        all.retain(|path| name_of(path).starts_with(&format!("{run}.")));
        for path in &all {
            self.opened(name_of(path)).remove(leftovers()).await?;
        }
        Ok(all.len())
    }

    /// What is now in the workspace that an ended `worker` left, unless it has been used since.
    pub(crate) async fn tree_left_by(
        &self,
        journal: &Journal,
        worker: &Worker,
    ) -> Result<Option<TreeId>> {
        let Some(used) = worker.workspace else {
            return Ok(None);
        };
        let (workspace, guarded) = (
            self.get(Pool::Agents, used.index),
            Guarded::AgentWorkspace(used.index),
        );
        let Some(_alone) = self.locks.try_take(guarded)? else {
            return Ok(None);
        };
        let tenant = fs::read_to_string(workspace.private.join(TENANT)).unwrap_or_default();
        if tenant != worker.id.as_str()
            || journal
                .store
                .read(|tx| tx.workspace_of(&worker.id))?
                .is_some()
        {
            return Ok(None);
        }
        match self
            .agent_tree(&workspace, &worker.kept_under("attempts"))
            .await
        {
            Err(EngineError::Git(
                GitError::WorkspaceMissing { .. } | GitError::SubmoduleEdited { .. },
            )) => Ok(None),
            tree => tree.map(Some),
        }
    }
}

fn leftovers() -> Leftovers {
    Leftovers::KeepUnder("leftovers".to_owned())
}
