//! What has become of the user's branch since a run began.

use cohort_git::Repo;
use cohort_model::{Commit, Mode, Run};

use super::head_of;
use crate::error::Result;

/// The base branch's new commit, if an automatic run's work can be carried onto it.
pub(crate) async fn moved_base(repo: &Repo, run: &Run) -> Result<Option<Commit>> {
    let branch = run.base_branch.as_deref();
    let head = head_of(repo, branch).await?;
    let Some(head) = head.filter(|it| run.mode == Mode::Automatic && *it != run.base) else {
        return Ok(None);
    };
    let since = run
        .landed
        .as_ref()
        .map_or(&run.base.id, |landed| &landed.tip);
    let can_follow = repo.is_ancestor(since, &head.id).await?
        && repo.is_ancestor(&run.base.id, &head.id).await?
        && !repo.is_ancestor(&head.id, &run.tip.id).await?
        && !(run.has_unlanded_work() && repo.is_ancestor(&run.tip.id, &head.id).await?);
    Ok(can_follow.then_some(head))
}

/// Whether `head` has all of a run's work, through a merge or as a squashed copy.
pub(super) async fn has_all_work(repo: &Repo, run: &Run, head: &Commit) -> Result<bool> {
    let merge = repo.merge(&head.id, &run.tip.id).await?;
    Ok(merge.conflicts.is_empty() && merge.tree == head.tree && *head != run.base)
}

/// Whether a crash fell between a landing and its record.
pub(crate) async fn has_landed_unrecorded(repo: &Repo, run: &Run) -> Result<bool> {
    let Some(candidate) = &run.candidate else {
        return Ok(false);
    };
    let Some(head) = head_of(repo, run.landing_branch()).await? else {
        return Ok(false);
    };
    // Git may have collected a candidate that never landed.
    Ok(repo.is_ancestor(candidate, &head.id).await.unwrap_or(false)
        && repo.is_ancestor(&run.tip.id, candidate).await?)
}
