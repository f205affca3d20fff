//! The evidence on a change that edits the tests and scripts which check it.

use std::collections::BTreeMap;

use cohort_git::{Change, ChangeKind, Signing, TreeEdit};
use cohort_model::{CheckPhase, Refusal, TestChange, TreeId, text::list};
use serde_json::Value;

use super::{
    Gate,
    package_json::{package_concern, package_scripts, package_versions, with_test_settings_of},
    scripts::{Scripts, shadows_a_runner},
    tampering::{self, Edit},
};
use crate::{checker::CheckRequest, error::Result};

/// How many files one git process is asked for.
const READ_LIMIT: usize = 5_000;
const MOST_CONCERNS: usize = 50;

impl Gate {
    /// `None` if the commit of `request` leaves the protected tests alone. `earlier` has the tests
    /// that merged tasks rewrote with no sign-off, each with the tree of its old version.
    pub(super) async fn examine_tests(
        &self,
        request: CheckRequest<'_>,
        changes: &[Change],
        earlier: BTreeMap<String, TreeId>,
    ) -> Result<Option<TestChange>> {
        let (base, commit) = (&request.built_on.tree, request.commit);
        let copy = |tree: &TreeId, path: &str| TreeEdit::CopyFrom {
            tree: tree.clone(),
            path: path.to_owned(),
        };
        let added = changes
            .iter()
            .filter(|change| change.kind == ChangeKind::Added);
        let added = Vec::from_iter(added.map(|change| change.path.as_str()));
        let configs = added.iter().filter(|path| {
            tampering::is_runner_config(path)
                || path
                    .strip_prefix(self.repo.prefix())
                    .is_some_and(shadows_a_runner)
        });
        let mut concerns =
            Vec::from_iter(configs.map(|path| format!("test-runner config is added: {path}")));
        let (mut restore, mut files, mut rewritten) = (Vec::new(), Vec::new(), Vec::new());

        let commands = Vec::from_iter(request.checks.iter().map(|check| &*check.spec.command));
        let edits = match added.len() == changes.len() {
            true => Vec::new(),
            false => {
                self.read_edits([base, &commit.tree], changes, &commands)
                    .await?
            }
        };
        concerns.extend(tampering::concerns(&edits));
        for edit in edits
            .iter()
            .filter(|it| it.is_protected && it.before.is_some())
        {
            let path = edit.path.to_owned();
            if let Some((before, after)) = package_versions(edit) {
                let Some(restored) = with_test_settings_of(&before, &after) else {
                    continue;
                };
                concerns.extend(package_concern(&path, &before, &after, &commands));
                let content = format!("{restored:#}\n").into_bytes();
                restore.push(TreeEdit::Write {
                    path: path.clone(),
                    content,
                });
            } else {
                let texts = edit.before.as_ref().zip(edit.after.as_ref());
                let loses_lines = texts.is_some_and(|(old, new)| tampering::loses_lines(old, new));
                rewritten.extend(loses_lines.then(|| path.clone()));
                restore.extend((!earlier.contains_key(&path)).then(|| copy(base, &path)));
            }
            files.push(path);
        }
        // A rewritten test goes on checking later tasks in its old form. Otherwise one task could
        // weaken the test, and the next could break what it tested.
        restore.extend(earlier.iter().map(|(path, tree)| copy(tree, path)));

        let (mut base_tests_pass, mut new_tests_pass_on_base) = (None, None);
        if !restore.is_empty() {
            let failed = self
                .try_mixture(request, CheckPhase::BaseTests, &commit.tree, &restore)
                .await?;
            base_tests_pass = Some(failed.is_empty());
            if !failed.is_empty() {
                // A commit that fails its own tests too needs a repair, not a sign-off.
                let own = self.checker.check(request).await?;
                if !own.failed.is_empty() {
                    return Err(Refusal::Checks(own).into());
                }
                concerns.push(format!(
                    "the base's tests fail on the new code: {}",
                    list(failed)
                ));
            }
        }
        if !files.is_empty() {
            let added_tests = added.into_iter().filter(|path| self.is_protected(path));
            let tests = files.iter().map(String::as_str).chain(added_tests);
            let tests = Vec::from_iter(tests.map(|path| copy(&commit.tree, path)));
            let failed = self
                .try_mixture(request, CheckPhase::NewTests, base, &tests)
                .await?;
            new_tests_pass_on_base = Some(failed.is_empty());
        }
        let concerns = concerns.iter().take(MOST_CONCERNS);
        let concerns = Vec::from_iter(concerns.map(|concern| self.journal.hide(concern)));
        Ok(
            (!files.is_empty() || !concerns.is_empty()).then(|| TestChange {
                commit: commit.id.clone(),
                files,
                base_tests_pass,
                new_tests_pass_on_base,
                concerns,
                approved_by: None,
                rewritten,
            }),
        )
    }

