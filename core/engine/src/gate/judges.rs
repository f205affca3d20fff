//! The guard on a change that edits the tests and scripts which judge it.

use cohort_git::{Change, ChangeKind, Commit, CommitId, Signing, TreeEdit, TreeId};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Criterion, Refusal, Trial,
    package::{package_concern, package_scripts, package_versions, with_judges_of},
    scripts::{Scripts, shadows_a_runner},
    tampering::{self, Edit},
};
use crate::{
    Approver, CheckPhase, Result, Run, Worker, context::Context, store::About, text::list,
};

/// How many files one git process is asked for.
const READ_LIMIT: usize = 5_000;
const MOST_CONCERNS: usize = 50;

/// What a commit does to the checks that judge it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JudgeChange {
    /// The commit.
    pub commit: CommitId,
    /// The existing tests, scripts and settings that it edits or deletes.
    pub files: Vec<String>,
    /// Whether the checks pass on the new code with the base's versions of those files.
    pub base_tests_pass: Option<bool>,
    /// Whether the checks pass on the base's code with the new versions of those files.
    pub new_tests_pass_on_base: Option<bool>,
    /// Why it needs a sign-off. With none it is only listed.
    pub concerns: Vec<String>,
    /// How a person signed it off, if one did.
    pub approved_by: Option<Approver>,
    /// Those of `files` in which it changes or removes lines.
    pub(crate) rewritten: Vec<String>,
}

impl JudgeChange {
    /// Whether it needs the testing reviewer's pass or a person's approval, and has no approval.
    pub fn needs_sign_off(&self) -> bool {
        !self.concerns.is_empty() && self.approved_by.is_none()
    }
}

impl Run {
    /// Takes note of a merged change to the judges, which was made on the tree `before`.
    pub(crate) fn note_judge_change(&mut self, change: &JudgeChange, before: &TreeId) {
        if change.base_tests_pass == Some(false) {
            // Someone has signed off that the old tests no longer hold.
            self.rewritten_judges.clear();
        } else if change.concerns.is_empty() {
            for path in &change.rewritten {
                self.rewritten_judges
                    .entry(path.clone())
                    .or_insert_with(|| before.clone());
            }
        }
    }
}

impl std::fmt::Display for JudgeChange {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let outcome = |passed| if passed { "pass" } else { "fail" };
        let edits = (!self.files.is_empty()).then(|| format!("it edits {}", list(&self.files)));
        let old = self
            .base_tests_pass
            .filter(|passed| *passed)
            .map(|_| "the base's tests pass on the new code".to_owned());
        let new = self
            .new_tests_pass_on_base
            .map(|passed| format!("the new tests {} on the base", outcome(passed)));
        let sentences: Vec<_> = edits
            .into_iter()
            .chain(self.concerns.iter().cloned())
            .chain(old)
            .chain(new)
            .collect();
        formatter.write_str(&sentences.join("; "))
    }
}

impl Context {
    /// `None` if the commit leaves its judges alone.
    pub(super) async fn examine_judges(
        &self,
        worker: &Worker,
        commit: &Commit,
        changes: &[Change],
        checks: &[Criterion],
    ) -> Result<Option<JudgeChange>> {
        let base = &worker.start.tree;
        let added_configs = changes.iter().filter(|change| {
            change.kind == ChangeKind::Added
                && (tampering::is_runner_config(&change.path)
                    || change
                        .path
                        .strip_prefix(self.repo.prefix())
                        .is_some_and(shadows_a_runner))
        });
        let mut concerns: Vec<_> = added_configs
            .map(|change| format!("test-runner config is added: {}", change.path))
            .collect();
        let (mut restore, mut files, mut rewritten) = (Vec::new(), Vec::new(), Vec::new());

        if changes
            .iter()
            .any(|change| change.kind != ChangeKind::Added)
        {
            let commands: Vec<_> = checks
                .iter()
                .map(|check| check.spec.command.as_str())
                .collect();
            let scripts = self.scripts(base, &commands).await?;
            let edits = self
                .read_edits(base, &commit.tree, changes, &scripts)
                .await?;
            concerns.extend(tampering::concerns(&edits));
            for edit in edits
                .iter()
                .filter(|edit| edit.is_protected && edit.before.is_some())
            {
                let path = edit.path.to_owned();
                match package_versions(edit) {
                    Some((before, after)) => {
                        let Some(restored) = with_judges_of(&before, &after) else {
                            continue;
                        };
                        concerns.extend(package_concern(&path, &before, &after, &commands));
                        restore.push(TreeEdit::Write {
                            path: path.clone(),
                            content: format!("{restored:#}\n").into_bytes(),
                        });
                    }
                    None => {
                        let texts = edit.before.as_ref().zip(edit.after.as_ref());
                        if texts
                            .is_some_and(|(before, after)| tampering::loses_lines(before, after))
                        {
                            rewritten.push(path.clone());
                        }
                        restore.push(TreeEdit::CopyFrom {
                            tree: base.clone(),
                            path: path.clone(),
                        });
                    }
                }
                files.push(path);
            }
        }
        // Or one task could weaken a test that it passes, and the next break what it tested.
        let earlier = self.run()?.rewritten_judges;
        restore.retain(
            |edit| !matches!(edit, TreeEdit::CopyFrom { path, .. } if earlier.contains_key(path)),
        );
        restore.extend(
            earlier
                .into_iter()
                .map(|(path, tree)| TreeEdit::CopyFrom { tree, path }),
        );

        let (mut base_tests_pass, mut new_tests_pass_on_base) = (None, None);
        if !restore.is_empty() {
            let failed = self
                .try_mixture(
                    worker,
                    CheckPhase::BaseTests,
                    &commit.tree,
                    &restore,
                    checks,
                )
                .await?;
            base_tests_pass = Some(failed.is_empty());
            if !failed.is_empty() {
                self.require_own_tests_pass(worker, commit, checks).await?;
                concerns.push(format!(
                    "the base's tests fail on the new code: {}",
                    list(failed)
                ));
            }
        }
        if files.is_empty() && concerns.is_empty() {
            return Ok(None);
        }
        if !files.is_empty() {
            let added_tests = changes
                .iter()
                .filter(|change| {
                    change.kind == ChangeKind::Added && self.is_protected(&change.path)
                })
                .map(|change| &change.path);
            let new_judges: Vec<_> = files
                .iter()
                .chain(added_tests)
                .map(|path| TreeEdit::CopyFrom {
                    tree: commit.tree.clone(),
                    path: path.clone(),
                })
                .collect();
            new_tests_pass_on_base = Some(
                self.try_mixture(worker, CheckPhase::NewTests, base, &new_judges, checks)
                    .await?
                    .is_empty(),
            );
        }
        let concerns = concerns
            .iter()
            .take(MOST_CONCERNS)
            .map(|concern| self.hide(concern))
            .collect();
        Ok(Some(JudgeChange {
            commit: commit.id.clone(),
            files,
            base_tests_pass,
            new_tests_pass_on_base,
            concerns,
            approved_by: None,
            rewritten,
        }))
    }

