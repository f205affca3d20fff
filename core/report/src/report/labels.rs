//! The wording that every view of a report shares.

use std::{collections::BTreeSet, fmt};

use cohort_checks::CheckResult;
use cohort_model::{Approver, CheckPhase, Gate, Proof, TaskStatus};
use cohort_review::{Review, Verdict};

use super::{Approval, CheckRun, Report, TaskReport};
use crate::text::{brief, counted, first_line, list};

pub(super) fn short(id: &str) -> &str {
    id.get(..10).unwrap_or(id)
}

/// How a check ended, such as `exited with 1`.
pub fn ending(check: &CheckResult) -> String {
    match check.exit_code {
        _ if check.passed => "passed".to_owned(),
        _ if check.timed_out => "timed out".to_owned(),
        Some(0) => "did not pass".to_owned(),
        Some(code) => format!("exited with {code}"),
        None => "was killed".to_owned(),
    }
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
            ("landing", _) => format!("Landing on {branch}"),
            ("failed", Some(_)) => "Landed in part".to_owned(),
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
        let checked = count(|task| task.deciding_checks().any(|run| run.result.passed));
        let reviewed = count(TaskReport::has_passed_review);
        let objected = count(|task| {
            let mut standing = task.standing_reviews().into_iter();
            standing.any(|review| review.opinion.verdict() != Verdict::Pass)
        });
        let changed = count(|task| task.test_change.iter().any(|it| !it.concerns.is_empty()));
        let proven = count(|task| matches!(task.proof, Some(Proof::Proven(_))));

        let mut lines = Vec::new();
        if let Some(run) = &self.final_checks {
            let text = format!("Final checks on {}: {run}", short(run.commit.as_str()));
            lines.push((run.result.passed, text));
        }
        for (number, what) in [(checked, "checks"), (reviewed, "review")] {
            let text = format!(
                "{number} of {} passed {what}",
                counted(done.len(), "merged task")
            );
            lines.push((number == done.len(), text));
        }
        let objection = format!("A reviewer objects to {}", counted(objected, "task"));
        lines.extend((objected > 0).then_some((false, objection)));
        let text = format!("{} tests that fail without the change", have(proven));
        lines.extend((proven > 0).then_some((true, text)));
        for proof in [
            Proof::Untested,
            Proof::DidNotRun,
            Proof::PassesWithout,
            Proof::PassesEmptied,
        ] {
            let tasks = done.iter().filter(|task| task.proof == Some(proof));
            let tasks = list(tasks.map(|task| &task.id));
            lines.extend((!tasks.is_empty()).then(|| (false, format!("{tasks}: {proof}"))));
        }
        let ran = self.final_checks.iter().flat_map(|run| &run.result.checks);
        let ran: usize = ran
            .filter_map(|check| check.tests.as_ref())
            .map(|it| it.passed)
            .sum();
        lines.extend(match (changed, ran) {
            (0, 0) => None,
            (0, _) => Some((true, "Every test of the base still runs".to_owned())),
            _ => Some((
                false,
                counted(changed, "task") + " needed a sign-off on tests",
            )),
        });

        let of_tasks = done.iter().flat_map(|task| task.deciding_checks());
        let runs: Vec<_> = of_tasks.chain(self.final_checks.as_deref()).collect();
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

fn have(tasks: usize) -> String {
    counted(tasks, "task") + if tasks == 1 { " has" } else { " have" }
}

fn doubt<'a>(label: &str, names: impl Iterator<Item = &'a String>) -> Option<(bool, String)> {
    let names: BTreeSet<_> = names.collect();
    (!names.is_empty()).then(|| (false, format!("{label}: {}", list(names))))
}

impl TaskReport {
    /// Its status in a word. Beside those of [`TaskStatus`] there are `held`, `stopped` for a task
    /// whose run stands still, and `cancelled`.
    pub fn standing(&self) -> &'static str {
        self.standing
    }

    /// Why it is not done, what it waits for and what it blocks, on one line.
    pub fn outlook(&self) -> String {
        let reason = self
            .reason
            .as_deref()
            .filter(|_| self.standing != "cancelled");
        self.waits.after(reason.map(brief))
    }

    /// A sign for its [`standing`](Self::standing), so that colour need not tell it alone.
    pub fn sign(&self) -> char {
        match self.standing() {
            "done" => '✓',
            "failed" => '✕',
            "held" => '!',
            "blocked" => '⊘',
            "running" => '●',
            "replaced" => '↻',
            "dropped" => '⌫',
            "stopped" => '‖',
            "cancelled" => '–',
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

    /// What it does to the protected tests, how the old ones fared, and who signed it off.
    pub fn describe_test_change(&self) -> Option<String> {
        let change = self.test_change.as_ref()?;
        let is_testing_pass = |review: &&Review| {
            review.reviewer_id.as_str() == "testing"
                && review.opinion.verdict() == Verdict::Pass
                && review.commit.as_deref() == Some(change.commit.as_str())
        };
        let sign_off = match change.approved_by {
            Some(by) => format!("Approved {}", manner(by).0),
            None if change.concerns.is_empty() => "Needs no sign-off".to_owned(),
            None if self
                .reviews
                .iter()
                .skip(change.earlier_verdicts)
                .any(|it| is_testing_pass(&it)) =>
            {
                "Passed by the testing reviewer".to_owned()
            }
            None => "Not signed off".to_owned(),
        };
        let old = change
            .base_tests_pass
            .map(|passed| if passed { "pass" } else { "fail" });
        let mut sentences = vec![sign_off];
        sentences.extend(old.map(|outcome| format!("Old tests on the new code: {outcome}")));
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
        let (why, _) = occasion(self.phase);
        let culprit = self.culprit.iter().map(|id| format!(", traced to {id}"));
        format!(
            "{why} {}{}",
            short(self.commit.as_str()),
            String::from_iter(culprit)
        )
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
            let tests = String::from_iter(check.tests.iter().map(|tests| format!(" ({tests})")));
            format!("{} {outcome}{tests}", check.name)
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
        let (subject, how) = (short(&self.subject), manner(self.by).0);
        match (self.gate, &self.task_id) {
            (Gate::Plan, _) => write!(formatter, "Plan {subject} approved {how}"),
            (Gate::Task, Some(task)) => {
                write!(formatter, "Task {task} at {subject} approved {how}")
            }
            _ => write!(formatter, "Landing of {subject} approved {how}"),
        }
    }
}

/// Why checks ran, as a heading and as a phrase for a log.
pub(crate) fn occasion(phase: CheckPhase) -> (&'static str, &'static str) {
    match phase {
        CheckPhase::Preflight => ("Base", "on the base"),
        CheckPhase::Verify => ("Task commit", "on the change"),
        CheckPhase::BaseTests => ("Old tests on the new code", "with the base's tests"),
        CheckPhase::NewTests => (
            "New tests on the old code",
            "on the base with the new tests",
        ),
        CheckPhase::Integration => ("Merge", "on the merge"),
        CheckPhase::Regression => ("Before landing", "before landing"),
    }
}

/// How an approval was given, in full and for a log.
pub(crate) fn manner(by: Approver) -> (&'static str, &'static str) {
    const ASKED: &str = "by a person whom the MCP host asked";
    match by {
        Approver::Terminal => ("by a person at a terminal", "at a terminal"),
        Approver::Elicitation => (ASKED, ASKED),
        Approver::Browser => ("by a person in the browser", "in the browser"),
        Approver::Host => ("by the MCP host, with no person asked", "by the MCP host"),
        Approver::Script => ("by a script", "by a script"),
        Approver::Flag => ("in advance, by --yes", "by --yes"),
    }
}