    fn is_protected(&self, path: &str) -> bool {
        let (protected, inside) = (
            &self.rules.protected_files,
            path.strip_prefix(self.repo.prefix()),
        );
        protected.contains(path) || inside.is_some_and(|inside| protected.contains(inside))
    }

    /// The files that `commands` run, directly or through the base's `package.json`.
    async fn scripts(&self, base: &TreeId, commands: &[&str]) -> Result<Scripts> {
        let mut package = Value::Null;
        let uses = |manager: &&str| commands.iter().any(|command| command.contains(manager));
        if ["npm", "yarn", "bun"].iter().any(uses) {
            let path = format!("{}package.json", self.repo.prefix());
            let content = self
                .repo
                .read_files(&[(base, &path)])
                .await?
                .pop()
                .flatten();
            package = serde_json::from_slice(&content.unwrap_or_default()).unwrap_or_default();
        }
        let indirect = package_scripts(&package, commands).into_values();
        Ok(Scripts::in_commands(
            commands.iter().copied().chain(indirect),
        ))
    }

    /// Both versions of each changed file that is protected or may hold tests.
    async fn read_edits<'a>(
        &self,
        trees: [&TreeId; 2],
        changes: &'a [Change],
        commands: &[&str],
    ) -> Result<Vec<Edit<'a>>> {
        let scripts = self.scripts(trees[0], commands).await?;
        let is_protected = |path| scripts.contains(path) || self.is_protected(path);
        let relevant = changes
            .iter()
            .filter(|it| is_protected(&it.path) || tampering::may_hold_tests(&it.path));
        let mut edits = Vec::new();
        for chunk in Vec::from_iter(relevant).chunks(READ_LIMIT) {
            let wanted = Vec::from_iter(
                chunk
                    .iter()
                    .flat_map(|it| trees.map(|tree| (tree, &*it.path))),
            );
            let contents = self.repo.read_files(&wanted).await?;
            for (change, pair) in chunk.iter().zip(contents.chunks(2)) {
                // A file too large to read still counts as being there.
                let text = |at: usize| {
                    String::from_utf8_lossy(pair[at].as_deref().unwrap_or_default()).into_owned()
                };
                edits.push(Edit {
                    path: &change.path,
                    before: (change.kind != ChangeKind::Added).then(|| text(0)),
                    after: (change.kind != ChangeKind::Deleted).then(|| text(1)),
                    is_script: scripts.contains(&change.path),
                    is_protected: is_protected(&change.path),
                });
            }
        }
        Ok(edits)
    }

    /// The names of the checks that fail on `tree` with `edits` made.
    async fn try_mixture(
        &self,
        request: CheckRequest<'_>,
        phase: CheckPhase,
        tree: &TreeId,
        edits: &[TreeEdit],
    ) -> Result<Vec<String>> {
        let (mixed, subject) = (
            self.repo.edit_tree(tree, edits).await?,
            "Code and tests of different commits",
        );
        let commit = &self
            .repo
            .commit(&mixed, &[&request.built_on.id], subject, Signing::Never)
            .await?;
        Ok(self
            .checker
            .check(CheckRequest {
                phase,
                commit,
                ..request
            })
            .await?
            .failed)
    }
}
