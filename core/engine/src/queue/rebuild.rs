//! Building the integration branch again: without dropped tasks, or on a base that has moved.
//!
//! Each commit that stays is carried over in order. One that then conflicts or fails goes back to
//! its agent, and what depends on it waits for it again.

use std::collections::{BTreeMap, BTreeSet};

use cohort_checks::SuiteResult;
use cohort_git::{Logged, Signing};
use cohort_model::{
    Bisection, Card, CheckPhase, Checks, Commit, Kept, Refusal, Run, Task, TaskId, TaskState,
    TurnKind, text::first_line,
};

use super::{Queue, task_of};
use crate::{checker::CheckRequest, error::Result, store::Tx};

/// A commit of the integration branch that has not landed.
pub(super) struct Entry {
    /// A person's commit gets a task only once it needs an agent.
    pub(super) task: TaskId,
    pub(super) logged: Logged,
}

/// For each task that leaves the branch and is not dropped, why, unless it only follows another.
type Evicted = BTreeMap<TaskId, Option<Refusal>>;

impl Queue {
    /// Does what [`Run::needs_rebuild`] asks for.
    pub(crate) async fn rebuild(&self) -> Result<()> {
        let lock = self.locks.queue(self.journal.id()).await?;
        let run = self.sync_branch(&lock).await?;
        let history = self.history(&run).await?;
        let oldest = history
            .first()
            .map_or(&run.tip, |entry| &entry.logged.parent);
        let (start, mut evicted) = (run.next_base.as_ref().unwrap_or(oldest), Evicted::new());
        let chain = loop {
            let stays =
                |it: &&Entry| !run.dropping.contains(&it.task) && !evicted.contains_key(&it.task);
            let entries = Vec::from_iter(history.iter().filter(stays));
            let (task, refusal) = match self.carry(start, &entries).await? {
                Err(conflict) => conflict,
                Ok(chain) if chain.last() == Some(&run.tip) => {
                    break Vec::from_iter(entries.into_iter().zip(chain));
                }
                Ok(chain) => {
                    let checks = |_| Ok(self.rules.for_integration(&run));
                    match self.first_red(start, &chain, checks).await? {
                        Some((at, suite)) => {
                            (entries[at].task.clone(), Refusal::IntegrationChecks(suite))
                        }
                        None => break Vec::from_iter(entries.into_iter().zip(chain)),
                    }
                }
            };
            for below in self
                .journal
                .store
                .read(|tx| tx.descendants(&run.id, &task))?
            {
                evicted.entry(below).or_default();
            }
            evicted.insert(task, Some(refusal));
        };
        let mut kept = BTreeMap::new();
        for entry in history.iter().filter(|it| evicted.contains_key(&it.task)) {
            let work = self
                .join(
                    kept.remove(&entry.task).map(|(work, _)| work),
                    &entry.logged,
                )
                .await?;
            kept.insert(&entry.task, (work, entry));
        }
        for (id, (merged, _)) in &mut kept {
            if let Some(Kept { start, work, .. }) = self
                .journal
                .store
                .read(|tx| tx.unmerged_work(&run.id, id))?
            {
                let follow_up = Logged {
                    commit: work,
                    parent: start,
                    message: id.to_string(),
                };
                *merged = self.join(Some(merged.clone()), &follow_up).await?;
            }
        }
        self.keep_tip(&run, &run.tip).await?;
        self.journal.store.write(|tx| {
            for (id, refusal) in &evicted {
                self.send_back(tx, id, refusal.as_ref(), kept.remove(id))?;
            }
            for (entry, commit) in &chain {
                if let Some(mut task) = tx.find_task(&run.id, &entry.task)?
                    && task.state == TaskState::Done(Some(entry.logged.commit.id.clone()))
                {
                    tx.put_state(&run.id, &mut task, TaskState::Done(Some(commit.id.clone())))?;
                }
            }
            let tip = chain.last().map_or(start, |(_, commit)| commit);
            tx.update_run(&run.id, |now| now.finish_rebuild(&run, tip.clone()))?;
            tx.reindex(&run.id)
        })?;
        self.move_branch(&lock).await.map(drop)
    }

