//! Putting integrated work on the user's branch.

use cohort_git::{ChangeKind, Commit, GitError, LandingTarget, Signing};
use cohort_review::Clearance;

use crate::{
    Approver, CheckPhase, EngineError, Event, Gate, Landed, Page, Refusal, Result, Run, RunState,
    Task, TaskStatus,
    context::Context,
    gate::{Trial, failures},
    locks::Guarded,
    now_ms,
    queue::foreign_commits,
    store::Tx,
    text::list,
};

/// How often the branch may move under a landing before it gives up.
const TRIES: u32 = 5;

impl Context {
    /// Checks the tip and lands it, if the landing gate is open for exactly that commit.
    pub(crate) async fn land(&self) -> Result<Landed> {
        let _queue = self.locks().take(Guarded::Queue(&self.id)).await?;
        let run = self.run()?;
        if let Some(landed) = run.landed.clone().filter(|landed| landed.tip == run.tip.id) {
            return Ok(landed);
        }
        self.require_going(self.about(), RunState::stops_everything)?;
        self.move_branch(&run).await?;
        let branch = self.repo.branch(&run.integration_branch()).await?;
        if branch.is_some_and(|branch| branch != run.tip) {
            return Err(EngineError::Landing(foreign_commits(&run, &run.tip.id)));
        }
        let done = self.unlanded_tasks(&run)?;
        let target = run
            .landing_branch()
            .map_or(LandingTarget::DetachedHead, |name| {
                LandingTarget::Branch(name.to_owned())
            });
        for _ in 0..TRIES {
            let head = self.target_head(&run).await?;
            let candidate = self.candidate(&run, &head).await?;
            // Before the gate, so that nobody is asked to approve what cannot land.
            if candidate != head {
                self.check_for_landing(&run, &head, &candidate, &done)
                    .await?;
            }
            self.store.write(|tx| self.require_landing_approval(tx))?;
            let _checkout = self.locks().take(Guarded::Landing).await?;
            self.require_going(self.about(), RunState::stops_everything)?;
            self.require_no_objection(&done)?;
            match self.repo.land(&target, &head.id, &candidate.id).await {
                Ok(()) => return self.record_landing(&run, candidate),
                Err(GitError::BranchMoved { .. }) => {}
                Err(error) if error.is_disk_full() => return Err(error.into()),
                Err(error) => return Err(EngineError::Landing(error.to_string())),
            }
        }
        Err(EngineError::Landing(
            "the branch kept moving, or HEAD is no longer where the run began. Approve again when \
             it is at rest"
                .to_owned(),
        ))
    }

    /// Runs the landing's checks on the tip, and lands nothing.
    pub(crate) async fn check_tip(&self) -> Result<()> {
        let run = self.run()?;
        self.check_for_landing(&run, &run.base, &run.tip, &self.unlanded_tasks(&run)?)
            .await
    }

    fn unlanded_tasks(&self, run: &Run) -> Result<Vec<Task>> {
        let mut done = self
            .store
            .read(|tx| tx.tasks_with_status(&self.id, TaskStatus::Done, Page::ALL))?;
        done.retain(|task| {
            run.landed
                .as_ref()
                .is_none_or(|landed| task.updated_at >= landed.at)
        });
        Ok(done)
    }

    async fn check_for_landing(
        &self,
        run: &Run,
        onto: &Commit,
        commit: &Commit,
        done: &[Task],
    ) -> Result<()> {
        self.require_no_objection(done)?;
        let checks = self
            .rules
            .for_landing(run, done.iter().map(|task| &task.card));
        // What was built from a deleted file lingers in a warm workspace, and can stand in for it.
        let changes = self.repo.changes(&onto.tree, &commit.tree).await?;
        let deletes = changes
            .iter()
            .any(|change| change.kind == ChangeKind::Deleted);
        let suite_name = &self.rules.usage().regression;
        let suite = self
            .judge(Trial {
                about: self.about(),
                phase: if deletes {
                    CheckPhase::Fresh
                } else {
                    CheckPhase::Regression
                },
                suite_name,
                commit,
                built_on: &run.tip.tree,
                checks: &checks,
            })
            .await?;
        if suite.failed.is_empty() {
            return Ok(());
        }
        let subject = if *commit == run.tip {
            "the integrated work"
        } else {
            "the integrated work merged with the commits made since the run began"
        };
        Err(EngineError::Landing(format!(
            "checks fail on {subject}: {}. It is kept on {}.{}",
            list(&suite.failed),
            run.integration_branch(),
            failures(&suite)
        )))
    }

