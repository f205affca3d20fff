//! What a run has integrated, or what one task's newest worker has changed. Keys are hidden.

use cohort_git::{Patch, TreeId};
use cohort_worker::TaskId;

use crate::{Engine, Result, Run, RunId};

impl Engine {
    /// The diff as text to show, cut to `max_bytes`.
    pub async fn diff(
        &self,
        run: &RunId,
        task: Option<&TaskId>,
        max_bytes: usize,
    ) -> Result<Patch> {
        let (from, to) = self.trees(run, task)?;
        let mut patch = self.repo().await?.diff(&from, &to, max_bytes).await?;
        if patch.truncated {
            // Half a line could hold half a key, which no mask matches.
            patch
                .text
                .truncate(patch.text.rfind('\n').map_or(0, |end| end + 1));
        }
        Ok(Patch {
            text: self.hide_keys(&patch.text),
            ..patch
        })
    }

    /// The whole diff as `git apply` takes it, binary files included.
    pub async fn patch(&self, run: &RunId, task: Option<&TaskId>) -> Result<Vec<u8>> {
        let (from, to) = self.trees(run, task)?;
        Ok(self
            .secrets()
            .hide_keys_in_bytes(&self.repo().await?.patch(&from, &to).await?))
    }

    /// Git's summary of what a run has integrated.
    pub async fn diffstat(&self, run: &Run) -> Result<String> {
        Ok(self
            .repo()
            .await?
            .diffstat(&run.base.tree, &run.tip.tree)
            .await?)
    }

    /// Git's summary of a task's change.
    pub async fn task_diffstat(&self, run: &RunId, task: &TaskId) -> Result<String> {
        let (from, to) = self.trees(run, Some(task))?;
        Ok(self.repo().await?.diffstat(&from, &to).await?)
    }

    fn trees(&self, run: &RunId, task: Option<&TaskId>) -> Result<(TreeId, TreeId)> {
        self.read(|tx| {
            let run = tx.run(run)?;
            let Some(task) = task else {
                return Ok((run.base.tree, run.tip.tree));
            };
            let worker = tx
                .task(&run.id, task)?
                .worker
                .map(|id| tx.worker(&id))
                .transpose()?;
            let changed = worker.and_then(|worker| Some((worker.start.tree, worker.work?.tree)));
            Ok(changed.unwrap_or((run.tip.tree.clone(), run.tip.tree)))
        })
    }
}
