//! Finding a repository, and reading and making commits.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OnceCell;

use crate::config::Config;
use crate::error::{GitError, Result};
use crate::runner::{Env, Git};
use crate::{Commit, CommitId, TreeId, parse};

const OLDEST_GIT: (u32, u32) = (2, 38);
const SIGNING_LIMIT: Duration = Duration::from_secs(20);

/// The user's repository. Cheap to clone. Paths are relative to its root.
#[derive(Clone)]
pub struct Repo {
    pub(crate) inner: Arc<Inner>,
}

pub(crate) struct Inner {
    env: Env,
    root: PathBuf,
    prefix: String,
    pub(crate) git_dir: PathBuf,
    pub(crate) common_dir: PathBuf,
    pub(crate) config: OnceCell<Config>,
    pub(crate) recent_deltas: crate::trees::RecentDeltas,
}

/// What the user has checked out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    /// The branch's short name, or `None` when HEAD is detached.
    pub branch: Option<String>,
    /// The commit that HEAD is at.
    pub commit: Commit,
}

/// Whether to sign a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signing {
    /// For commits that never reach the user's branch.
    Never,
    /// Sign if `commit.gpgSign` is on, taking 20 seconds at most.
    AsConfigured,
}

/// The result of merging two commits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Merge {
    /// The merged files, with conflict markers if there are conflicts.
    pub tree: TreeId,
    /// The conflicted paths. Empty exactly when the merge is clean.
    pub conflicts: Vec<String>,
}

/// The nearest folder at or above `dir` that has a `.git`. Starts no process.
pub fn find_root(dir: &Path) -> Option<PathBuf> {
    let dir = std::path::absolute(dir).ok()?;
    dir.ancestors()
        .find(|folder| folder.join(".git").exists())
        .map(Path::to_path_buf)
}

/// The git directory of the checkout at `root`, which its `.git` is or names. Starts no process.
pub fn git_dir(root: &Path) -> Option<PathBuf> {
    let dot_git = root.join(".git");
    if dot_git.is_dir() {
        return Some(dot_git);
    }
    let link = std::fs::read(dot_git).ok()?;
    let named = parse::path(link.strip_prefix(b"gitdir: ")?.trim_ascii_end());
    root.join(named).canonicalize().ok()
}

impl Repo {
    /// Opens the repository that holds `dir`. Git sees no variables but those in `env`.
    pub async fn discover(dir: &Path, env: BTreeMap<String, String>) -> Result<Self> {
        let locate = "rev-parse --path-format=absolute --show-toplevel --git-dir --git-common-dir \
                      --show-prefix";
        let (version, located) = tokio::join!(
            Git::new(&env, dir, "version").line(),
            Git::new(&env, dir, locate).output()
        );
        let (found, located) = (version?, located?);
        let mut numbers = found.split([' ', '.']).filter_map(|part| part.parse().ok());
        if numbers.next().zip(numbers.next()) < Some(OLDEST_GIT) {
            return Err(GitError::GitTooOld { found });
        }
        if located.stderr.contains("not a git repository") {
            return Err(GitError::NotARepository {
                directory: dir.into(),
            });
        }
        if located.stderr.contains("must be run in a work tree") {
            return Err(GitError::Bare {
                directory: dir.into(),
            });
        }
        let located = located.success()?;
        let lines: Vec<_> = located.split(|byte| *byte == b'\n').collect();
        let [root, git_dir, common_dir, prefix, _] = lines[..] else {
            return Err(GitError::invalid(
                parse::bytes(dir),
                "project path, as it has a line break",
            ));
        };
        let [root, git_dir, common_dir] =
            [root, git_dir, common_dir].map(|line| parse::path(line).into());
        let prefix = parse::text(prefix);
        Ok(Self {
            inner: Arc::new(Inner {
                env,
                root,
                prefix,
                git_dir,
                common_dir,
                config: OnceCell::new(),
                recent_deltas: Default::default(),
            }),
        })
    }

    /// The top folder of the user's checkout.
    pub fn root(&self) -> &Path {
        &self.inner.root
    }

    /// The git directory, and the common one if the checkout is a linked worktree.
    pub fn git_dirs(&self) -> Vec<PathBuf> {
        let mut dirs = vec![self.inner.git_dir.clone(), self.inner.common_dir.clone()];
        dirs.dedup();
        dirs
    }

    /// The folder given to [`Self::discover`], relative to the root: `""` or `"a/b/"`.
    pub fn prefix(&self) -> &str {
        &self.inner.prefix
    }