    /// A verdict can come after its task was integrated, and it still counts.
    fn require_no_objection(&self, done: &[Task]) -> Result<()> {
        for task in done {
            let reviews = self
                .engine
                .0
                .verdicts
                .reviews(self.id.as_str(), &task.card.id)?;
            let objections = Clearance::of(&reviews, &[], "").objections;
            if !objections.is_empty() {
                return Err(EngineError::Landing(format!(
                    "on task {}, {}",
                    task.card.id,
                    Refusal::Objections(objections)
                )));
            }
        }
        Ok(())
    }

    fn require_landing_approval(&self, tx: &Tx) -> Result<()> {
        let run = tx.run(&self.id)?;
        if !self.engine.config().orchestrator.human_gates.pre_merge
            || run.approved_landing.as_ref() == Some(&run.tip.id)
        {
            return Ok(());
        }
        if !run.options.yes {
            return Err(EngineError::ApprovalNeeded(Gate::Landing));
        }
        crate::approvals::approve_landing(tx, &run, Approver::Flag)
    }

    async fn target_head(&self, run: &Run) -> Result<Commit> {
        let Some(name) = run.landing_branch() else {
            return Ok(self.repo.head().await?.commit);
        };
        let missing = || {
            EngineError::Landing(format!(
                "there is no branch {name}. The work is on {}",
                run.integration_branch()
            ))
        };
        self.repo.branch(name).await?.ok_or_else(missing)
    }

    /// What the user's branch should move to: the tip, or its merge with a branch that has moved.
    async fn candidate(&self, run: &Run, head: &Commit) -> Result<Commit> {
        // The base must not get work that landed on another branch, or that the user has taken out.
        if let Some(earlier) = &run.landed
            && run.landing_branch() == run.base_branch.as_deref()
            && !self.repo.is_ancestor(&earlier.tip, &head.id).await?
            && !self.repo.is_ancestor(&earlier.tip, &run.base.id).await?
            && self.repo.is_ancestor(&earlier.tip, &run.tip.id).await?
        {
            return Err(EngineError::Landing(format!(
                "{} lacks work that this run landed earlier, and landing would bring that along. \
                 Take only the new work, with `git cherry-pick {}..{}`",
                run.landing_name(),
                earlier.tip.short(),
                run.integration_branch()
            )));
        }
        if *head == run.base {
            return Ok(run.tip.clone());
        }
        if self.repo.is_ancestor(&run.tip.id, &head.id).await? {
            return Ok(head.clone());
        }
        let (name, kept_on) = (run.landing_name(), run.integration_branch());
        // Merging would bring back the very commits that the user took out.
        if run.landing_branch() == run.base_branch.as_deref()
            && !self.repo.is_ancestor(&run.base.id, &head.id).await?
        {
            return Err(EngineError::Landing(format!(
                "{name} no longer has the commit that the run started from. Take the work over \
                 yourself, with `git cherry-pick {}..{kept_on}`",
                run.base.id.short()
            )));
        }
        if self.repo.is_ancestor(&head.id, &run.tip.id).await? {
            return Ok(run.tip.clone());
        }
        let merge = self.repo.merge(&head.id, &run.tip.id).await?;
        if !merge.conflicts.is_empty() {
            return Err(EngineError::Landing(format!(
                "{name} has moved and now conflicts in {}. Resolve that with `git merge {kept_on}`",
                list(&merge.conflicts)
            )));
        }
        let merged = self
            .repo
            .commit(
                &merge.tree,
                &[&head.id, &run.tip.id],
                &format!("Merge {kept_on}"),
                Signing::AsConfigured,
            )
            .await?;
        Ok(merged)
    }

    fn record_landing(&self, run: &Run, commit: Commit) -> Result<Landed> {
        let landed = Landed {
            tip: run.tip.id.clone(),
            commit: commit.id.clone(),
            at: now_ms(),
        };
        self.store.write(|tx| {
            tx.log(
                self.about(),
                &Event::Landed {
                    branch: run.landing_branch().map(str::to_owned),
                    commit: commit.id,
                },
            )?;
            tx.update_run(&self.id, |run| {
                (run.landed, run.landing_branch) = (Some(landed.clone()), None);
                run.verify_commands.clear();
                run.rewritten_judges.clear();
            })
        })?;
        Ok(landed)
    }
}
