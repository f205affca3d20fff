//! The wording that every view of a report shares.

use std::{collections::BTreeSet, fmt};

use cohort_review::{Review, Verdict};

use super::{Approval, CheckRun, Report, TaskReport};
use crate::{
    Approver, CheckPhase, Gate, TaskStatus,
    text::{first_line, list},
};

pub(super) fn short(id: &str) -> &str {
    id.get(..10).unwrap_or(id)
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Report {
    /// The first line of its objective, or else the run's id.
    pub fn title(&self) -> &str {
        let line = self.summary.objective.as_deref().and_then(first_line);
        line.unwrap_or(self.summary.run_id.as_str())
    }

    /// Where the run stands, as a short phrase.
    pub fn headline(&self) -> String {
        let branch = &self.base_branch;
        match (self.state, &self.landing) {
            ("awaiting_plan_approval", _) => "The plan waits for approval".to_owned(),
            ("awaiting_landing_approval", _) => format!("Ready to land on {branch}"),
            ("landed", Some(at)) => format!("Landed on {branch} as {}", short(at.commit.as_str())),
            ("finished", _) => format!("Finished on {}", self.integration_branch),
            ("held", _) => "A task waits for a person".to_owned(),
            ("preflight", _) => "Checking the base".to_owned(),
            ("rejected", _) => "Stopped by preflight".to_owned(),
            (state, _) => state[..1].to_uppercase() + &state[1..],
        }
    }

    /// Why the integrated work can be trusted or not, as statements, each marked as reassuring or
    /// not.
    pub fn assurances(&self) -> Vec<(bool, String)> {
        let is_done = |task: &&TaskReport| task.status == TaskStatus::Done;
        let done: Vec<_> = self.tasks.iter().filter(is_done).collect();
        if done.is_empty() {
            return Vec::new();
        }
        let count = |test: fn(&TaskReport) -> bool| done.iter().filter(|task| test(task)).count();
        let of_done = |count| format!("{count} of {}", counted(done.len(), "merged task"));
        let checked = count(|task| task.deciding_checks().any(|run| run.result.passed));
        let reviewed = count(TaskReport::has_passed_review);
        let objected = count(|task| {
            let mut standing = task.standing_reviews().into_iter();
            standing.any(|review| review.opinion.verdict() != Verdict::Pass)
        });
        let changed = count(|task| task.judge_change.is_some());

        let mut lines = Vec::new();
        lines.extend(self.final_checks().map(|run| {
            let commit = short(run.commit.as_str());
            (
                run.result.passed,
                format!("Final checks on {commit}: {run}"),
            )
        }));
        lines.push((
            checked == done.len(),
            format!("{} passed checks", of_done(checked)),
        ));
        lines.push((
            reviewed == done.len(),
            format!("{} passed review", of_done(reviewed)),
        ));
        if objected > 0 {
            lines.push((
                false,
                format!("A reviewer objects to {}", counted(objected, "task")),
            ));
        }
        lines.push(match changed {
            0 => (
                true,
                "No protected test or check script was changed".to_owned(),
            ),
            _ => (
                false,
                format!(
                    "{} changed tests or check scripts",
                    counted(changed, "task")
                ),
            ),
        });

        let of_tasks = done.iter().flat_map(|task| task.deciding_checks());
        let runs: Vec<_> = of_tasks.chain(self.final_checks()).collect();
        let checks = runs.iter().flat_map(|run| &run.result.checks);
        let flaky = checks
            .clone()
            .filter(|check| check.flaky)
            .map(|check| &check.name);
        lines.extend(doubt("Passed only on a retry", flaky));
        let counted: BTreeSet<_> = checks.map(|check| &check.name).collect();
        let on_base = self
            .base_checks()
            .into_iter()
            .flat_map(|run| &run.result.failed);
        let ignored = on_base.filter(|name| !counted.contains(name));
        let red = runs.iter().flat_map(|run| &run.already_red).chain(ignored);
        lines.extend(doubt("Already red, and not counted", red));
        lines
    }
}

fn doubt<'a>(label: &str, names: impl Iterator<Item = &'a String>) -> Option<(bool, String)> {
    let names: BTreeSet<_> = names.collect();
    (!names.is_empty()).then(|| (false, format!("{label}: {}", list(names))))
}

