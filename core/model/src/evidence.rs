//! What is known about a commit, and the one rule that says whether it may merge.

use std::{collections::BTreeSet, fmt};

use cohort_review::{Clearance, Review, ReviewerId};
use cohort_worker::StateName;
use serde::{Deserialize, Serialize};

use crate::{Approver, Commit, CommitId, Proof, Refusal, Task, Worker, text::list};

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
    /// Whether its new tests notice it.
    pub proof: Option<Result<Proof, Refusal>>,
}

/// One piece of [`Evidence`], as in the field of the same name.
#[derive(Debug, Clone, PartialEq)]
#[expect(missing_docs, reason = "each is described on `Evidence`")]
pub enum Piece {
    Scope(Result<(), Refusal>),
    Checks(Result<Vec<String>, Refusal>),
    Tests(Result<Option<TestChange>, Refusal>),
    Proof(Result<Proof, Refusal>),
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
    /// Why it needs a sign-off. With none it is only listed.
    pub concerns: Vec<String>,
    /// How a person signed it off, if one did.
    pub approved_by: Option<Approver>,
    /// The files whose old version goes on judging later tasks. One that is not in `files` is new.
    pub rewritten: Vec<String>,
    /// The tests that its concerns are about.
    #[serde(default)]
    pub findings: Findings,
    /// How many verdicts its task had when these concerns were raised. Those are no sign-off.
    #[serde(default)]
    pub earlier_verdicts: usize,
}

/// What measuring has found out about the tests that were there before a change.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Findings {
    /// The tests that ran before, and no longer do.
    pub stopped: BTreeSet<String>,
    /// The tests that fail in their old form. A check stands in for tests that have no results.
    pub failing: BTreeSet<String>,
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
            Self::Scope(Err(why))
            | Self::Checks(Err(why))
            | Self::Tests(Err(why))
            | Self::Proof(Err(why)) => Some(why),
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
            proof: None,
        }
    }

    /// Adds a piece, in place of an earlier one of its kind. A sign-off stays if the concerns do.
    pub fn add(&mut self, piece: Piece) {
        match piece {
            Piece::Scope(scope) => self.scope = Some(scope),
            Piece::Checks(checks) => self.checks = Some(checks),
            Piece::Proof(proof) => self.proof = Some(proof),
            Piece::Tests(mut tests) => {
                if let (Ok(Some(new)), Some(old)) = (&mut tests, self.test_change())
                    && (&new.concerns, &new.findings) == (&old.concerns, &old.findings)
                {
                    (new.approved_by, new.earlier_verdicts) =
                        (old.approved_by, old.earlier_verdicts);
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
            self.proof.as_ref().map(|piece| piece.as_ref().err()),
        ];
        match pieces.into_iter().flatten().flatten().next() {
            Some(refusal) => Err(refusal.clone()),
            None if pieces.contains(&None) => Err(Refusal::Unverified),
            None => Ok(()),
        }
    }

    /// The commit's proof, once it has been measured and accepted.
    pub fn proof(&self) -> Option<Proof> {
        self.proof.clone()?.ok()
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
        let is_verified = self.worker.state() == StateName::Verified && !attempt.is_recalled;
        let (commit, evidence) = (attempt.commit.as_ref().zip(self.evidence.as_ref()))
            .filter(|(commit, evidence)| is_verified && commit.id == evidence.commit)
            // Work on another attempt's commit would carry that commit in with it.
            .filter(|_| attempt.base.parent.is_none())
            .ok_or(Refusal::Unverified)?;
        evidence.verdict()?;
        if self.task.worker.as_ref() != Some(&self.worker.id) {
            return Err(Refusal::Superseded);
        }
        if let Some(appeal) = attempt.request().filter(|_| self.reviewers.is_empty()) {
            return Err(Refusal::Unconfirmed(appeal.to_string()));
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
        let mut clearance = Clearance::of(&self.verdicts, &required, commit.as_str());
        if let Some(change) = self.unsigned() {
            let testing = testing_reviewer();
            let since = self.verdicts.iter().skip(change.earlier_verdicts);
            let mut heard = since.chain(&clearance.objections);
            if !heard.any(|it| it.reviewer_id == testing) && !clearance.missing.contains(&testing) {
                clearance.missing.push(testing);
            }
        }
        clearance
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

impl Findings {
    /// Whether nothing was found.
    pub fn is_empty(&self) -> bool {
        self.stopped.is_empty() && self.failing.is_empty()
    }

    /// These findings without those of `shown`.
    #[must_use]
    pub fn beyond(&self, shown: &Self) -> Self {
        Self {
            stopped: &self.stopped - &shown.stopped,
            failing: &self.failing - &shown.failing,
        }
    }
}

impl TestChange {
    /// A commit that is not yet known to do anything to the tests.
    pub fn new(commit: CommitId) -> Self {
        let (files, concerns, rewritten, findings) = Default::default();
        Self {
            commit,
            files,
            base_tests_pass: None,
            concerns,
            approved_by: None,
            rewritten,
            findings,
            earlier_verdicts: 0,
        }
    }

    /// Adds a concern for what is new in `findings`. An approval did not cover that, and so ends.
    pub fn raise(&mut self, findings: Findings) {
        let Findings { stopped, failing } = findings.beyond(&self.findings);
        if !stopped.is_empty() {
            self.concerns
                .push(format!("these tests no longer run: {}", list(&stopped)));
            self.approved_by = None;
        }
        if !failing.is_empty() {
            self.concerns.push(format!(
                "the base's tests fail on the new code: {}",
                list(&failing)
            ));
            (self.base_tests_pass, self.approved_by) = (Some(false), None);
        }
        self.findings.stopped.extend(stopped);
        self.findings.failing.extend(failing);
    }

    /// Whether a person would want to know of it.
    pub fn is_notable(&self) -> bool {
        !self.files.is_empty() || !self.concerns.is_empty()
    }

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
        formatter.write_str(&sentences.join("; "))
    }
}
