//! The rules that a change has to meet before any check runs.

mod artifacts;

use cohort_git::Change;
use cohort_model::{Attempt, Card, Refusal};

use super::Gate;
use crate::error::Result;

impl Gate {
    pub(super) async fn check_scope(
        &self,
        attempt: &Attempt,
        card: &Card,
        changes: &[Change],
    ) -> Result<()> {
        let paths = Vec::from_iter(changes.iter().map(|change| change.path.clone()));
        require_none(self.added_keys(attempt).await?, Refusal::Secret)?;
        let (base, tree) = (&attempt.base.commit.tree, &attempt.head().tree);
        let found = artifacts::find(&self.repo, card, base, tree).await?;
        require_none(found.built, Refusal::BuiltFiles)?;
        require_none(found.huge, Refusal::HugeFiles)?;
        require_none(
            self.rules.strays(card, self.repo.prefix(), &paths),
            Refusal::OutOfScope,
        )?;
        require_none(self.unresolved(attempt).await?, Refusal::Unresolved)
    }

    async fn added_keys(&self, attempt: &Attempt) -> Result<Vec<String>> {
        let secrets = self.journal.secrets();
        let (base, tree) = (&attempt.base.commit.tree, &attempt.head().tree);
        Ok(secrets.keys_added(&self.repo, base, tree).await?)
    }

    /// The conflicted files that have more markers than they have on the base.
    async fn unresolved(&self, attempt: &Attempt) -> Result<Vec<String>> {
        let (conflicts, trees) = (
            &attempt.base.conflicts,
            [&attempt.base.commit.tree, &attempt.head().tree],
        );
        let wanted = conflicts
            .iter()
            .flat_map(|path| trees.map(|tree| (tree, path.as_str())));
        let contents = self.repo.read_files(&Vec::from_iter(wanted)).await?;
        let markers = |content: &Option<Vec<u8>>| {
            let lines = content
                .iter()
                .flat_map(|it| it.split(|byte| *byte == b'\n'));
            lines
                .filter(|it| it.starts_with(b"<<<<<<< ") || it.starts_with(b">>>>>>> "))
                .count()
        };
        let pairs = conflicts.iter().zip(contents.chunks(2));
        let marked = pairs.filter(|(_, pair)| markers(&pair[1]) > markers(&pair[0]));
        Ok(marked.map(|(path, _)| path.clone()).collect())
    }
}

fn require_none(found: Vec<String>, refusal: fn(Vec<String>) -> Refusal) -> Result<()> {
    match found.is_empty() {
        true => Ok(()),
        false => Err(refusal(found).into()),
    }
}
