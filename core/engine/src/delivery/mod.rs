//! Delivery: the last checks and the approval, then a [`Destination`] takes the commit.

mod branch;
mod moved;

use std::sync::Arc;

use cohort_checks::SuiteResult;
use cohort_git::Repo;
use cohort_model::{
    Approver, CheckPhase, Commit, CommitId, Event, Gate, Landed, Mode, Refusal, Rules, Run,
    RunState, Task, TaskStatus, failures, text::list,
};
use cohort_review::Clearance;
use cohort_worker::async_trait;

pub(crate) use {
    branch::head_of,
    moved::{has_landed_unrecorded, moved_base},
};

use crate::{
    checker::{CheckRequest, Checker},
    error::{EngineError, Result},
    journal::Journal,
    locks::{Guarded, Locks},
    queue::Queue,
    store::Page,
    verdicts::Verdicts,
};

/// How often the destination may move under a landing before it gives up.
const TRIES: u32 = 5;

pub(crate) struct Delivery {
    pub(crate) journal: Journal,
    pub(crate) rules: Arc<Rules>,
    pub(crate) repo: Repo,
    pub(crate) locks: Arc<Locks>,
    pub(crate) checker: Arc<Checker>,
    pub(crate) queue: Arc<Queue>,
    pub(crate) verdicts: Verdicts,
    pub(crate) max_repairs: u32,
}

/// Where a run's work goes. Another way to deliver is another of these.
#[async_trait]
trait Destination: Send + Sync {
    /// Where it stands now.
    async fn head(&self) -> Result<Commit>;

    /// The commit that it should move to from `head` in order to have the run's tip.
    async fn candidate(&self, head: &Commit) -> Result<Commit>;

    /// Moves it from exactly `head`. False means that it has moved meanwhile.
    async fn advance(&self, head: &Commit, to: &Checked) -> Result<bool>;
}

/// Proof that a commit has passed the landing's checks with no other tree's build output present.
struct Checked(Commit);

impl Delivery {
    fn destination<'a>(&'a self, run: &'a Run) -> Box<dyn Destination + 'a> {
        let repo = &self.repo;
        Box::new(branch::LocalBranch { repo, run })
    }

    /// Checks the tip and lands it, if the landing is approved for exactly that commit, and the
    /// run has been `steered` no more often than that.
    pub(crate) async fn land(&self, steered: u32) -> Result<Landed> {
        let lock = self.locks.queue(self.journal.id()).await?;
        let run = self.journal.run()?;
        if let Some(landed) = run.landed.filter(|landed| landed.tip == run.tip.id) {
            return Ok(landed);
        }
        self.journal.require_going(RunState::stops_everything)?;
        let run = self.queue.sync_branch(&lock).await?;
        let (done, destination) = (self.unlanded_tasks(&run)?, self.destination(&run));
        for _ in 0..TRIES {
            if let Some(earlier) = &run.candidate
                && has_landed_unrecorded(&self.repo, &run).await?
            {
                return self.record(&run, earlier);
            }
            self.require_unchanged(steered)?;
            let head = destination.head().await?;
            // Before the approval, so that nobody is asked to approve what cannot land.
            let candidate = match destination.candidate(&head).await {
                Err(EngineError::Landing(cause)) => {
                    return Err(self.mend(&run, cause, None).await?);
                }
                candidate => candidate?,
            };
            let checked = self.check(&run, &head, candidate, &done).await?;
            self.require_approval(&checked)?;
            let _checkout = self.locks.take(Guarded::Landing).await?;
            self.journal.require_going(RunState::stops_everything)?;
            self.require_unchanged(steered)?;
            self.require_no_objection(&done)?;
            if destination.advance(&head, &checked).await? {
                return self.record(&run, &checked.0.id);
            }
        }
        let cause = "the branch kept moving, or HEAD is no longer where the run began. Approve \
                     again when it is at rest";
        Err(EngineError::Landing(cause.to_owned()))
    }

    /// Runs the landing's checks on the tip, and lands nothing.
    pub(crate) async fn check_tip(&self) -> Result<()> {
        let lock = self.locks.queue(self.journal.id()).await?;
        let run = self.queue.sync_branch(&lock).await?;
        let done = self.unlanded_tasks(&run)?;
        self.check(&run, &run.base, run.tip.clone(), &done)
            .await
            .map(drop)
    }

    /// The tasks with work in the tip that has not landed. One may since have been sent back.
    fn unlanded_tasks(&self, run: &Run) -> Result<Vec<Task>> {
        let mut done = self.journal.store.read(|tx| tx.tasks(&run.id, Page::ALL))?;
        done.retain(|task| task.status() == TaskStatus::Done || task.merged_at.is_some());
        done.retain(|task| {
            run.landed
                .as_ref()
                .is_none_or(|it| task.updated_at >= it.at)
        });
        Ok(done)
    }

