//! Reading a line of commits, and carrying one's change onto another.

use crate::error::Result;
use crate::{Commit, CommitId, Merge, Repo, Signing, parse};

/// A commit in a branch's own line of history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Logged {
    /// The commit itself.
    pub commit: Commit,
    /// Its first parent.
    pub parent: Commit,
    /// Its whole message.
    pub message: String,
}

impl Repo {
    /// The first parents that lead to `tip` and that none of `known` has, oldest first.
    pub async fn history(&self, tip: &CommitId, known: &[&CommitId]) -> Result<Vec<Logged>> {
        let git = self.git("log -z --first-parent --reverse --no-show-signature --no-notes");
        let git = git.args(["--format=%H %T%n%B", tip.as_str(), "--not"]);
        let output = git
            .args(known.iter().map(|id| id.as_str()))
            .arg("--")
            .run()
            .await?;
        let mut history = Vec::<Logged>::new();
        for record in parse::records(&output).map(parse::text) {
            let (ids, message) = record.split_once('\n').unwrap_or((&record, ""));
            let (id, tree) = ids.split_once(' ').unwrap_or_default();
            let commit = Commit {
                id: id.parse()?,
                tree: tree.parse()?,
            };
            let parent = match history.last() {
                Some(previous) => Some(previous.commit.clone()),
                None => self.resolve(&format!("{id}^")).await?,
            };
            let message = message.to_owned();
            history.extend(parent.map(|parent| Logged {
                commit,
                parent,
                message,
            }));
        }
        Ok(history)
    }

    /// `onto` with the change from `from` to `to`, whatever history the three have.
    pub async fn pick(&self, onto: &Commit, from: &Commit, to: &Commit) -> Result<Merge> {
        let parents = [&from.id];
        let (ours, theirs) = tokio::try_join!(
            self.commit(&onto.tree, &parents, "Ours", Signing::Never),
            self.commit(&to.tree, &parents, "Theirs", Signing::Never),
        )?;
        self.merge(&ours.id, &theirs.id).await
    }
}