    /// What the user has checked out now.
    pub async fn head(&self) -> Result<Head> {
        let output = self
            .git("rev-parse HEAD HEAD^{tree} --symbolic-full-name HEAD --")
            .output()
            .await?;
        if output.stderr.contains("bad revision") {
            return Err(GitError::NoCommits);
        }
        let output = parse::text(&output.success()?);
        let mut lines = output.lines();
        let mut next = || lines.next().unwrap_or_default();
        let commit = Commit {
            id: next().parse()?,
            tree: next().parse()?,
        };
        Ok(Head {
            commit,
            branch: next().strip_prefix("refs/heads/").map(str::to_owned),
        })
    }

    /// The commit that a revision names, if it names one.
    pub async fn resolve(&self, rev: &str) -> Result<Option<Commit>> {
        if rev.is_empty() || rev.contains(['\n', '\0']) {
            return Ok(None);
        }
        let output = self
            .git("cat-file --batch")
            .input(format!("{rev}^{{commit}}\n"))
            .line()
            .await?;
        let words: Vec<_> = output.split([' ', '\n']).take(5).collect();
        match words[..] {
            [id, "commit", _, "tree", tree] => Ok(Some(Commit {
                id: id.parse()?,
                tree: tree.parse()?,
            })),
            _ => Ok(None),
        }
    }

    /// The tip of a local branch, if it exists.
    pub async fn branch(&self, name: &str) -> Result<Option<Commit>> {
        if name.contains(['~', '^', ':']) || name.contains("@{") {
            return Ok(None);
        }
        self.resolve(&format!("refs/heads/{name}")).await
    }

    /// Whether `commit` is `of` or in its history.
    pub async fn is_ancestor(&self, commit: &CommitId, of: &CommitId) -> Result<bool> {
        let output = self
            .git("merge-base --is-ancestor")
            .args([commit.as_str(), of.as_str()])
            .output()
            .await?;
        match output.code {
            Some(1) => Ok(false),
            _ => output.success().map(|_| true),
        }
    }

    /// Makes a commit and moves no ref. Its author is the user, or `Cohort` if git knows no user.
    pub async fn commit(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        message: &str,
        signing: Signing,
    ) -> Result<Commit> {
        let config = self.config().await?;
        let identity = ["user.name", "user.email"]
            .map(|key| format!("{key}={}", config.get(key).unwrap_or_default()));
        let git = self
            .git("commit-tree")
            .settings(&[&identity[0], &identity[1]])
            .args(parents.iter().flat_map(|parent| ["-p", parent.as_str()]))
            .arg(tree.as_str())
            .input(format!("{}\n", message.replace('\0', "").trim_end()));
        let id = if signing == Signing::AsConfigured && config.is_on("commit.gpgsign") {
            git.arg("-S")
                .time_limit(SIGNING_LIMIT)
                .line()
                .await
                .map_err(|error| match error.is_disk_full() {
                    true => error,
                    false => GitError::Signing {
                        reason: error.to_string(),
                    },
                })?
        } else {
            git.arg("--no-gpg-sign").line().await?
        };
        Ok(Commit {
            id: id.parse()?,
            tree: tree.clone(),
        })
    }

    /// Merges two commits in the object store, without a checkout.
    pub async fn merge(&self, ours: &CommitId, theirs: &CommitId) -> Result<Merge> {
        let output = self
            .git("merge-tree --write-tree -z --name-only --no-messages")
            .settings(&[
                "merge.conflictStyle=merge",
                "merge.default=text",
                "merge.directoryRenames=false",
                "merge.renames=true",
            ])
            .args([ours.as_str(), theirs.as_str()])
            .output()
            .await?;
        let mut records = parse::records(&output.stdout).map(parse::text);
        let (tree, conflicts) = (records.next(), records.collect::<Vec<_>>());
        match (output.code, tree, conflicts.is_empty()) {
            (Some(0), Some(tree), true) | (Some(1), Some(tree), false) => Ok(Merge {
                tree: tree.parse()?,
                conflicts,
            }),
            _ => Err(output.error()),
        }
    }

    pub(crate) fn env(&self) -> &Env {
        &self.inner.env
    }

    pub(crate) fn git(&self, words: &'static str) -> Git<'_> {
        self.git_in(&self.inner.git_dir, self.root(), words)
    }

    /// Naming the git directory keeps git from finding whatever `.git` is in `work_tree`.
    pub(crate) fn git_in(&self, git_dir: &Path, work_tree: &Path, words: &'static str) -> Git<'_> {
        Git::new(self.env(), work_tree, words)
            .variable("GIT_DIR", git_dir)
            .variable("GIT_WORK_TREE", ".")
    }
}

/// Leaves out the environment, which holds keys.
impl fmt::Debug for Repo {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Repo").field(&self.root()).finish()
    }
}