    /// The commits of the tip that have not landed, oldest first.
    pub(super) async fn history(&self, run: &Run) -> Result<Vec<Entry>> {
        let landed = run.landed.iter().map(|landed| &landed.tip);
        let known = Vec::from_iter(landed.chain([&run.base.id]));
        let history = self.repo.history(&run.tip.id, &known).await?.into_iter();
        let entry = |logged: Logged| {
            let by_hand = || format!("by-hand-{}", logged.commit.id.short()).parse();
            let task = task_of(&logged.message, &run.id).map_or_else(by_hand, Ok);
            let task = task.expect("a commit's id makes a well-formed task id");
            Entry { task, logged }
        };
        Ok(history.map(entry).collect())
    }

    /// A commit for each of `entries` on top of `start`, or the first that conflicts.
    async fn carry(
        &self,
        start: &Commit,
        entries: &[&Entry],
    ) -> Result<Result<Vec<Commit>, (TaskId, Refusal)>> {
        let mut chain = Vec::<Commit>::new();
        for Entry { task, logged } in entries {
            let onto = chain.last().unwrap_or(start);
            if *onto == logged.parent {
                chain.push(logged.commit.clone());
                continue;
            }
            let merge = self.repo.pick(onto, &logged.parent, &logged.commit).await?;
            if !merge.conflicts.is_empty() {
                return Ok(Err((task.clone(), Refusal::Conflict(merge.conflicts))));
            }
            let parents = [&onto.id];
            let commit = self
                .repo
                .commit(
                    &merge.tree,
                    &parents,
                    &logged.message,
                    Signing::AsConfigured,
                )
                .await?;
            chain.push(commit);
        }
        Ok(Ok(chain))
    }

    /// The first of a `chain` on `start` that fails the `checks` for its position, if the last does.
    pub(super) async fn first_red(
        &self,
        start: &Commit,
        chain: &[Commit],
        checks: impl Fn(usize) -> Result<Checks>,
    ) -> Result<Option<(usize, SuiteResult)>> {
        let (mut search, mut failure) = (Bisection::new(chain.len()), None);
        while let Some(length) = search.next_length() {
            let request = CheckRequest {
                about: &self.journal.about,
                phase: CheckPhase::Integration,
                suite_name: &self.rules.usage().integration,
                commit: &chain[length - 1],
                built_on: start,
                checks: &checks(length - 1)?,
                is_clean: true,
            };
            let suite = self.checker.check(request).await?;
            search.record(length, suite.failed.is_empty());
            failure = Some(suite).filter(|it| !it.failed.is_empty()).or(failure);
        }
        Ok(search.culprit().zip(failure))
    }

    /// A task's `earlier` commits and its `next` as one piece of work.
    async fn join(&self, earlier: Option<Kept>, next: &Logged) -> Result<Kept> {
        let Some(Kept {
            start,
            work,
            conflicts,
            ..
        }) = earlier
        else {
            return Ok(Kept::new(next.parent.clone(), next.commit.clone()));
        };
        let merge = self.repo.pick(&work, &next.parent, &next.commit).await?;
        let work = self
            .repo
            .commit(&merge.tree, &[&start.id], &next.message, Signing::Never)
            .await?;
        let conflicts = [conflicts, merge.conflicts].concat();
        Ok(Kept {
            conflicts,
            ..Kept::new(start, work)
        })
    }

