//! Landing on a branch of the user's repository, or on its detached HEAD.

use cohort_git::{GitError, LandingTarget, Repo, Signing};
use cohort_model::{Commit, Run, text::list};
use cohort_worker::async_trait;

use super::{Checked, Destination};
use crate::error::{EngineError, Result};

pub(super) struct LocalBranch<'a> {
    pub(super) repo: &'a Repo,
    pub(super) run: &'a Run,
}

/// Where a branch stands, if it exists. `None` for `branch` is a detached HEAD.
pub(crate) async fn head_of(repo: &Repo, branch: Option<&str>) -> Result<Option<Commit>> {
    Ok(match branch {
        Some(name) => repo.branch(name).await?,
        None => Some(repo.head().await?.commit),
    })
}

#[async_trait]
impl Destination for LocalBranch<'_> {
    async fn head(&self) -> Result<Commit> {
        let (name, kept_on) = (self.run.landing_name(), self.run.integration_branch());
        let missing = format!("there is no branch {name}. The work is on {kept_on}");
        let head = head_of(self.repo, self.run.landing_branch()).await?;
        head.ok_or(EngineError::Landing(missing))
    }

    async fn candidate(&self, head: &Commit) -> Result<Commit> {
        let (Self { repo, run }, tip) = (self, &self.run.tip);
        let (name, kept_on) = (run.landing_name(), run.integration_branch());
        let is_base_branch = run.landing_branch() == run.base_branch.as_deref();
        // The base must not get work that landed on another branch, or that the user has taken out.
        if let Some(earlier) = run.landed.as_ref().filter(|_| is_base_branch)
            && !repo.is_ancestor(&earlier.tip, &head.id).await?
            && !repo.is_ancestor(&earlier.tip, &run.base.id).await?
            && repo.is_ancestor(&earlier.tip, &tip.id).await?
        {
            return Err(EngineError::Landing(format!(
                "{name} lacks work that this run landed earlier, and landing would bring that \
                 along. Take only the new work, with `git cherry-pick {}..{kept_on}`",
                earlier.tip.short()
            )));
        }
        if *head == run.base {
            return Ok(tip.clone());
        }
        if repo.is_ancestor(&tip.id, &head.id).await? {
            return Ok(head.clone());
        }
        // Merging would bring back the very commits that the user took out.
        if is_base_branch && !repo.is_ancestor(&run.base.id, &head.id).await? {
            return Err(EngineError::Landing(format!(
                "{name} no longer has the commit that the run started from. Take the work over \
                 yourself, with `git cherry-pick {}..{kept_on}`",
                run.base.id.short()
            )));
        }
        if repo.is_ancestor(&head.id, &tip.id).await? {
            return Ok(tip.clone());
        }
        let merge = repo.merge(&head.id, &tip.id).await?;
        if !merge.conflicts.is_empty() {
            return Err(EngineError::Landing(format!(
                "{name} has moved and now conflicts in {}. The work is on {kept_on}",
                list(&merge.conflicts)
            )));
        }
        if merge.tree == head.tree {
            // The user has taken the work over, as a squashed copy.
            return Ok(head.clone());
        }
        let (parents, subject) = ([&head.id, &tip.id], format!("Merge {kept_on}"));
        Ok(repo
            .commit(&merge.tree, &parents, &subject, Signing::AsConfigured)
            .await?)
    }

    async fn advance(&self, head: &Commit, Checked(to): &Checked) -> Result<bool> {
        let branch = self.run.landing_branch().map(str::to_owned);
        let target = branch.map_or(LandingTarget::DetachedHead, LandingTarget::Branch);
        match self.repo.land(&target, &head.id, &to.id).await {
            Ok(()) => Ok(true),
            Err(GitError::BranchMoved { .. }) => Ok(false),
            Err(error) if error.is_disk_full() => Err(error.into()),
            Err(error) => Err(EngineError::Landing(error.to_string())),
        }
    }
}
