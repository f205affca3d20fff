//! Why work was not let through.

use std::fmt::Write;

use cohort_checks::SuiteResult;
use cohort_review::{Review, ReviewerId};
use serde::{Deserialize, Serialize};

use crate::{
    Hint, Proof,
    text::{fenced, list},
};

/// The size, in megabytes, past which a change may not add or grow a file.
pub const LARGEST_FILE_MB: u64 = 50;

const PROOF_ADVICE: &str = "A new test has to run with the project's checks, and assert on what \
    the change does, so that it fails without the change. If the task changes no behaviour, keep \
    your tests and say so: a reviewer will then decide.";

const KEEP_FILE_ADVICE: &str = "If one belongs in the repository, end with the status `question`, \
    and ask the user to name its exact path in the task's fileOwnership.";

/// A reason to refuse a worker's commit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    /// The agent's turn ended in an error.
    #[error("the agent's turn failed: {0}")]
    AgentFailed(String),
    /// It changes nothing.
    #[error("the change is empty: no file was changed")]
    Empty,
    /// It changes files that its card does not own.
    #[error(
        "changed files outside the task's fileOwnership: {}. Undo those changes, or widen the \
         ownership",
        list(.0)
    )]
    OutOfScope(Vec<String>),
    /// It writes the values of these variables into files.
    #[error(
        "the change holds the secret value of {}. Read it from the environment instead",
        list(.0)
    )]
    Secret(Vec<String>),
    /// It adds these files, or grows them, past [`LARGEST_FILE_MB`].
    #[error(
        "the change has files of over {LARGEST_FILE_MB} MB: {}. Delete them, or keep them in Git \
         LFS. If one belongs in the repository, name its exact path in the task's fileOwnership",
        list(.0)
    )]
    HugeFiles(Vec<String>),
    /// It adds these installed or compiled files and folders.
    #[error(
        "the change adds installed or compiled files: {}. Delete them once you have run your last \
         command, or, if the task may change .gitignore, list them there and unstage them. If one \
         belongs in the repository, name its exact path in the task's fileOwnership",
        list(.0)
    )]
    BuiltFiles(Vec<String>),
    /// It edits a submodule.
    #[error("{0}")]
    Submodule(String),
    /// Conflict markers are still in these files.
    #[error("conflict markers are left in {}", list(.0))]
    Unresolved(Vec<String>),
    /// Its agent says that nothing needs changing, and no reviewer is there to agree.
    #[error("{0}")]
    Unconfirmed(String),
    /// No check would judge it.
    #[error("no check would judge this work")]
    Unjudged,
    /// Checks fail on it.
    #[error("checks failed: {}", list(&.0.failed))]
    Checks(SuiteResult),
    /// Checks fail once it is merged with the work that is already integrated.
    #[error("checks failed once it was merged with other tasks' work: {}", list(&.0.failed))]
    IntegrationChecks(SuiteResult),
    /// It brings tests that show nothing.
    #[error("{0}")]
    Unproven(Proof),
    /// It conflicts with work that is already integrated.
    #[error("merge conflict with other tasks' work in {}", list(.0))]
    Conflict(Vec<String>),
    /// The commit that would be merged is not one that passed.
    #[error("its current files have not passed verification; an edit voids an earlier pass")]
    Unverified,
    /// Another worker has taken over its task.
    #[error("a newer worker has taken over the task")]
    Superseded,
    /// These verdicts stand against it.
    #[error(
        "{}. That stands until the same reviewer records a pass",
        list(.0.iter().map(objection))
    )]
    Objections(Vec<Review>),
    /// These reviewers have not passed this commit.
    #[error("this commit has no pass from the reviewer {}", list(.0))]
    Unreviewed(Vec<ReviewerId>),
    /// It weakens its tests, or they prove nothing, and nobody has signed that off.
    #[error(
        "held, because its tests need a sign-off: {}. It needs a pass from the testing reviewer, or \
         a person's approval",
        .0.join("; ")
    )]
    #[serde(rename = "changes_judges")]
    ChangesTests(Vec<String>),
}

impl Refusal {
    /// The reason with its details, for whoever directs the work.
    pub fn evidence(&self) -> String {
        match self {
            Self::Checks(suite) | Self::IntegrationChecks(suite) => {
                self.to_string() + &failures(suite)
            }
            Self::Unproven(_) => format!("{self}. {PROOF_ADVICE}"),
            Self::Objections(reviews) => self.to_string() + &findings(reviews),
            _ => self.to_string(),
        }
    }

