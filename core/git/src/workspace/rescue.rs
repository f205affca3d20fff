//! Copying the commits that an agent made into the project, without running git in its repository.

use std::collections::{BTreeMap, BTreeSet};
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
        let mut named = named_commits(&git_dir);
        named.retain(|id| Some(id) != base.as_ref() && !self.state.rescued.contains(id));
        self.rescue(&git_dir, &named, base.as_ref(), folder).await?;
        self.state.rescued.extend(named);
        Ok(())
    }

    /// Keeps `named` and their history since `base`.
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

    fn range(&self, tips: impl IntoIterator<Item = impl AsRef<str>>) -> String {
        let tips = tips.into_iter().map(|tip| format!("{}\n", tip.as_ref()));
        tips.chain(self.base.map(|base| format!("^{base}\n")))
            .collect()
    }

    /// Copies commits into the project, and returns those that are not parents of the others.
    async fn copy(&self, named: Vec<&CommitId>) -> Result<Vec<CommitId>> {
        let range = self.range(named.into_iter().map(CommitId::as_str));
        let listed = self
            .git("rev-list --parents --topo-order --reverse --stdin")
            .input(&*range)
            .line()
            .await?;
        let history: Vec<Vec<&str>> = listed
            .lines()
            .map(|line| line.split(' ').collect())
            .collect();
        if history.is_empty() {
            return Ok(Vec::new());
        }
        let rewritten = self.without_secrets(&range, &history).await?;
        let parents: BTreeSet<_> = history.iter().flat_map(|line| &line[1..]).collect();
        let tips = history
            .iter()
            .map(|line| line[0])
            .filter(|id| !parents.contains(id));
        let tips: Vec<_> = tips
            .map(|id| rewritten.get(id).cloned().unwrap_or_else(|| id.into()))
            .collect();
        let pack = self
            .git("pack-objects --revs --stdout -q --window=0")
            .input(self.range(&tips))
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
            files::remove(&index)?;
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

/// Every id in a repository's refs and reflogs, which covers stashes and abandoned detached
/// commits.
pub(super) fn named_commits(git_dir: &Path) -> BTreeSet<CommitId> {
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
    found
}

/// The commit that a repository's HEAD is at, if its files say so plainly.
pub(super) fn head_of(git_dir: &Path) -> Option<CommitId> {
    let head = files::read(&git_dir.join("HEAD"));
    match head.trim().strip_prefix("ref: ") {
        Some(branch) => files::read(&git_dir.join(branch)).trim().parse().ok(),
        None => head.trim().parse().ok(),
    }
}
