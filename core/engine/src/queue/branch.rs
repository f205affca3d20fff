//! Keeping the integration branch at the run's tip, and taking in what a person commits there.

use cohort_git::{GitError, Signing};
use cohort_model::{CheckPhase, Commit, CommitId, Run, failures, text::list};

use super::Queue;
use crate::{
    checker::CheckRequest,
    error::{EngineError, Result},
    locks::QueueLock,
};

impl Queue {
    /// Moves the integration branch to the run's tip, by compare-and-swap, and gives the run.
    pub(crate) async fn move_branch(&self, _: &QueueLock) -> Result<Run> {
        let mut run = self.journal.run()?;
        while run.branch_at.as_ref() != Some(&run.tip.id) {
            let (name, at, tip) = (
                run.integration_branch(),
                run.branch_at.as_ref(),
                &run.tip.id,
            );
            if let Err(error) = self.repo.advance_branch(&name, at, tip).await {
                let has_moved = matches!(error, GitError::BranchMoved { .. });
                match self.repo.branch(&name).await? {
                    // The last holder moved it, and died before it could say so.
                    Some(found) if found == run.tip => {}
                    None if has_moved => self.repo.advance_branch(&name, None, tip).await?,
                    Some(found) if has_moved => {
                        run = self.take_in(&run, found).await?;
                        continue;
                    }
                    _ => return Err(error.into()),
                }
            }
            let record = |stored: &mut Run| stored.branch_at = Some(tip.clone());
            run = self
                .journal
                .store
                .write_quietly(|tx| tx.update_run(&run.id, record))?;
        }
        Ok(run)
    }

    /// Like [`move_branch`](Self::move_branch), but it also looks at a branch that need not move.
    pub(crate) async fn sync_branch(&self, lock: &QueueLock) -> Result<Run> {
        let run = self.move_branch(lock).await?;
        match self.repo.branch(&run.integration_branch()).await? {
            Some(found) if found != run.tip => {
                self.take_in(&run, found).await?;
                self.move_branch(lock).await
            }
            _ => Ok(run),
        }
    }

    /// Makes the commits that lead to `found` part of the tip, if they pass the checks.
    async fn take_in(&self, run: &Run, found: Commit) -> Result<Run> {
        let (name, ours) = (
            run.integration_branch(),
            run.branch_at.as_ref().unwrap_or(&run.tip.id),
        );
        if !self.repo.is_ancestor(ours, &found.id).await? {
            return Err(unusable(run, ours, "has been rewritten"));
        }
        let mut commit = found.clone();
        if *ours != run.tip.id {
            let onto = self
                .repo
                .resolve(ours.as_str())
                .await?
                .unwrap_or(run.tip.clone());
            let merge = self.repo.pick(&run.tip, &onto, &found).await?;
            if !merge.conflicts.is_empty() {
                let problem = format!("has commits that conflict in {}", list(&merge.conflicts));
                return Err(unusable(run, ours, &problem));
            }
            self.keep_tip(run, &found).await?;
            let message = self.repo.history(&found.id, &[ours]).await?.into_iter();
            let message = String::from_iter(message.map(|it| it.message + "\n"));
            let parents = [&run.tip.id];
            commit = self
                .repo
                .commit(&merge.tree, &parents, &message, Signing::AsConfigured)
                .await?;
        }
        let request = CheckRequest {
            about: &self.journal.about,
            phase: CheckPhase::Integration,
            suite_name: &self.rules.usage().integration,
            commit: &commit,
            built_on: &run.tip,
            checks: &self.rules.for_integration(run),
            is_clean: true,
        };
        let suite = self.checker.check(request).await?;
        if !suite.failed.is_empty() {
            return Err(EngineError::Landing(format!(
                "checks fail on the commits that were added to {name}: {}. Mend that there, and \
                 go on.{}",
                list(&suite.failed),
                failures(&suite)
            )));
        }
        self.journal.note(&format!(
            "took in your commits on {name}, which pass the checks"
        ))?;
        self.journal
            .update_run(|run| (run.tip, run.branch_at) = (commit, Some(found.id)))
    }

    /// Keeps a commit that the integration branch is about to leave behind.
    pub(super) async fn keep_tip(&self, run: &Run, tip: &Commit) -> Result<()> {
        let name = format!("tips/{}/{}", run.id, tip.id.short());
        Ok(self.repo.keep(&name, &tip.id).await?)
    }
}

fn unusable(run: &Run, ours: &CommitId, problem: &str) -> EngineError {
    let name = run.integration_branch();
    EngineError::Landing(format!(
        "{name} {problem}. Keep its commits with `git branch my-changes {name}`, put it back with \
         `git branch -f {name} {}`, and go on. Commits on top of it are checked and land",
        ours.short()
    ))
}