    /// The reason as the worker of an automatic run is told it, with what that worker can do.
    pub fn feedback(&self) -> String {
        match self {
            Self::AgentFailed(error) => format!("Your turn ended in an error:\n{}", fenced(error)),
            Self::Empty => "You changed no file. Make the change, or, if the project already does \
                all that the task asks, end with the status `no_change` and say why."
                .to_owned(),
            Self::OutOfScope(files) => format!(
                "You changed files that are not this task's: {}. Undo those changes, or, if the \
                 task needs them, keep them and end with the status `needs_files`.",
                list(files)
            ),
            Self::Secret(names) => format!(
                "Your change holds the secret value of {}. Take it out, and read it from the \
                 environment instead.",
                list(names)
            ),
            Self::HugeFiles(files) => format!(
                "Your change has files of over {LARGEST_FILE_MB} MB: {}. Delete them. \
                 {KEEP_FILE_ADVICE}",
                list(files)
            ),
            Self::BuiltFiles(files) => format!(
                "Your change adds installed or compiled files: {}. Delete them once you have run \
                 your last command, or, if the task may change .gitignore, list them there and \
                 unstage them. {KEEP_FILE_ADVICE}",
                list(files)
            ),
            Self::Unresolved(files) => format!("You left conflict markers in {}.", list(files)),
            Self::Checks(suite) => format!("The checks fail on your change.{}", failures(suite)),
            Self::IntegrationChecks(suite) => format!(
                "The checks fail on your change together with the rest of the work, which is now \
                 in your files too.{}",
                failures(suite)
            ),
            Self::Unproven(proof) => {
                format!("Your tests do not prove your change: {proof}. {PROOF_ADVICE}")
            }
            Self::Conflict(files) => format!(
                "Other work changed the same lines as yours in {}.",
                list(files)
            ),
            Self::Objections(reviews) => format!(
                "The review asks for changes. Deal with each finding. If one is mistaken, say why \
                 in your summary, which the reviewer will read.{}",
                findings(reviews)
            ),
            _ => self.to_string(),
        }
    }

    /// What a caller who schedules by hand should do about it.
    pub fn hint(&self) -> Option<Hint> {
        match self {
            Self::Unjudged => Some(Hint::GiveChecks),
            Self::Unverified => Some(Hint::VerifyWorker),
            Self::Superseded => Some(Hint::FinalizeWorker),
            Self::Unreviewed(_) | Self::ChangesTests(_) => Some(Hint::RecordVerdict),
            _ => None,
        }
    }

    /// Whether the repair has to start from the newest tip.
    pub fn comes_from_merging(&self) -> bool {
        matches!(self, Self::Conflict(_) | Self::IntegrationChecks(_))
    }

    /// The files that conflict, if that is the reason.
    pub fn conflict_files(&self) -> &[String] {
        match self {
            Self::Conflict(files) => files,
            _ => &[],
        }
    }
}

/// How each failed check ended, with its failing tests and the end of its output.
pub fn failures(suite: &SuiteResult) -> String {
    let failed = suite.checks.iter().filter(|check| !check.passed);
    failed
        .map(|check| {
            let ending = match check.exit_code {
                _ if check.timed_out => "timed out".to_owned(),
                Some(0) => "did not pass".to_owned(),
                Some(code) => format!("exited with {code}"),
                None => "was ended by a signal".to_owned(),
            };
            let opening = format!("\n\n{} {ending}", check.name);
            let tests = check.tests.iter().flat_map(|tests| &tests.failures);
            let named = String::from_iter(tests.map(|it| format!("{}: {}\n", it.test, it.message)));
            match (check.output_excerpt.trim(), &check.tests) {
                (output, Some(tests)) if tests.failed > 0 => {
                    let (named, output) = (fenced(&named), fenced(output));
                    format!("{opening} ({tests}):\n{named}\nIts output ends:\n{output}")
                }
                ("", _) => format!("{opening}, with no output."),
                (output, _) => format!("{opening}. Its output ends:\n{}", fenced(output)),
            }
        })
        .collect()
}

fn findings(reviews: &[Review]) -> String {
    let mut text = String::new();
    for Review {
        reviewer_id,
        opinion,
        ..
    } in reviews
    {
        let _ = write!(text, "\n\n### From the {reviewer_id} reviewer");
        text.extend(opinion.summary().map(|summary| format!("\n{summary}")));
        text.extend(opinion.findings().iter().map(|it| format!("\n- {it}")));
    }
    text
}

fn objection(review: &Review) -> String {
    let first = review
        .opinion
        .findings()
        .first()
        .map(|finding| crate::text::head(&finding.note, 200));
    format!(
        "the {} reviewer said {} ({})",
        review.reviewer_id,
        review.opinion.verdict(),
        first.unwrap_or_default()
    )
}