    /// A commit that fails its own tests too needs a repair, not a sign-off.
    async fn require_own_tests_pass(
        &self,
        worker: &Worker,
        commit: &Commit,
        checks: &[Criterion],
    ) -> Result<()> {
        let trial = Trial {
            about: About::worker(worker),
            phase: CheckPhase::Verify,
            suite_name: &self.rules.usage().integration,
            commit,
            built_on: &worker.start.tree,
            checks,
        };
        match self.judge(trial).await? {
            suite if suite.failed.is_empty() => Ok(()),
            suite => Err(Refusal::Checks(suite).into()),
        }
    }

    fn is_protected(&self, path: &str) -> bool {
        let protected = &self.rules.protected_files;
        protected.contains(path)
            || path
                .strip_prefix(self.repo.prefix())
                .is_some_and(|inside| protected.contains(inside))
    }

    /// The files that `commands` run, directly or through the base's `package.json`.
    async fn scripts(&self, base: &TreeId, commands: &[&str]) -> Result<Scripts> {
        let mut package = Value::Null;
        if commands.iter().any(|command| {
            ["npm", "yarn", "bun"]
                .iter()
                .any(|manager| command.contains(manager))
        }) {
            let content = self
                .repo
                .read_files(&[(base, &format!("{}package.json", self.repo.prefix()))])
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

    async fn read_edits<'a>(
        &self,
        base: &TreeId,
        new: &TreeId,
        changes: &'a [Change],
        scripts: &Scripts,
    ) -> Result<Vec<Edit<'a>>> {
        let described = changes.iter().map(|change| {
            let is_script = scripts.contains(&change.path);
            (
                change,
                is_script,
                is_script || self.is_protected(&change.path),
            )
        });
        let relevant: Vec<_> = described
            .filter(|(change, _, is_protected)| {
                *is_protected || tampering::may_hold_tests(&change.path)
            })
            .collect();
        let mut edits = Vec::new();
        for chunk in relevant.chunks(READ_LIMIT) {
            let wanted: Vec<_> = chunk
                .iter()
                .flat_map(|(change, ..)| {
                    [(base, change.path.as_str()), (new, change.path.as_str())]
                })
                .collect();
            let contents = self.repo.read_files(&wanted).await?;
            for (&(change, is_script, is_protected), pair) in chunk.iter().zip(contents.chunks(2)) {
                // A file too large to read still counts as being there.
                let text = |content: &Option<Vec<u8>>| {
                    String::from_utf8_lossy(content.as_deref().unwrap_or_default()).into_owned()
                };
                let before = (change.kind != ChangeKind::Added).then(|| text(&pair[0]));
                let after = (change.kind != ChangeKind::Deleted).then(|| text(&pair[1]));
                edits.push(Edit {
                    path: &change.path,
                    before,
                    after,
                    is_script,
                    is_protected,
                });
            }
        }
        Ok(edits)
    }

    /// The names of the checks that fail on `tree` with `edits` made.
    async fn try_mixture(
        &self,
        worker: &Worker,
        phase: CheckPhase,
        tree: &TreeId,
        edits: &[TreeEdit],
        checks: &[Criterion],
    ) -> Result<Vec<String>> {
        let mixed = self.repo.edit_tree(tree, edits).await?;
        let commit = self
            .repo
            .commit(
                &mixed,
                &[&worker.start.id],
                "Code and tests of different commits",
                Signing::Never,
            )
            .await?;
        let trial = Trial {
            about: About::worker(worker),
            phase,
            suite_name: &self.rules.usage().integration,
            commit: &commit,
            built_on: &worker.start.tree,
            checks,
        };
        Ok(self.judge(trial).await?.failed)
    }
}
