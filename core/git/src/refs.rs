//! Cohort's own refs and branches.

use crate::error::{GitError, Result};
use crate::{CommitId, Repo};

pub(crate) const NAMESPACE: &str = "refs/cohort/";

impl Repo {
    /// Sets `refs/cohort/<name>`, which keeps a commit from garbage collection.
    pub async fn keep(&self, name: &str, commit: &CommitId) -> Result<()> {
        let git = self
            .git("update-ref --no-deref")
            .arg(format!("{NAMESPACE}{name}"));
        git.arg(commit.as_str()).run().await.map(drop)
    }

    /// The kept commits whose names, below `refs/cohort/`, start with `prefix`.
    pub async fn kept(&self, prefix: &str) -> Result<Vec<(String, CommitId)>> {
        let folder = prefix.rsplit_once('/').map_or("", |(folder, _)| folder);
        let git = self.git("for-each-ref --format=%(refname:lstrip=2)%00%(objectname)");
        let listed = git.arg(format!("{NAMESPACE}{folder}")).line().await?;
        listed
            .lines()
            .filter_map(|line| line.split_once('\0'))
            .filter(|(name, _)| name.starts_with(prefix))
            .map(|(name, id)| Ok((name.into(), id.parse()?)))
            .collect()
    }

    /// Deletes refs that [`Self::keep`] made. A name that does not exist is fine.
    pub async fn forget(&self, names: &[String]) -> Result<()> {
        let names: std::collections::BTreeSet<_> = names.iter().collect();
        if let Some(name) = names.iter().find(|name| name.contains('\0')) {
            return Err(GitError::invalid(name.as_bytes(), "ref name"));
        }
        if !names.is_empty() {
            let script: String = names
                .iter()
                .map(|name| format!("delete {NAMESPACE}{name}\0\0"))
                .collect();
            self.git("update-ref --no-deref -z --stdin")
                .input(script)
                .run()
                .await?;
        }
        Ok(())
    }

    /// Moves a branch that nobody has checked out, if it is still at `from` (`None`: if it does not
    /// exist).
    pub async fn advance_branch(
        &self,
        name: &str,
        from: Option<&CommitId>,
        to: &CommitId,
    ) -> Result<()> {
        self.refuse_if_checked_out(name).await?;
        let git = self
            .git("update-ref --no-deref -m cohort")
            .arg(format!("refs/heads/{name}"));
        let swap = git.args([to.as_str(), from.map_or("", CommitId::as_str)]);
        swap.run()
            .await
            .map(drop)
            .map_err(|error| moved(error, name))
    }

    /// Deletes a branch that nobody has checked out, if it is still at `at`. An absent branch is
    /// fine.
    pub async fn delete_branch(&self, name: &str, at: &CommitId) -> Result<()> {
        self.refuse_if_checked_out(name).await?;
        let git = self
            .git("update-ref --no-deref -d")
            .arg(format!("refs/heads/{name}"));
        match git.arg(at.as_str()).run().await {
            Err(error) if self.branch(name).await?.is_some() => Err(moved(error, name)),
            _ => Ok(()),
        }
    }

    async fn refuse_if_checked_out(&self, name: &str) -> Result<()> {
        match self.checkout_of(name).await? {
            Some(checkout) => Err(GitError::CheckedOut {
                branch: name.into(),
                worktree: checkout.root,
            }),
            None => Ok(()),
        }
    }
}

/// Tells a lost compare-and-swap from other failures of `update-ref`.
pub(crate) fn moved(error: GitError, branch: &str) -> GitError {
    let signs = [
        "but expected",
        "reference already exists",
        "unable to resolve reference",
    ];
    match &error {
        GitError::Failed { message, .. } if signs.iter().any(|sign| message.contains(sign)) => {
            GitError::BranchMoved {
                branch: branch.into(),
            }
        }
        _ => error,
    }
}
