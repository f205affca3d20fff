//! Evidence by commit, verdicts by task, and passes by tree.

use std::collections::HashMap;

use cohort_checks::{CheckResult, TestResults};
use cohort_model::{
    Checks, Event, Evidence, Rules, Run, RunId, Submission, TaskId, TestChange, TreeId, Worker,
    WorkerId, digest,
};
use cohort_review::Review;

use super::{About, Json, Tx, Word};
use crate::error::Result;

impl Tx<'_> {
    /// The evidence on a worker's newest commit.
    pub(crate) fn evidence(&self, worker: &Worker) -> Result<Option<Evidence>> {
        let sql = "SELECT data FROM evidence WHERE worker = ?1 AND commit_id = ?2";
        self.record(sql, [worker.id.as_str(), worker.attempt.head().id.as_str()])
    }

    pub(crate) fn update_evidence(
        &self,
        worker: &Worker,
        change: impl FnOnce(&mut Evidence),
    ) -> Result<Evidence> {
        let commit = &worker.attempt.head().id;
        let mut evidence = self
            .evidence(worker)?
            .unwrap_or(Evidence::new(commit.clone()));
        change(&mut evidence);
        let row = (worker.id.as_str(), commit.as_str(), Json(&evidence));
        self.execute("REPLACE INTO evidence VALUES (?1, ?2, ?3)", row)?;
        Ok(evidence)
    }

    /// Everything that decides whether a worker's commit may merge.
    pub(crate) fn submission(&self, id: &WorkerId, rules: &Rules) -> Result<Submission> {
        let worker = self.worker(id)?;
        let task = self.task(&worker.run, &worker.task)?;
        Ok(Submission {
            evidence: self.evidence(&worker)?,
            verdicts: self.verdicts(&worker.run, &worker.task)?,
            reviewers: match task.is_plain_revert() {
                true => Vec::new(),
                false => rules.reviewers(worker.mode, &task.card).to_vec(),
            },
            worker,
            task,
        })
    }

    /// What each task's newest commit does to the protected tests, for all tasks or the live ones.
    pub(crate) fn test_changes(
        &self,
        run: &RunId,
        only_live: bool,
    ) -> Result<HashMap<TaskId, TestChange>> {
        let live = if only_live { "AND live" } else { "" };
        let sql = format!(
            "SELECT tasks.id, evidence.data -> '$.tests.Ok' FROM tasks
             CROSS JOIN evidence ON evidence.worker = tasks.data ->> 'worker'
             CROSS JOIN workers ON workers.id = evidence.worker
             WHERE tasks.run = ?1 {live} AND evidence.data ->> '$.tests.Ok' IS NOT NULL
                 AND commit_id = workers.data ->> '$.attempt.commit.id'"
        );
        let rows = self.rows(&sql, [run.as_str()], |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(rows
            .into_iter()
            .map(|(Word(id), Json::<TestChange>(change))| (id, change))
            .filter(|(_, change)| change.is_notable())
            .collect())
    }

    /// A task's verdicts in the journal, oldest first.
    pub(crate) fn verdicts(&self, run: &RunId, task: &TaskId) -> Result<Vec<Review>> {
        let sql = "SELECT data -> 'review' FROM events INDEXED BY verdicts_of_task
                   WHERE run = ?1 AND task = ?2 AND NOT chatter AND data ->> 'type' = 'review'
                   ORDER BY seq";
        self.records(sql, [run.as_str(), task.as_str()])
    }

    /// Adds those of a task's `reviews` that the journal lacks, unless it has a later one from the
    /// same reviewer.
    pub(crate) fn add_verdicts(
        &self,
        run: &RunId,
        task: &TaskId,
        reviews: &[Review],
    ) -> Result<()> {
        let (mut known, mut new) = (self.verdicts(run, task)?, Vec::<&Review>::new());
        for review in reviews {
            let key = |it: &Review| {
                (
                    it.reviewer_id.clone(),
                    it.commit.clone(),
                    it.at,
                    it.opinion.verdict(),
                )
            };
            match known.iter().position(|it| key(it) == key(review)) {
                Some(at) => {
                    known.remove(at);
                    new.retain(|earlier| earlier.reviewer_id != review.reviewer_id);
                }
                None => new.push(review),
            }
        }
        let worker = self.find_task(run, task)?.and_then(|task| task.worker);
        let about = About {
            worker,
            ..About::task(run, task)
        };
        let mut new = new.into_iter().cloned();
        new.try_for_each(|review| self.log(&about, &Event::Review { review }))
    }

    /// A command's result, if it has passed on `tree`. The command may hold a key, so only its
    /// digest is stored.
    pub(crate) fn pass(
        &self,
        run: &RunId,
        tree: &TreeId,
        command: &str,
    ) -> Result<Option<CheckResult>> {
        let sql = "SELECT data FROM passes WHERE run = ?1 AND tree = ?2 AND command = ?3";
        self.record(sql, (run.as_str(), tree.as_str(), digest(command)))
    }

    pub(crate) fn record_pass(
        &self,
        run: &RunId,
        tree: &TreeId,
        command: &str,
        result: &CheckResult,
    ) -> Result<()> {
        let row = (run.as_str(), tree.as_str(), digest(command), Json(result));
        self.execute("REPLACE INTO passes VALUES (?1, ?2, ?3, ?4)", row)
    }

    /// The results with which exactly these checks passed together on `tree`, cleanly if need be.
    pub(crate) fn suite_pass(
        &self,
        run: &RunId,
        tree: &TreeId,
        checks: &Checks,
        needs_clean: bool,
    ) -> Result<Option<Vec<CheckResult>>> {
        let sql =
            "SELECT data FROM suite_passes WHERE (run, tree, suite) = (?1, ?2, ?3) AND clean >= ?4";
        let key = (run.as_str(), tree.as_str(), suite_key(checks), needs_clean);
        Ok(self.records(sql, key)?.pop())
    }

    pub(crate) fn record_suite_pass(
        &self,
        run: &RunId,
        tree: &TreeId,
        checks: &Checks,
        is_clean: bool,
        results: &[CheckResult],
    ) -> Result<()> {
        let row = (
            run.as_str(),
            tree.as_str(),
            suite_key(checks),
            is_clean,
            Json(results),
        );
        self.execute("REPLACE INTO suite_passes VALUES (?1, ?2, ?3, ?4, ?5)", row)
    }

    /// What a command said of each test on `tree`, if it has run there whole.
    pub(crate) fn test_results(
        &self,
        run: &RunId,
        tree: &TreeId,
        command: &str,
    ) -> Result<Option<TestResults>> {
        let sql = "SELECT data FROM test_results WHERE (run, tree, command) = (?1, ?2, ?3)";
        self.record(sql, (run.as_str(), tree.as_str(), digest(command)))
    }

    pub(crate) fn record_test_results(
        &self,
        run: &RunId,
        tree: &TreeId,
        command: &str,
        results: &TestResults,
    ) -> Result<()> {
        let row = (run.as_str(), tree.as_str(), digest(command), Json(results));
        self.execute("REPLACE INTO test_results VALUES (?1, ?2, ?3, ?4)", row)
    }

    /// Frees the test results of a run, but for those of its base and its tip.
    pub(crate) fn forget_test_results(&self, run: &Run) -> Result<()> {
        let sql = "DELETE FROM test_results WHERE run = ?1 AND tree NOT IN (?2, ?3)";
        self.execute(
            sql,
            [
                run.id.as_str(),
                run.base.tree.as_str(),
                run.tip.tree.as_str(),
            ],
        )
    }

    pub(super) fn forget_passes(&self, run: &RunId) -> Result<()> {
        self.execute("DELETE FROM test_results WHERE run = ?1", [run.as_str()])?;
        self.execute("DELETE FROM suite_passes WHERE run = ?1", [run.as_str()])?;
        self.execute("DELETE FROM passes WHERE run = ?1", [run.as_str()])
    }
}

fn suite_key(checks: &Checks) -> String {
    digest(String::from_iter(
        checks.iter().map(|check| digest(&check.spec.command)),
    ))
}
