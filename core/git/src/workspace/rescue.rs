//! Copying the commits that an agent made into the project, without running git in its repository.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Display;
use std::path::Path;

use super::files;
use super::state::Session;
use crate::CommitId;
use crate::error::Result;
use crate::parse::{self, ABSENT, Entry};
use crate::runner::Git;

impl Session<'_> {
    /// Starts no process unless a ref or reflog names a commit that is new.
    pub(super) async fn rescue_commits(&mut self, folder: &str) -> Result<()> {
        let git_dir = self.directory.join(".git");
        let base = self.state.base.as_ref().map(|base| base.id.clone());
        let mut named = named_commits(&git_dir, &files::read(&self.shown_refs()));
        named.retain(|id| Some(id) != base.as_ref() && !self.state.rescued.contains(id));
        self.rescue(&git_dir, &named, base.as_ref(), folder).await?;
        self.state.rescued.extend(named);
        Ok(())
    }

    /// Keeps `named` and their history, as far as neither `base` nor a ref of the user's has it.
    pub(super) async fn rescue(
        &self,
        git_dir: &Path,
        named: &BTreeSet<CommitId>,
        base: Option<&CommitId>,
        folder: &str,
    ) -> Result<()> {
        if named.is_empty() {
            return Ok(());
        }
        let objects = git_dir.join("objects");
        let rescue = Rescue {
            session: self,
            objects: &objects,
            base,
        };
        let mut tips = Vec::new();
        match rescue.copy(named.iter().collect()).await {
            Ok(copied) => tips = copied,
            // The agent damaged its repository. Commits that can still be read are worth having.
            Err(_) => {
                for id in named {
                    match rescue.copy(vec![id]).await {
                        Err(error) if error.is_disk_full() => return Err(error),
                        copied => tips.extend(copied.unwrap_or_default()),
                    }
                }
            }
        }
        for tip in tips {
            self.repo
                .keep(
                    &format!("{}/commit-{}", folder.trim_end_matches('/'), tip.short()),
                    &tip,
                )
                .await?;
        }
        Ok(())
    }
}

struct Rescue<'a> {
    session: &'a Session<'a>,
    objects: &'a Path,
    base: Option<&'a CommitId>,
}

impl Rescue<'_> {
    fn git(&self, words: &'static str) -> Git<'_> {
        self.session
            .git(
                self.session.repo.root(),
                &self.session.scratch_index(),
                words,
            )
            .borrowing(self.objects)
    }

    /// Copies commits into the project, and returns those that are not parents of the others.
    async fn copy(&self, named: Vec<&CommitId>) -> Result<Vec<CommitId>> {
        let named = named.into_iter().map(CommitId::as_str);
        let listed = self
            .git("rev-list --parents --topo-order --reverse --ignore-missing --stdin")
            .args(["--not", "--branches", "--tags", "--remotes"])
            .input(range(named, self.base.map(CommitId::as_str)))
            .line()
            .await?;
        let history: Vec<Vec<&str>> = listed
            .lines()
            .map(|line| line.split(' ').collect())
            .collect();
        if history.is_empty() {
            return Ok(Vec::new());
        }
        let commits: BTreeSet<_> = history.iter().map(|line| line[0]).collect();
        let parents: BTreeSet<_> = history
            .iter()
            .flat_map(|line| &line[1..])
            .copied()
            .collect();
        let (tips, known) = (&commits - &parents, &parents - &commits);
        let rewritten = self
            .without_secrets(&range(&tips, &known), &history)
            .await?;
        let tips: Vec<_> = tips
            .into_iter()
            .map(|id| rewritten.get(id).cloned().unwrap_or_else(|| id.into()))
            .collect();
        let pack = self
            .git("pack-objects --revs --stdout -q --window=0")
            .input(range(&tips, &known))
            .run()
            .await?;
        self.session
            .repo
            .git("unpack-objects -q")
            .input(pack)
            .run()
            .await?;
        tips.iter().map(|tip| Ok(tip.parse()?)).collect()
    }

    /// If any commit touches an excluded path, rewrites them all without it. Maps old ids to new.
    async fn without_secrets(
        &self,
        range: &str,
        history: &[Vec<&str>],
    ) -> Result<BTreeMap<String, String>> {
        let mut rewritten = BTreeMap::new();
        let excluded: Vec<_> = self.session.excluded().collect();
        let touching = self
            .git("rev-list --full-history -1 --stdin --")
            .args(&excluded)
            .input(range);
        if excluded.is_empty() || touching.run().await?.is_empty() {
            return Ok(rewritten);
        }
        let index = self.session.scratch_index();
        for id in history.iter().map(|line| line[0]) {
            let secrets = self
                .git("ls-tree -r -z")
                .args([id, "--"])
                .args(&excluded)
                .run()
                .await?;
            let removals: Vec<_> = parse::tree_entries(&secrets)?
                .into_iter()
                .map(|entry| Entry {
                    mode: ABSENT.into(),
                    ..entry
                })
                .collect();
            files::remove_all(&index)?;
            self.git("read-tree").arg(id).run().await?;
            self.session
                .set_entries(self.session.repo.root(), &index, &removals)
                .await?;
            let tree = self.git("write-tree").line().await?;
            let original = self.git("cat-file commit").arg(id).line().await?;
            let mut commit = format!("tree {tree}\n");
            for line in original.lines().skip(1) {
                let parent = line
                    .strip_prefix("parent ")
                    .and_then(|parent| rewritten.get(parent));
                commit += &parent.map_or_else(
                    || format!("{line}\n"),
                    |parent| format!("parent {parent}\n"),
                );
            }
            let new = self
                .git("hash-object -w -t commit --stdin")
                .input(commit)
                .line()
                .await?;
            rewritten.insert(id.to_owned(), new);
        }
        Ok(rewritten)
    }
}

