//! Which of the user's worktrees has a branch, read from the git directory.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::{Repo, parse};

/// One of the user's worktrees.
pub(crate) struct Checkout {
    pub(crate) git_dir: PathBuf,
    pub(crate) root: PathBuf,
}

impl Checkout {
    /// The operation that the user is in the middle of.
    pub(crate) fn operation(&self) -> Option<&'static str> {
        let markers = [
            ("rebase-merge", "rebase"),
            ("rebase-apply", "rebase"),
            ("MERGE_HEAD", "merge"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
            ("BISECT_START", "bisect"),
        ];
        markers
            .into_iter()
            .find(|(file, _)| self.git_dir.join(file).exists())
            .map(|(_, name)| name)
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.git_dir.join(file))
            .unwrap_or_default()
            .trim_end()
            .into()
    }
}

impl Repo {
    pub(crate) fn own_checkout(&self) -> Checkout {
        Checkout {
            git_dir: self.inner.git_dir.clone(),
            root: self.root().into(),
        }
    }

    /// The worktree that has `branch` checked out, or is rebasing or bisecting it.
    pub(crate) async fn checkout_of(&self, branch: &str) -> Result<Option<Checkout>> {
        let full = format!("refs/heads/{branch}");
        for checkout in self.checkouts().await? {
            let mut head = checkout.read("HEAD");
            // With reftable, the HEAD file is only a placeholder.
            if head == "ref: refs/heads/.invalid" {
                let git = self.git_in(&checkout.git_dir, &checkout.root, "symbolic-ref -q HEAD");
                head = parse::text(git.output().await?.stdout.trim_ascii_end());
            }
            if head.trim_start_matches("ref: ") == full
                || checkout.read("rebase-merge/head-name") == full
                || checkout.read("rebase-apply/head-name") == full
                || checkout.read("BISECT_START") == branch
            {
                return Ok(Some(checkout));
            }
        }
        Ok(None)
    }

    async fn checkouts(&self) -> Result<Vec<Checkout>> {
        let common = &self.inner.common_dir;
        let mut checkouts = vec![self.own_checkout()];
        if *common != self.inner.git_dir {
            let config = self.config().await?;
            let root = config.get("core.worktree").map(|root| common.join(root));
            let root = root.or_else(|| {
                common
                    .parent()
                    .filter(|_| common.ends_with(".git"))
                    .map(Path::to_path_buf)
            });
            let root = root.filter(|_| !config.is_on("core.bare"));
            checkouts.extend(root.map(|root| Checkout {
                git_dir: common.clone(),
                root,
            }));
        }
        for entry in fs::read_dir(common.join("worktrees"))
            .into_iter()
            .flatten()
            .flatten()
        {
            let git_dir = entry.path();
            let Ok(link) = fs::read(git_dir.join("gitdir")) else {
                continue;
            };
            let mut root = git_dir.join(parse::path(link.trim_ascii_end()));
            if git_dir != self.inner.git_dir && root.exists() {
                root.pop();
                checkouts.push(Checkout { git_dir, root });
            }
        }
        Ok(checkouts)
    }
}