    async fn check(
        &self,
        run: &Run,
        head: &Commit,
        commit: Commit,
        done: &[Task],
    ) -> Result<Checked> {
        self.require_no_objection(done)?;
        let request = CheckRequest {
            about: &self.journal.about,
            phase: CheckPhase::Regression,
            suite_name: &self.rules.usage().regression,
            commit: &commit,
            built_on: &run.tip,
            checks: &self
                .rules
                .for_landing(run, done.iter().map(|task| &task.card)),
            is_clean: true,
        };
        let suite = self.checker.check(request).await?;
        let subject = match () {
            () if suite.failed.is_empty() => return Ok(Checked(commit)),
            () if commit == run.tip => "the integrated work".to_owned(),
            () if commit == *head => format!(
                "{}, into which the work was merged by hand",
                run.landing_name()
            ),
            () => "the integrated work merged with the commits made since the run began".to_owned(),
        };
        let (failed, kept_on) = (list(&suite.failed), run.integration_branch());
        let cause = format!("checks fail on {subject}: {failed}. It is kept on {kept_on}.");
        let of_tip = Some(&suite).filter(|_| commit == run.tip);
        Err(self.mend(run, cause + &failures(&suite), of_tip).await?)
    }

    /// Sets a repair going for a landing that failed, if one could help, and gives its error.
    /// `of_tip` are the checks if they failed on the run's own work alone.
    async fn mend(
        &self,
        run: &Run,
        cause: String,
        of_tip: Option<&SuiteResult>,
    ) -> Result<EngineError> {
        let counts = self.journal.store.read(|tx| tx.task_counts(&run.id))?;
        let mut repair = None;
        if run.mode == Mode::Automatic && counts.done == counts.total {
            if let Some(suite) = of_tip {
                let culprit = self.queue.blame(run, suite, self.max_repairs).await?;
                repair = culprit.map(|task| format!("Task {task} has to mend that"));
            } else if let Some(head) = moved_base(&self.repo, run).await? {
                let name = run.landing_name();
                let text = format!("the work is being carried onto the new commits of {name}");
                self.journal.store.write(|tx| {
                    tx.update_run(&run.id, |run| run.follow(head))?;
                    tx.note(&run.id, None, text)?;
                    tx.steer(&run.id)
                })?;
                repair = Some(format!(
                    "The work has to be carried onto {name}, and repaired"
                ));
            }
        }
        Ok(match repair {
            Some(repair) => EngineError::LandingNeedsRepair(format!("{cause}\n{repair}.")),
            None => EngineError::Landing(cause),
        })
    }

    fn require_unchanged(&self, steered: u32) -> Result<()> {
        let run = self.journal.run()?;
        (run.steered == steered && !run.needs_rebuild())
            .then_some(())
            .ok_or(EngineError::Halted)
    }

    /// Records as landed a run at rest whose work the user has taken over by hand.
    pub(crate) async fn notice_landing(&self) -> Result<bool> {
        let _alone = self.locks.queue(self.journal.id()).await?;
        let run = self.journal.run()?;
        let head = head_of(&self.repo, run.landing_branch()).await?;
        let Some(head) = head.filter(|_| run.has_unlanded_work()) else {
            return Ok(false);
        };
        match moved::has_all_work(&self.repo, &run, &head).await? {
            true => self.record(&run, &head.id).map(|_| true),
            false => Ok(false),
        }
    }

    /// A verdict can come after its task was integrated, and it still counts.
    fn require_no_objection(&self, done: &[Task]) -> Result<()> {
        let done = done.iter().filter(|task| task.status() == TaskStatus::Done);
        for id in done.map(|task| &task.card.id) {
            let objections = Clearance::of(&self.verdicts.import(id)?, &[], "").objections;
            if !objections.is_empty() {
                let refusal = Refusal::Objections(objections);
                return Err(EngineError::Landing(format!("on task {id}, {refusal}")));
            }
        }
        Ok(())
    }

    fn require_approval(&self, checked: &Checked) -> Result<()> {
        self.journal.store.write(|tx| {
            let run = tx.run(self.journal.id())?;
            match (run.awaits_landing_approval(), run.options.yes) {
                (true, false) => return Err(EngineError::ApprovalNeeded(Gate::Landing)),
                (true, true) => tx.approve(&run, Gate::Landing, None, Approver::Flag)?,
                (false, _) => {}
            }
            tx.update_run(&run.id, |run| run.candidate = Some(checked.0.id.clone()))
                .map(drop)
        })
    }

    fn record(&self, run: &Run, commit: &CommitId) -> Result<Landed> {
        self.journal.store.write(|tx| {
            let (branch, commit) = (run.landing_branch().map(str::to_owned), commit.clone());
            let landed = Landed {
                tip: run.tip.id.clone(),
                commit: commit.clone(),
                at: tx.now,
            };
            tx.log(&self.journal.about, &Event::Landed { branch, commit })?;
            let counts = tx.task_counts(&run.id)?;
            if run.mode == Mode::Automatic && counts.done == counts.total {
                tx.forget_test_results(run)?;
            }
            tx.update_run(&run.id, |run| {
                (run.landed, run.landing_branch, run.candidate) =
                    (Some(landed.clone()), None, None);
                run.verify_commands.clear();
                run.rewritten_tests.clear();
            })?;
            Ok(landed)
        })
    }
}