/// Input for `--stdin` that selects the history of `tips` without that of `known`.
fn range(
    tips: impl IntoIterator<Item = impl Display>,
    known: impl IntoIterator<Item = impl Display>,
) -> String {
    let tips = tips.into_iter().map(|id| format!("{id}\n"));
    tips.chain(known.into_iter().map(|id| format!("^{id}\n")))
        .collect()
}

/// Every id in a repository's refs and reflogs, which covers stashes and abandoned detached
/// commits, but for those in the packed refs that it was `given`.
pub(super) fn named_commits(git_dir: &Path, given: &str) -> BTreeSet<CommitId> {
    let mut found = BTreeSet::new();
    let mut pending = ["HEAD", "packed-refs", "refs", "logs"]
        .map(|name| git_dir.join(name))
        .to_vec();
    pending.extend(
        files::children(&git_dir.join("worktrees"))
            .flat_map(|tree| [tree.join("HEAD"), tree.join("logs")]),
    );
    while let Some(path) = pending.pop() {
        if !files::is_folder(&path) {
            let text = files::read(&path);
            if text == given {
                continue;
            }
            let lines = text.lines().filter(|line| !line.contains(" refs/remotes/"));
            found.extend(
                lines
                    .flat_map(|line| line.split(' ').take(2))
                    .filter_map(|word| word.parse::<CommitId>().ok()),
            );
        } else if !path.ends_with("refs/remotes") {
            pending.extend(files::children(&path));
        }
    }
    found.retain(|id| id.as_str().bytes().any(|digit| digit != b'0'));
    if !found.is_empty() {
        let given: HashSet<_> = given
            .lines()
            .filter_map(|line| line.split(' ').next())
            .collect();
        found.retain(|id| !given.contains(id.as_str()));
    }
    found
}

/// The commit that a repository's HEAD is at, if its files say so plainly.
pub(super) fn head_of(git_dir: &Path) -> Option<CommitId> {
    let head = files::read(&git_dir.join("HEAD"));
    let Some(branch) = head.trim().strip_prefix("ref: ") else {
        return head.trim().parse().ok();
    };
    let loose = files::read(&git_dir.join(branch));
    loose.trim().parse().ok().or_else(|| {
        let packed = files::read(&git_dir.join("packed-refs"));
        let mut refs = packed.lines().filter_map(|line| line.split_once(' '));
        refs.find(|(_, name)| *name == branch)?.0.parse().ok()
    })
}
