//! The merge queue: the only way onto the integration branch.
//!
//! All waiting commits are chained onto the tip and checked in one run of the suite. If that
//! fails, a binary search finds the longest passing start of the chain. The branch moves there,
//! the next commit is the culprit, and the rest wait for the next round.

use cohort_checks::SuiteResult;
use cohort_git::{Commit, CommitId, GitError, Signing};
use cohort_worker::WorkerId;

use crate::{
    CheckPhase, EngineError, Event, Mode, Refusal, Result, Run, RunState, State, Worker,
    context::Context,
    gate::{Cleared, Criterion, Trial, distinct},
    locks::Guarded,
    now_ms,
    record::QueuePlace,
    store::{About, Tx},
};

/// A worker's commit, merged onto everything before it in the chain.
struct Link {
    worker: Worker,
    source: Cleared,
    merged: Commit,
    own_checks: Vec<Criterion>,
}

impl Context {
    pub(crate) fn enqueue(
        &self,
        tx: &Tx,
        id: &WorkerId,
        further_suite: Option<String>,
    ) -> Result<()> {
        tx.update_worker(id, |worker| {
            worker.queue = QueuePlace::Waiting {
                since: now_ms(),
                further_suite,
            }
        })
        .map(drop)
    }

    /// Merges or refuses at least one of the waiting workers, if there are any.
    pub(crate) async fn merge_round(&self) -> Result<()> {
        let _alone = self.locks().take(Guarded::Queue(&self.id)).await?;
        let (run, waiting) = self
            .store
            .read(|tx| Ok((tx.run(&self.id)?, tx.queued_workers(&self.id)?)))?;
        if waiting.is_empty() {
            return Ok(());
        }
        self.require_going(self.about(), RunState::stops_everything)?;
        self.move_branch(&run).await?;
        let chain = self.build_chain(&run, waiting).await?;
        let (mut passing, mut failing) = (0, None);
        let mut length = chain.len();
        while length > passing {
            let suite = self.check_chain(&run, &chain[..length]).await?;
            if suite.failed.is_empty() {
                passing = length;
            } else {
                failing = Some((length, suite));
            }
            length = failing
                .as_ref()
                .map_or(passing, |(failing, _)| passing.midpoint(*failing));
        }
        let merged = self.store.write(|tx| {
            if !self.accept(tx, &chain[..passing])? {
                return Ok(&chain[..0]);
            }
            if let Some((length, suite)) = failing {
                refuse(
                    tx,
                    &chain[length - 1].worker,
                    Refusal::IntegrationChecks(suite),
                )?;
            }
            Ok(&chain[..passing])
        })?;
        merged
            .iter()
            .try_for_each(|link| self.vacate_desk(&link.worker))?;
        self.move_branch(&self.run()?).await
    }

    async fn build_chain(&self, run: &Run, waiting: Vec<Worker>) -> Result<Vec<Link>> {
        let mut chain: Vec<Link> = Vec::new();
        for worker in waiting {
            let task = self.store.read(|tx| tx.task(&self.id, &worker.task))?;
            let source = match self.clear(&worker, &task)? {
                Ok(cleared) => cleared,
                Err(refusal) => {
                    self.store.write(|tx| refuse(tx, &worker, refusal))?;
                    continue;
                }
            };
            let onto = chain.last().map_or(&run.tip, |link| &link.merged);
            let tree = if *onto == worker.start {
                source.commit().tree.clone()
            } else {
                let merge = self.repo.merge(&onto.id, &source.commit().id).await?;
                if !merge.conflicts.is_empty() {
                    // What it conflicts with may yet be refused, so only the tip itself decides.
                    if chain.is_empty() {
                        self.store
                            .write(|tx| refuse(tx, &worker, Refusal::Conflict(merge.conflicts)))?;
                    }
                    continue;
                }
                merge.tree
            };
            let message = format!(
                "{}\n\nCohort-Task: {}\nCohort-Run: {}",
                task.card.subject(),
                worker.task,
                self.id
            );
            let merged = self
                .repo
                .commit(&tree, &[&onto.id], &message, Signing::AsConfigured)
                .await?;
            let mut own_checks = self.rules.of_card(&task.card);
            if let (Mode::Manual, QueuePlace::Waiting { further_suite, .. }) =
                (worker.mode, &worker.queue)
            {
                own_checks.extend(self.rules.for_manual_merge(
                    run,
                    worker.verify_command.as_ref(),
                    further_suite.as_deref(),
                ));
            }
            chain.push(Link {
                worker,
                source,
                merged,
                own_checks,
            });
        }
        Ok(chain)
    }