impl TaskReport {
    /// Its status in a word, with a hold told apart from a failed dependency.
    pub fn standing(&self) -> &'static str {
        match self.status {
            _ if self.held => "held",
            TaskStatus::Pending => "pending",
            TaskStatus::Assigned | TaskStatus::Running => "running",
            TaskStatus::Done => "done",
            TaskStatus::Failed => "failed",
            TaskStatus::Blocked => "blocked",
        }
    }

    /// A sign for its [`standing`](Self::standing), so that colour need not tell it alone.
    pub fn sign(&self) -> char {
        match self.standing() {
            "done" => '✓',
            "failed" => '✕',
            "held" => '!',
            "blocked" => '⊘',
            "running" => '●',
            _ => '○',
        }
    }

    /// A verdict in a phrase, such as `security: pass on 1a2b3c4d5e`.
    pub fn describe(&self, review: &Review) -> String {
        let subject = match review.commit.as_deref() {
            None => "on no commit".to_owned(),
            Some(commit) if self.is_current(review) => format!("on {}", short(commit)),
            Some(commit) => format!("on {}, an earlier commit", short(commit)),
        };
        format!(
            "{}: {} {subject}",
            review.reviewer_id,
            review.opinion.verdict()
        )
    }

    /// What it does to its judges, how both cross-runs went, and who signed it off.
    pub fn describe_judge_change(&self) -> Option<String> {
        let change = self.judge_change.as_ref()?;
        let outcome = |passed| match passed {
            Some(true) => "pass",
            Some(false) => "fail",
            None => "not run",
        };
        let is_testing_pass = |review: &&Review| {
            review.reviewer_id.as_str() == "testing"
                && review.opinion.verdict() == Verdict::Pass
                && review.commit.as_deref() == Some(change.commit.as_str())
        };
        let sign_off = match change.approved_by {
            Some(by) => format!("Approved {}", manner(by)),
            None if change.concerns.is_empty() => "Needs no sign-off".to_owned(),
            None if self.standing_reviews().iter().any(is_testing_pass) => {
                "Passed by the testing reviewer".to_owned()
            }
            None => "Not signed off".to_owned(),
        };
        let mut sentences = vec![
            sign_off,
            format!(
                "Old tests on the new code: {}",
                outcome(change.base_tests_pass)
            ),
            format!(
                "New tests on the old code: {}",
                outcome(change.new_tests_pass_on_base)
            ),
        ];
        if !change.concerns.is_empty() {
            sentences.push(format!("Concerns: {}", list(&change.concerns)));
        }
        if !change.files.is_empty() {
            sentences.push(format!("Edits {}", list(&change.files)));
        }
        Some(sentences.join(". "))
    }
}

impl CheckRun {
    /// Why it ran, and on what.
    pub fn occasion(&self) -> String {
        let why = match self.phase {
            CheckPhase::Preflight => "Base",
            CheckPhase::Verify => "Task commit",
            CheckPhase::BaseTests => "Old tests on the new code",
            CheckPhase::NewTests => "New tests on the old code",
            CheckPhase::Integration => "Merge",
            CheckPhase::Regression => "Before landing",
            CheckPhase::Fresh => "In a fresh workspace",
        };
        format!("{why} {}", short(self.commit.as_str()))
    }
}

/// Each check with its outcome, such as `test passed (flaky), lint already red`.
impl fmt::Display for CheckRun {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted = self.result.checks.iter().map(|check| {
            let outcome = match check.passed {
                true if check.flaky => "passed (flaky)",
                true => "passed",
                false if check.timed_out => "timed out",
                false => "failed",
            };
            format!("{} {outcome}", check.name)
        });
        let red = self
            .already_red
            .iter()
            .map(|name| format!("{name} already red"));
        formatter.write_str(&list(counted.chain(red)))
    }
}

impl fmt::Display for Approval {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (subject, how) = (short(&self.subject), manner(self.by));
        match (self.gate, &self.task_id) {
            (Gate::Plan, _) => write!(formatter, "Plan {subject} approved {how}"),
            (Gate::Task, Some(task)) => {
                write!(formatter, "Task {task} at {subject} approved {how}")
            }
            _ => write!(formatter, "Landing of {subject} approved {how}"),
        }
    }
}

fn manner(by: Approver) -> &'static str {
    match by {
        Approver::Terminal => "by a person at a terminal",
        Approver::Elicitation => "by a person whom the MCP host asked",
        Approver::Browser => "by a person in the browser",
        Approver::Host => "by the MCP host, with no person asked",
        Approver::Script => "by a script",
        Approver::Flag => "in advance, by --yes",
    }
}
