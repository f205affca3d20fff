//! The only code that changes the user's checkout.
//!
//! Files move first and the ref last, so a ref at the new commit means that the job is done.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::checkouts::Checkout;
use crate::error::{At, GitError, Result};
use crate::parse::{self, ABSENT, Entry, GITLINK};
use crate::runner::{Git, wait_for_lock};
use crate::{CommitId, Repo, refs};

/// What a run lands on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LandingTarget {
    /// A local branch, by its short name.
    Branch(String),
    /// The project's HEAD, which must still be detached.
    DetachedHead,
}

type Paths = BTreeSet<PathBuf>;

impl Repo {
    /// Fast-forwards `target` from exactly `from` to `to`.
    ///
    /// Where it is checked out, files and index follow. Unrelated uncommitted work stays, and
    /// related work, ignored files included, is a refusal. Repeating an interrupted or finished
    /// landing succeeds.
    pub async fn land(&self, target: &LandingTarget, from: &CommitId, to: &CommitId) -> Result<()> {
        let (name, reference, checkout) = match target {
            LandingTarget::Branch(name) => (
                name.as_str(),
                format!("refs/heads/{name}"),
                self.checkout_of(name).await?,
            ),
            LandingTarget::DetachedHead => ("HEAD", "HEAD".into(), Some(self.own_checkout())),
        };
        match self.tip(target).await? {
            Some(tip) if tip == *to => return Ok(()),
            Some(tip) if tip == *from => {}
            _ => {
                return Err(GitError::BranchMoved {
                    branch: name.into(),
                });
            }
        }
        if !self.is_ancestor(from, to).await? {
            return Err(GitError::NotFastForward {
                from: from.short().into(),
                to: to.short().into(),
            });
        }
        let own = self.own_checkout();
        let landing = Landing {
            repo: self,
            checkout: checkout.as_ref().unwrap_or(&own),
        };
        let mut start = None;
        if let Some(checkout) = &checkout {
            if let Some(operation) = checkout.operation() {
                return Err(GitError::InProgress {
                    branch: name.into(),
                    operation,
                });
            }
            wait_for_lock(&checkout.git_dir.join("index.lock")).await?;
            let tree = landing.make_way(from, to).await?;
            landing.move_files(&tree, to.as_str()).await?;
            start = Some(tree);
        }
        let swap = landing.git("update-ref --no-deref -m").args([
            "cohort: land",
            &reference,
            to.as_str(),
            from.as_str(),
        ]);
        let Err(error) = swap.run().await else {
            return Ok(());
        };
        // The git process of an interrupted landing may have got there first.
        if self.tip(target).await?.as_ref() == Some(to) {
            return Ok(());
        }
        if let Some(start) = start {
            landing.move_files(to.as_str(), &start).await?;
        }
        Err(refs::moved(error, name))
    }

    async fn tip(&self, target: &LandingTarget) -> Result<Option<CommitId>> {
        Ok(match target {
            LandingTarget::Branch(name) => self.branch(name).await?.map(|commit| commit.id),
            LandingTarget::DetachedHead => {
                let head = self.head().await?;
                head.branch.is_none().then_some(head.commit.id)
            }
        })
    }
}

struct Landing<'a> {
    repo: &'a Repo,
    checkout: &'a Checkout,
}