    async fn check_chain(&self, run: &Run, chain: &[Link]) -> Result<SuiteResult> {
        let checks = distinct(
            self.rules
                .for_integration(run)
                .into_iter()
                .chain(chain.iter().flat_map(|link| link.own_checks.clone())),
        );
        let last = &chain[chain.len() - 1];
        let about = if chain.len() == 1 {
            About::task(&self.id, &last.worker.task)
        } else {
            self.about()
        };
        let suite_name = &self.rules.usage().integration;
        self.judge(Trial {
            about,
            phase: CheckPhase::Integration,
            suite_name,
            commit: &last.merged,
            built_on: &run.tip.tree,
            checks: &checks,
        })
        .await
    }

    /// Records a chain that passed, unless something has happened since that takes a link out.
    ///
    /// The record comes before the branch moves. After a crash in between, the next holder of the
    /// queue moves the branch to the recorded tip, so nothing is merged twice.
    fn accept(&self, tx: &Tx, chain: &[Link]) -> Result<bool> {
        if tx.run(&self.id)?.state == RunState::Cancelled {
            return Ok(false);
        }
        for link in chain {
            let worker = tx.worker(&link.worker.id)?;
            let cleared = self.clear(&worker, &tx.task(&self.id, &worker.task)?)?;
            if !worker.is_queued() || !cleared.is_ok_and(|now| now.commit() == link.source.commit())
            {
                return Ok(false);
            }
        }
        for Link { worker, merged, .. } in chain {
            let event = Event::Merge {
                merged: true,
                merge_sha: Some(merged.id.clone()),
                conflict_files: Vec::new(),
                error: None,
            };
            tx.log(About::worker(worker), &event)?;
            tx.advance(&worker.id, State::Merged(merged.id.clone()))?;
            let judge_change = tx.task(&self.id, &worker.task)?.judge_change;
            tx.update_run(&self.id, |run| {
                run.tip = merged.clone();
                if let Some(change) = &judge_change {
                    run.note_judge_change(change, &worker.start.tree);
                }
                let command = worker
                    .verify_command
                    .clone()
                    .filter(|command| !run.verify_commands.contains(command));
                run.verify_commands.extend(command);
            })?;
        }
        Ok(true)
    }

    /// Moves the integration branch to the run's tip, by compare-and-swap. The caller holds the
    /// queue's lock.
    pub(crate) async fn move_branch(&self, run: &Run) -> Result<()> {
        if run.branch_at.as_ref() == Some(&run.tip.id) {
            return Ok(());
        }
        let name = run.integration_branch();
        if let Err(error) = self
            .repo
            .advance_branch(&name, run.branch_at.as_ref(), &run.tip.id)
            .await
        {
            match self.repo.branch(&name).await? {
                // The last holder moved it, and died before it could say so.
                Some(at) if at == run.tip => {}
                None if matches!(error, GitError::BranchMoved { .. }) => {
                    self.repo.advance_branch(&name, None, &run.tip.id).await?
                }
                Some(_) if matches!(error, GitError::BranchMoved { .. }) => {
                    let ours = run.branch_at.as_ref().unwrap_or(&run.tip.id);
                    return Err(EngineError::NotNow(foreign_commits(run, ours)));
                }
                _ => return Err(error.into()),
            }
        }
        self.store
            .write_quietly(|tx| {
                tx.update_run(&self.id, |stored| {
                    stored.branch_at = Some(run.tip.id.clone())
                })
            })
            .map(drop)
    }
}

/// What to do about an integration branch that someone has moved away from `ours`.
pub(crate) fn foreign_commits(run: &Run, ours: &CommitId) -> String {
    let name = run.integration_branch();
    format!(
        "{name} has commits that Cohort has not checked. Keep them with `git branch my-changes \
         {name}`, put the branch back with `git branch -f {name} {}`, and go on. To have them \
         land, commit them to the base branch",
        ours.short()
    )
}

fn refuse(tx: &Tx, worker: &Worker, refusal: Refusal) -> Result<()> {
    let now = tx.worker(&worker.id)?;
    if !now.is_queued() || now.work != worker.work {
        return Ok(());
    }
    let event = Event::Merge {
        merged: false,
        merge_sha: None,
        conflict_files: refusal.conflict_files().to_vec(),
        error: Some(refusal.to_string()),
    };
    tx.log(About::worker(worker), &event)?;
    tx.update_worker(&worker.id, |worker| {
        worker.queue = QueuePlace::Refused(refusal)
    })
    .map(drop)
}