    /// Has a task go through the gate again, with the work that was `merged` or is under way.
    fn send_back(
        &self,
        tx: &Tx,
        id: &TaskId,
        refusal: Option<&Refusal>,
        merged: Option<(Kept, &Entry)>,
    ) -> Result<()> {
        let run = self.journal.id();
        let mut task = match (tx.find_task(run, id)?, &merged) {
            (Some(task), _) if task.state == TaskState::Dropped => return Ok(()),
            (Some(task), None) if !task.is_live() => return Ok(()),
            (Some(task), _) => task,
            (None, Some((_, entry))) => by_hand(entry, tx.now),
            (None, None) => return Ok(()),
        };
        let is_finished =
            matches!(task.state, TaskState::Done(_) | TaskState::Pending) && task.kept.is_none();
        let under_way = tx.dismiss(run, &mut task, "the work that it builds on was taken back")?;
        task.first_turn = match refusal {
            _ if !is_finished || !task.notes.unheard().is_empty() => TurnKind::Free,
            Some(Refusal::IntegrationChecks(_)) => TurnKind::Free,
            _ => TurnKind::Skipped,
        };
        let feedback = refusal.map(Refusal::feedback).unwrap_or_default();
        task.kept = merged
            .map(|(kept, _)| Kept { feedback, ..kept })
            .or(under_way);
        (task.merged_at, task.before_blame) = (None, None);
        if let Some(refusal) = refusal {
            tx.note(
                run,
                Some(id),
                format!("it goes back to its agent: {refusal}"),
            )?;
        }
        tx.put_state(run, &mut task, TaskState::Pending)
    }

    /// Finds the task that makes the landing's checks fail as `suite` says, and has it repaired by
    /// a follow-up that must pass them. Gives the task, unless none is to blame.
    pub(crate) async fn blame(
        &self,
        run: &Run,
        suite: &SuiteResult,
        max_repairs: u32,
    ) -> Result<Option<TaskId>> {
        let history = self.history(run).await?;
        let Some((first, last)) = history.first().zip(history.last()) else {
            return Ok(None);
        };
        let chain = Vec::from_iter(history.iter().map(|it| it.logged.commit.clone()));
        let checks = |at: usize| {
            let ids = BTreeSet::from_iter(history[..=at].iter().map(|it| &it.task));
            let tasks = self.journal.store.read(|tx| {
                Result::<Vec<_>>::from_iter(ids.into_iter().map(|id| tx.find_task(&run.id, id)))
            })?;
            Ok(self
                .rules
                .for_blame(run, tasks.iter().flatten().map(|task| &task.card)))
        };
        let culprit = match self.first_red(&first.logged.parent, &chain, checks).await? {
            Some((at, _)) => &history[at],
            // The check has never passed. It may have been for a dropped task to make it.
            None if self
                .journal
                .store
                .read(|tx| tx.task_counts(&run.id))?
                .dropped
                > 0 =>
            {
                return Ok(None);
            }
            None => last,
        };
        let (id, refusal) = (&culprit.task, Refusal::IntegrationChecks(suite.clone()));
        self.journal.store.write(|tx| {
            let mut task = tx
                .find_task(&run.id, id)?
                .unwrap_or_else(|| by_hand(culprit, tx.now));
            if tx.run(&run.id)?.steered != run.steered {
                return Ok(None);
            }
            if let TaskState::Done(commit) = &task.state {
                task.before_blame = Some((commit.clone(), task.card.check_suites.clone()));
            }
            for name in self.rules.suites_of(&suite.failed) {
                if !task.card.check_suites.contains(&name) {
                    task.card.check_suites.push(name);
                }
            }
            let feedback = refusal.feedback();
            task.kept = Some(Kept {
                feedback,
                ..Kept::new(run.tip.clone(), run.tip.clone())
            });
            task.landing_repairs += 1;
            task.merged_at.get_or_insert(tx.now);
            tx.put_state(&run.id, &mut task, TaskState::Pending)?;
            match task.landing_repairs > max_repairs {
                true => tx.put_state(&run.id, &mut task, TaskState::Failed(refusal.to_string()))?,
                false => tx.note(
                    &run.id,
                    Some(id),
                    format!("it goes back to its agent: {refusal}"),
                )?,
            }
            tx.reindex(&run.id)?;
            tx.steer(&run.id).map(|_| Some(id.clone()))
        })
    }
}

/// A task for a person's commit that needs an agent.
fn by_hand(entry: &Entry, now: u64) -> Task {
    let message = &entry.logged.message;
    let prompt = format!("Keep what this commit by the user does:\n\n{message}");
    let title = first_line(message).map(str::to_owned);
    Task::new(
        Card {
            title,
            ..Card::new(entry.task.clone(), prompt)
        },
        now,
    )
}