impl Landing<'_> {
    fn git(&self, words: &'static str) -> Git<'_> {
        self.repo
            .git_in(&self.checkout.git_dir, &self.checkout.root, words)
    }

    /// Refuses if anything is in the way, and stages the files that already are as they will be.
    /// Returns the tree to move from: `from`, with those files.
    async fn make_way(&self, from: &CommitId, to: &CommitId) -> Result<String> {
        let status = self
            .git("status --porcelain -z --no-renames --untracked-files=no --ignore-submodules=all");
        let (deltas, status) =
            tokio::try_join!(self.repo.deltas(from.as_str(), to.as_str()), status.run())?;
        let status = parse::statuses(&status)?;
        let dirty: Paths = status.iter().map(|entry| entry.path.clone()).collect();
        let edited: Paths = status
            .iter()
            .filter(|entry| entry.unstaged)
            .map(|entry| entry.path.clone())
            .collect();
        let staged: Paths = status
            .into_iter()
            .filter(|entry| entry.staged)
            .map(|entry| entry.path)
            .collect();
        let deleted: Paths = deltas
            .iter()
            .filter(|delta| delta.new_mode == ABSENT)
            .map(|delta| delta.path.clone())
            .collect();

        let (mut blocked, mut suspects) = (Paths::new(), Paths::new());
        for delta in &deltas {
            let path = &delta.path;
            if dirty.contains(path) {
                suspects.insert(path.clone());
            }
            if delta.new_mode == ABSENT {
                continue;
            }
            if let Some(file) = file_above(&self.checkout.root, path) {
                blocked.extend((!deleted.contains(file)).then(|| file.into()));
                continue;
            }
            match self.is_folder(path) {
                Some(true) if delta.new_mode != GITLINK => {
                    self.survivors(path, &deleted, &mut blocked)?
                }
                Some(false) if [ABSENT, GITLINK].contains(&&*delta.old_mode) => {
                    suspects.insert(path.clone());
                }
                _ => {}
            }
        }
        if !suspects.is_empty() {
            let (files_differ, index_differs) = self.differences_from(to).await?;
            let unlike_target = |path: &&PathBuf| {
                // A staged file outside a sparse checkout is rightly absent.
                let is_only_staged = staged.contains(*path) && !edited.contains(*path);
                files_differ.contains(*path) && !is_only_staged
                    || staged.contains(*path) && index_differs.contains(*path)
                    || deleted.contains(*path) && self.is_folder(path) == Some(false)
            };
            blocked.extend(suspects.iter().filter(unlike_target).cloned());
        }
        if !blocked.is_empty() {
            return Err(GitError::WouldOverwrite {
                paths: blocked.iter().map(|path| parse::lossy(path)).collect(),
            });
        }
        if suspects.is_empty() {
            return Ok(from.to_string());
        }
        let unstaged = parse::path_list(suspects.difference(&staged));
        if !unstaged.is_empty() {
            self.git("update-index --add --remove --replace -z --stdin")
                .input(unstaged)
                .run()
                .await?;
        }
        let done = deltas
            .into_iter()
            .filter(|delta| suspects.contains(&delta.path));
        let updates = done.flat_map(|delta| {
            Entry {
                mode: delta.new_mode,
                id: delta.new_id,
                path: delta.path,
            }
            .index_info()
        });
        Ok(self
            .repo
            .update_tree(from.as_str(), updates.collect())
            .await?
            .to_string())
    }

    /// The paths at which the files, and the index, differ from a commit.
    async fn differences_from(&self, commit: &CommitId) -> Result<(Paths, Paths)> {
        let scratch = tempfile::tempdir().at(std::env::temp_dir())?;
        let index = scratch.path().join("index");
        self.git("read-tree")
            .index(&index)
            .arg(commit.as_str())
            .run()
            .await?;
        let files = self.git("ls-files -z --modified").index(&index);
        let staged = self
            .git("diff-index --cached -z --name-only --no-renames")
            .args([commit.as_str(), "--"]);
        let (files, staged) = tokio::try_join!(files.run(), staged.run())?;
        let paths = |output: &[u8]| {
            parse::records(output)
                .map(|name| parse::path(name).into())
                .collect()
        };
        Ok((paths(&files), paths(&staged)))
    }

    async fn move_files(&self, from: &str, to: &str) -> Result<()> {
        // A file that was touched but not changed must not count as edited. Exit code 1 only
        // reports edits.
        let refreshed = self
            .git("update-index --ignore-submodules --refresh")
            .output()
            .await?;
        if refreshed.code != Some(1) {
            refreshed.success()?;
        }
        let output = self
            .git("read-tree -m -u")
            .args([from, to])
            .output()
            .await?;
        // Git also sees edits that status hides, such as those to an assume-unchanged file.
        let paths: Vec<_> = output
            .stderr
            .lines()
            .filter(|line| {
                line.starts_with("error: ")
                    && (line.contains("not uptodate") || line.contains("would be"))
            })
            .filter_map(|line| Some(line.split_once('\'')?.1.rsplit_once('\'')?.0.to_owned()))
            .collect();
        if paths.is_empty() {
            output.success().map(drop)
        } else {
            Err(GitError::WouldOverwrite { paths })
        }
    }

    /// `None` if nothing is there.
    fn is_folder(&self, path: &Path) -> Option<bool> {
        fs::symlink_metadata(self.checkout.root.join(path))
            .ok()
            .map(|found| found.is_dir())
    }

    /// Collects the files in `folder` that the landing does not delete.
    fn survivors(&self, folder: &Path, deleted: &Paths, found: &mut Paths) -> Result<()> {
        for entry in fs::read_dir(self.checkout.root.join(folder)).at(folder)? {
            let path = folder.join(entry.at(folder)?.file_name());
            if self.is_folder(&path) == Some(true) {
                self.survivors(&path, deleted, found)?;
            } else if !deleted.contains(&path) {
                found.insert(path);
            }
        }
        Ok(())
    }
}

/// The outermost parent of `path` that is a file or a link instead of a folder.
pub(crate) fn file_above<'a>(root: &Path, path: &'a Path) -> Option<&'a Path> {
    let parents = path
        .ancestors()
        .skip(1)
        .filter(|parent| !parent.as_os_str().is_empty());
    parents
        .filter(|parent| fs::symlink_metadata(root.join(parent)).is_ok_and(|found| !found.is_dir()))
        .last()
}
