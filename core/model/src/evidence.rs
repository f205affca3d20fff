//! What is known about a commit, and the one rule that says whether it may merge.

use std::fmt;

use cohort_review::{Clearance, Review, ReviewerId};
use cohort_worker::StateName;
use serde::{Deserialize, Serialize};

use crate::{Approver, Commit, CommitId, Refusal, Task, Worker, text::list};

/// The evidence on one commit. Its pieces arrive in any order, and `None` has not arrived.
///
/// Verdicts are kept by task and not here, because an objection outlasts the commit that drew it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Evidence {
    /// The commit that it binds to.
    pub commit: CommitId,
    /// Whether the change itself is acceptable: owned files only, no key, no conflict marker.
    pub scope: Option<Result<(), Refusal>>,
    /// The names of the checks that passed, or the failure.
    pub checks: Option<Result<Vec<String>, Refusal>>,
    /// What the commit does to the protected tests, if anything.
    pub tests: Option<Result<Option<TestChange>, Refusal>>,
}

/// One piece of [`Evidence`], as in the field of the same name.
#[derive(Debug, Clone, PartialEq)]
#[expect(missing_docs, reason = "each is described on `Evidence`")]
pub enum Piece {
    Scope(Result<(), Refusal>),
    Checks(Result<Vec<String>, Refusal>),
    Tests(Result<Option<TestChange>, Refusal>),
}

/// What a commit does to the tests, scripts and settings that check it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TestChange {
    /// The commit that makes the change.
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
    pub rewritten: Vec<String>,
}

/// Everything that decides whether a worker's commit may merge.
#[derive(Debug, Clone)]
pub struct Submission {
    /// The worker, as it stands now.
    pub worker: Worker,
    /// The worker's task.
    pub task: Task,
    /// The evidence on the worker's commit, if there is any.
    pub evidence: Option<Evidence>,
    /// The task's verdicts, oldest first.
    pub verdicts: Vec<Review>,
    /// The reviewers that the task's card calls for.
    pub reviewers: Vec<ReviewerId>,
}

/// Proof that a commit may merge. Only [`Submission::may_merge`] makes one.
#[derive(Debug, Clone, PartialEq)]
pub struct Cleared(Commit);

impl Cleared {
    /// The commit that was cleared.
    pub fn commit(&self) -> &Commit {
        &self.0
    }
}

impl Piece {
    /// Why the piece refuses its commit, if it does.
    pub fn refusal(&self) -> Option<&Refusal> {
        match self {
            Self::Scope(Err(why)) | Self::Checks(Err(why)) | Self::Tests(Err(why)) => Some(why),
            _ => None,
        }
    }
}

impl Evidence {
    /// No evidence yet on `commit`.
    pub fn new(commit: CommitId) -> Self {
        Self {
            commit,
            scope: None,
            checks: None,
            tests: None,
        }
    }

    /// Adds a piece, in place of an earlier one of its kind. A sign-off stays if the concerns do.
    pub fn add(&mut self, piece: Piece) {
        match piece {
            Piece::Scope(scope) => self.scope = Some(scope),
            Piece::Checks(checks) => self.checks = Some(checks),
            Piece::Tests(mut tests) => {
                if let (Ok(Some(new)), Some(old)) = (&mut tests, self.test_change())
                    && new.concerns == old.concerns
                {
                    new.approved_by = old.approved_by;
                }
                self.tests = Some(tests);
            }
        }
    }

    /// Records that a person accepts what the commit does to the protected tests.
    pub fn sign_off(&mut self, by: Approver) {
        if let Some(Ok(Some(change))) = &mut self.tests {
            change.approved_by = Some(by);
        }
    }

    /// Succeeds if every piece has arrived and none refuses the commit.
    pub fn verdict(&self) -> Result<(), Refusal> {
        let pieces = [
            self.scope.as_ref().map(|piece| piece.as_ref().err()),
            self.checks.as_ref().map(|piece| piece.as_ref().err()),
            self.tests.as_ref().map(|piece| piece.as_ref().err()),
        ];
        match pieces.into_iter().flatten().flatten().next() {
            Some(refusal) => Err(refusal.clone()),
            None if pieces.contains(&None) => Err(Refusal::Unverified),
            None => Ok(()),
        }
    }

    /// What the commit does to the protected tests, if it is known to touch them.
    pub fn test_change(&self) -> Option<&TestChange> {
        self.tests.as_ref()?.as_ref().ok()?.as_ref()
    }
}

impl Submission {
    /// The one rule for merging, in every mode.
    pub fn may_merge(&self) -> Result<Cleared, Refusal> {
        let attempt = &self.worker.attempt;
        let is_verified = self.worker.state() == StateName::Verified;
        let (commit, evidence) = (attempt.commit.as_ref().zip(self.evidence.as_ref()))
            .filter(|(commit, evidence)| is_verified && commit.id == evidence.commit)
            // Work on another attempt's commit would carry that commit in with it.
            .filter(|_| attempt.base.parent.is_none())
            .ok_or(Refusal::Unverified)?;
        evidence.verdict()?;
        if self.task.worker.as_ref() != Some(&self.worker.id) {
            return Err(Refusal::Superseded);
        }
        let reviews = self.reviews();
        let lacks_sign_off = reviews.missing.contains(&testing_reviewer());
        match self.unsigned().filter(|_| lacks_sign_off) {
            _ if !reviews.objections.is_empty() => Err(Refusal::Objections(reviews.objections)),
            Some(change) => Err(Refusal::ChangesTests(change.concerns.clone())),
            None if !reviews.missing.is_empty() => Err(Refusal::Unreviewed(reviews.missing)),
            None => Ok(Cleared(commit.clone())),
        }
    }

    /// Which verdicts stand against the commit, and which it still needs.
    pub fn reviews(&self) -> Clearance {
        let mut required = self.reviewers.clone();
        required.extend(self.unsigned().map(|_| testing_reviewer()));
        required.sort();
        let commit = &self.worker.attempt.head().id;
        Clearance::of(&self.verdicts, &required, commit.as_str())
    }

    fn unsigned(&self) -> Option<&TestChange> {
        let change = self.evidence.as_ref()?.test_change();
        change.filter(|change| change.needs_sign_off())
    }
}

/// The reviewer whose pass signs off a change to the protected tests.
fn testing_reviewer() -> ReviewerId {
    "testing".parse().expect("it is a well-formed id")
}

impl TestChange {
    /// Whether it needs the testing reviewer's pass or a person's approval, and has no approval.
    pub fn needs_sign_off(&self) -> bool {
        !self.concerns.is_empty() && self.approved_by.is_none()
    }
}

impl fmt::Display for TestChange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let edits = (!self.files.is_empty()).then(|| format!("it edits {}", list(&self.files)));
        let mut sentences: Vec<_> = edits.into_iter().chain(self.concerns.clone()).collect();
        if self.base_tests_pass == Some(true) {
            sentences.push("the base's tests pass on the new code".to_owned());
        }
        if let Some(passed) = self.new_tests_pass_on_base {
            let outcome = if passed { "pass" } else { "fail" };
            sentences.push(format!("the new tests {outcome} on the base"));
        }
        formatter.write_str(&sentences.join("; "))
    }
}
